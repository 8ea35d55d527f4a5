"""The tuned model as a scikit-learn estimator, whose `fit` goes the way that the refit went."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from hpo.data.building import make_dataset
from hpo.lssvm.solvers import solver_from_json
from hpo.model.fitting import fit_calibrated
from hpo.model.model import Model
from hpo.results.facts import Facts
from hpo.search.objective import Objective
from hpo.search.space import Params
from hpo.search.workers import Workers
from hpo.validation.keywords import GroupsLike, TableLike
from hpo.validation.objective import CrossValidation
from hpo.validation.options import Options
from hpo.validation.planning import make_plan, plan_pruned

# These options say how trials were found and judged, and not what the model is.
_SEARCH_OPTIONS = ("metric", "positive", "selection", "space")


class _Tuned(BaseEstimator):
    """An estimator of raw rows with fixed parameters. Once fitted, `model_` is a `hpo.Model`.

    `options` are those of `hpo.tune`, and `plan` names the solver. A pruned model ranks its rows at
    the parameters `unpruned`. With `by_probability`, the class follows from the probabilities.
    The columns in `keep` are features whatever they look like. `date_parts` says what each column
    of dates gives.
    """

    task: ClassVar[str]

    def __init__(
        self,
        params: Params,
        options: Mapping[str, Any],
        plan: Mapping[str, Any],
        unpruned: Params | None = None,
        keep: list[str] | None = None,
        by_probability: bool = False,
        date_parts: Mapping[str, list[str]] | None = None,
    ) -> None:
        self.params = params
        self.options = options
        self.plan = plan
        self.unpruned = unpruned
        self.keep = keep
        self.by_probability = by_probability
        self.date_parts = date_parts

    def fit(
        self,
        X: TableLike,
        y: TableLike,
        sample_weight: ArrayLike | None = None,
        groups: GroupsLike | None = None,
    ) -> Self:
        """Fit the model. `groups` shape only the folds that calibrate it."""
        dataset = make_dataset(X, y, self.task, groups, sample_weight, keep=self.keep)
        options = replace(Options.from_dict(self.options), by_probability=self.by_probability)
        date_parts = {name: tuple(parts) for name, parts in (self.date_parts or {}).items()}
        solver = solver_from_json(self.plan)
        plan = make_plan(dataset, options, solver=solver, date_parts=date_parts)
        if self.unpruned is not None:
            plan = plan_pruned(plan, self.unpruned)
        with closing(Workers()) as workers:
            self.model_, _ = fit_calibrated(CrossValidation.from_plan(plan), self.params, workers)
        return self

    def _get_model(self) -> Model:
        check_is_fitted(self)
        return self.model_

    def predict(self, X: TableLike) -> np.ndarray:
        """Predict the label or the targets of each row."""
        return self._get_model().predict(X)


class TunedClassifier(ClassifierMixin, _Tuned):
    """What `Result.estimator` returns for a classification."""

    task = "classification"

    @property
    def classes_(self) -> np.ndarray | None:
        return self._get_model().classes

    def decision_function(self, X: TableLike) -> np.ndarray:
        """Compute the score of each class."""
        return self._get_model().decision_function(X)

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Compute the probability of each class."""
        return self._get_model().predict_proba(X)


class TunedRegressor(RegressorMixin, _Tuned):
    """What `Result.estimator` returns for a regression."""

    task = "regression"

    def predict_interval(self, X: TableLike, level: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """Compute lower and upper bounds that hold about `level` of the targets."""
        return self._get_model().predict_interval(X, level)


def build_estimator(facts: Facts, model: Model, objective: Objective | None) -> BaseEstimator:
    """Build the estimator from result.json, and from the run's objective for what JSON lacks."""
    options = {k: value for k, value in facts["options"].items() if k not in _SEARCH_OPTIONS}
    options.setdefault("gap_indicators", False)  # A result of release 0.1.0 had none.
    options["class_weight"] = class_weight = facts["class_weight"]
    if isinstance(class_weight, list):
        options["class_weight"] = dict(zip(facts["classes"] or (), class_weight, strict=False))
    if options["features"] is not None:
        options["features"] = model.encoder
    if isinstance(objective, CrossValidation):
        if isinstance(objective.options.cv, int | str):
            options["cv"] = objective.options.cv
        if options.get("estimator") is not None:
            options |= {"estimator": objective.options.family_options["estimator"], "space": {}}
    if model.log_target is not None:
        options["target_transform"] = "log"
    defaults = Options.defaults()

    is_pruned = "keep" in model.params and "keep" not in facts["best_params"]
    estimator_class = TunedRegressor if model.classes is None else TunedClassifier
    return estimator_class(
        params=dict(model.params),
        options={name: value for name, value in options.items() if value != defaults[name]},
        plan=facts["plan"].get("choice", {"centres": facts["plan"]["centres"]}),
        unpruned=dict(facts["best_params"]) if is_pruned else None,
        keep=model.layout.get("kept"),
        by_probability=model.decision is not None,
        date_parts=facts.get("date_parts"),
    )
