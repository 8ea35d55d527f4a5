"""New rows for a model in cells: the cells stay put, and those that change are refitted."""

from dataclasses import replace

import numpy as np

from hpo.core.rows import Rows
from hpo.lssvm.cells import CellMachine
from hpo.lssvm.exact import Exact

LEAST_OVERLAP, MOST_OVERLAP = 2, 6  # the cells that a row is in, on average


def refitted_cells(fit: CellMachine, rows: Rows, dropped: int, C: float) -> CellMachine | None:
    """`rows` are those of `fit` without the first `dropped`, and then the new ones.

    None where the cells must be cut anew: they no longer suit so many rows, or miss a new one.
    """
    count, size = fit.members.shape
    if size >= len(rows) or not LEAST_OVERLAP <= count * size / len(rows) <= MOST_OVERLAP:
        return None
    members = fit.partition.members(rows.X, size)
    if not np.isin(np.arange(max(0, len(fit.centres) - dropped), len(rows)), members).all():
        return None
    before, coef, bias, bounds = (
        fit.members - dropped,
        *map(np.copy, (fit.coef, fit.bias, fit.bounds)),
    )
    rows = replace(rows, X=rows.X.astype(np.float32))
    for cell in np.flatnonzero((np.sort(members) != np.sort(before)).any(axis=1)):
        solver = Exact(rows.take(members[cell]), fit.duels)
        own = solver.fit(fit.kernel, np.array([C]))
        before[cell], bounds[cell] = members[cell][solver.order], own.bounds
        coef[:, cell], bias[:, cell] = own.coef, own.bias
    return replace(fit, centres=rows.X, members=before, coef=coef, bias=bias, bounds=bounds)
