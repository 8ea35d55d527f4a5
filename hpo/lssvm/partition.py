"""Cutting rows into cells by k-means, and sharing a query among its nearest cells."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hpo.core.rows import split_slice
from hpo.core.threads import MapFn

AXES = 48  # cells are cut along at most so many principal axes
BLENDED = 2  # the cells that answer a query
ROUNDS = 3
SPARSE, CROWDED = 0.25, 1.8  # cells with so many times the usual number of rows
LEAST_REACH = 0.05  # of the squared distance to the next site, so that no border is a step
_BLOCK = 2**19  # distances in one step


@dataclass(frozen=True)
class Partition:
    """`sites` are the cells' middles, as (x − origin) @ axes. A cell's `reach` is how far its
    members go past its border, as `nearest` measures that."""

    origin: np.ndarray
    axes: np.ndarray
    sites: np.ndarray
    reach: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, cells: int, map_fn: MapFn = map) -> "Partition":
        """No target is looked at."""
        sample = X[np.random.default_rng(0).permutation(len(X))[: max(2_000, 40 * cells)]]
        origin = sample.mean(axis=0, dtype=float)
        axes = np.eye(X.shape[1])
        if X.shape[1] > AXES:
            few = sample[:1_000] - origin
            axes = np.linalg.qr(few[:AXES].T)[0]
            for _ in range(4):  # near the leading axes is near enough
                axes = np.linalg.qr(few.T @ (few @ axes))[0]
        points = (sample - origin) @ axes
        partition = cls(origin, axes, np.unique(points[:cells], axis=0), np.empty(0))
        for left in reversed(range(ROUNDS)):
            nearest = partition.nearest(sample, 1, map_fn)[0][:, 0]
            partition = replace(partition, sites=_middles(points, nearest, cells, left > 0))
        return partition

    def nearest(
        self, X: np.ndarray, count: int, map_fn: MapFn = map, kind: Any = np.float32
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's nearest cells in order, and by how much their squared distances exceed the
        first one's."""
        count = min(count, len(self.sites))
        sites = np.vstack([-2 * self.sites.T, (self.sites**2).sum(axis=1)]).astype(kind)

        def search(block: slice) -> tuple[np.ndarray, np.ndarray]:
            points = np.ones((block.stop - block.start, len(sites)), kind)
            points[:, :-1] = ((X[block] - self.origin) @ self.axes).clip(-1e15, 1e15)
            squares, rows = points @ sites, np.arange(len(points))
            cells, found = (
                np.empty((len(rows), count), np.int32),
                np.empty((len(rows), count), kind),
            )
            for place in range(count):
                cells[:, place] = best = squares.argmin(axis=1)
                found[:, place], squares[rows, best] = squares[rows, best], np.inf
            return cells, found - found[:, :1]

        blocks = list(split_slice(slice(0, len(X)), min(4_096, max(64, _BLOCK // len(self.sites)))))
        cells, beyond = zip(*map_fn(search, blocks), strict=True)
        return np.concatenate(cells), np.concatenate(beyond)

    def shares(self, X: np.ndarray, map_fn: MapFn = map) -> tuple[np.ndarray, np.ndarray]:
        """The cells that answer each row, and their shares. A cell's share is its lead over the
        nearest cell that does not answer, so that it has faded out by the time that one enters.
        It also fades out within its reach, beyond which it has seen no row."""
        cells, beyond = self.nearest(X, BLENDED + 1, map_fn, float)
        leads = beyond[:, -1:] - beyond[:, :-1] + 1e-300 if cells.shape[1] > BLENDED else 1.0
        cells, beyond = cells[:, :BLENDED], beyond[:, :BLENDED]
        shares = leads * np.maximum(1 - beyond / self.reach[cells], 0)
        return cells, shares / shares.sum(axis=1, keepdims=True)

    def filled(
        self, X: np.ndarray, size: int, map_fn: MapFn = map
    ) -> tuple["Partition", np.ndarray]:
        """With its reach; and for each cell, the `size` rows that are least farther from it than
        from their own."""
        gaps = self.nearest(self.sites @ self.axes.T + self.origin, 2, kind=float)[1][:, -1]
        reach = np.maximum(LEAST_REACH * gaps, 1e-30)
        cells, beyond = self.nearest(X, 8, map_fn)
        # Equal rows tie, and a cell with too many of them must take a fair sample.
        shuffled = np.random.default_rng(0).permutation(len(X))
        cells, beyond = cells[shuffled], beyond[shuffled].ravel()
        by_cell = np.argsort(
            cells.ravel().astype(np.min_scalar_type(len(self.sites))), kind="stable"
        )
        ends = np.bincount(cells.ravel(), minlength=len(self.sites)).cumsum()
        members = np.empty((len(self.sites), size), np.int32)
        for cell, own in enumerate(np.split(by_cell, ends[:-1])):
            own = own[np.argsort(beyond[own], kind="stable")[:size]]
            near, reach[cell] = (
                shuffled[own // cells.shape[1]],
                beyond[own].max(initial=reach[cell]),
            )
            if len(near) < size:  # a remote cell makes up its number from a sample of all rows
                others = np.setdiff1d(shuffled[: 10 * size], near, assume_unique=True)
                squares = (((X[others] - self.origin) @ self.axes - self.sites[cell]) ** 2).sum(1)
                near = np.r_[near, others[np.argsort(squares, kind="stable")[: size - len(near)]]]
            members[cell] = near
        return replace(self, reach=reach), members


def _middles(points: np.ndarray, owners: np.ndarray, cells: int, even: bool) -> np.ndarray:
    """A step of k-means. To `even` the cells out, a tiny one is dropped and a large one is cut in
    parts, since it would have no room for all its rows."""
    usual, middles = len(points) / cells, []
    order = np.argsort(owners, kind="stable")
    waiting = np.split(points[order], np.flatnonzero(np.diff(owners[order])) + 1)
    while waiting:
        own = waiting.pop()
        middle = own.mean(axis=0)
        if even and len(own) > CROWDED * usual and np.ptp(own, axis=0).any():
            centred = own - middle
            along = centred @ centred[np.einsum("ij,ij->i", centred, centred).argmax()]
            for _ in range(2):  # towards its longest axis
                along = centred @ (along @ centred / np.abs(along).max())
            waiting += np.array_split(own[np.argsort(along, kind="stable")], 2)
        elif not even or len(own) >= SPARSE * usual:
            middles.append(middle)
    return np.unique(middles, axis=0)
