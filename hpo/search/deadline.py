"""How much more of a search fits into its time."""

import math
import time
from dataclasses import dataclass, field
from numbers import Real

from hpo.core.errors import InputError


@dataclass(frozen=True)
class Deadline:
    """`seconds` after it was made."""

    seconds: float
    start: float = field(default_factory=lambda: time.monotonic())

    def __post_init__(self) -> None:
        if not isinstance(self.seconds, Real) or not 0 < self.seconds < math.inf:
            raise InputError(f"timeout is {self.seconds!r}. Give a positive number of seconds.")

    @property
    def left(self) -> float:
        return self.start + self.seconds - time.monotonic()


class Pace:
    """Cuts batches into portions that end in time, going by what the last portion took."""

    def __init__(self, deadline: Deadline) -> None:
        self.deadline, self.each, self.most = deadline, 0.0, 1

    def portion(self) -> int:
        """The trials to start now; 0 once the rest of the time is needed for the refit, which is
        taken to cost one trial. Half of what would fit, since the next trials may be slower."""
        fitting = self.deadline.left / max(self.each, 1e-9) - 1
        return 0 if fitting < 1 else min(self.most, math.ceil(fitting / 2))

    def took(self, trials: int, seconds: float) -> None:
        self.each, self.most = seconds / trials, max(self.most, 2 * trials)
