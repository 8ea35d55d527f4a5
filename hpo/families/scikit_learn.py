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
from hpo.search.dimensions import Integer, Uniform
from hpo.search.space import Pair, Params, build_real_range, is_whole_pair


@dataclass(frozen=True)
class FittedEstimator:
    """A fitted estimator, which saw class codes in place of the labels."""

    estimator: Any
    n_classes: int

    def scores(self, X: np.ndarray) -> np.ndarray:
        predicted = self.estimator.predict(X)
        if not self.n_classes:
            return predicted.reshape(len(X), -1)
        scores = self._compute_confidences(X)
        rows = np.arange(len(X))
        # Its `predict` has the last word, also where its own confidences disagree.
        other_classes = scores.copy()
        other_classes[rows, predicted] = -np.inf
        scores[rows, predicted] = np.maximum(
            scores[rows, predicted], other_classes.max(axis=1) + 1e-9
        )
        return scores[:, 1:] - scores[:, :1] if self.n_classes == 2 else scores

    def _compute_confidences(self, X: np.ndarray) -> np.ndarray:
        """Return a score for each class. A class that the fit never saw comes last."""
        if hasattr(self.estimator, "decision_function"):
            values = self.estimator.decision_function(X)
            values = np.column_stack([-values, values]) / 2 if values.ndim == 1 else values
        elif hasattr(self.estimator, "predict_proba"):
            values = self.estimator.predict_proba(X)
        else:
            return np.zeros((len(X), self.n_classes))
        seen_codes = self.estimator.classes_
        scores = np.repeat(values.min(axis=1, keepdims=True) - 1.0, self.n_classes, axis=1)
        if values.shape[1] == len(seen_codes):
            scores[:, seen_codes] = values
        return scores


def build_estimator_range(estimator: Any, name: str, pair: Pair) -> Uniform:
    """Return the range that a pair means for one of an estimator's parameters.

    Two ints give whole numbers, unless the parameter takes the fractions between them, as C does.
    """
    if is_whole_pair(pair) and not _takes_fraction(estimator, name, pair[1] - 0.5):
        return Integer(*pair)
    return build_real_range(pair)


def _takes_fraction(estimator: Any, name: str, fraction: float) -> bool:
    """Ask scikit-learn's own constraints. Without any, a parameter that holds a float is real."""
    from sklearn.utils._param_validation import validate_parameter_constraints

    params = estimator.get_params()
    step, _, own_name = name.rpartition("__")
    owner = params.get(step) if step else estimator
    constraints = getattr(owner, "_parameter_constraints", {})
    if own_name not in constraints:
        return isinstance(params.get(name), float)
    try:
        validate_parameter_constraints(constraints, {own_name: fraction}, type(owner).__name__)
    except ValueError:
        return False
    return True


class ScikitLearn(Family):
    """A family whose fits are clones of one scikit-learn estimator."""

    def make_template(self) -> Any:
        """Return the unfitted estimator."""
        raise NotImplementedError

    def build_range(self, name: str, pair: Pair) -> Uniform:
        return build_estimator_range(self.make_template(), name, pair)

    def accepts_class_weight(self, is_requested: bool, has_sample_weight: bool) -> bool:
        from sklearn.utils.validation import has_fit_parameter

        takes_weights = has_fit_parameter(self.make_template(), "sample_weight")
        if (is_requested or has_sample_weight) and not takes_weights:
            raise InputError(f"{self.name} takes no weights. Leave out sample and class weights.")
        # Where its own class_weight is set or searched, ours would count twice.
        defaults = self.make_template().get_params()
        names = [name for name, value in defaults.items() if value is not None]
        weighs_classes = any(name.endswith("class_weight") for name in [*names, *self.user_space])
        return takes_weights and (is_requested or not weighs_classes)

    def translate_params(self, params: Params) -> Params:
        """Return what to set on the estimator for a trial with `params`."""
        translated = dict(params)
        for name, value in self.make_template().get_params().items():
            if name.endswith("random_state") and value is None:
                translated.setdefault(name, self.seed)  # With a fixed seed, a run repeats.
            elif name.endswith("decision_function_shape"):
                translated[name] = "ovr"  # We need a score for each class.
            elif (
                name.endswith("class_weight")
                and isinstance(value, dict)
                and self.labels is not None
            ):
                # It sees class codes, so weights that it holds by label must follow.
                by_code = np.asarray(encode_class_weight(value, self.labels))
                translated.setdefault(name, dict(enumerate(by_code.tolist())))
        return translated

    def build_estimator(self, params: Params, rows: Rows) -> Any:
        from sklearn.base import clone

        return clone(self.make_template()).set_params(**self.translate_params(params))

    def fit(self, rows: Rows, params: Params, map_fn: MapFn = map) -> FittedEstimator:
        estimator = self.build_estimator(params, rows)
        y = rows.y[:, 0] if rows.y.shape[1:] == (1,) else rows.y
        weights = {} if rows.weights is None else {"sample_weight": rows.weights}
        return FittedEstimator(estimator.fit(rows.X, y, **weights), rows.n_classes)

    def prepare_fold(
        self, train: Rows, held_out: np.ndarray, cache: bool, map_fn: MapFn = map
    ) -> FoldScorer:
        # Most estimators need two classes.
        if train.n_classes and np.count_nonzero(train.count_classes()) < 2:
            return lambda params: train.make_constant_scores(len(held_out))[None]
        return super().prepare_fold(train, held_out, cache)


@dataclass(frozen=True)
class Estimator(ScikitLearn):
    """The user's own estimator, which is tuned over the user's space."""

    estimator: Any = None

    def __post_init__(self) -> None:
        if not hasattr(self.estimator, "get_params") or isinstance(self.estimator, type):
            raise InputError("estimator must be a scikit-learn estimator, such as SVC().")
        object.__setattr__(self, "name", type(self.estimator).__name__)

    def make_template(self) -> Any:
        return self.estimator

    def list_parameters(self) -> Sequence[str]:
        return list(self.estimator.get_params())

    def check_task(self, is_classification: bool) -> None:
        from sklearn.base import is_classifier, is_regressor

        if (is_regressor if is_classification else is_classifier)(self.estimator):
            task = "classification" if is_classification else "regression"
            raise InputError(f"{self.name} cannot do {task}. Set the task, or use another model.")
