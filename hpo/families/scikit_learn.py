"""Any scikit-learn estimator as a family.

scikit-learn is imported on use, since a saved model predicts without it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpo.core.errors import InputError
from hpo.core.rows import Rows, encode_class_weight
from hpo.core.threads import MapFn
from hpo.families.family import Family, FoldScorer
from hpo.search.space import Params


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


class ScikitLearn(Family):
    def template(self) -> Any:
        """The unfitted estimator."""
        raise NotImplementedError

    def heeds_class_weight(self, asked: bool, sample_weights: bool) -> bool:
        from sklearn.utils.validation import has_fit_parameter

        takes_weights = has_fit_parameter(self.template(), "sample_weight")
        if (asked or sample_weights) and not takes_weights:
            raise InputError(f"{self.name} takes no weights. Leave out sample and class weights.")
        # Where its own class_weight is set or searched, ours would count twice.
        own = [name for name, value in self.template().get_params().items() if value is not None]
        twice = any(name.endswith("class_weight") for name in [*own, *self.given])
        return takes_weights and (asked or not twice)

    def settings(self, params: Params) -> Params:
        """The estimator's own parameters. An open seed is fixed, so that a run repeats."""
        own = self.template().get_params()
        seeds = {k: self.seed for k, v in own.items() if k.endswith("random_state") and v is None}
        # It sees class codes, so weights that it holds by label must follow.
        by_label = {
            name: dict(enumerate(np.asarray(encode_class_weight(value, self.labels)).tolist()))
            for name, value in own.items()
            if name.endswith("class_weight") and isinstance(value, dict) and self.labels is not None
        }
        by_class = {name: "ovr" for name in own if name.endswith("decision_function_shape")}
        return seeds | by_label | params | by_class

    def unfitted(self, params: Params, rows: Rows) -> Any:
        from sklearn.base import clone

        return clone(self.template()).set_params(**self.settings(params))

    def fit(self, rows: Rows, params: Params, map_fn: MapFn = map) -> Foreign:
        estimator = self.unfitted(params, rows)
        y = rows.y[:, 0] if rows.y.shape[1:] == (1,) else rows.y
        weights = {} if rows.weights is None else {"sample_weight": rows.weights}
        return Foreign(estimator.fit(rows.X, y, **weights), rows.n_classes)

    def fold(
        self, train: Rows, held_out: np.ndarray, cache: bool, map_fn: MapFn = map
    ) -> FoldScorer:
        if train.n_classes and np.count_nonzero(train.counts()) < 2:  # most estimators refuse that
            return lambda params: train.constant_scores(len(held_out))[None]
        return super().fold(train, held_out, cache)


@dataclass(frozen=True)
class Estimator(ScikitLearn):
    """The user's own, over the user's space."""

    estimator: Any = None

    def __post_init__(self) -> None:
        if not hasattr(self.estimator, "get_params") or isinstance(self.estimator, type):
            raise InputError("estimator must be a scikit-learn estimator, such as SVC().")
        object.__setattr__(self, "name", type(self.estimator).__name__)

    def template(self) -> Any:
        return self.estimator

    def accepted(self) -> Sequence[str]:
        return list(self.estimator.get_params())

    def check_task(self, classifies: bool) -> None:
        from sklearn.base import is_classifier, is_regressor

        if (is_regressor if classifies else is_classifier)(self.estimator):
            task = "classification" if classifies else "regression"
            raise InputError(f"{self.name} cannot do {task}. Set the task, or use another model.")
