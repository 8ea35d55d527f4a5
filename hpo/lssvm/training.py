"""The one way from rows to a fitted machine, for the estimators and for the search alike."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hpo.core.errors import InputError, check_known, check_whole
from hpo.core.rows import Rows
from hpo.core.threads import MapFn
from hpo.lssvm.cells import Cells
from hpo.lssvm.devices import get_device
from hpo.lssvm.exact import Exact
from hpo.lssvm.fixed_size import FixedSize, choose_centres
from hpo.lssvm.kernels import Kernel
from hpo.lssvm.one_vs_one import count_ovo_classes

Solver = Exact | FixedSize | Cells
SOLVERS = ("exact", "fixed-size", "cells")
REWEIGHTINGS = 3


@dataclass(frozen=True)
class Trainer:
    """How to fit, apart from the kernel and C. `centres` selects the fixed-size model."""

    multiclass: str = "ovr"
    robust: bool = False
    centres: int | None = None
    device: str = "cpu"
    cells: bool = False

    def __post_init__(self) -> None:
        check_known("multiclass coding", self.multiclass, ["ovr", "ovo"])
        if self.centres is not None:
            object.__setattr__(self, "centres", check_whole("centres", self.centres))
        if self.cells and self.centres is not None:
            raise InputError("Cells have no centres. Leave out one of the two options.")
        get_device(self.device)

    def solver(self, rows: Rows, cache: bool = False, map_fn: MapFn = map) -> Solver:
        n_ovo_classes = count_ovo_classes(self.multiclass, rows.n_classes)
        if self.cells:
            return Cells(rows, n_ovo_classes, self.device, map_fn)
        if self.centres is None:
            return Exact(rows, n_ovo_classes, self.device, cache)
        return FixedSize(
            rows, n_ovo_classes, choose_centres(rows.X, self.centres), self.device, map_fn
        )

    def fit(self, solver: Solver, kernel: Kernel, Cs: np.ndarray) -> Any:
        """A fit for each C."""
        if not self.robust:
            return solver.fit(kernel, Cs)
        fits = [_reweighted(solver, kernel, C) for C in Cs[:, None]]
        join = get_device("cpu" if self.cells else self.device).xp.concatenate
        return replace(
            fits[0], coef=join([f.coef for f in fits]), bias=join([f.bias for f in fits])
        )


def _reweighted(solver: Solver, kernel: Kernel, C: np.ndarray) -> Any:
    rows, machine = solver.rows, solver.fit(kernel, C)
    prior = 1.0 if rows.weights is None else rows.weights
    weights = np.ones(len(rows))
    for _ in range(REWEIGHTINGS):
        residuals = rows.y - machine.scores(rows.X)
        if not np.isfinite(residuals).all():
            break
        previous, weights = weights, robust_weights(residuals, rows.weights)
        if np.array_equal(previous, weights):
            break
        machine = solver.fit(kernel, C, prior * weights)
    return machine


def robust_weights(residuals: np.ndarray, prior: np.ndarray | None = None) -> np.ndarray:
    """Suykens' weights: 1 up to 2.5 robust standard deviations, falling to 1e-4 at 3.

    They are measured from the median residual, since one-sided outliers shift the whole first fit.
    """
    counted = residuals if prior is None else residuals[prior > 0]
    low, middle, high = np.quantile(counted, [0.25, 0.5, 0.75], axis=0)
    scale = np.where(high > low, (high - low) / (2 * 0.6745), np.inf)
    sizes = (np.abs(residuals - middle) / scale).max(axis=1)
    return np.clip((3.0 - sizes) / (3.0 - 2.5), 1e-4, 1.0)


def default_sigma(X: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The untuned width: scikit-learn's gamma="scale" on centred columns."""
    squares = (X - np.average(X, axis=0, weights=weights)) ** 2
    return float(np.sqrt(np.average(squares.sum(axis=1), weights=weights) / 2)) or 1.0
