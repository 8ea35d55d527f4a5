"""LSSVC and LSSVR, plain scikit-learn estimators. They do no scaling of their own."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from hpo.core.errors import InputError, check_known, check_positive
from hpo.core.memory import format_size, machine_memory
from hpo.core.rows import Rows, coded_class_weight, decide
from hpo.lssvm.exact import exact_bytes
from hpo.lssvm.kernels import Kernel
from hpo.lssvm.one_vs_one import duelling
from hpo.lssvm.training import SOLVERS, Trainer, default_sigma
from hpo.lssvm.widths.learning import WIDTHS, WidthLearning


class _LSSVM(BaseEstimator):
    C: float
    sigma: float | None
    kernel: str
    degree: int
    offset: float
    widths: str
    ramps: bool
    solver: str | None
    centres: int | None
    device: str

    def _fit(self, rows: Rows, multiclass: str, robust: bool) -> Self:
        check_positive("C", self.C)
        check_known("widths", self.widths, WIDTHS)
        check_known("solver", self.solver, SOLVERS)
        if self.solver not in (None, "cells") and (self.solver == "exact") != (
            self.centres is None
        ):
            raise InputError("Give centres for the fixed-size solver, and for no other.")
        trainer = Trainer(multiclass, robust, self.centres, self.device, self.solver == "cells")
        if trainer.centres is None and not trainer.cells:
            _check_fits(rows, trainer)
        sigma, self.widths_ = self.sigma, None
        if self.widths == "learned":
            self.widths_ = WidthLearning(bool(self.ramps), robust).fit(rows.X, rows)
            rows = replace(rows, X=self.widths_(rows.X))
        if sigma is None:
            from_spread = Kernel(self.kernel).radial and self.widths_ is None
            sigma = default_sigma(rows.X, rows.weights) if from_spread else 1.0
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
        return self.machine_.on(self.device).scores(self.widths_(X) if self.widths_ else X)


class LSSVC(ClassifierMixin, _LSSVM):
    """Least-squares support vector classifier.

    Parameters
    ----------
    C : the weight of the squared errors; larger fits the rows more closely.
    sigma : the kernel's width. None takes it from the spread of X, or 1 for dot-product kernels.
    kernel : "rbf", "laplace", "linear", "poly" or "sigmoid"; the last two use `offset`.
    multiclass : "ovr", where all classes share one factorisation, or "ovo".
    class_weight : "balanced", "half-balanced" or a dict of label: weight.
    widths : "shared", or "learned" for one a feature; sigma = 1 is then the width that they bring.
    ramps : whether learned widths may also bend each feature.
    solver : "cells" for many rows, in linear time; by default the exact model.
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
        widths: str = "shared",
        ramps: bool = True,
        solver: str | None = None,
        centres: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.C, self.sigma, self.kernel, self.degree, self.offset = C, sigma, kernel, degree, offset
        self.multiclass, self.class_weight = multiclass, class_weight
        self.widths, self.ramps, self.solver = widths, ramps, solver
        self.centres, self.device = centres, device

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64, copy=True)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y holds only one class. A classifier needs rows of two or more.")
        rows = Rows(X, codes, len(self.classes_), _weights(sample_weight, X))
        rows = rows.weighted(coded_class_weight(self.class_weight, self.classes_))
        return self._fit(rows, self.multiclass, False)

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
        widths: str = "shared",
        ramps: bool = True,
        solver: str | None = None,
        centres: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.C, self.sigma, self.kernel, self.degree, self.offset = C, sigma, kernel, degree, offset
        self.widths, self.ramps, self.solver = widths, ramps, solver
        self.robust, self.centres, self.device = robust, centres, device

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(
            self, X, y, dtype=np.float64, copy=True, multi_output=True, y_numeric=True
        )
        self._flat = y.ndim == 1
        rows = Rows(X, y.reshape(len(y), -1).astype(float), 0, _weights(sample_weight, X))
        return self._fit(rows, "ovr", self.robust)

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
            f"matrix, and this machine has {format_size(total)}. Use solver='cells', the "
            "fixed-size model with centres=2000 say, or fewer rows."
        )
