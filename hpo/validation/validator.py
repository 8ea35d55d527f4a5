"""Validation of one family on one set of rows and folds: all the rows, or a subsample."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import groupby, islice, product
from typing import Any

import numpy as np

from hpo.core.errors import InputError
from hpo.core.folds import Folds
from hpo.core.threads import MapFn, blas_threads
from hpo.data.preprocess import FittedPipeline
from hpo.families.family import Family, FoldScorer, Outcome, Predictor, joined
from hpo.families.plan import Workload, longest_path, memory_budget
from hpo.lssvm.machine import SINGULAR_SYSTEM
from hpo.search.objective import Evaluation
from hpo.search.space import Params
from hpo.search.workers import Workers
from hpo.validation.enough import limit_folds
from hpo.validation.fold_transforms import FoldTransformCache
from hpo.validation.folds import subsample
from hpo.validation.metrics import Metric
from hpo.validation.options import Options
from hpo.validation.pipeline import Pipeline
from hpo.validation.scoring import Scorer

BLOCKS = 5  # of many folds, each with steps that were learned on the other blocks


class Validator:
    """It keeps to the plan that it makes at the start. All that it remembers are caches."""

    def __init__(
        self, pipeline: Pipeline, folds: Folds, family: Family, metric: Metric, options: Options
    ) -> None:
        self.pipeline, self.all_folds, self.options = pipeline, folds, options
        rows, budget = pipeline.rows, memory_budget(options.memory)
        columns = max(rows.X.shape[1], pipeline.scales.width)
        unlearned = pipeline.is_identity()
        self.load = Workload(rows, folds, pipeline.class_weight, columns, unlearned, budget)
        self.plan = family.plan(self.load)
        self.family = family.following(self.plan.choice)
        is_open = options.cv is None and options.cv_repeats == 1 and folds.groups >= 100
        if self.plan.costly and is_open:
            fewer = limit_folds(folds, rows, options.seed)
            # A shared width serves all the folds of the fixed-size model in one pass.
            if self.plan.cells or len(fewer) * fewer.largest_train() <= 2 * len(rows):
                folds = fewer
        self.folds, self.load = folds, replace(self.load, folds=folds)
        smooth = options.selection == "smooth"
        self.scorer = Scorer(rows, folds, metric, smooth, pipeline.class_weight)
        self.release()

    def release(self) -> None:
        """Free the caches. They fill again if more is evaluated."""
        self._transforms = FoldTransformCache(self.pipeline, self.folds, self.family)
        self.pipeline_at = at = self._transforms.pipeline
        self._shortcut = self.family.shortcut(self.load, self.plan, lambda p: at(p).shared)
        self._scorers: dict[Any, FoldScorer] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the caches."""
        parts = self.pipeline, self.all_folds, self.family, self.scorer.metric, self.options
        return Validator, parts

    def using(self, family: Family, index: np.ndarray | None = None) -> "Validator":
        """For another form of the family, on the rows in `index` if that is given."""
        pipeline = self.pipeline if index is None else self.pipeline.take(index)
        folds = self.all_folds if index is None else self.all_folds.within(index)
        return Validator(pipeline, folds, family, self.scorer.metric, self.options)

    def subsampled(self, size: int) -> "Validator":
        rows = self.pipeline.rows
        floor = 0 if self.pipeline.class_weight is None else size // (5 * rows.n_classes)
        index = subsample(rows.y, rows.n_classes, size, self.options.seed, floor)
        *preferred, last = self.family.on_subsample(size)
        for family in preferred:
            with suppress(InputError):  # the budget may have no room for it
                return self.using(family, index)
        return self.using(last, index)

    def shared(self, params: Params) -> tuple[str, ...]:
        """What the folds share at these parameters. None of it has seen a target."""
        shortcut = self._shortcut
        return shortcut.shared if shortcut and self._transforms.can_share(params) else ()

    def fit(
        self, params: Params, workers: Workers, index: np.ndarray | None = None
    ) -> tuple[FittedPipeline, Predictor]:
        """On all the rows, or on those in `index`."""
        pipeline = self.pipeline_at(params)
        pipeline = pipeline if index is None else pipeline.take(index)
        map_fn = partial(workers.in_threads, most=self.plan.workers)
        with blas_threads(workers.count if self.family.blas_pays(pipeline.rows) else 1):
            learned, rows = pipeline.fitted
            return learned, self.family.fit(rows, self._transforms.own(params), map_fn)

    def evaluate(
        self, fits: Sequence[Params], workers: Workers
    ) -> Iterator[tuple[int, Evaluation]]:
        """For each fit: its place in `fits`, and its evaluation with scores (outputs, rows)."""
        passes = self._passes(fits)
        outcomes = self._outcomes([params for _, params in passes], workers)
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

    def _outcomes(self, candidates: Sequence[Params], workers: Workers) -> Iterator[Outcome]:
        run, folds = partial(self._run, workers), range(len(self.folds))
        for shared, alike in groupby(candidates, self.shared):
            if shared and self._shortcut:
                yield from self._shortcut.scores(list(alike), run)
                continue
            work: Callable[[Any], Any] = partial(self._score_fold, map)
            parts: list[Any] = list(folds)
            join: Callable[[Any], Any] = np.dstack
            if self.plan.cells or self.folds is not self.all_folds:
                # The fits use the workers, so the folds take turns.
                work = partial(
                    self._score_fold, partial(workers.in_threads, most=self.plan.workers)
                )
                run = partial(self._run, Workers(1))
            elif self._shortcut and len(folds) >= 2 * BLOCKS:
                mixed = np.random.default_rng(0).permutation(folds)  # the rows may be sorted
                work, parts, join = self._score_block, list(np.array_split(mixed, BLOCKS)), sum
            tasks = list(product(alike, parts))
            outcomes = run(work, tasks)
            for _ in tasks[:: len(parts)]:
                yield joined(islice(outcomes, len(parts)), join)

    def _score_fold(self, map_fn: MapFn, task: tuple[Params, int]) -> np.ndarray:
        """The fold learns everything from its own training rows."""
        params, fold = task
        key, cache = (fold, self.family.steps(params)), self.plan.cache and not self.family.selects
        if (scorer := self._scorers.get(key)) is None:
            scorer = self.family.fold(*self._transforms.rows(params, fold), cache, map_fn)
            if cache:
                self._scorers[key] = scorer
        return scorer(self._transforms.own(params))

    def _score_block(self, task: tuple[Params, np.ndarray]) -> np.ndarray:
        """Many folds by the shortcut, after steps that have seen none of their held-out rows."""
        params, block = task
        unseen = np.concatenate([self.folds.tests[fold] for fold in block])
        rows = self._transforms.fit_excluding(params, unseen)
        shortcut = self.family.shortcut(self.load, replace(self.plan, cache=False), lambda _: rows)
        assert shortcut is not None
        scores = next(shortcut.scores([params], partial(self._run, Workers(1))))[0]
        if isinstance(scores, Exception):
            raise scores
        return np.where(np.isin(self.folds.held_out, unseen), scores, 0)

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
