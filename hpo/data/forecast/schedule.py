"""The part of the week in which a series has rows, such as Monday to Friday from 9:00 to 17:00."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hpo.core.words import format_list

_DAY = 86_400_000_000  # Times are in microseconds since 1970.
_FIRST_MONDAY = 4 * _DAY
_DAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
# With rows in fewer weeks than this, a weekday without any may be an outage and not a habit.
_MIN_WEEKS = 4


@dataclass(frozen=True)
class Schedule:
    """The steps of the week at which a series is open. A model stores these attributes by name.

    Attributes
    ----------
    origin : float
        The time of the first step of a Monday, open or not, in microseconds since 1970.
    steps_per_day : int
        How many steps a whole day has.
    weekdays : list of int
        The open days, with 0 for Monday.
    open_steps : list of int
        The open steps of a day, counted from 0.
    """

    origin: float
    steps_per_day: int
    weekdays: list[int]
    open_steps: list[int]

    @classmethod
    def from_ticks(cls, ticks: np.ndarray, step: float) -> Self | None:
        """Return the schedule that the times keep, or None if they cover the whole week."""
        n_weeks = len(np.unique((ticks - ticks.min()) // (7 * _DAY)))
        if _DAY % step or n_weeks < _MIN_WEEKS:
            return None
        origin = float(_FIRST_MONDAY + ticks.min() % step)
        steps_per_day = int(_DAY // step)
        days, steps = np.divmod(((ticks - origin) / step).round().astype(np.int64), steps_per_day)
        weekdays = np.unique(days % 7).tolist()
        schedule = cls(origin, steps_per_day, weekdays, np.unique(steps).tolist())
        return schedule if schedule.open_per_week < 7 * steps_per_day else None

    @property
    def open_per_day(self) -> int:
        """How many steps an open day has."""
        return len(self.open_steps)

    @property
    def open_per_week(self) -> int:
        """How many open steps a week has."""
        return self.open_per_day * len(self.weekdays)

    def is_open(self, ticks: np.ndarray) -> np.ndarray:
        """Return whether each time falls on an open step."""
        days, steps = np.divmod(self._count_all_steps(ticks).round(), self.steps_per_day)
        return np.isin(days % 7, self.weekdays) & np.isin(steps, self.open_steps)

    def to_steps(self, ticks: np.ndarray) -> np.ndarray:
        """Return how many open steps each open time lies after the origin, with any fraction."""
        all_steps = self._count_all_steps(ticks)
        nearest = all_steps.round()
        days, steps = np.divmod(nearest, self.steps_per_day)
        open_days = days // 7 * len(self.weekdays) + np.searchsorted(self.weekdays, days % 7)
        within_day = np.searchsorted(self.open_steps, steps)
        return open_days * self.open_per_day + within_day + (all_steps - nearest)

    def list_offsets_after(self, tick: float, count: int) -> np.ndarray:
        """Return how many steps, open or not, the next `count` open ones lie after an open time."""
        start = np.array([tick])
        later = self.to_steps(start).round().astype(np.int64) + np.arange(1, count + 1)
        open_days, within_day = np.divmod(later, self.open_per_day)
        weeks, places = np.divmod(open_days, len(self.weekdays))
        days = 7 * weeks + np.array(self.weekdays)[places]
        steps = np.array(self.open_steps)[within_day]
        return days * self.steps_per_day + steps - self._count_all_steps(start).round()

    def describe(self) -> str:
        """Return what is skipped, such as "Saturday, Sunday"."""
        closed = [name for day, name in enumerate(_DAY_NAMES) if day not in self.weekdays]
        if self.open_per_day < self.steps_per_day:
            closed.append("the hours without rows")
        return format_list(closed, len(closed), str)

    def _count_all_steps(self, ticks: np.ndarray) -> np.ndarray:
        return (ticks - self.origin) / (_DAY / self.steps_per_day)
