"""The LSSVM's plan: the solver, centres, caching and workers.

The solver and the centres follow from the data, the options and the memory budget alone.
"""

import math
from dataclasses import replace

import numpy as np

from hpo.core.errors import InputError
from hpo.core.memory import format_size
from hpo.families.plan import Plan, Workload
from hpo.lssvm.cells import GPU_BATCH, OVERLAP, cell_size
from hpo.lssvm.devices import get_device
from hpo.lssvm.exact import exact_bytes
from hpo.lssvm.fixed_size import BLOCK
from hpo.lssvm.machine import query_rows
from hpo.lssvm.training import Trainer
from hpo.lssvm.widths.learning import MOST_RAMPS, most_ramps

# Exact is reasonably fast up to the work of one factorisation of this many rows.
EXACT_ROWS = {"cpu": 8_000, "cuda": 30_000}
CELLS_FROM = 3_000  # beyond the work of so many rows, cells are as accurate and faster
MOST_CENTRES, USUAL_CENTRES, FEWEST_CENTRES = 2_500, 1_000, 100


class CostModel:
    """The bytes and the work of validating a workload. `centres` is None for the exact model."""

    def __init__(
        self,
        load: Workload,
        n_ovo_classes: int,
        one_factorisation: bool,
        device: str,
        learned: bool,
    ) -> None:
        self.load, self.one_factorisation = load, one_factorisation
        self.device, self.copies, self.learned = device, get_device(device).copies, learned
        ramps = min(MOST_RAMPS * load.columns, most_ramps(load.folds.largest_train()))
        self.columns = load.columns + learned * ramps
        self.rows, self.train = len(load.rows), load.folds.largest_train()
        self.class_sizes = np.bincount(load.rows.y) if n_ovo_classes else None
        # The sums that the fixed-size model keeps for each fold.
        self.parts = load.rows.n_classes if n_ovo_classes or load.class_weight is not None else 1

    def worker(self, centres: int | None) -> int:
        if centres is not None:
            own = 8 * centres * ((3 + self.parts) * centres + 3 * BLOCK) + self._duels(centres)
            return own + 8 * self.rows * self.columns * self.learned
        copies, whole = (
            self.copies + 3 * self.one_factorisation,
            exact_bytes(self.rows, self.class_sizes),
        )
        fold = copies * whole * (self.train / self.rows) ** 2
        blocks = 8 * self.rows * (4 * self.columns + 100 * self.load.rows.outputs + 1024)
        return int(max(fold, whole)) + blocks + self._duels(0)

    def _duels(self, centres: int) -> int:
        """One-vs-one's outputs and coefficients, for every pair and a whole path of C."""
        if self.class_sizes is None:
            return 0
        classes = len(self.class_sizes)
        block = min(self.rows, query_rows(classes, get_device("cpu").strip))
        held = self.rows if self.one_factorisation else 2 * block
        return 8 * 25 * classes**2 * (centres + held)

    def total(self, centres: int | None) -> int:
        sums = 8 * (centres or 0) ** 2 * (3 + (len(self.load.folds) + 1) * self.parts)
        return self.load.base_bytes() + sums + self.worker(centres)

    def cells(self) -> tuple[int, int]:
        """What all workers share, and what each needs."""
        memberships, size = int(OVERLAP * self.rows), cell_size(self.load.rows)
        outputs = self.load.rows.outputs if self.class_sizes is None else len(self.class_sizes)
        features = 12 * self.rows * self.columns
        shared = self.load.base_bytes(path=3) + features + memberships * (24 * outputs + 20)
        cells, copies = (1, self.copies) if self.device == "cpu" else (GPU_BATCH, 3)
        return shared, 8 * size * cells * (copies * size + 4 * self.columns + 60 * outputs)

    def cache(self) -> int:
        folds = 1 if self.one_factorisation else len(self.load.folds)
        distances = self.train * (self.rows - 0.4 * self.train)
        return int(8 * folds * (distances + 5 * self.rows * self.columns)) * (1 + self.learned)

    def exact_work(self) -> float:
        """The rows of each system that one fit solves, cubed and summed."""
        return float(self.rows) ** 3 if self.class_sizes is None else pair_work(self.class_sizes)


def pair_work(class_sizes: np.ndarray) -> float:
    """The rows of each pair of classes, cubed and summed."""
    both = (class_sizes[:, None] + class_sizes).astype(float)
    return float(np.triu(both**3, 1).sum())


def exact_is_fast(work: float, outputs: int, device: str) -> bool:
    """Many classes raise the limit, since they would need very many centres to do as well."""
    return work <= EXACT_ROWS["cuda" if device.startswith("cuda") else "cpu"] ** 3 * max(
        1, outputs / 4
    )


def cells_pay(work: float, device: str) -> bool:
    return work > (EXACT_ROWS["cuda"] if device.startswith("cuda") else CELLS_FROM) ** 3


def make_plan(
    needs: CostModel, trainer: Trainer, solver: str | None, exact_only: str | None, local: bool
) -> Plan:
    """`exact_only` gives the reason, if the fixed-size model cannot be used. `local` says whether
    cells suit the model."""
    rows, budget, device = needs.rows, needs.load.budget, trainer.device
    budget = min(budget, int(0.9 * (get_device(device).memory() or 2 * budget)))
    local = local and cells_pay(needs.exact_work(), device)
    forced = solver == "fixed-size" or trainer.centres is not None
    if forced and exact_only:
        raise InputError(f"The fixed-size model cannot be used with {exact_only}. Change either.")
    if solver == "cells" or (solver is None and not forced and local and not exact_only):
        shared, worker = needs.cells()
        if shared + worker <= budget:
            workers = min(256, (budget - shared) // worker)
            return Plan(None, False, workers, shared + worker, budget, cells=True, costly=True)
        if solver == "cells":
            raise _too_large(
                "A model in cells", needs, shared + worker, budget, "use fewer columns"
            )
    if solver == "exact" or exact_only:
        remedy = f"avoid {exact_only}" if exact_only else "leave the solver open"
        return _fitted(needs, None, budget, f"{remedy}, so that the fixed-size model can be used")
    fast = exact_is_fast(needs.exact_work(), needs.load.rows.outputs, device)
    if not forced and fast and needs.total(None) <= budget:
        return _fitted(needs, None, budget, "")
    if trainer.centres is not None:
        return _fitted(needs, min(trainer.centres, rows), budget, "use fewer centres")
    # The work is rows · centres²; it is held level until the centres get too few.
    centres = min(max(int(math.sqrt(4e11 / rows)), USUAL_CENTRES), MOST_CENTRES) // 100 * 100
    while centres > FEWEST_CENTRES and needs.total(min(centres, rows)) > budget:
        centres -= 100
    return _fitted(needs, min(centres, rows), budget, "use fewer columns")


def _fitted(needs: CostModel, centres: int | None, budget: int, remedy: str) -> Plan:
    needed = needs.total(centres)
    if needed > budget:
        model = "An exact model" if centres is None else f"A model on {centres:,} centres"
        raise _too_large(model, needs, needed, budget, remedy)
    plan = Plan(centres, False, 1, needed, budget, costly=centres is not None and needs.learned)
    # With few columns, computing distances again costs little more than reading them back.
    pays = centres is None and (needs.cache() < 2**29 or needs.load.columns > 32)
    if pays and needs.cache() <= (budget - needed) / 3:
        plan = replace(plan, cache=True, needed=needed + needs.cache())
    return replace(plan, workers=min(256, 1 + (budget - plan.needed) // needs.worker(centres)))


def _too_large(model: str, needs: CostModel, needed: int, budget: int, remedy: str) -> InputError:
    helps = needs.learned and needs.load.base_bytes() > needed / 4  # else the kernel matrix is all
    shared = ' With widths="shared" (--widths shared) it needs less.' * helps
    return InputError(
        f"{model} of {needs.rows:,} rows needs about {format_size(needed)} of memory, and the "
        f"budget is {format_size(budget)}. Allow more memory, use fewer rows, or {remedy}.{shared}"
    )
