"""The rival models that scikit-learn lacks, or has only for regression, as its estimators."""

from typing import Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import Ridge

# Input weights reach this far over the root of the number of features. On standardised features
# a unit's input then has a deviation of about 1.7: the sigmoid bends, but does not saturate.
_WEIGHT_RANGE = 3.0


class ElmRegressor(RegressorMixin, BaseEstimator):
    """An extreme learning machine: ridge regression on `units` random sigmoid units."""

    def __init__(self, units: int = 100, C: float = 100.0, random_state: int | None = None) -> None:
        self.units = units
        self.C = C
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        # A unit's numbers are drawn together, so a larger layer extends a smaller one.
        n_features = X.shape[1]
        drawn = np.random.default_rng(self.random_state).uniform(
            -1, 1, (self.units, n_features + 1)
        )
        self.weights_ = drawn[:, 1:].T * _WEIGHT_RANGE / np.sqrt(n_features)
        self.biases_ = drawn[:, 0]
        self.output_ = Ridge(alpha=1 / self.C).fit(self._activate(X), y, sample_weight)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.output_.predict(self._activate(X))

    def _activate(self, X: np.ndarray) -> np.ndarray:
        return expit(X @ self.weights_ + self.biases_)


class PlsRegressor(RegressorMixin, BaseEstimator):
    """Partial least squares, with no more components than the rows at hand have directions."""

    def __init__(self, n_components: int = 2) -> None:
        self.n_components = n_components

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        # A component beyond the rank would be made of rounding errors, and have a huge weight.
        rank = int(np.linalg.matrix_rank(X - X.mean(axis=0)))
        # The columns are scaled already, in the way that the user chose.
        self.model_ = PLSRegression(max(1, min(self.n_components, rank)), scale=False).fit(X, y)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.model_.predict(X)


class _IndicatorClassifier(ClassifierMixin):
    """Regresses on an indicator column for each class, and predicts the class with the highest."""

    def fit(self, X: np.ndarray, y: np.ndarray, **weights: np.ndarray | None) -> Self:
        self.classes_ = np.unique(y)
        return super().fit(X, (y[:, None] == self.classes_).astype(float), **weights)

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return super().predict(X).reshape(len(X), -1)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.decision_function(X).argmax(axis=1)]


class ElmClassifier(_IndicatorClassifier, ElmRegressor):
    """An extreme learning machine with an output for each class."""

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:  # type: ignore[override]
        return super().fit(X, y, sample_weight=sample_weight)


class PlsClassifier(_IndicatorClassifier, PlsRegressor):
    """PLS discriminant analysis."""
