"""Two ways to score all folds at once. The folds then share what was learned without targets."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial, reduce
from itertools import islice
from operator import add
from typing import Any

import numpy as np

from hpo.core.rows import Rows, compute_class_weights
from hpo.families.family import Outcome, Runner, join_outcomes
from hpo.families.workload import Workload
from hpo.lssvm.closed_form import compute_held_out_scores
from hpo.lssvm.devices import Array
from hpo.lssvm.exact import Exact
from hpo.lssvm.fixed_size import FixedSize, Sums
from hpo.lssvm.kernels import Kernel
from hpo.lssvm.one_vs_one import count_ovo_classes
from hpo.lssvm.training import Trainer
from hpo.search.space import Params

MIN_FOLDS = 10  # From here on, one inverse is less work than a factorisation for each fold.
# Each distinct set of class weights needs an inverse of its own, which costs about this many fits.
FITS_PER_INVERSE = 5
# The sums of each fold are this many tasks, so that five folds keep an even number of cores busy.
TASKS_PER_FOLD = 2


def has_closed_form(workload: Workload, trainer: Trainer) -> bool:
    """Return whether the exact solver could score these folds in closed form, and would gain."""
    rows = workload.rows
    folds = workload.folds
    if not trainer.loss.is_quadratic or folds.trains is not None or len(folds) < MIN_FOLDS:
        return False
    if rows.weights is not None and not rows.weights.all():
        return False
    if folds.leave_one_out:
        return True
    # With cv="loo" the folds share one preprocessing. Any other folds keep their own, so they can
    # use the closed form only where preprocessing learns nothing.
    is_ovo = count_ovo_classes(trainer.multiclass, rows.n_classes)
    if not folds.leave_one_group_out and (is_ovo or not workload.is_preprocessing_fixed):
        return False
    distinct_weights, _ = _list_class_weights(workload)
    return len(distinct_weights) * FITS_PER_INVERSE <= len(folds)


def _list_class_weights(workload: Workload) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct class weights of the folds' training rows, and which each fold has."""
    rows = workload.rows
    folds = workload.folds
    if not isinstance(workload.class_weight, str):
        fixed_weights = compute_class_weights(workload.class_weight, np.ones(rows.n_classes))
        return fixed_weights[None], np.zeros(len(folds), int)
    held_out_counts = np.zeros((len(folds), rows.n_classes))
    sample_weight = 1.0 if rows.weights is None else rows.weights
    np.add.at(held_out_counts, (folds.fold_of, rows.y), sample_weight)
    distinct_counts, weights_of_fold = np.unique(held_out_counts, axis=0, return_inverse=True)
    weights = [
        compute_class_weights(workload.class_weight, rows.count_classes() - c)
        for c in distinct_counts
    ]
    return np.array(weights), weights_of_fold


class _SharedProblem:
    """Prepares all the rows with the trainer that also fits the final model."""

    def __init__(
        self,
        trainer: Trainer,
        make_kernel: Callable[[Params], Kernel],
        workload: Workload,
        cache: bool,
        get_rows: Callable[[Params], Rows],
    ) -> None:
        self._make_kernel = make_kernel
        self._workload = workload
        self._get_rows = get_rows
        self._prepare = lru_cache(maxsize=1)(partial(trainer.prepare, cache=cache))

    def _get_problem(self, params: Params) -> Any:
        """Return the prepared rows. They are prepared anew only when a trial has other columns."""
        return self._prepare(self._get_rows(params))


class ClosedFormScorer(_SharedProblem):
    """Scores the exact model's folds from one inverse, as `hpo.lssvm.closed_form` derives."""

    shared: tuple[str, ...] = ("preprocessing",)

    @cached_property
    def _class_weights(self) -> tuple[np.ndarray, np.ndarray]:
        return _list_class_weights(self._workload)

    def score(self, candidates: Sequence[Params], run: Runner) -> Iterator[Outcome]:
        return run(self._score_candidate, candidates)

    def _score_candidate(self, params: Params) -> np.ndarray:
        problem: Exact = self._get_problem(params)
        kernel = self._make_kernel(params)
        folds = self._workload.folds
        distinct_weights, weights_of_fold = self._class_weights
        scores = np.empty((len(params["C"]), problem.rows.n_outputs, len(problem.rows)))
        for number, class_weight in enumerate(distinct_weights):
            rows = problem.rows
            if self._workload.class_weight is not None:
                rows = rows.with_class_weight(class_weight)
            all_scores = compute_held_out_scores(
                problem, kernel, params["C"], folds.fold_of, rows.weights
            )
            has_these_weights = weights_of_fold[folds.fold_of] == number
            scores[..., has_these_weights] = all_scores[..., has_these_weights]
        return scores[..., folds.held_out]


class SharedSumsScorer(_SharedProblem):
    """Scores the fixed-size model's folds from one pass that sums the rows of each fold.

    The sums of a fold are a list with one entry, or with one for each class where one-vs-one or
    class weights need the classes apart.
    """

    shared: tuple[str, ...] = ("preprocessing", "centres")

    def score(self, candidates: Sequence[Params], run: Runner) -> Iterator[Outcome]:
        return (self._score_candidate(params, run) for params in candidates)

    def _score_candidate(self, params: Params, run: Runner) -> Outcome:
        problem: FixedSize = self._get_problem(params)
        tests = self._workload.folds.tests
        basis, seconds = next(run(lambda p: problem.build_basis(self._make_kernel(p)), [params]))
        if isinstance(basis, Exception):
            return Outcome(basis, seconds)
        by_class = problem.n_ovo_classes or self._workload.class_weight is not None

        def sum_rows(index: np.ndarray) -> list[Sums]:
            rows = problem.rows.take(index)
            return basis.compute_sums_by_class(rows) if by_class else [basis.compute_sums(rows)]

        pieces = [piece for test in tests for piece in np.array_split(test, TASKS_PER_FOLD)]
        piece_outcomes = run(sum_rows, pieces)
        fold_sums: list[list[Sums]] = []
        for _ in tests:
            outcome = join_outcomes(islice(piece_outcomes, TASKS_PER_FOLD), _add_by_class)
            seconds += outcome.seconds
            if isinstance(outcome.result, Exception):
                return Outcome(outcome.result, seconds)
            fold_sums.append(outcome.result)
        total_squares = [
            reduce(add, (sums.squares for sums in of_class))
            for of_class in zip(*fold_sums, strict=True)
        ]

        def score_fold(fold: int) -> np.ndarray:
            training_sums = self._sum_training_rows(fold_sums, total_squares, fold)
            if problem.n_ovo_classes:
                machine = basis.fit_pairs(training_sums, params["C"])
            else:
                machine = basis.fit(reduce(add, training_sums), params["C"])
            return machine.path_scores(problem.rows.X[tests[fold]])

        outcome = join_outcomes(run(score_fold, range(len(tests))))
        return Outcome(outcome.result, seconds + outcome.seconds)

    def _sum_training_rows(
        self, fold_sums: list[list[Sums]], total_squares: list[Array], fold: int
    ) -> list[Sums]:
        """Return the sums over all folds but `fold`.

        The large matrix is the total less this fold's. The small sums hold targets, so they are
        added up from the other folds, and not even rounding lets a held-out target through.
        """
        other_folds = fold_sums[:fold] + fold_sums[fold + 1 :]
        training_sums = []
        for code, total in enumerate(total_squares):
            small_sums = reduce(add, [replace(sums[code], squares=0.0) for sums in other_folds])
            training_sums.append(replace(small_sums, squares=total - fold_sums[fold][code].squares))
        if self._workload.class_weight is None:
            return training_sums
        counts = np.array([sums.weight for sums in training_sums])
        weights = compute_class_weights(self._workload.class_weight, counts)
        return [sums.scale(float(w)) for sums, w in zip(training_sums, weights, strict=True)]


def _add_by_class(pieces: Sequence[list[Sums]]) -> list[Sums]:
    return [reduce(add, of_class) for of_class in zip(*pieces, strict=True)]
