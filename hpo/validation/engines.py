"""Three ways from candidates to held-out scores. All give what fold-by-fold training gives.

An engine yields, for each candidate, scores (fits, outputs, rows) in the order of
`folds.held_out`, or the exception that the candidate raised; and the seconds of work it took.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import islice
from operator import add
from typing import Any, TypeVar

import numpy as np

from hpo.data.preprocess import Transform
from hpo.lssvm.closed_form import held_out_scores
from hpo.lssvm.exact import Exact
from hpo.lssvm.fixed_size import Basis, Sums, choose_centres, offset_of
from hpo.lssvm.rows import ClassWeight, Rows, class_weights
from hpo.search.space import Params
from hpo.search.workers import Workers
from hpo.validation.folds import Folds
from hpo.validation.learner import FoldScorer
from hpo.validation.learners import MASK
from hpo.validation.plan import Plan
from hpo.validation.problem import Problem

Outcome = tuple[Any, float]
T = TypeVar("T")

# Below this many training rows a fold is mostly Python, and threads only wait for each other.
THREADED_ROWS = 220


@dataclass
class Engine:
    problem: Problem
    folds: Folds
    learner: Any
    class_weight: ClassWeight
    plan: Plan

    def scores(self, candidates: Sequence[Params], workers: Workers) -> Iterator[Outcome]:
        raise NotImplementedError

    def run(
        self, work: Callable[[T], Any], tasks: Sequence[T], workers: Workers
    ) -> Iterator[Outcome]:
        def guarded(task: T) -> Outcome:
            started = time.perf_counter()
            try:
                with np.errstate(all="ignore"):  # a result that is not finite fails its trial
                    result = work(task)
            except Exception as error:
                result = error
            return result, time.perf_counter() - started

        small = self.learner.name == "lssvm" and self.folds.largest_train() < THREADED_ROWS
        return workers.in_threads(guarded, tasks, 1 if small else self.plan.workers)


def _joined(outcomes: Any, join: Callable[[list[Any]], Any]) -> Outcome:
    results, seconds = zip(*outcomes, strict=True)
    errors = [result for result in results if isinstance(result, Exception)]
    return errors[0] if errors else join(list(results)), sum(seconds)


def _side_by_side(parts: list[np.ndarray]) -> np.ndarray:
    return np.concatenate(parts, axis=2)


class PerFold(Engine):
    """Each fold learns everything from its own training rows."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._transforms: dict[int, Transform] = {}
        self._scorers: dict[int, FoldScorer] = {}

    def scores(self, candidates: Sequence[Params], workers: Workers) -> Iterator[Outcome]:
        tasks = [(params, fold) for params in candidates for fold in range(len(self.folds))]
        outcomes = self.run(self._score, tasks, workers)
        for _ in candidates:
            yield _joined(islice(outcomes, len(self.folds)), _side_by_side)

    def _score(self, task: tuple[Params, int]) -> np.ndarray:
        params, fold = dict(task[0]), task[1]
        mask = params.pop(MASK, None) if self.problem.selects else None
        return (self._scorers.get(fold) or self._scorer(fold, mask))(params)

    def _scorer(self, fold: int, mask: str | None) -> FoldScorer:
        problem, cache = self.problem.masked(mask), self.plan.cache and mask is None
        train = problem.rows.take(self.folds.train(fold))
        transform = self._transforms.get(fold) or problem.learn(train)
        train = replace(train, X=transform(train.X)).weighted(self.class_weight)
        scorer = self.learner.fold(train, transform(problem.rows.X[self.folds.tests[fold]]), cache)
        if not self.problem.selects:
            self._transforms[fold] = transform
            if cache:
                self._scorers[fold] = scorer
        return scorer


def weightings(
    rows: Rows, folds: Folds, class_weight: ClassWeight
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct class weights that the folds' training rows give, and which each fold has."""
    if not isinstance(class_weight, str):
        return class_weights(class_weight, np.ones(rows.classes))[None], np.zeros(len(folds), int)
    counts = np.zeros((len(folds), rows.classes))
    np.add.at(counts, (folds.fold_of, rows.y), 1.0 if rows.weights is None else rows.weights)
    distinct, which = np.unique(counts, axis=0, return_inverse=True)
    return np.array([class_weights(class_weight, rows.counts() - held) for held in distinct]), which


class OneFactorisation(Engine):
    """The closed form. The folds share the preprocessing, which sees no target."""

    @cached_property
    def _weightings(self) -> tuple[np.ndarray, np.ndarray]:
        return weightings(self.problem.rows, self.folds, self.class_weight)

    @cached_property
    def _solver(self) -> Exact:
        return self.learner.method.solver(self.problem.prepared[1], self.plan.cache)

    def scores(self, candidates: Sequence[Params], workers: Workers) -> Iterator[Outcome]:
        return self.run(self._score, candidates, workers)

    def _score(self, params: Params) -> np.ndarray:
        solver = self._solver
        if MASK in params:
            solver = self.learner.method.solver(self.problem.masked(params[MASK]).prepared[1])
        kernel, fold_of, rows = self.learner.kernel(params), self.folds.fold_of, solver.rows
        scores = np.empty((len(params["C"]), rows.outputs, len(rows)))
        for number, weights in enumerate(self._weightings[0]):
            weighted = rows.weighted(None if self.class_weight is None else weights)
            mine = self._weightings[1][fold_of] == number
            found = held_out_scores(solver, kernel, params["C"], fold_of, weighted.weights)
            scores[..., mine] = found[..., mine]
        return scores[..., self.folds.held_out]


class SharedSums(Engine):
    """The fixed-size model in one pass. The folds share the preprocessing and the centres."""

    PIECES = 2  # tasks for each fold's sums, so that five folds keep an even number of cores busy

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._ovo = self.learner.method.multiclass == "ovo" and self.problem.rows.classes > 2
        self._by_class = self._ovo or self.class_weight is not None

    @cached_property
    def _centres(self) -> np.ndarray:
        return choose_centres(self.problem.prepared[1].X, self.plan.centres or 0)

    def scores(self, candidates: Sequence[Params], workers: Workers) -> Iterator[Outcome]:
        return (self._candidate(params, workers) for params in candidates)

    def _candidate(self, params: Params, workers: Workers) -> Outcome:
        rows = self.problem.masked(params.get(MASK)).prepared[1]
        centres = (
            choose_centres(rows.X, self.plan.centres or 0) if MASK in params else self._centres
        )
        device, kernel = self.learner.method.device, self.learner.kernel
        basis, seconds = next(
            self.run(
                lambda p: Basis(centres, kernel(p), device, offset_of(rows)), [params], workers
            )
        )
        if isinstance(basis, Exception):
            return basis, seconds

        def summed(index: np.ndarray) -> list[Sums]:
            if not self._by_class:
                return [basis.sums(rows.take(index))]
            return [basis.sums(rows.take(index[rows.y[index] == c])) for c in range(rows.classes)]

        pieces = [piece for test in self.folds.tests for piece in np.array_split(test, self.PIECES)]
        outcomes, sums = self.run(summed, pieces, workers), []
        for _ in self.folds.tests:
            fold, spent = _joined(islice(outcomes, self.PIECES), _added)
            seconds += spent
            if isinstance(fold, Exception):
                return fold, seconds
            sums.append(fold)
        totals = [
            reduce(add, (fold[part].squares for fold in sums)) for part in range(len(sums[0]))
        ]

        def scored(fold: int) -> np.ndarray:
            machine = self._fit(basis, sums, totals, fold, params["C"])
            held_out = rows.X[self.folds.tests[fold]]
            return machine.all_scores(machine.queries(held_out), len(held_out))

        scores, spent = _joined(self.run(scored, range(len(self.folds)), workers), _side_by_side)
        return scores, seconds + spent

    def _fit(
        self, basis: Basis, sums: list[list[Sums]], totals: list[Any], fold: int, Cs: Any
    ) -> Any:
        """The large matrix is the total less this fold's. The small sums, which hold targets, are
        added up from the other folds, so that not even rounding lets a held-out target through."""
        parts = []
        for part, total in enumerate(totals):
            others = [
                replace(s[part], squares=0.0) for other, s in enumerate(sums) if other != fold
            ]
            parts.append(replace(reduce(add, others), squares=total - sums[fold][part].squares))
        if self.class_weight is not None:
            weights = class_weights(self.class_weight, np.array([part.weight for part in parts]))
            parts = [part.times(float(weight)) for part, weight in zip(parts, weights, strict=True)]
        return basis.fit_pairs(parts, Cs) if self._ovo else basis.fit(reduce(add, parts), Cs)


def _added(pieces: list[list[Sums]]) -> list[Sums]:
    return [reduce(add, parts) for parts in zip(*pieces, strict=True)]
