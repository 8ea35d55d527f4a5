"""LSSVC and LSSVR, plain scikit-learn estimators. They do no scaling of their own."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from hpo.core.errors import InputError, check_positive
from hpo.core.memory import format_size, machine_memory
from hpo.core.rows import Rows, coded_class_weight, decide
from hpo.lssvm.exact import exact_bytes
from hpo.lssvm.kernels import Kernel
from hpo.lssvm.one_vs_one import duelling
from hpo.lssvm.training import Trainer, default_sigma


class _LSSVM(BaseEstimator):
    C: float
    sigma: float | None
    kernel: str
    degree: int
    offset: float
    device: str

    def _fit(self, rows: Rows, trainer: Trainer) -> Self:
        check_positive("C", self.C)
        if trainer.centres is None:
            _check_fits(rows, trainer)
        sigma = self.sigma
        if sigma is None:
            sigma = default_sigma(rows.X, rows.weights) if Kernel(self.kernel).radial else 1.0
        kernel = Kernel(self.kernel, sigma, self.degree, self.offset)
        self.machine_ = trainer.fit(trainer.solver(rows), kernel, np.array([float(self.C)])).on(
            "cpu"
        )
        self.sigma_ = sigma
        self.support_vectors_ = self.machine_.centres
        self.dual_coef_, self.intercept_ = self.machine_.coef[0], self.machine_.bias[0]
        return self

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        return self.machine_.on(self.device).scores(X)


class LSSVC(ClassifierMixin, _LSSVM):
    """Least-squares support vector classifier.

    Parameters
    ----------
    C : the weight of the squared errors; larger fits the rows more closely.
    sigma : the kernel's width. None takes it from the spread of X, or 1 for dot-product kernels.
    kernel : "rbf", "laplace", "linear", "poly" or "sigmoid"; the last two use `offset`.
    multiclass : "ovr", where all classes share one factorisation, or "ovo".
    class_weight : "balanced", "half-balanced" or a dict of label: weight.
    centres : a number of centres selects the fixed-size model.
    device : "cpu" or "cuda".
    """

    def __init__(
        self,
        C: float = 1.0,
        sigma: float | None = None,
        kernel: str = "rbf",
        *,
        degree: int = 3,
        offset: float = 1.0,
        multiclass: str = "ovr",
        class_weight: Any = None,
        centres: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.C, self.sigma, self.kernel, self.degree, self.offset = C, sigma, kernel, degree, offset
        self.multiclass, self.class_weight = multiclass, class_weight
        self.centres, self.device = centres, device

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64, copy=True)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y holds only one class. A classifier needs rows of two or more.")
        rows = Rows(X, codes, len(self.classes_), _weights(sample_weight, X))
        rows = rows.weighted(coded_class_weight(self.class_weight, self.classes_))
        return self._fit(rows, Trainer(self.multiclass, False, self.centres, self.device))

    def decision_function(self, X: Any) -> np.ndarray:
        """For two classes one number a row, positive for the second class; else one a class."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        codes = decide(self._scores(X).T)
        return self.classes_[codes]


class LSSVR(MultiOutputMixin, RegressorMixin, _LSSVM):
    """Least-squares support vector regression, for one target or many.

    The parameters are those of `LSSVC`; `robust` reweights the rows against outliers.
    """

    def __init__(
        self,
        C: float = 1.0,
        sigma: float | None = None,
        kernel: str = "rbf",
        *,
        degree: int = 3,
        offset: float = 1.0,
        robust: bool = False,
        centres: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.C, self.sigma, self.kernel, self.degree, self.offset = C, sigma, kernel, degree, offset
        self.robust, self.centres, self.device = robust, centres, device

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(
            self, X, y, dtype=np.float64, copy=True, multi_output=True, y_numeric=True
        )
        self._flat = y.ndim == 1
        rows = Rows(X, y.reshape(len(y), -1).astype(float), 0, _weights(sample_weight, X))
        return self._fit(rows, Trainer("ovr", self.robust, self.centres, self.device))

    def predict(self, X: Any) -> np.ndarray:
        scores = self._scores(X)
        return scores[:, 0] if self._flat else scores


def _weights(sample_weight: Any, X: np.ndarray) -> np.ndarray | None:
    if sample_weight is None:
        return None
    given = np.full(len(X), sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights = check_array(given, dtype=np.float64, ensure_2d=False, input_name="sample_weight")
    if weights.shape != (len(X),):
        raise InputError(f"sample_weight has shape {weights.shape}. Give one weight for each row.")
    if (weights < 0).any() or not weights.any():
        raise InputError("Sample weights must be zero or more, and not all zero.")
    return weights


def _check_fits(rows: Rows, trainer: Trainer) -> None:
    duels = duelling(trainer.multiclass, rows.classes)
    needed = exact_bytes(len(rows), np.bincount(rows.y) if duels else None)
    if needed > 2**28 and needed > 0.9 * (total := machine_memory()):
        raise InputError(
            f"An exact fit of {len(rows):,} rows needs {format_size(needed)} for its kernel "
            f"matrix, and this machine has {format_size(total)}. Use the fixed-size model, for "
            "example centres=2000, or fewer rows."
        )
