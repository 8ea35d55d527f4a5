"""The even steps of a series, and the cycles of the calendar that it spans."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from hpo.core.words import format_count

SECOND = 1_000_000
DAY = 86_400 * SECOND
# Times are counted in microseconds, in months, or in whatever a column of numbers holds.
CYCLES: dict[str, dict[str, float]] = {
    "us": {"day": DAY, "week": 7 * DAY, "year": 365.25 * DAY},
    "M": {"year": 12},
    "number": {},
}
_SPANS = {"week": 7 * DAY, "day": DAY, "hour": DAY // 24, "minute": 60 * SECOND, "second": SECOND}


@dataclass(frozen=True)
class Clock:
    unit: str
    step: float

    @classmethod
    def of(cls, times: np.ndarray) -> Self:
        """The step is the commonest distance between two times."""
        unit = "us" if times.dtype.kind == "M" else "number"
        step = _commonest(cls(unit, 1).ticks(times))
        if unit == "us" and step >= 28 * DAY and step % (7 * DAY):
            return cls("M", _commonest(cls("M", 1).ticks(times)))
        if unit == "us" and step >= 10 * SECOND:  # a logger's clock may be a little off
            grain = next(span for span in _SPANS.values() if span <= 1.01 * step)
            step = grain * round(step / grain) if _near_whole(step / grain) else step
        return cls(unit, step)

    def ticks(self, times: np.ndarray) -> np.ndarray:
        if self.unit == "number":
            return times.astype(float)
        return times.astype(f"datetime64[{self.unit}]").astype(float)

    def places(self, times: np.ndarray) -> np.ndarray:
        """How many steps each time lies after the earliest. Not whole where it is off the beat."""
        ticks = self.ticks(times)
        return (ticks - ticks.min()) / self.step

    def after(self, time: Any, count: int) -> np.ndarray:
        ahead = np.arange(1, count + 1) * self.step
        if self.unit == "number":
            return time + ahead
        if self.unit == "us":
            return time + ahead.astype("timedelta64[us]")
        last = pd.Timestamp(time)
        later = pd.DatetimeIndex([last + pd.DateOffset(months=int(n)) for n in ahead])
        return (later + pd.offsets.MonthEnd(0) if last.is_month_end else later).to_numpy()

    def cycles(self, steps: int, times: float) -> dict[str, float]:
        """The length in steps of each cycle that fits so many `times` into `steps`."""
        lengths = {name: length / self.step for name, length in CYCLES[self.unit].items()}
        return {name: length for name, length in lengths.items() if 2 <= length <= steps / times}

    def calendar(self, times: np.ndarray, cycles: list[str]) -> dict[str, np.ndarray]:
        """Each cycle as a point on a circle, so that midnight is next to 23:00."""
        words, columns = {"day": "hour", "week": "weekday", "year": "season"}, {}
        for cycle in cycles:
            angle = 2 * math.pi * (self.ticks(times) / CYCLES[self.unit][cycle] % 1)
            columns[f"{words[cycle]} (sine)"] = np.sin(angle)
            columns[f"{words[cycle]} (cosine)"] = np.cos(angle)
        if "week" in cycles:
            columns["weekend"] = (pd.DatetimeIndex(times).day_of_week >= 5).astype(float)
        return columns

    def describe(self) -> str:
        if self.unit != "us":
            return format_count(int(self.step), "month") if self.unit == "M" else f"{self.step:g}"
        whole = [name for name, span in _SPANS.items() if not self.step % span]
        if not whole:
            return f"{self.step / SECOND:g} seconds"
        return format_count(int(self.step // _SPANS[whole[0]]), whole[0])


def is_clock(values: Any) -> bool:
    """Whether a column holds times of day, such as 13:30."""
    if not isinstance(values, pd.Categorical):
        return False
    return bool(values.categories.astype(str).str.fullmatch(r"\d\d?:\d\d(:\d\d)?").all())


def at_hours(dates: np.ndarray, hours: pd.Series) -> np.ndarray:
    """Dates and their times of day, which are numbers of hours or such as 13:30."""
    parts = hours.astype(str).str.split(":", expand=True).apply(pd.to_numeric, errors="coerce")
    parts.iloc[:, 1:] = parts.iloc[:, 1:].fillna(0)
    seconds = parts.to_numpy(float) @ (3600 / 60.0 ** np.arange(parts.shape[1]))
    return dates + pd.to_timedelta(seconds.round(), unit="s").to_numpy()


def _near_whole(ratio: float) -> bool:
    return abs(ratio - round(ratio)) <= 0.01 * ratio


def _commonest(ticks: np.ndarray) -> float:
    distances, counts = np.unique(np.diff(np.unique(ticks)), return_counts=True)
    return float(distances[counts.argmax()])
