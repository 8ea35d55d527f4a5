"""What a forecast knows of a time: values from `horizon` steps before it, and nothing later.

The model predicts the change from the last known value, the anchor, and sees past values only as
differences from it. A level that training never reached is then nothing new.
"""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from hpo.data.forecast.clock import Clock


@dataclass(frozen=True)
class Lags:
    """A model stores these in its layout, under "forecast"."""

    lags: int
    horizon: int
    target: str
    time: list[str]  # the column of times, or those of their parts. Else a row is a step
    clock: Clock
    cycles: list[str]  # of the calendar
    seasons: dict[str, int]  # cycles whose earlier values are features, and their steps
    known: dict[str, bool]  # the other columns, and whether each holds numbers
    gaps: bool  # whether training missed time steps
    hour: str | None = None  # the column of times of day, where the dates lack them

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return replace(cls(**stored), clock=Clock(**stored["clock"]))

    @property
    def timing(self) -> list[str]:
        return [*self.time, self.hour] if self.hour else self.time

    @property
    def reach(self) -> int:
        """How many steps back the features look."""
        return self.horizon + max([self.lags - 1, *map(self.back, self.seasons)])

    def back(self, season: str) -> int:
        """The fewest whole seasons, in steps, that reach a known value."""
        return self.seasons[season] * math.ceil(self.horizon / self.seasons[season])

    def seasonal(self, season: str) -> str:
        """The feature that is the seasonal naive forecast, less the anchor."""
        return f"{self.target} ({season} before)"

    def table(
        self, times: np.ndarray, y: np.ndarray, others: pd.DataFrame, rows: np.ndarray
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """The features and anchors of `rows`. Times rise, and NaN in `y` is a value not known.

        A missing step takes the value before it: an interpolation would look ahead.
        """
        places, valued = self.clock.places(times).round(), np.flatnonzero(~np.isnan(y))
        at, filled = places[rows], places[valued]

        def row(back: int) -> np.ndarray:
            return valued[(filled.searchsorted(at - back, "right") - 1).clip(0)]

        last, name = row(self.horizon), self.target
        last_observed, columns = y[last], dict[str, Any]()
        for back in range(self.horizon + 1, self.horizon + self.lags):
            columns[f"{name} (t-{back})"] = y[row(back)] - last_observed
        if self.lags > 2:
            columns[f"{name} (recent mean)"] = sum(columns.values()) / self.lags
        for season in self.seasons:
            then, before = (y[row(self.back(season) + more)] for more in (0, self.horizon))
            columns[self.seasonal(season)] = then - last_observed
            columns[f"{name} (change a {season} before)"] = then - before
        columns |= self.clock.calendar(times[rows], self.cycles)
        if self.gaps or not columns:
            columns["steps since the last value"] = at - places[last]
        for other, numeric in self.known.items():
            values = others[other].to_numpy(float) if numeric else others[other].array
            columns[_fresh(other, columns)] = values[rows]
            if numeric:
                columns[_fresh(f"{other} (change)", columns)] = values[rows] - values[last]
        return pd.DataFrame(columns), last_observed

    def with_history(self, times: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The rows that lie late enough for every feature."""
        places = self.clock.places(times).round()
        return np.flatnonzero(places - self.reach >= places[~np.isnan(y)].min(initial=np.inf))


def _fresh(name: str, taken: dict[str, Any]) -> str:
    return _fresh(f"{name} (given)", taken) if name in taken else name
