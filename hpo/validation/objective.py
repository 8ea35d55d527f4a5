"""The cross-validation objective, where models and search meet."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np

from hpo.data.dataset import Dataset, dataset_from
from hpo.errors import InputError, unknown
from hpo.lssvm.kernels import check_positive
from hpo.lssvm.lapack import blas_threads
from hpo.lssvm.rows import coded_class_weight
from hpo.search.objective import Evaluation, Proposal
from hpo.search.space import Choice, Dimension, Fixed, Integer, Params, Space
from hpo.search.study import check_run
from hpo.search.workers import Workers
from hpo.validation.folds import make_folds
from hpo.validation.foreign import ForeignLearner
from hpo.validation.learners import MASK, make_learner, make_space
from hpo.validation.level import Level, make_level
from hpo.validation.lssvm_learner import LssvmLearner
from hpo.validation.metrics import get_metric
from hpo.validation.problem import Problem
from hpo.validation.setup import Setup

C_PER_DECADE = 2
PLATEAU = 2e-4


class CrossValidation:
    """The k-fold validation loss of a model on (X, y), as a function of its parameters.

    The options are those of `hpo.tune`. Calling it with a dict gives the mean over the folds.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        task: str | None = None,
        groups: Any = None,
        sample_weight: Any = None,
        **options: Any,
    ) -> None:
        self._build(dataset_from(X, y, task, groups, sample_weight), Setup.from_options(options))

    @classmethod
    def of(cls, dataset: Dataset, setup: Setup) -> Self:
        objective = cls.__new__(cls)
        objective._build(dataset, setup)
        return objective

    def _build(self, dataset: Dataset, setup: Setup) -> None:
        check_run(1, setup.seed)
        if setup.ordered and dataset.newest_first:
            raise InputError(
                f"The dates in {dataset.newest_first!r} run from newest to oldest, so time-ordered "
                "folds would train on the future. Sort the rows with the oldest first."
            )
        self.dataset, self.setup = dataset, setup
        with blas_threads(1):
            self.problem = problem = Problem.of(dataset, setup)
            rows = problem.rows
            default = "error" if rows.classes else "mae" if setup.robust else "rmse"
            self.metric = get_metric(setup.metric or default, rows, problem.classes)
            cv, order = 5 if setup.cv is None else setup.cv, (setup.ordered, setup.cv_repeats)
            self.folds = make_folds(
                cv, rows.y, bool(rows.classes), setup.seed, dataset.groups, *order
            )
            self.learner = make_learner(setup, problem)
            self.class_weight = self._class_weight()
            self.full_space = make_space(setup, problem, self.learner)
            self._plan_by(setup)
        entries = self.full_space.entries()
        if setup.solve_c and self.full_space["C"].size:
            del entries["C"]
        self.space = Space(entries)

    def use(self, level: Level) -> None:
        self.level, self.learner, self.plan = level, level.engine.learner, level.engine.plan
        self._subsamples: dict[int, Level] = {}
        self._leader: tuple[float, Params, np.ndarray] | None = None

    def replan(self, centres: int | None) -> None:
        """Use this many centres, or with None the exact model."""
        self._plan_by(replace(self.setup, centres=centres, solver=None if centres else "exact"))

    def _plan_by(self, setup: Setup) -> None:
        parts = self.problem, self.folds, self.learner, self.class_weight, self.metric
        self.use(make_level(*parts, setup))

    def release(self) -> None:
        """Free the caches. They fill again if more is evaluated."""
        engine = self.level.engine
        fresh = type(engine)(*(getattr(engine, field.name) for field in fields(engine)))
        self.level, self._subsamples = replace(self.level, engine=fresh), {}

    def with_space(self, space: Mapping[str, Any]) -> Self:
        entries = space.entries() if isinstance(space, Space) else space
        merged = {**(self.setup.space or {}), **entries}
        return self.of(self.dataset, replace(self.setup, space=merged))

    def _class_weight(self) -> Any:
        """Left open, it is what the metric needs: a balanced metric must find the rare class."""
        chosen, learner, rows = self.setup.class_weight, self.learner, self.problem.rows
        is_open = isinstance(chosen, str) and chosen == "auto"
        if isinstance(learner, ForeignLearner):
            learner.check(rows, rows.weights is not None or not (is_open or chosen is None))
            own = is_open and learner.weighs_classes(self.setup.space or ())
            if own or not learner.takes_weights():
                return None
        if self.problem.classes is None:
            if not is_open and chosen is not None:
                raise InputError("class_weight is for classification. Use sample_weight instead.")
            return None
        return coded_class_weight(
            self.metric.class_weight if is_open else chosen, self.problem.classes
        )

    def __call__(self, params: Params) -> float:
        if isinstance(self.learner, LssvmLearner) and "multiclass" in params:
            params = dict(params)
            coding = params.pop("multiclass")
            if coding != self.learner.method.multiclass:
                return self.of(self.dataset, replace(self.setup, multiclass=coding))(params)
        with Workers().running() as workers:
            evaluation = self.evaluate([Proposal(self._checked(params))], workers)[0]
        if evaluation.error is not None:
            raise InputError(f"No value at {params}. {evaluation.error}")
        return evaluation.value

    def _checked(self, params: Params) -> Params:
        """A caller's parameters, with the fixed ones filled in."""
        space = self.full_space
        valid = [*space, *(["sigma", "kernel"] if isinstance(self.learner, LssvmLearner) else [])]
        for name in params.keys() - valid if self.setup.estimator is None else ():
            raise unknown("parameter", name, dict.fromkeys(valid))
        fixed = {name: d.value for name, d in space.items() if isinstance(d, Fixed)}
        needed = self.space.active(dict.fromkeys(self.space) | fixed | params)
        for name in needed.keys() - params.keys() - fixed.keys() - {"width"}:
            raise InputError(f"The parameter {name!r} is missing. Give it a value.")
        return self.space.active(fixed | params) | params

    def evaluate(self, proposals: Sequence[Proposal], workers: Workers) -> list[Evaluation]:
        evaluations: dict[int, Evaluation] = {}
        with blas_threads(1):
            for rows in dict.fromkeys(proposal.rows for proposal in proposals):
                batch = {i: p.params for i, p in enumerate(proposals) if p.rows == rows}
                try:
                    level = self._level(rows)
                except InputError as error:  # all the rows may serve where a subsample does not
                    evaluations |= dict.fromkeys(batch, Evaluation.failure(str(error)))
                else:
                    evaluations.update(self._evaluate(batch, level, workers))
        return [evaluations[index] for index in range(len(proposals))]

    def held_out_scores(self, params: Params, workers: Workers) -> np.ndarray:
        """Scores (outputs, rows) for the rows of `folds.held_out`, at complete parameters."""
        if self._leader is None or self._leader[1] != params:
            self._leader = None
            error = self.evaluate([Proposal(params)], workers)[0].error
            if self._leader is None:
                raise InputError(f"No value at {params}. {error}")
        return self._leader[2]

    def _level(self, rows: int | None) -> Level:
        if rows is None:
            self._subsamples = {}  # the plan leaves no room for their caches
            return self.level
        if rows not in self._subsamples:
            self._subsamples = {rows: self.level.subsampled(rows)}
        return self._subsamples[rows]

    def _evaluate(
        self, batch: dict[int, Params], level: Level, workers: Workers
    ) -> Iterator[tuple[int, Evaluation]]:
        """Each proposal is one fit, or one for each C where C is left out; the best counts."""
        owners, fits = [], []
        for index, params in batch.items():
            try:
                for solved in self._completions(params):
                    owners.append((index, solved))
                    fits.append(params | solved)
            except InputError as error:
                yield index, Evaluation.failure(str(error))
        best: dict[int, Evaluation] = {}
        for number, evaluation, scores in level.evaluate(fits, workers):
            index, solved = owners[number]
            evaluation = self._penalised(evaluation, fits[number])
            held = best.get(index)
            leads = held is None or self._beats(evaluation.selection, held.selection)
            chosen = replace(evaluation, solved=solved) if leads or held is None else held
            best[index] = replace(
                chosen, seconds=evaluation.seconds + (held.seconds if held else 0)
            )
            lowest = self._leader[0] if self._leader else math.inf
            if leads and level is self.level and evaluation.selection < lowest:
                self._leader = (evaluation.selection, fits[number], scores.copy())
        yield from best.items()

    def _beats(self, selection: float, at_smaller_c: float) -> bool:
        """Where a continuous loss has levelled off, the smaller C is the steadier model."""
        continuous = self.setup.selection == "smooth" or not self.problem.rows.classes
        return selection + continuous * PLATEAU * abs(selection) < at_smaller_c

    def _completions(self, params: Params) -> list[Params]:
        """What the objective settles itself: an absolute sigma, and C where that is left out."""
        if not isinstance(self.learner, LssvmLearner):
            return [{}]
        solved, kernel = {}, params.get("kernel", self.learner.kernels[0])
        if "sigma" not in params and kernel != "linear":
            scales = self.problem.masked(params.get(MASK)).scales
            solved["sigma"] = params["width"] * scales.typical if "width" in params else scales.norm
        if "C" in params:
            check_positive("C", params["C"])
            return [solved]
        return [{"C": C} | solved for C in c_path(self.full_space["C"])]

    def _penalised(self, evaluation: Evaluation, params: Params) -> Evaluation:
        if not self.setup.select_features or evaluation.error is not None:
            return evaluation
        penalty = self.setup.feature_penalty
        if penalty is None:
            penalty = min(0.002, 0.1 / len(params[MASK]))
        unit = 1.0 if self.problem.rows.classes else abs(evaluation.selection)
        added = penalty * unit * params[MASK].count("1")
        return replace(evaluation, selection=evaluation.selection + added)


def c_path(dimension: Dimension) -> list[float]:
    """The values of C that are tried when C is solved for inside the objective."""
    if isinstance(dimension, Fixed | Choice):
        return [dimension.value] if isinstance(dimension, Fixed) else sorted(dimension.options)
    low, high = dimension.low, dimension.high  # type: ignore[union-attr]
    count = max(9, round(C_PER_DECADE * math.log10(high / low)) + 1)
    path = np.geomspace(low, high, count).tolist()
    return sorted(set(map(round, path))) if isinstance(dimension, Integer) else path
