"""The fastest way from a fit to one with more rows, for the exact model and for cells."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hpo.core.errors import InputError
from hpo.core.memory import format_size, read_machine_memory
from hpo.core.rows import Rows
from hpo.lssvm.cells import CellMachine
from hpo.lssvm.devices import get_device
from hpo.lssvm.exact import Exact, count_exact_bytes
from hpo.lssvm.incremental.cells import can_keep_cells, refit_cells
from hpo.lssvm.incremental.factor import Factor
from hpo.lssvm.kernels import Kernel
from hpo.lssvm.losses import FittedMachine, Loss
from hpo.lssvm.machine import Machine
from hpo.lssvm.one_vs_one import list_pairs

Factors = tuple[Factor, ...]  # There is one for each linear system of the exact model.

# A kernel matrix under this many bytes is not worth asking the system how much memory there is.
SMALL_MATRIX = 2**28
MAX_MEMORY_SHARE = 0.9


@dataclass(frozen=True)
class Update:
    """A fit, and the rows that it is to be a fit of afterwards."""

    machine: FittedMachine
    rows: Rows  # They go from the oldest to the newest, and their weights include class weights.
    n_new: int  # This many rows at the end are new.
    n_dropped: int  # This many of the machine's oldest rows have left the window.
    is_reusable: bool  # Whether the remaining old rows have the same weights and order as before.
    C: float
    loss: Loss
    factors: Factors
    fit_anew: Callable[[Rows], FittedMachine]


def update_exact(update: Update) -> tuple[FittedMachine, Factors]:
    """Extend the Cholesky factors by the new rows where that is possible, and else fit anew."""
    rows = update.rows
    kernel = update.machine.kernel
    n_ovo_classes = update.machine.n_ovo_classes
    weights = np.asarray(rows.weights)
    check_matrix_fits(rows, n_ovo_classes)

    trace = float(kernel.compute_diagonal(rows.X) @ weights)
    has_cholesky = get_device("cpu").precision.is_safe(
        trace, np.array([1 / update.C]), kernel.definite
    )
    if not (update.loss.is_quadratic and has_cholesky):
        return update.fit_anew(rows), ()

    factors = update.factors if update.is_reusable and not update.n_dropped else ()
    if n_ovo_classes:
        return _extend_one_vs_one(factors, kernel, update.C, rows)
    factor = factors[0] if factors else Factor()
    factor, coef, bias = factor.fit(kernel, update.C, rows, np.sqrt(weights))
    return Machine(kernel, rows.X, coef[None], bias[None]), (factor,)


def update_cells(update: Update) -> CellMachine:
    """Refit the cells that change. If the old cells no longer serve, cut new ones first."""
    machine = update.machine
    rows = update.rows
    n_dropped = update.n_dropped
    assert isinstance(machine, CellMachine)
    if not (update.is_reusable and update.loss.is_quadratic and can_keep_cells(machine, len(rows))):
        machine = update.fit_anew(rows)
        assert isinstance(machine, CellMachine)
        new_rows = np.arange(len(rows) - update.n_new, len(rows))
        if np.isin(new_rows, machine.members).all():
            return machine
        # The cells that make room for the rows that were left out must follow the same loss.
        rows = update.loss.reweight(rows, machine)
        n_dropped = 0
    return refit_cells(machine, rows, n_dropped, update.n_new, update.C).on("cpu")


def check_matrix_fits(rows: Rows, n_ovo_classes: int, device: str = "cpu") -> None:
    """Refuse an exact fit whose kernel matrix alone would fill the machine's memory."""
    needed = count_exact_bytes(len(rows), np.bincount(rows.y) if n_ovo_classes else None, device)
    if needed > SMALL_MATRIX and needed > MAX_MEMORY_SHARE * read_machine_memory():
        raise InputError(
            f"An exact fit of {len(rows):,} rows needs {format_size(needed)} for its kernel "
            f"matrix, and this machine has {format_size(read_machine_memory())}. Use "
            f"solver='cells', the fixed-size model with centres=2000 say, or fewer rows."
        )


def _extend_one_vs_one(
    old_factors: Factors, kernel: Kernel, C: float, rows: Rows
) -> tuple[Machine, Factors]:
    class_pairs = list(zip(*list_pairs(rows.n_classes), strict=True))
    factors = list(old_factors) or [Factor()] * len(class_pairs)
    root_weights = np.sqrt(np.asarray(rows.weights))
    coef = get_device("cpu").zeros(rows.n_classes, len(rows))
    bias = get_device("cpu").zeros(len(class_pairs))
    for pair, (first, second) in enumerate(class_pairs):
        index = np.flatnonzero((rows.y == first) | (rows.y == second))
        if not root_weights[index].any():
            continue
        is_first = rows.y[index] == first
        pair_rows = Rows(rows.X[index], is_first.astype(int), n_classes=2)
        factors[pair], alpha, pair_bias = factors[pair].fit(
            kernel, C, pair_rows, root_weights[index]
        )
        coef[second, index[is_first]] = alpha[0, is_first]
        coef[first, index[~is_first]] = -alpha[0, ~is_first]
        bias[pair] = pair_bias[0]

    sorted_by_class = Exact(rows, rows.n_classes)
    machine = Machine(
        kernel,
        centres=sorted_by_class.rows.X,
        coef=coef.take(sorted_by_class.order, axis=1)[None],
        bias=bias[None],
        n_ovo_classes=rows.n_classes,
        bounds=sorted_by_class.bounds,
    )
    return machine, tuple(factors)
