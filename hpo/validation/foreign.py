"""Any scikit-learn estimator as a learner, and SVC with a ready space."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils.validation import has_fit_parameter

from hpo.errors import InputError
from hpo.lssvm.rows import Rows, coded_class_weight
from hpo.lssvm.training import default_sigma
from hpo.search.space import LogUniform, Params
from hpo.validation.learner import FoldScorer
from hpo.validation.problem import Scales


@dataclass(frozen=True)
class Foreign:
    """A fitted estimator, which saw class codes in place of the labels."""

    estimator: Any
    classes: int

    def scores(self, X: np.ndarray) -> np.ndarray:
        predicted = self.estimator.predict(X)
        if not self.classes:
            return predicted.reshape(len(X), -1)
        scores, rows = self._confidences(X), np.arange(len(X))
        # Its `predict` has the last word, also where its own confidences disagree.
        rivals = scores.copy()
        rivals[rows, predicted] = -np.inf
        scores[rows, predicted] = np.maximum(scores[rows, predicted], rivals.max(axis=1) + 1e-9)
        return scores[:, 1:] - scores[:, :1] if self.classes == 2 else scores

    def _confidences(self, X: np.ndarray) -> np.ndarray:
        if hasattr(self.estimator, "decision_function"):
            values = self.estimator.decision_function(X)
            values = np.column_stack([-values, values]) / 2 if values.ndim == 1 else values
        elif hasattr(self.estimator, "predict_proba"):
            values = self.estimator.predict_proba(X)
        else:
            return np.zeros((len(X), self.classes))
        seen = self.estimator.classes_
        scores = np.repeat(values.min(axis=1, keepdims=True) - 1.0, self.classes, axis=1)
        if values.shape[1] == len(seen):
            scores[:, seen] = values
        return scores


@dataclass(frozen=True)
class ForeignLearner:
    estimator: Any
    seed: int
    classes: np.ndarray | None = None

    @property
    def name(self) -> str:
        return type(self.estimator).__name__

    def check(self, rows: Rows, weighted: bool) -> None:
        if not hasattr(self.estimator, "get_params") or isinstance(self.estimator, type):
            raise InputError("estimator must be a scikit-learn estimator, such as SVC().")
        if (is_regressor if rows.classes else is_classifier)(self.estimator):
            task = "classification" if rows.classes else "regression"
            raise InputError(f"{self.name} cannot do {task}. Set the task, or use another model.")
        if weighted and not self.takes_weights():
            raise InputError(f"{self.name} takes no weights. Leave out sample and class weights.")

    def takes_weights(self) -> bool:
        return has_fit_parameter(self.estimator, "sample_weight")

    def weighs_classes(self, searched: Iterable[str]) -> bool:
        """Whether its own class_weight is set or searched, so that ours would count twice."""
        own = [name for name, value in self.estimator.get_params().items() if value is not None]
        return any(name.endswith("class_weight") for name in [*own, *searched])

    def space(self, scales: Scales) -> dict[str, Any]:
        return {}

    def untuned(self, rows: Rows) -> Params:
        return {}

    def settings(self, params: Params, rows: Rows) -> Params:
        """The estimator's own parameters. An open seed is fixed, so that a run repeats."""
        own = self.estimator.get_params()
        seeds = {k: self.seed for k, v in own.items() if k.endswith("random_state") and v is None}
        # It sees class codes, so weights that it holds by label must follow.
        by_label = {
            name: dict(enumerate(np.asarray(coded_class_weight(value, self.classes)).tolist()))
            for name, value in own.items()
            if name.endswith("class_weight")
            and isinstance(value, dict)
            and self.classes is not None
        }
        by_class = {name: "ovr" for name in own if name.endswith("decision_function_shape")}
        return seeds | by_label | params | by_class

    def fit(self, rows: Rows, params: Params) -> Foreign:
        estimator = clone(self.estimator).set_params(**self.settings(params, rows))
        y = rows.y[:, 0] if rows.y.shape[1:] == (1,) else rows.y
        weights = {} if rows.weights is None else {"sample_weight": rows.weights}
        return Foreign(estimator.fit(rows.X, y, **weights), rows.classes)

    def fold(self, train: Rows, held_out: np.ndarray, cache: bool) -> FoldScorer:
        if train.classes and np.count_nonzero(train.counts()) < 2:  # most estimators refuse that
            return lambda params: train.constant_scores(len(held_out))[None]
        return lambda params: self.fit(train, params).scores(held_out).T[None]


class SvcLearner(ForeignLearner):
    """LIBSVM's classifier with the RBF kernel, searched over C and sigma like the LSSVM."""

    name = "svc"

    def space(self, scales: Scales) -> dict[str, Any]:
        widths = LogUniform(scales.typical / 20, 20 * scales.typical)
        return {"C": LogUniform(2.0**-5, 2.0**15), "sigma": widths}

    def untuned(self, rows: Rows) -> Params:
        return {"C": 1.0, "sigma": default_sigma(rows.X)}

    def settings(self, params: Params, rows: Rows) -> Params:
        return {"C": params["C"], "gamma": 0.5 / params["sigma"] ** 2, "random_state": self.seed}
