"""The one way from rows to a fitted machine, for the estimators and for the search alike."""

from dataclasses import dataclass, field

import numpy as np

from hpo.core.errors import check_known
from hpo.core.rows import Rows
from hpo.core.threads import MapFn
from hpo.lssvm.devices import get_device
from hpo.lssvm.kernels import Kernel
from hpo.lssvm.losses import FittedMachine, LeastSquares, Loss, SquaredLoss
from hpo.lssvm.one_vs_one import count_ovo_classes
from hpo.lssvm.solvers import ExactSolver, Shortcut, Solver


@dataclass(frozen=True)
class Trainer:
    """Everything that defines a fit, apart from the kernel and C. The device sets the precision."""

    solver: Solver = field(default_factory=ExactSolver)
    loss: Loss = field(default_factory=SquaredLoss)
    multiclass: str = "ovr"
    device: str = "cpu"

    def __post_init__(self) -> None:
        check_known("multiclass coding", self.multiclass, ["ovr", "ovo"])
        get_device(self.device)

    def allows(self, shortcut: Shortcut) -> bool:
        """Return whether `shortcut` would score the very model that `fit` gives."""
        return self.loss.is_quadratic and shortcut is self.solver.shortcut

    def prepare(self, rows: Rows, cache: bool = False, map_fn: MapFn = map) -> LeastSquares:
        """Do the work on `rows` that all kernels and values of C share."""
        n_ovo_classes = count_ovo_classes(self.multiclass, rows.n_classes)
        return self.solver.prepare(rows, n_ovo_classes, self.device, cache, map_fn)

    def fit(self, rows: Rows, kernel: Kernel, C: float, map_fn: MapFn = map) -> FittedMachine:
        """Return the fit at one value of C."""
        return self.loss.fit(self.prepare(rows, map_fn=map_fn), kernel, np.array([float(C)]))


def compute_default_sigma(X: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Return the untuned length scale, which is scikit-learn's gamma="scale" on centred columns."""
    squares = (X - np.average(X, axis=0, weights=weights)) ** 2
    return float(np.sqrt(np.average(squares.sum(axis=1), weights=weights) / 2)) or 1.0
