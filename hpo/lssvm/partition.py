"""Cutting rows into cells by k-means, and sharing a query among its nearest cells.

A row's *excess* at a cell is its squared distance to that cell's site, less its squared distance
to the nearest site. It is 0 inside the cell, and grows beyond the border.
"""

from dataclasses import dataclass, replace

import numpy as np

from hpo.core.rows import split_slice
from hpo.core.threads import MapFn

# The number of cells whose scores are blended for a query.
BLENDED = 2
# A cell's reach is at least this share of the squared distance to the next site, so that the
# scores have no step at any border.
MIN_REACH = 0.05

# Cells are cut along at most this many principal axes, which bounds the cost of each distance.
MAX_AXES = 48
# The axes come from a few power iterations on a few rows: near the leading axes is near enough.
_AXIS_ROWS = 1_000
_POWER_ITERATIONS = 4

# The rounds and the sample of k-means trade its time against how well the sites are placed.
KMEANS_ROUNDS = 3
_MIN_SAMPLE_ROWS = 2_000
_SAMPLE_ROWS_PER_CELL = 40
# A cell with fewer than SPARSE times the usual number of rows is dropped. One with more than
# CROWDED times is split, since it would have no room for all its rows.
SPARSE = 0.25
CROWDED = 1.8
# A crowded cell is split across its longest axis, as found by this many power iterations.
_SPLIT_ITERATIONS = 2

# A row can be a member only of its nearest cells. More of them cost a pass over the distances each.
_CANDIDATE_CELLS = 8
# A cell that is left with too few rows looks for more in a sample of this many times its size.
_TOP_UP_SAMPLE = 10

# About this many distances are held in one step, for a number of rows between the two bounds.
_BLOCK_DISTANCES = 2**19
_MIN_BLOCK_ROWS = 64
_MAX_BLOCK_ROWS = 4_096
# The product of two coordinates of this size still fits a float32.
MAX_COORDINATE = 1e15


@dataclass(frozen=True)
class Partition:
    """The cells of a table. The fields' names are keys in model files.

    Attributes
    ----------
    origin : ndarray of shape (features,)
    axes : ndarray of shape (features, axes)
        A row x lies at (x − origin) @ axes.
    sites : ndarray of shape (cells, axes)
        The middle of each cell, in those coordinates.
    reach : ndarray of shape (cells,)
        How far each cell's members go past its border, as an excess.
    """

    origin: np.ndarray
    axes: np.ndarray
    sites: np.ndarray
    reach: np.ndarray

    @classmethod
    def from_rows(cls, X: np.ndarray, n_cells: int, map_fn: MapFn = map) -> "Partition":
        """Place about `n_cells` sites among the rows of X. No target is looked at.

        The reach stays empty until `assign_members` sets it.
        """
        n_sampled = max(_MIN_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CELL * n_cells)
        sample = X[np.random.default_rng(0).permutation(len(X))[:n_sampled]]
        origin = sample.mean(axis=0, dtype=float)
        axes = _choose_axes(sample[:_AXIS_ROWS] - origin)
        points = (sample - origin) @ axes
        partition = cls(origin, axes, sites=np.unique(points[:n_cells], axis=0), reach=np.empty(0))
        for rounds_left in reversed(range(KMEANS_ROUNDS)):
            nearest = partition.find_nearest(sample, 1, map_fn)[0][:, 0]
            sites = _move_sites(points, nearest, n_cells, balance=rounds_left > 0)
            partition = replace(partition, sites=sites)
        return partition

    def project(self, X: np.ndarray) -> np.ndarray:
        """Return the rows of X in the coordinates of the sites, of shape (rows, axes)."""
        return (X - self.origin) @ self.axes

    def find_nearest(
        self, X: np.ndarray, count: int, map_fn: MapFn = map, dtype: type = np.float32
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's `count` nearest cells in order, and its excess at each of them.

        Both have the shape (rows, count), or fewer columns if there are fewer cells.
        """
        count = min(count, len(self.sites))
        # [x, 1] · [−2s, ‖s‖²] is the squared distance less ‖x‖², which no excess depends on.
        sites: np.ndarray = np.vstack([-2 * self.sites.T, (self.sites**2).sum(axis=1)])
        sites = sites.astype(dtype)

        def search_block(block: slice) -> tuple[np.ndarray, np.ndarray]:
            n_rows = block.stop - block.start
            points: np.ndarray = np.ones((n_rows, len(sites)), dtype)
            points[:, :-1] = self.project(X[block]).clip(-MAX_COORDINATE, MAX_COORDINATE)
            squares = points @ sites
            rows = np.arange(n_rows)
            cells = np.empty((n_rows, count), np.int32)
            nearest_squares: np.ndarray = np.empty((n_rows, count), dtype)
            for rank in range(count):
                nearest = squares.argmin(axis=1)
                cells[:, rank] = nearest
                nearest_squares[:, rank] = squares[rows, nearest]
                squares[rows, nearest] = np.inf
            return cells, nearest_squares - nearest_squares[:, :1]

        block_rows = min(_MAX_BLOCK_ROWS, max(_MIN_BLOCK_ROWS, _BLOCK_DISTANCES // len(self.sites)))
        blocks = list(split_slice(slice(0, len(X)), block_rows))
        cells, excess = zip(*map_fn(search_block, blocks), strict=True)
        return np.concatenate(cells), np.concatenate(excess)

    def compute_shares(self, X: np.ndarray, map_fn: MapFn = map) -> tuple[np.ndarray, np.ndarray]:
        """Return the cells that score each row, and their shares, both of shape (rows, BLENDED).

        A cell's share is its lead over the nearest cell that is not blended, so that it has faded
        out by the time that one enters. It also fades out within its reach, beyond which it has
        seen no row.
        """
        cells, excess = self.find_nearest(X, BLENDED + 1, map_fn, dtype=float)
        leads: np.ndarray | float = 1.0
        if cells.shape[1] > BLENDED:
            leads = excess[:, -1:] - excess[:, :-1] + 1e-300  # A tie must not give 0 / 0.
        cells = cells[:, :BLENDED]
        shares = leads * np.maximum(1 - excess[:, :BLENDED] / self.reach[cells], 0)
        return cells, shares / shares.sum(axis=1, keepdims=True)

    def assign_members(
        self, X: np.ndarray, size: int, map_fn: MapFn = map
    ) -> tuple["Partition", np.ndarray]:
        """Return this partition with its reach set, and the members, of shape (cells, size).

        The members of a cell are the `size` rows of X whose excess at it is least.
        """
        n_cells = len(self.sites)
        sites_as_rows = self.sites @ self.axes.T + self.origin
        to_next_site = self.find_nearest(sites_as_rows, 2, dtype=float)[1][:, -1]
        reach = np.maximum(MIN_REACH * to_next_site, 1e-30)  # The shares divide by the reach.

        cells, excess = self.find_nearest(X, _CANDIDATE_CELLS, map_fn)
        n_candidates = cells.shape[1]
        # Duplicate rows tie, and a cell with too many of them must take a fair sample.
        shuffled = np.random.default_rng(0).permutation(len(X))
        cells = cells[shuffled].ravel()
        excess = excess[shuffled].ravel()
        # NumPy sorts integers of up to 16 bits by radix, which is faster.
        by_cell = np.argsort(cells.astype(np.min_scalar_type(n_cells)), kind="stable")
        ends = np.bincount(cells, minlength=n_cells).cumsum()

        members = np.empty((n_cells, size), np.int32)
        for cell, candidates in enumerate(np.split(by_cell, ends[:-1])):
            chosen = candidates[np.argsort(excess[candidates], kind="stable")[:size]]
            reach[cell] = excess[chosen].max(initial=reach[cell])
            rows = shuffled[chosen // n_candidates]
            if len(rows) < size:  # A remote cell makes up its number from a sample of all rows.
                others = np.setdiff1d(shuffled[: _TOP_UP_SAMPLE * size], rows, assume_unique=True)
                squares = ((self.project(X[others]) - self.sites[cell]) ** 2).sum(axis=1)
                nearest = np.argsort(squares, kind="stable")[: size - len(rows)]
                rows = np.concatenate([rows, others[nearest]])
            members[cell] = rows
        return replace(self, reach=reach), members


def _choose_axes(centred: np.ndarray) -> np.ndarray:
    """Return orthonormal axes (features, axes): the features, or about the leading components."""
    n_features = centred.shape[1]
    if n_features <= MAX_AXES:
        return np.eye(n_features)
    axes = np.linalg.qr(centred[:MAX_AXES].T)[0]
    for _ in range(_POWER_ITERATIONS):
        axes = np.linalg.qr(centred.T @ (centred @ axes))[0]
    return axes


def _move_sites(points: np.ndarray, nearest: np.ndarray, n_cells: int, balance: bool) -> np.ndarray:
    """Return the sites after one step of k-means, given each point's nearest cell.

    With `balance`, sparse cells are dropped and crowded ones are split.
    """
    usual_size = len(points) / n_cells
    order = np.argsort(nearest, kind="stable")
    pending = np.split(points[order], np.flatnonzero(np.diff(nearest[order])) + 1)
    sites = []
    while pending:
        cluster = pending.pop()
        mean = cluster.mean(axis=0)
        if balance and len(cluster) > CROWDED * usual_size and np.ptp(cluster, axis=0).any():
            pending += np.array_split(cluster[_sort_along_longest_axis(cluster - mean)], 2)
        elif not balance or len(cluster) >= SPARSE * usual_size:
            sites.append(mean)
    return np.unique(sites, axis=0)


def _sort_along_longest_axis(centred: np.ndarray) -> np.ndarray:
    """Return the order of the points along about their first principal axis."""
    farthest = np.einsum("ij,ij->i", centred, centred).argmax()
    positions = centred @ centred[farthest]
    for _ in range(_SPLIT_ITERATIONS):
        positions = centred @ (positions @ centred / np.abs(positions).max())
    return np.argsort(positions, kind="stable")
