"""LSSVC and LSSVR, plain scikit-learn estimators. They do no scaling of their own."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from hpo.core.errors import InputError, check_known, check_positive, check_whole
from hpo.core.rows import ClassWeight, Rows, encode_class_weight, predict_codes
from hpo.lssvm.incremental.state import IncrementalState, check_fits
from hpo.lssvm.kernels import Kernel
from hpo.lssvm.training import SOLVERS, Trainer, default_sigma
from hpo.lssvm.widths.learning import WIDTHS, WidthLearning


def _keeps_rows(estimator: "_LSSVM") -> bool:
    if estimator.centres is not None:
        raise AttributeError("The fixed-size model keeps no rows. Use solver='cells' instead.")
    return True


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

    def _fit(self, rows: Rows, class_weight: ClassWeight, multiclass: str, robust: bool) -> Self:
        check_positive("C", self.C)
        check_known("widths", self.widths, WIDTHS)
        check_known("solver", self.solver, SOLVERS)
        if self.solver not in (None, "cells") and (self.solver == "exact") != (
            self.centres is None
        ):
            raise InputError("Give centres for the fixed-size solver, and for no other.")
        trainer = Trainer(multiclass, robust, self.centres, self.device, self.solver == "cells")
        if trainer.centres is None and not trainer.cells:
            check_fits(rows, trainer)
        self._growth = IncrementalState.of(trainer, self.C, rows, class_weight)
        rows = rows.weighted(class_weight)
        sigma, self.widths_ = self.sigma, None
        if self.widths == "learned":
            self.widths_ = WidthLearning(bool(self.ramps), robust).fit(rows.X, rows)
            rows = replace(rows, X=self.widths_(rows.X))
        if sigma is None:
            from_spread = Kernel(self.kernel).radial and self.widths_ is None
            sigma = default_sigma(rows.X, rows.weights) if from_spread else 1.0
        kernel = Kernel(self.kernel, sigma, self.degree, self.offset)
        self.sigma_ = sigma
        machine = trainer.fit(trainer.solver(rows), kernel, np.array([float(self.C)]))
        return self._keep(machine.on("cpu"), self._growth)

    def _add(self, machine: Any, growth: IncrementalState, rows: Rows, window: int | None) -> Self:
        if self.widths_ and not self.widths_.weights.any():
            raise InputError(
                "The widths were learned on rows that are all alike, and ignore every column. "
                'Start again with fit on more rows, or use widths="shared".'
            )
        rows = replace(rows, X=self.widths_(rows.X)) if self.widths_ else rows
        return self._keep(*growth.added(machine, rows, window))

    def _keep(self, machine: Any, growth: IncrementalState) -> Self:
        self.machine_, self._growth = machine, growth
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
    kernel : "rbf", "matern", "laplace", "linear", "poly" or "sigmoid"; the last two use `offset`.
    multiclass : "ovr", where all classes share one factorisation, or "ovo".
    class_weight : "balanced", "half-balanced" or a dict of label: weight.
    widths : "shared", or "learned" for one a feature; sigma = 1 is then the width that they bring.
    ramps : whether learned widths may also bend each feature.
    solver : "cells" for many rows, in linear time; by default the exact model.
    centres : a number of centres selects the fixed-size model.
    device : "cpu" or "cuda".

    Attributes
    ----------
    dual_coef_ : (outputs, centres), beside `support_vectors_` and `intercept_`. Under one-vs-one
        the exact model sorts its centres by class and has a row an opponent: the output of the pair
        a < b is row b over a's centres, less row a over b's centres, plus the pair's intercept.
        Pairs go (0, 1), (0, 2) … (1, 2) …, and a positive output speaks for a.
    widths_ : None, or under learned widths the function from X to the features that the kernel
        sees. `support_vectors_` are such features.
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
        class_weight = encode_class_weight(self.class_weight, self.classes_)
        return self._fit(rows, class_weight, self.multiclass, False)

    @available_if(_keeps_rows)
    def partial_fit(
        self,
        X: Any,
        y: Any,
        classes: Any = None,
        sample_weight: Any = None,
        window: int | None = None,
    ) -> Self:
        """Learn these rows too, or only the newest `window` of all. The parameters and widths stay
        those of the first fit. A class may be new; `classes` names some before they occur."""
        first = not hasattr(self, "machine_")
        X, y = validate_data(self, X, y, dtype=np.float64, copy=True, reset=first)
        check_classification_targets(y)
        named = [] if classes is None else [np.asarray(classes)]
        labels = unique_labels(y, *named, *([] if first else [self.classes_]))
        if len(labels) < 2:
            raise InputError("y holds only one class. Name the others in classes.")
        rows = Rows(X, labels.searchsorted(y), len(labels), _weights(sample_weight, X))
        class_weight = encode_class_weight(self.class_weight, labels)
        if first:
            self._fit(_newest(rows, window), class_weight, self.multiclass, False)
        elif len(labels) == len(self.classes_):
            self._add(self.machine_, self._growth, rows, window)
        else:
            old = self._growth.rows_of(self.machine_)
            old = replace(old, y=labels.searchsorted(self.classes_)[old.y], n_classes=len(labels))
            growth = IncrementalState.of(self._growth.trainer, self._growth.C, old, class_weight)
            machine = growth.fresh(self.machine_.kernel, old.weighted(class_weight))
            self._add(machine, growth, rows, window)
        self.classes_ = labels
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """For two classes one number a row, positive for the second class; else one a class."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        codes = predict_codes(self._scores(X).T)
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
        return self._fit(self._rows(X, y, sample_weight, True), None, "ovr", self.robust)

    @available_if(_keeps_rows)
    def partial_fit(
        self, X: Any, y: Any, sample_weight: Any = None, window: int | None = None
    ) -> Self:
        """Learn these rows too, or only the newest `window` of all. The parameters and widths stay
        those of the first fit."""
        rows = self._rows(X, y, sample_weight, first := not hasattr(self, "machine_"))
        if first:
            return self._fit(_newest(rows, window), None, "ovr", self.robust)
        if rows.outputs != (width := self._growth.y.shape[1]):
            raise InputError(f"y has {rows.outputs} targets. Give {width}, as before.")
        return self._add(self.machine_, self._growth, rows, window)

    def _rows(self, X: Any, y: Any, sample_weight: Any, first: bool) -> Rows:
        X, y = validate_data(
            self, X, y, dtype=np.float64, copy=True, multi_output=True, y_numeric=True, reset=first
        )
        if first:
            self._flat = y.ndim == 1
        return Rows(X, y.reshape(len(y), -1).astype(float), 0, _weights(sample_weight, X))

    def predict(self, X: Any) -> np.ndarray:
        scores = self._scores(X)
        return scores[:, 0] if self._flat else scores


def _newest(rows: Rows, window: int | None) -> Rows:
    return rows if window is None else rows.take(slice(-check_whole("window", window, 2), None))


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
