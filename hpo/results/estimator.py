"""The tuned model as a scikit-learn estimator, which goes the way that the refit went."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from hpo.model.fitting import calibrated, fit
from hpo.model.model import Model
from hpo.search.space import Params
from hpo.search.workers import Workers
from hpo.validation.objective import CrossValidation
from hpo.validation.options import Options

# These say how trials were found and judged, and not what the model is.
_OF_THE_SEARCH = ("metric", "positive", "selection", "space")


class _Tuned(BaseEstimator):
    """`options` are those of `hpo.tune`, and `plan` names the solver. A pruned model ranks its rows
    at the parameters `unpruned`. It takes raw rows, and once fitted has the `hpo.Model` `model_`.
    """

    task: ClassVar[str]

    def __init__(
        self,
        params: Params,
        options: Mapping[str, Any],
        plan: Mapping[str, Any],
        unpruned: Params | None = None,
    ) -> None:
        self.params, self.options, self.plan, self.unpruned = params, options, plan, unpruned

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """`groups` shape only the folds that probabilities and intervals are learned from."""
        given = {"task": self.task, "groups": groups, "sample_weight": sample_weight}
        objective = CrossValidation(X, y, **given, **self.options).following(self.plan)
        if self.unpruned is not None:
            objective = objective.using(objective.family.pruned(self.unpruned, objective.folds))
        with closing(Workers()) as workers:
            scores = objective.evaluation(self.params, workers).scores
            objective.release()
            self.model_ = calibrated(fit(objective, self.params, workers), objective, scores)
        return self

    def _fitted(self) -> Model:
        check_is_fitted(self)
        return self.model_

    def predict(self, X: Any) -> np.ndarray:
        return self._fitted().predict(X)


class TunedClassifier(ClassifierMixin, _Tuned):
    task = "classification"

    @property
    def classes_(self) -> Any:
        return self._fitted().classes

    def decision_function(self, X: Any) -> np.ndarray:
        return self._fitted().decision_function(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._fitted().predict_proba(X)


class TunedRegressor(RegressorMixin, _Tuned):
    task = "regression"

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        return self._fitted().predict_interval(X, level)


def estimator_of(facts: Mapping[str, Any], model: Model, objective: Any) -> BaseEstimator:
    """From result.json, but for what only the run's own `objective` can hold."""
    options = {k: v for k, v in facts["options"].items() if k not in _OF_THE_SEARCH}
    options.setdefault("gap_indicators", False)  # a result from before they existed
    weights = facts["class_weight"]
    by_label = isinstance(weights, list)
    options["class_weight"] = (
        dict(zip(facts["classes"], weights, strict=False)) if by_label else weights
    )
    if options["features"] is not None:
        options["features"] = model.encoder
    if objective is not None and isinstance(objective.options.cv, int | str):
        options["cv"] = objective.options.cv
    if options.get("estimator") is not None:
        options |= {"estimator": objective.options.own["estimator"], "space": {}}
    usual = Options.defaults()
    options = {k: v for k, v in options.items() if v != usual[k]}
    plan = facts["plan"].get("choice", {"centres": facts["plan"]["centres"]})
    pruned = "keep" in model.params.keys() - facts["best_params"].keys()
    kind = TunedRegressor if model.classes is None else TunedClassifier
    return kind(dict(model.params), options, plan, dict(facts["best_params"]) if pruned else None)
