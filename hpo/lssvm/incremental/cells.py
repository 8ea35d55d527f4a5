"""New rows for a model in cells: the cells stay put, and those that change are refitted. Rows that
the cells would serve badly get cells of their own."""

import warnings
from dataclasses import replace

import numpy as np

from hpo.core.rows import Rows
from hpo.core.words import format_count
from hpo.lssvm.cells import CellMachine, compact
from hpo.lssvm.exact import Exact
from hpo.lssvm.partition import BLENDED, Partition

LEAST_OVERLAP, MOST_OVERLAP = 2, 6  # the cells that a row is in, on average
NEAR = 0.995  # the share of the earlier rows that count as near to their cell
KNOWN = 0.9  # the share of a far row's answer that must come from cells that hold it
SPLITS = 10  # rounds, in each of which a cell can gain a neighbour


def suits(fit: CellMachine, rows: int) -> bool:
    """Whether these cells can stay, for so many rows."""
    count, size = fit.members.shape
    return size < rows and LEAST_OVERLAP <= count * size / rows <= MOST_OVERLAP


def refitted_cells(fit: CellMachine, rows: Rows, dropped: int, new: int, C: float) -> CellMachine:
    """`rows` are those of `fit` without the first `dropped`, and with any more at the end. The last
    `new` of them are to be learned, and none that a cell holds is to be lost."""
    rows, before = replace(rows, X=compact(rows.X, fit.kernel)), fit.members - dropped
    wanted = _held(before, len(rows))
    wanted[len(rows) - new :] = True
    partition, members = _with_room(fit, rows.X, wanted, len(fit.centres) - dropped)
    if left := int((wanted & ~_held(members, len(rows))).sum()):
        warnings.warn(
            f"{format_count(left, 'row')} found no room: a cell takes a sample of "
            f"{members.shape[1]:,} from rows that are alike. The exact solver learns them all.",
            stacklevel=2,
        )
    # A new cell starts as a copy of the first, and is then fitted like any that has changed.
    cells = np.arange(len(members)) * (np.arange(len(members)) < len(before))
    before, bounds = before[cells], fit.bounds[cells]
    coef, bias = fit.coef.take(cells, axis=1), fit.bias.take(cells, axis=1)
    for cell in np.flatnonzero((np.sort(members) != np.sort(before)).any(axis=1)):
        solver = Exact(rows.take(members[cell]), fit.n_ovo_classes)
        own = solver.fit(fit.kernel, np.array([C]))
        before[cell], bounds[cell] = members[cell][solver.order], own.bounds
        coef[:, cell], bias[:, cell] = own.coef, own.bias
    parts = {"members": before, "coef": coef, "bias": bias, "bounds": bounds}
    return replace(fit, partition=partition, centres=rows.X, **parts)


def _held(members: np.ndarray, rows: int) -> np.ndarray:
    return np.bincount(members[members >= 0], minlength=rows) > 0


def _with_room(
    fit: CellMachine, X: np.ndarray, wanted: np.ndarray, start: int
) -> tuple[Partition, np.ndarray]:
    """The partition and its members, with more cells for strays: `wanted` rows that are in none,
    and rows from `start` on that lie far out, where cells that lack them would answer for them."""
    partition, size = fit.partition, fit.members.shape[1]
    usual = _placed(partition, fit.centres[:: len(fit.centres) // 5_000 + 1])[2]
    reach, recent = np.quantile(usual, NEAR), np.arange(max(0, start), len(X))
    partition, members = partition.filled(X, size)
    for _ in range(SPLITS):
        far = recent[_placed(partition, X[recent])[2] > reach] if len(recent) else recent
        far = far[_known(partition, members, X, far) < KNOWN] if len(far) else far
        strays = far if len(far) else np.flatnonzero(wanted & ~_held(members, len(X)))
        if not len(strays) or not len(sites := _middles(partition, X[strays], 1e-9 * reach)):
            break
        # Far out there is no neighbour worth blending in, so all the cells that answer are new.
        more = [sites] * (BLENDED if len(far) else 1)
        partition = replace(partition, sites=np.vstack([partition.sites, *more]))
        partition, members = partition.filled(X, size)
    return partition, members


def _placed(partition: Partition, X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows among the sites, each one's nearest cell, and its squared distance from that."""
    points, cells = (X - partition.origin) @ partition.axes, partition.shares(X)[0][:, 0]
    return points, cells, ((points - partition.sites[cells]) ** 2).sum(axis=1)


def _known(
    partition: Partition, members: np.ndarray, X: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """For each of `rows`, the share of its answer that comes from cells that hold it."""
    cells, shares = partition.shares(X[rows])
    pairs = members + len(X) * np.arange(len(members))[:, None]
    held = np.isin(rows[:, None] + len(X) * cells.astype(np.int64), pairs[members >= rows[0]])
    return (shares * held).sum(axis=1)


def _middles(partition: Partition, X: np.ndarray, least: float) -> np.ndarray:
    """Of each cell's share of these rows, the most central one that is not at its site."""
    points, cells, squares = _placed(partition, X)
    points, cells = points[squares > least], cells[squares > least]
    groups = (points[cells == cell] for cell in np.unique(cells))
    return np.array([own[((own - own.mean(axis=0)) ** 2).sum(axis=1).argmin()] for own in groups])
