"""How much more of a search fits into its time."""

import math
import time
from dataclasses import dataclass, field
from numbers import Real

from hpo.core.errors import InputError

# This stands in for the time of a trial until one has been timed, to avoid a division by zero.
_MIN_TRIAL_SECONDS = 1e-9


@dataclass(frozen=True)
class Deadline:
    """The moment that lies `seconds` after this object was made."""

    seconds: float
    start: float = field(default_factory=lambda: time.monotonic())

    def __post_init__(self) -> None:
        if not isinstance(self.seconds, Real) or not 0 < self.seconds < math.inf:
            raise InputError(f"timeout is {self.seconds!r}. Give a positive number of seconds.")

    @property
    def seconds_left(self) -> float:
        return self.start + self.seconds - time.monotonic()


class Pace:
    """Cuts batches into portions that end in time, going by what the last portion took.

    The first portion on each size of subsample is one trial, and each later one is at most twice as
    large as any before it.
    """

    def __init__(self, deadline: Deadline) -> None:
        self._deadline = deadline
        self._seconds_per_trial = 0.0
        self._max_trials = 1
        self._timed_rows: int | None = None

    def count_affordable(self, rows: int | None, has_best: bool) -> int:
        """Return how many trials to start now on a subsample of `rows`, or on all rows for None.

        That is half of those that would fit, since they may be slower than the last. The time of
        one trial is reserved for the refit. Subsamples say little of what all the rows will take,
        so half of the whole time is reserved until there is a trial on all of them.
        """
        reserved = self._seconds_per_trial
        if rows is not None and not has_best:
            reserved = max(reserved, self._deadline.seconds / 2)
        available = self._deadline.seconds_left - reserved
        n_fitting = available / max(self._seconds_per_trial, _MIN_TRIAL_SECONDS)
        if n_fitting < 1:
            return 0
        return min(self._get_max_trials(rows), math.ceil(n_fitting / 2))

    def record(self, rows: int | None, n_trials: int, seconds: float) -> None:
        """Note that `n_trials` trials on a subsample of `rows` took `seconds` together."""
        self._max_trials = max(self._get_max_trials(rows), 2 * n_trials)
        self._timed_rows = rows
        self._seconds_per_trial = seconds / n_trials

    def _get_max_trials(self, rows: int | None) -> int:
        return self._max_trials if rows == self._timed_rows else 1
