"""The one plan, made before any heavy work: exact or fixed-size, centres, caching and workers.

The solver and the centres follow from the data, the settings and the memory budget alone. Caching
and the number of workers change no result.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from hpo.errors import InputError
from hpo.lssvm.cpu import Cpu
from hpo.lssvm.fixed_size import BLOCK
from hpo.lssvm.machine import query_rows
from hpo.lssvm.memory import exact_bytes, format_size, machine_memory, parse_size
from hpo.validation.folds import Folds
from hpo.validation.problem import Problem
from hpo.validation.setup import Setup

MEMORY_SHARE = 0.6
INTERPRETER = 300 * 10**6  # Python and the libraries
# Exact is reasonably fast up to the work of one factorisation of this many rows.
EXACT_ROWS = {"cpu": 8_000, "cuda": 30_000}
MOST_CENTRES, USUAL_CENTRES, FEWEST_CENTRES = 2_500, 1_000, 100
# The held-out scores that are in memory at once, in numbers.
SCORES = 20_000_000


@dataclass(frozen=True)
class Plan:
    centres: int | None  # None for the exact model
    cache: bool
    workers: int  # the most that fit in memory
    needed: int  # bytes, with one worker
    budget: int

    @property
    def solver(self) -> str:
        return "exact" if self.centres is None else "fixed-size"

    def describe(self) -> str:
        model = "exact" if self.centres is None else f"fixed-size on {self.centres:,} centres"
        room = f", workers: at most {self.workers}" if self.workers < 32 else ""
        memory = f"about {format_size(self.needed)} of {format_size(self.budget)}"
        return f"{model}, folds {'cached' if self.cache else 'not cached'}, {memory}{room}"


@dataclass(frozen=True)
class Workload:
    """The sizes that memory and time depend on."""

    rows: int
    columns: int
    outputs: int
    folds: int
    train: int
    class_sizes: np.ndarray | None  # for one-vs-one
    parts: int  # sums that the fixed-size model keeps for each fold
    one_factorisation: bool

    @classmethod
    def of(
        cls, problem: Problem, folds: Folds, ovo: bool, by_class: bool, closed: bool
    ) -> "Workload":
        rows = problem.rows
        sizes = np.bincount(rows.y) if ovo and rows.classes > 2 else None
        columns = max(rows.X.shape[1], problem.scales.width)
        parts = rows.classes if by_class or sizes is not None else 1
        return cls(
            len(rows),
            columns,
            rows.outputs,
            len(folds),
            folds.largest_train(),
            sizes,
            parts,
            closed,
        )

    def shared(self, centres: int | None) -> int:
        """Bytes that do not depend on the workers: copies of the table, scores and fold sums."""
        table = 8 * self.rows * (6 * self.columns + 8 * self.outputs + 30)
        scores = 32 * min(SCORES, 25 * self.rows * self.outputs)
        sums = 8 * (centres or 0) ** 2 * (3 + (self.folds + 1) * self.parts)
        return INTERPRETER + table + scores + sums

    def worker(self, centres: int | None) -> int:
        if centres is not None:
            return 8 * centres * ((3 + self.parts) * centres + 3 * BLOCK) + self._duels(centres)
        copies = 5 if self.one_factorisation else 2
        fold = copies * exact_bytes(self.rows, self.class_sizes) * (self.train / self.rows) ** 2
        blocks = 8 * self.rows * (4 * self.columns + 100 * self.outputs + 1024)
        return int(max(fold, exact_bytes(self.rows, self.class_sizes))) + blocks + self._duels(0)

    def _duels(self, centres: int) -> int:
        """Bytes of one-vs-one's outputs and coefficients, for every pair and a whole path of C."""
        if self.class_sizes is None:
            return 0
        classes = len(self.class_sizes)
        block = min(self.rows, query_rows(classes, Cpu.strip))
        return (
            8 * 25 * classes**2 * (centres + (self.rows if self.one_factorisation else 2 * block))
        )

    def total(self, centres: int | None) -> int:
        return self.shared(centres) + self.worker(centres)

    def cache(self) -> int:
        folds = 1 if self.one_factorisation else self.folds
        return int(
            8 * folds * (self.train * (self.rows - 0.4 * self.train) + 5 * self.rows * self.columns)
        )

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


def make_plan(load: Workload, setup: Setup, exact_only: str | None) -> Plan:
    """`exact_only` gives the reason, if the fixed-size model cannot be used."""
    budget = memory_budget(setup)
    forced = setup.solver == "fixed-size" or setup.centres is not None
    if forced and exact_only:
        raise InputError(f"The fixed-size model cannot be used with {exact_only}. Change either.")
    if setup.solver == "exact" or exact_only:
        remedy = f"avoid {exact_only}" if exact_only else "leave the solver open"
        return _fitted(load, None, budget, f"{remedy}, so that the fixed-size model can be used")
    fast = exact_is_fast(load.exact_work(), load.outputs, setup.device)
    if not forced and fast and load.total(None) <= budget:
        return _fitted(load, None, budget, "")
    if setup.centres is not None:
        return _fitted(load, min(setup.centres, load.rows), budget, "use fewer centres")
    # The work is rows · centres²; it is held level until the centres get too few.
    centres = min(max(int(math.sqrt(4e11 / load.rows)), USUAL_CENTRES), MOST_CENTRES) // 100 * 100
    while centres > FEWEST_CENTRES and load.total(min(centres, load.rows)) > budget:
        centres -= 100
    return _fitted(load, min(centres, load.rows), budget, "use fewer columns")


def memory_budget(setup: Setup) -> int:
    total = machine_memory()
    budget = (
        int(MEMORY_SHARE * total) if setup.memory is None else min(parse_size(setup.memory), total)
    )
    if setup.device.startswith("cuda"):
        from hpo.lssvm.gpu import Torch

        budget = min(budget, int(0.5 * (Torch(setup.device).memory() or 0)))
    return budget


def plan_without_kernel(load: Workload, setup: Setup) -> Plan:
    """For the models that hold no kernel matrix: their folds are kept if they fit."""
    budget, needed = memory_budget(setup), load.shared(None)
    fold = 8 * load.rows * load.columns * 4
    workers = max(1, min(256, (budget - needed) // (2 * fold)))
    return Plan(None, needed + 2 * load.folds * fold <= budget, workers, needed + fold, budget)


def _fitted(load: Workload, centres: int | None, budget: int, remedy: str) -> Plan:
    needed = load.total(centres)
    if needed > budget:
        model = "An exact model" if centres is None else f"A model on {centres:,} centres"
        raise InputError(
            f"{model} of {load.rows:,} rows needs about {format_size(needed)} of memory, and the "
            f"budget is {format_size(budget)}. Allow more memory, use fewer rows, or {remedy}."
        )
    plan = Plan(centres, False, 1, needed, budget)
    # With few columns, computing distances again costs little more than reading them back.
    pays = centres is None and (load.cache() < 2**29 or load.columns > 32)
    if pays and load.cache() <= (budget - needed) / 3:
        plan = replace(plan, cache=True, needed=needed + load.cache())
    return replace(plan, workers=min(256, 1 + (budget - plan.needed) // load.worker(centres)))
