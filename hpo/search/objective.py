"""What a study minimises: a space, and a call from a batch of proposals to evaluations."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from hpo.search.space import Params, Space
from hpo.search.workers import WorkerLostError, Workers


@dataclass(frozen=True, slots=True)
class Proposal:
    """Parameters to try. `rows` asks for a cheap estimate on that many rows; None means all."""

    params: Params
    rows: int | None = None


@dataclass(frozen=True, slots=True)
class Evaluation:
    """`value` is the user's loss and `selection` ranks it. A failure has an infinite selection."""

    value: float
    selection: float
    solved: Params = field(default_factory=dict)
    seconds: float = 0.0
    error: str | None = None

    @classmethod
    def failure(cls, cause: str | Exception, seconds: float = 0.0) -> "Evaluation":
        reason = cause if isinstance(cause, str) else f"{type(cause).__name__}: {cause}"
        return cls(math.nan, math.inf, seconds=seconds, error=reason)


@runtime_checkable
class Objective(Protocol):
    space: Space

    def evaluate(self, proposals: Sequence[Proposal], workers: Workers) -> list[Evaluation]:
        """One evaluation for each proposal, in order, the same at any number of workers."""
        ...


class FunctionObjective:
    """A plain function of a dict, as an objective."""

    def __init__(self, function: Callable[[Params], float], space: Mapping[str, Any]) -> None:
        self.function = function
        self.space = Space(space)

    def __call__(self, params: Params) -> float:
        return self.function(params)

    def evaluate(self, proposals: Sequence[Proposal], workers: Workers) -> list[Evaluation]:
        try:
            return workers.in_processes(self._evaluate, [proposal.params for proposal in proposals])
        except WorkerLostError as error:
            if len(proposals) == 1:
                return [Evaluation.failure(str(error))]
        # One at a time, so that only the trial that ends its process fails.
        return [self.evaluate([proposal], workers)[0] for proposal in proposals]

    def _evaluate(self, params: Params) -> Evaluation:
        started = time.perf_counter()
        try:
            value = float(self.function(dict(params)))
        except Exception as error:
            return Evaluation.failure(error, time.perf_counter() - started)
        seconds = time.perf_counter() - started
        if not math.isfinite(value):
            return Evaluation.failure(f"the objective returned {value}", seconds)
        return Evaluation(value, value, seconds=seconds)
