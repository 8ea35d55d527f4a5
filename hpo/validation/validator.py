"""Validation of one family on one set of rows and folds: all the rows, or a subsample."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import groupby, islice, product
from typing import Any

import numpy as np

from hpo.core.errors import InputError
from hpo.core.folds import Folds
from hpo.core.threads import blas_threads
from hpo.data.preprocess import Learned
from hpo.families.family import Family, FoldScorer, Outcome, Predictor, Runner, joined
from hpo.families.plan import Workload, longest_path, memory_budget
from hpo.lssvm.machine import SINGULAR_SYSTEM
from hpo.search.objective import Evaluation
from hpo.search.space import Params
from hpo.search.workers import Workers
from hpo.validation.folds import subsample
from hpo.validation.metrics import Metric
from hpo.validation.options import Options
from hpo.validation.pipeline import Pipeline, can_share
from hpo.validation.scoring import Scorer

MASK = "features"  # the parameter that says which columns a trial keeps


class Validator:
    """It keeps to the plan that it makes at the start. All that it remembers are caches."""

    def __init__(
        self, pipeline: Pipeline, folds: Folds, family: Family, metric: Metric, options: Options
    ) -> None:
        self.pipeline, self.folds, self.options = pipeline, folds, options
        rows, budget = pipeline.rows, memory_budget(options.memory)
        columns = max(rows.X.shape[1], pipeline.scales.width)
        unlearned = pipeline.is_identity()
        self.load = Workload(rows, folds, pipeline.class_weight, columns, unlearned, budget)
        self.plan = family.plan(self.load)
        self.family = family.following(self.plan.choice)
        smooth = options.selection == "smooth"
        self.scorer = Scorer(rows, folds, metric, smooth, pipeline.class_weight)
        self.release()

    def release(self) -> None:
        """Free the caches. They fill again if more is evaluated."""
        self.pipeline_at = at = partial(_at, lru_cache(1)(self.pipeline.variant), self.family)
        self._shortcut = self.family.shortcut(self.load, self.plan, lambda p: at(p).shared)
        self._scorers: dict[Any, FoldScorer] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the caches."""
        parts = self.pipeline, self.folds, self.family, self.scorer.metric, self.options
        return Validator, parts

    def using(self, family: Family, index: np.ndarray | None = None) -> "Validator":
        """For another form of the family, on the rows in `index` if that is given."""
        pipeline = self.pipeline if index is None else self.pipeline.take(index)
        folds = self.folds if index is None else self.folds.within(index)
        return Validator(pipeline, folds, family, self.scorer.metric, self.options)

    def subsampled(self, size: int) -> "Validator":
        rows = self.pipeline.rows
        floor = 0 if self.pipeline.class_weight is None else size // (5 * rows.classes)
        index = subsample(rows.y, rows.classes, size, self.options.seed, floor)
        *preferred, last = self.family.on_subsample(size)
        for family in preferred:
            with suppress(InputError):  # the budget may have no room for it
                return self.using(family, index)
        return self.using(last, index)

    def shared(self, params: Params) -> tuple[str, ...]:
        """What the folds share at these parameters. None of it has seen a target."""
        shortcut = self._shortcut
        return shortcut.shared if shortcut and can_share(self.family.steps(params)) else ()

    def fit(
        self, params: Params, workers: Workers, index: np.ndarray | None = None
    ) -> tuple[Learned, Predictor]:
        """On all the rows, or on those in `index`."""
        pipeline = self.pipeline_at(params)
        pipeline = pipeline if index is None else pipeline.take(index)
        spread = partial(workers.in_threads, most=self.plan.workers)
        with blas_threads(workers.count if self.family.blas_pays(pipeline.rows) else 1):
            learned, rows = pipeline.fitted
            return learned, self.family.fit(rows, self._own(params), spread)

    def evaluate(
        self, fits: Sequence[Params], workers: Workers
    ) -> Iterator[tuple[int, Evaluation]]:
        """For each fit: its place in `fits`, and its evaluation with scores (outputs, rows)."""
        passes = self._passes(fits)
        outcomes = self._outcomes([params for _, params in passes], partial(self._run, workers))
        for (members, _), (scores, seconds) in zip(passes, outcomes, strict=True):
            share = seconds / len(members)
            try:
                if isinstance(scores, Exception):
                    raise scores
                values, selections = (part.tolist() for part in self.scorer(scores))
            except Exception as error:
                yield from ((member, Evaluation.failure(error, share)) for member in members)
                continue
            for member, value, rank, own in zip(members, values, selections, scores, strict=True):
                if abs(value + rank) < np.inf:
                    yield member, Evaluation(value, rank, seconds=share, scores=own)
                else:
                    cause = f"The metric is {value}." if np.isfinite(own).all() else SINGULAR_SYSTEM
                    yield member, Evaluation.failure(cause, share)

    def _passes(self, fits: Sequence[Params]) -> list[tuple[list[int], Params]]:
        """Fits that differ only along the family's path are one pass, with an array for it."""
        if (path := self.family.path) is None:
            return [([number], params) for number, params in enumerate(fits)]
        alike: dict[Any, list[int]] = {}
        for number, params in enumerate(fits):
            alike.setdefault(tuple(sorted((params | {path: 0}).items())), []).append(number)
        most = longest_path(len(self.scorer.y), self.pipeline.rows.outputs)
        passes = [own[at : at + most] for own in alike.values() for at in range(0, len(own), most)]
        return [
            (members, fits[members[0]] | {path: np.array([fits[i][path] for i in members], float)})
            for members in passes
        ]

    def _outcomes(self, candidates: Sequence[Params], run: Runner) -> Iterator[Outcome]:
        for shared, alike in groupby(candidates, self.shared):
            if shared and self._shortcut:
                yield from self._shortcut.scores(list(alike), run)
                continue
            tasks = list(product(alike, range(len(self.folds))))
            outcomes = run(self._score_fold, tasks)
            for _ in tasks[:: len(self.folds)]:
                yield joined(islice(outcomes, len(self.folds)))

    def _score_fold(self, task: tuple[Params, int]) -> np.ndarray:
        """The fold learns everything from its own training rows."""
        params, fold = task
        key, cache = (fold, self.family.steps(params)), self.plan.cache and not self.family.selects
        if (scorer := self._scorers.get(key)) is None:
            pipeline = self.pipeline_at(params)
            learned, train = pipeline.take(self.folds.train(fold)).fitted
            held_out = learned(pipeline.rows.X[self.folds.tests[fold]])
            scorer = self.family.fold(train, held_out, cache)
            if cache:
                self._scorers[key] = scorer
        return scorer(self._own(params))

    def _own(self, params: Params) -> Params:
        return {k: v for k, v in params.items() if k != MASK or not self.family.selects}

    def _run(
        self, workers: Workers, work: Callable[[Any], Any], tasks: Sequence[Any]
    ) -> Iterator[Outcome]:
        def guarded(task: Any) -> Outcome:
            started = time.perf_counter()
            try:
                with np.errstate(all="ignore"):  # a result that is not finite fails its trial
                    result = work(task)
            except Exception as error:
                result = error
            return result, time.perf_counter() - started

        small = self.folds.largest_train() < self.family.threaded_rows
        return workers.in_threads(guarded, tasks, 1 if small else self.plan.workers)


def _at(variant: Callable[..., Pipeline], family: Family, params: Params) -> Pipeline:
    return variant(params.get(MASK) if family.selects else None, family.steps(params))
