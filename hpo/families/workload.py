"""What a family is told about the work ahead, and the parts of the plan that it answers with."""

from dataclasses import dataclass

from hpo.core.folds import Folds
from hpo.core.memory import parse_size, read_machine_memory
from hpo.core.rows import ClassWeight, Rows
from hpo.lssvm.solvers import PATH_LENGTH, ExactSolver, Solver

# The default budget leaves the rest of the machine's memory to other programs.
MEMORY_SHARE = 0.6
INTERPRETER_BYTES = 300 * 10**6  # Python and the libraries take about this much.
# At most this many held-out scores are in memory at once. A longer path of C takes several passes.
MAX_SCORES = 20_000_000
MAX_WORKERS = 256


@dataclass(frozen=True)
class Resources:
    """The solver, and how it uses the memory. Caching and the workers change no result."""

    solver: Solver
    cache: bool  # Whether each fold keeps what later trials can reuse.
    max_workers: int  # This is the most workers that fit in the budget.
    needed_bytes: int  # This is for one worker, with the cache.
    budget_bytes: int
    is_costly: bool = False  # Whether fits are so slow that only the last folds are scored.


@dataclass(frozen=True)
class Ladder:
    """The subsamples on which the default tuner narrows its search before it uses all the rows.

    Other optimizers do not climb it. The reported score always comes from the top, which is
    `Plan.validation`.
    """

    sizes: tuple[int, ...] = ()  # The rows of each subsample, in ascending order.
    learns_widths_from: int = 0  # Learned widths join on the first rung with this many rows.
    decisive_rows: int = 0  # A rung this large settles the search, and the top only scores it.
    max_path_rows: int = 0  # Up to this many rows, a trial solves for the whole path of C.
    retries_without_ramps: bool = False  # Whether learned widths that lose get a second chance.


@dataclass(frozen=True)
class Workload:
    """What is to be validated. The `rows` are not preprocessed yet."""

    rows: Rows
    folds: Folds
    class_weight: ClassWeight
    n_columns: int  # The most columns, before or after preprocessing.
    is_preprocessing_fixed: bool  # Whether it learns nothing that could move a kernel value.
    budget_bytes: int

    def estimate_base_bytes(self, path_length: int = PATH_LENGTH) -> int:
        """Return what any model needs: copies of the table, and the scores of a path of fits."""
        n_rows = len(self.rows)
        n_outputs = self.rows.n_outputs
        # There are about six copies of the features, eight of the outputs, and 30 index arrays.
        table_bytes = 8 * n_rows * (6 * self.n_columns + 8 * n_outputs + 30)
        score_bytes = 4 * 8 * min(MAX_SCORES, path_length * n_rows * n_outputs)
        return INTERPRETER_BYTES + table_bytes + score_bytes

    def choose_plain_resources(self) -> Resources:
        """Plan for a model that is no larger than its rows. Its folds are kept if they fit."""
        base_bytes = self.estimate_base_bytes()
        fold_bytes = 4 * 8 * len(self.rows) * self.n_columns
        spare_bytes = self.budget_bytes - base_bytes
        return Resources(
            solver=ExactSolver(),
            cache=2 * len(self.folds) * fold_bytes <= spare_bytes,
            max_workers=max(1, min(MAX_WORKERS, spare_bytes // (2 * fold_bytes))),
            needed_bytes=base_bytes + fold_bytes,
            budget_bytes=self.budget_bytes,
        )


def get_memory_budget(memory: str | float | None) -> int:
    """Return the bytes that the option `memory` allows on this machine."""
    total = read_machine_memory()
    return int(MEMORY_SHARE * total) if memory is None else min(parse_size(memory), total)


def get_max_path_length(n_rows: int, n_outputs: int) -> int:
    """Return how many values of C one pass may score."""
    return max(1, MAX_SCORES // (n_rows * n_outputs))
