"""The trials of a study, and which of them is best."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from hpo.search.objective import Evaluation, Proposal
from hpo.search.space import Params

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("number", "batch", "value", "best_so_far", "seconds", "state")
MORE_COLUMNS = ("selection", "elapsed", "subsample", "error")


@dataclass(frozen=True, slots=True)
class Trial:
    number: int
    batch: int
    proposal: Proposal
    evaluation: Evaluation
    cached: bool
    elapsed: float  # seconds from the start of the study to the end of this trial's batch
    best_so_far: float

    @property
    def params(self) -> Params:
        """What was proposed, and what the objective solved for itself."""
        return self.proposal.params | self.evaluation.solved

    @property
    def value(self) -> float:
        return self.evaluation.value

    @property
    def state(self) -> str:
        if self.evaluation.error is not None:
            return "failed"
        if self.proposal.rows is not None:
            return "subsample"
        return "cached" if self.cached else "complete"


@dataclass
class History:
    """What a callback sees: all `trials`, the latest `batch` of them, and the `best`.

    The best is the earliest full-fidelity trial with the lowest selection. `status` ends as
    "finished", "stopped" (by a callback), "timed out" or "interrupted" (by Ctrl-C).
    """

    budget: int
    trials: list[Trial] = field(default_factory=list)
    batch: list[Trial] = field(default_factory=list)
    best: Trial | None = None
    status: str = "running"
    best_scores: Any = None  # where the objective returned them, and in this process

    @property
    def seconds(self) -> float:
        return self.trials[-1].elapsed if self.trials else 0.0

    def add(self, results: Sequence[tuple[Proposal, Evaluation, bool]], elapsed: float) -> None:
        """Append a batch of (proposal, evaluation, whether it came from the cache)."""
        index = self.batch[0].batch + 1 if self.batch else 0
        batch, best = [], self.best
        for number, (proposal, evaluation, cached) in enumerate(results, len(self.trials)):
            lowest = best.evaluation.selection if best else math.inf
            leads = proposal.rows is None and evaluation.selection < lowest
            so_far = evaluation.value if leads else best.value if best else math.nan
            batch.append(Trial(number, index, proposal, evaluation, cached, elapsed, so_far))
            best = batch[-1] if leads else best
        self.trials += batch
        self.batch, self.best = batch, best

    def frame(self) -> "pd.DataFrame":
        """A row a trial. A parameter named like another column gets the prefix "param_"."""
        import pandas as pd

        rows = [_row(trial) for trial in self.trials]
        fixed = COLUMNS + MORE_COLUMNS
        names = dict.fromkeys(name for row in rows for name in row if name not in fixed)
        table = pd.DataFrame(rows, columns=[*fixed[:2], *names, *fixed[2:]])
        return table.astype({"subsample": "Int64"})


def _row(trial: Trial) -> dict[str, Any]:
    row = {
        "number": trial.number,
        "batch": trial.batch,
        "value": trial.value,
        "best_so_far": trial.best_so_far,
        "seconds": 0.0 if trial.cached else trial.evaluation.seconds,
        "state": trial.state,
        "selection": trial.evaluation.selection,
        "elapsed": trial.elapsed,
        "subsample": trial.proposal.rows,
        "error": trial.evaluation.error,
    }
    return row | {f"param_{k}" if k in row else k: v for k, v in trial.params.items()}
