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
        self.rows: int | None = None  # the subsample that was timed

    def portion(self, rows: int | None, has_best: bool) -> int:
        """The trials to start now, on a subsample or on all rows: half of what would fit, since
        they may be slower. The refit is left the time of one trial. Subsamples say little of what
        all the rows will take, so they leave half of the time to the first trial on those."""
        kept = self.each if has_best or rows is None else max(self.each, self.deadline.seconds / 2)
        fitting = (self.deadline.left - kept) / max(self.each, 1e-9)
        most = self.most if rows == self.rows else 1
        return 0 if fitting < 1 else min(most, math.ceil(fitting / 2))

    def took(self, rows: int | None, trials: int, seconds: float) -> None:
        most = max(self.most if rows == self.rows else 1, 2 * trials)
        self.rows, self.each, self.most = rows, seconds / trials, most
