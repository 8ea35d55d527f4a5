"""What a study minimises: a space, and a call from a batch of proposals to evaluations."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from hpo.search.space import Params, Space
from hpo.search.workers import Workers, fatal_tasks

_LOST = "A worker process crashed or was killed, most often for lack of memory. Use fewer workers."


@dataclass(frozen=True, slots=True)
class Proposal:
    """Parameters to try. `rows` asks for a cheap estimate on that many rows; None means all."""

    params: Params
    rows: int | None = None


@dataclass(frozen=True, slots=True)
class Evaluation:
    """`value` is the user's loss and `selection` ranks it. A failure has an infinite selection.

    `scores` is what the value was computed from. Only the best trial's is kept, and never stored.
    """

    value: float
    selection: float
    solved: Params = field(default_factory=dict)
    seconds: float = 0.0
    error: str | None = None
    scores: Any = field(default=None, compare=False, repr=False)

    @classmethod
    def failure(cls, cause: str | Exception, seconds: float = 0.0) -> "Evaluation":
        reason = cause if isinstance(cause, str) else f"{type(cause).__name__}: {cause}"
        return cls(math.nan, math.inf, seconds=seconds, error=reason)


@runtime_checkable
class Objective(Protocol):
    @property
    def space(self) -> Space: ...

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
        found: dict[int, Evaluation] = {}

        def attempt(numbers: Sequence[int]) -> Sequence[int]:
            with suppress(BrokenExecutor):
                batch = [proposals[number].params for number in numbers]
                found.update(zip(numbers, workers.in_processes(self._evaluate, batch), strict=True))
            return [number for number in numbers if number not in found]

        for number in fatal_tasks(attempt, range(len(proposals))):
            found[number] = Evaluation.failure(_LOST)
        return [found[number] for number in range(len(proposals))]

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
