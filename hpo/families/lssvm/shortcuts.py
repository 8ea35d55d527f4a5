"""Two ways to score all folds at once. The folds then share what was learned without targets."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial, reduce
from itertools import islice
from operator import add
from typing import Any

import numpy as np

from hpo.core.rows import Rows, class_weights
from hpo.families.family import Outcome, Runner, joined
from hpo.families.plan import Workload
from hpo.lssvm.closed_form import held_out_scores
from hpo.lssvm.fixed_size import Sums
from hpo.lssvm.kernels import Kernel
from hpo.lssvm.one_vs_one import count_ovo_classes
from hpo.lssvm.training import Trainer
from hpo.search.space import Params

MANY_FOLDS = 10  # from here on, one factorisation beats one for each fold


def has_closed_form(load: Workload, trainer: Trainer) -> bool:
    rows, folds = load.rows, load.folds
    if folds.trains is not None or len(folds) < MANY_FOLDS or trainer.robust:
        return False
    if rows.weights is not None and not rows.weights.all():
        return False
    if folds.leave_one_out:
        return True
    one_system = load.unlearned and not count_ovo_classes(trainer.multiclass, rows.n_classes)
    return one_system and len(_weightings(load)[0]) * 5 <= len(folds)


def _weightings(load: Workload) -> tuple[np.ndarray, np.ndarray]:
    """The distinct class weights that the folds' training rows give, and which each fold has."""
    rows, folds, class_weight = load.rows, load.folds, load.class_weight
    if not isinstance(class_weight, str):
        return class_weights(class_weight, np.ones(rows.n_classes))[None], np.zeros(len(folds), int)
    counts = np.zeros((len(folds), rows.n_classes))
    np.add.at(counts, (folds.fold_of, rows.y), 1.0 if rows.weights is None else rows.weights)
    distinct, which = np.unique(counts, axis=0, return_inverse=True)
    return np.array([class_weights(class_weight, rows.counts() - held) for held in distinct]), which


class _AllFolds:
    def __init__(
        self,
        trainer: Trainer,
        kernel: Callable[[Params], Kernel],
        load: Workload,
        cache: bool,
        shared: Callable[[Params], Rows],
    ) -> None:
        solver: Any = lru_cache(1)(partial(trainer.solver, cache=cache))  # while the rows stay
        self.kernel, self.load, self.solver = kernel, load, lambda params: solver(shared(params))


class OneFactorisation(_AllFolds):
    """The closed form."""

    shared: tuple[str, ...] = ("preprocessing",)

    @cached_property
    def _weightings(self) -> tuple[np.ndarray, np.ndarray]:
        return _weightings(self.load)

    def scores(self, candidates: Sequence[Params], run: Runner) -> Iterator[Outcome]:
        return run(self._score, candidates)

    def _score(self, params: Params) -> np.ndarray:
        solver, kernel, folds = self.solver(params), self.kernel(params), self.load.folds
        scores = np.empty((len(params["C"]), solver.rows.outputs, len(solver.rows)))
        for number, weights in enumerate(self._weightings[0]):
            weighted = solver.rows.weighted(None if self.load.class_weight is None else weights)
            mine = self._weightings[1][folds.fold_of] == number
            found = held_out_scores(solver, kernel, params["C"], folds.fold_of, weighted.weights)
            scores[..., mine] = found[..., mine]
        return scores[..., folds.held_out]


class SharedSums(_AllFolds):
    """The fixed-size model in one pass."""

    shared: tuple[str, ...] = ("preprocessing", "centres")
    PIECES = 2  # tasks for each fold's sums, so that five folds keep an even number of cores busy

    def scores(self, candidates: Sequence[Params], run: Runner) -> Iterator[Outcome]:
        return (self._candidate(params, run) for params in candidates)

    def _candidate(self, params: Params, run: Runner) -> Outcome:
        solver, tests = self.solver(params), self.load.folds.tests
        basis, seconds = next(run(lambda p: solver.basis(self.kernel(p)), [params]))
        if isinstance(basis, Exception):
            return basis, seconds
        by_class = solver.n_ovo_classes or self.load.class_weight is not None

        def summed(index: np.ndarray) -> list[Sums]:
            rows = solver.rows.take(index)
            return basis.sums_by_class(rows) if by_class else [basis.sums(rows)]

        pieces = [piece for test in tests for piece in np.array_split(test, self.PIECES)]
        outcomes, sums = run(summed, pieces), []
        for _ in tests:
            fold, spent = joined(islice(outcomes, self.PIECES), _added)
            seconds += spent
            if isinstance(fold, Exception):
                return fold, seconds
            sums.append(fold)
        totals = [reduce(add, (own.squares for own in part)) for part in zip(*sums, strict=True)]

        def scored(fold: int) -> np.ndarray:
            parts, Cs = self._training_sums(sums, totals, fold), params["C"]
            fit = (
                basis.fit_pairs(parts, Cs)
                if solver.n_ovo_classes
                else basis.fit(reduce(add, parts), Cs)
            )
            return fit.path_scores(solver.rows.X[tests[fold]])

        scores, spent = joined(run(scored, range(len(tests))))
        return scores, seconds + spent

    def _training_sums(self, sums: list[list[Sums]], totals: list[Any], fold: int) -> list[Sums]:
        """The large matrix is the total less this fold's. The small sums, which hold targets, are
        added up from the other folds, so that not even rounding lets a held-out target through."""
        parts = []
        for part, total in enumerate(totals):
            others = [replace(own[part], squares=0.0) for own in sums[:fold] + sums[fold + 1 :]]
            parts.append(replace(reduce(add, others), squares=total - sums[fold][part].squares))
        if self.load.class_weight is None:
            return parts
        weights = class_weights(self.load.class_weight, np.array([part.weight for part in parts]))
        return [part.times(float(weight)) for part, weight in zip(parts, weights, strict=True)]


def _added(pieces: Sequence[list[Sums]]) -> list[Sums]:
    return [reduce(add, parts) for parts in zip(*pieces, strict=True)]
