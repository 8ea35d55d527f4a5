"""The cross-validation objective, where models and search meet."""

import copy
import math
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, Self

import numpy as np

from hpo.core.errors import InputError, unknown_name_error
from hpo.core.folds import Folds
from hpo.core.rows import ClassWeight, encode_class_weight
from hpo.core.threads import blas_threads
from hpo.data.dataset import Dataset, dataset_from
from hpo.families.family import Family
from hpo.families.plan import Plan
from hpo.search.objective import Evaluation, Proposal
from hpo.search.space import Dimension, Fixed, Integer, Mask, Params, Space, Uniform, extremes
from hpo.search.workers import Workers
from hpo.validation.chosen_metric import get_metric
from hpo.validation.dependence import check_targets, folds_of, resolve_cv_structure
from hpo.validation.fold_transforms import KEPT, MASK, RANKING
from hpo.validation.options import Options
from hpo.validation.pipeline import Pipeline
from hpo.validation.ranking import RANKINGS
from hpo.validation.validator import Validator

C_PER_DECADE = 2
PLATEAU = 2e-4


class CrossValidation:
    """The k-fold validation loss of a model on (X, y), as a function of its parameters.

    The options are those of `hpo.tune`. Calling it with a dict gives the mean over the folds. It
    never changes: `updated` and `using` give another.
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
        self._build(dataset_from(X, y, task, groups, sample_weight), Options.of(options))

    @classmethod
    def of(cls, dataset: Dataset, options: Options) -> Self:
        objective = cls.__new__(cls)
        objective._build(dataset, options)
        return objective

    @blas_threads(1)
    def _build(self, dataset: Dataset, options: Options) -> None:
        dataset, options = resolve_cv_structure(dataset, options)
        check_targets(dataset, options)
        pipeline = Pipeline.of(dataset, options)
        self.dataset, self.options, self.rows = dataset, options, pipeline.rows
        rows, family = pipeline.rows, replace(options.family, labels=pipeline.labels)
        family.check_task(bool(rows.n_classes))
        metric = options.metric or family.default_metric()
        self.metric = get_metric(metric, rows, pipeline.labels, options.positive)
        cv = 5 if options.cv is None else options.cv
        folds = folds_of(dataset, options, rows.y, cv, options.seed)
        folds = folds.counting(dataset.groups)
        pipeline = replace(pipeline, class_weight=self._class_weight(family))
        entries = family.space(pipeline.scales)
        if options.select_features == "ranked":
            count = rows.X.shape[1]
            entries |= {RANKING: list(RANKINGS), KEPT: Integer(1, count) if count > 1 else 1}
        elif options.select_features:
            entries[MASK] = Mask(rows.X.shape[1])
        self.full_space = Space(entries)
        if family.path and family.solves_path() and self.full_space[family.path].size:
            del entries[family.path]
        self.space = Space(entries)
        self.validator = Validator(pipeline, folds, family, self.metric, options)
        self._subsample: tuple[int, Validator] | None = None

    def _class_weight(self, family: Family) -> ClassWeight:
        """Left open, it is what the metric needs: a balanced metric must find the rare class."""
        chosen = self.options.class_weight
        is_open = isinstance(chosen, str) and chosen == "auto"
        asked = not is_open and chosen is not None
        heeded = family.heeds_class_weight(asked, self.rows.weights is not None)
        if family.labels is None and asked:
            raise InputError("class_weight is for classification. Use sample_weight instead.")
        if family.labels is None or not heeded:
            return None
        return encode_class_weight(self.metric.class_weight if is_open else chosen, family.labels)

    @property
    def family(self) -> Family:
        return self.validator.family

    @property
    def plan(self) -> Plan:
        return self.validator.plan

    @property
    def folds(self) -> Folds:
        return self.validator.folds

    def updated(self, **changes: Any) -> Self:
        return self.of(self.dataset, self.options.updated(**changes))

    def using(self, family: Family) -> Self:
        """On the same rows and folds, for another form of the family, such as a pruned one."""
        other = copy.copy(self)
        other.validator, other._subsample = self.validator.using(family), None
        return other

    def following(self, choice: Mapping[str, Any]) -> Self:
        """With the solver that another plan chose."""
        return self if choice == self.plan.choice else self.using(self.family.following(choice))

    def release(self) -> None:
        """Free the caches. They fill again if more is evaluated."""
        self.validator.release()
        self._subsample = None

    def __call__(self, params: Params) -> float:
        # Best parameters repeat the options that an estimator needs, such as multiclass.
        repeated = params.keys() & self.family.options().keys() - set(self.family.parameters)
        if other := {k: params[k] for k in repeated if params[k] != getattr(self.family, k)}:
            return self.updated(**other)(params)
        own = {name: value for name, value in params.items() if name not in repeated}
        with closing(Workers()) as workers:
            return self.evaluation(self._checked(own), workers).value

    def _checked(self, params: Params) -> Params:
        """A caller's parameters, with the fixed ones filled in."""
        valid = dict.fromkeys([*self.full_space, *self.family.accepted()])
        for name in params.keys() - valid:
            raise unknown_name_error("parameter", name, valid)
        fixed = {name: d.value for name, d in self.full_space.items() if isinstance(d, Fixed)}
        needed = self.space.active(dict.fromkeys(self.space) | fixed | params)
        for name in needed.keys() - params.keys() - fixed.keys() - {"width"}:
            raise InputError(f"The parameter {name!r} is missing. Give it a value.")
        return self.space.active(fixed | params) | params

    def evaluation(self, params: Params, workers: Workers) -> Evaluation:
        """Its `scores` are (outputs, rows), for the rows of `folds.held_out`."""
        evaluation = self.evaluate([Proposal(params)], workers)[0]
        if evaluation.error is not None:
            raise InputError(f"No value at {params}. {evaluation.error}")
        return evaluation

    @blas_threads(1)
    def evaluate(self, proposals: Sequence[Proposal], workers: Workers) -> list[Evaluation]:
        """The best of them comes with its scores."""
        evaluations: dict[int, Evaluation] = {}
        for rows in dict.fromkeys(proposal.rows for proposal in proposals):
            batch = {i: p.params for i, p in enumerate(proposals) if p.rows == rows}
            try:
                validator = self._validator(rows)
            except InputError as error:  # all the rows may serve where a subsample does not
                evaluations |= dict.fromkeys(batch, Evaluation.failure(str(error)))
            else:
                evaluations |= self._evaluate(batch, validator, workers)
        return [evaluations[index] for index in range(len(proposals))]

    def _validator(self, rows: int | None) -> Validator:
        """The plan leaves room for the caches of one subsample, and for none beside all rows."""
        if self._subsample is None or self._subsample[0] != rows:
            self._subsample = None if rows is None else (rows, self.validator.subsampled(rows))
        return self._subsample[1] if self._subsample else self.validator

    def _evaluate(
        self, batch: dict[int, Params], validator: Validator, workers: Workers
    ) -> dict[int, Evaluation]:
        """Each proposal is one fit, or one for each C where C is left out; the best counts."""
        owners, fits = [], []
        best: dict[int, Evaluation] = {}
        for index, params in batch.items():
            try:
                for solved in self._completions(params):
                    owners.append((index, solved))
                    fits.append(params | solved)
            except InputError as error:
                best[index] = Evaluation.failure(str(error))
        leader: Any = (math.inf, 0), None
        for number, evaluation in validator.evaluate(fits, workers):
            index, solved = owners[number]
            found, held = self._penalised(evaluation, fits[number]), best.get(index)
            seconds = found.seconds + (held.seconds if held else 0)
            if held is None or self._beats(found.selection, held.selection):
                held = replace(found, solved=solved, scores=None)
                if found.error is None and (found.selection, index) < leader[0]:
                    leader = (found.selection, index), found.scores.copy()
            best[index] = replace(held, seconds=seconds)
        (_, index), scores = leader
        return best if scores is None else best | {index: replace(best[index], scores=scores)}

    def _completions(self, params: Params) -> list[Params]:
        """What the objective settles itself: derived parameters, and a path that is left out."""
        solved = self.family.derived(params, lambda: self.validator.pipeline_at(params).scales)
        if (path := self.family.path) is None:
            return [solved]
        if path in params:
            self.family.check(path, params[path])
            return [solved]
        return [{path: value} | solved for value in c_path(self.full_space[path])]

    def _beats(self, selection: float, at_smaller_c: float) -> bool:
        """Where a continuous loss has levelled off, the smaller C is the steadier model."""
        continuous = self.options.selection == "smooth" or not self.rows.n_classes
        return selection + continuous * PLATEAU * abs(selection) < at_smaller_c

    def _penalised(self, evaluation: Evaluation, params: Params) -> Evaluation:
        if not self.options.select_features or evaluation.error is not None:
            return evaluation
        penalty = self.options.feature_penalty
        if penalty is None:
            penalty = min(0.002, 0.1 / self.rows.X.shape[1])
        unit = 1.0 if self.rows.n_classes else abs(evaluation.selection)
        added = penalty * unit * (params[KEPT] if KEPT in params else params[MASK].count("1"))
        return replace(evaluation, selection=evaluation.selection + added)


def c_path(dimension: Dimension) -> list[float]:
    """The values of C that are tried when C is solved for inside the objective."""
    if not isinstance(dimension, Uniform):
        return sorted(extremes(dimension))
    low, high = dimension.low, dimension.high
    count = max(9, round(C_PER_DECADE * math.log10(high / low)) + 1)
    path = np.geomspace(low, high, count).tolist()
    return sorted(set(map(round, path))) if isinstance(dimension, Integer) else path
