"""The LSSVM in small overlapping cells, each fitted exactly. Time and memory are linear in rows.

Distant rows hardly matter to a radial kernel, so one width and one C serve all the cells.
"""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from itertools import chain
from typing import Any, ClassVar

import numpy as np

from hpo.core.errors import InputError
from hpo.core.rows import Rows, split_slice
from hpo.core.threads import MapFn, in_blas_threads
from hpo.lssvm.devices import get_device
from hpo.lssvm.exact import Exact, fit_together
from hpo.lssvm.kernels import Kernel
from hpo.lssvm.machine import SINGULAR_SYSTEM, Machine
from hpo.lssvm.partition import Partition

OVERLAP = 3.2  # the cells that a row is in
GPU_BATCH = 64  # the systems that a GPU factorises in one call
THREADED_ROWS = 500  # fewer are predicted before threads have started


def cell_size(rows: Rows) -> int:
    """The rows that a cell is fitted on. A class label tells less than a quantity does."""
    return 1_000 if rows.n_classes else 640


def compact(X: np.ndarray, kernel: Kernel) -> np.ndarray:
    """In single precision, where that moves no row by more than about 1e-5 of the width.

    Row by row in memory, since each cell gathers its own."""
    small = max(X.max(), -X.min()) < min(200 * kernel.sigma, 1e30) and kernel.sigma > 1e-30
    return np.ascontiguousarray(X, np.float32 if small else None)


@dataclass(frozen=True)
class CellMachine:
    """A `Machine` for each cell, on the `centres` that its row of `members` lists.

    `coef` is (fits, cells, outputs, members), `bias` (fits, cells, outputs) and `bounds` has a row
    a cell. `map_fn` runs the cells.
    """

    kind: ClassVar[str] = "cells"
    kernel: Kernel
    partition: Partition
    centres: np.ndarray
    members: np.ndarray
    coef: np.ndarray
    bias: np.ndarray
    n_ovo_classes: int
    bounds: np.ndarray
    device: str = "cpu"
    map_fn: MapFn = map

    def cell(self, cell: int) -> Machine:
        put, centres = get_device(self.device).put, self.centres[self.members[cell]]
        fit = put(np.ascontiguousarray(self.coef[:, cell])), put(self.bias[:, cell])
        bounds = tuple(self.bounds[cell].tolist())
        return Machine(self.kernel, centres, *fit, self.n_ovo_classes, bounds, self.device)

    def scores(self, X: np.ndarray) -> np.ndarray:
        many = self.map_fn is map and self.device == "cpu" and len(X) >= THREADED_ROWS
        return (replace(self, map_fn=in_blas_threads) if many else self).path_scores(X)[0].T

    def path_scores(self, X: np.ndarray) -> np.ndarray:
        """Scores (fits, classes or targets, rows), blended across the borders."""
        cells, shares = self.partition.shares(X, self.map_fn)
        order = np.argsort(cells, axis=None, kind="stable")
        order = order[shares.ravel()[order] != 0]
        groups = np.split(order, np.flatnonzero(np.diff(cells.ravel()[order])) + 1)

        def answer(group: np.ndarray) -> np.ndarray:
            rows, places = np.divmod(group, cells.shape[1])
            found = self.cell(cells[rows[0], places[0]]).path_scores(X[rows])
            return found * shares[rows, places]

        scores = np.zeros((len(self.coef), self.n_ovo_classes or self.bias.shape[2], len(X)))
        for group, part in zip(groups, self.map_fn(answer, groups), strict=True):
            scores[..., group // cells.shape[1]] += part
        return scores

    def on(self, device: str) -> "CellMachine":
        if not np.isfinite(self.coef).all():
            raise InputError(SINGULAR_SYSTEM)
        get_device(device)
        return replace(self, device=device, map_fn=map)

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays = {name: getattr(self, name) for name in ("centres", "members", "bounds")}
        arrays |= {"coef": self.coef[0], "bias": self.bias[0]} | vars(self.partition)
        return {"kernel": asdict(self.kernel), "duels": self.n_ovo_classes}, arrays

    @classmethod
    def from_state(cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> "CellMachine":
        return cls(
            Kernel(**settings["kernel"]),
            Partition(arrays["origin"], arrays["axes"], arrays["sites"], arrays["reach"]),
            arrays["centres"],
            arrays["members"],
            arrays["coef"][None],
            arrays["bias"][None],
            settings["duels"],
            arrays["bounds"],
        )


class Cells:
    """Fits on one set of rows, like `Exact`."""

    def __init__(self, rows: Rows, n_ovo_classes: int, device: str, map_fn: MapFn = map) -> None:
        if rows.weights is not None and not rows.weights.all():
            rows = rows.take(rows.weights > 0)
        self.rows, self.n_ovo_classes, self.device, self.map_fn = (
            rows,
            n_ovo_classes,
            device,
            map_fn,
        )
        size = min(cell_size(rows), len(rows))
        count = 1 if size == len(rows) else round(OVERLAP * len(rows) / size)
        self.partition, members = Partition.of(rows.X, count, map_fn).filled(rows.X, size, map_fn)
        if n_ovo_classes:  # as the exact model sorts its centres
            members = np.take_along_axis(members, rows.y[members].argsort(kind="stable"), axis=1)
        self.members = members

    def fit(self, kernel: Kernel, Cs: np.ndarray, weights: np.ndarray | None = None) -> CellMachine:
        rows = replace(self.rows, X=compact(self.rows.X, kernel))
        rows = rows if weights is None else replace(rows, weights=weights)
        fit = _Fit(kernel, Cs, self.n_ovo_classes, self.device)
        size = 1 if self.device == "cpu" else max(1, GPU_BATCH // len(Cs))
        tasks = [
            _Batch(rows, self.members[own])
            for own in split_slice(slice(0, len(self.members)), size)
        ]
        coef, bias, bounds = zip(*chain.from_iterable(self.map_fn(fit, tasks)), strict=True)
        parts = rows.X, self.members, np.stack(coef, 1), np.stack(bias, 1), self.n_ovo_classes
        return CellMachine(
            kernel, self.partition, *parts, np.array(bounds, int), self.device, self.map_fn
        )


@dataclass(frozen=True)
class _Batch:
    """The rows of some cells. They are copied out only when they are fitted, or sent away."""

    rows: Rows
    members: np.ndarray

    def __iter__(self) -> Iterator[Rows]:
        return map(self.rows.take, self.members)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, ([*self],)


@dataclass(frozen=True)
class _Fit:
    """Fits a batch of cells. It holds no rows, so that it can be sent to another machine."""

    portable: ClassVar[bool] = True
    kernel: Kernel
    Cs: np.ndarray
    n_ovo_classes: int
    device: str

    def __call__(
        self, batch: Iterable[Rows]
    ) -> list[tuple[np.ndarray, np.ndarray, tuple[int, ...]]]:
        get, solvers = (
            get_device(self.device).get,
            [Exact(b, self.n_ovo_classes, self.device) for b in batch],
        )
        with np.errstate(all="ignore"):
            fits = fit_together(solvers, self.kernel, self.Cs)
        return [(get(fit.coef), get(fit.bias), fit.bounds) for fit in fits]
