"""The features of a forecast: values from `horizon` steps before a time, and nothing later.

The model predicts either the change from the last observed value or the level. For the change, it
sees past values only as differences from that value, so a level that training never reached is
nothing new. For the level, it sees them as they are, and can learn what happens at which level.
"""

import math
from collections.abc import Container
from dataclasses import asdict, dataclass, field
from typing import Self, cast

import numpy as np
import pandas as pd

from hpo.data.forecast.clock import Clock
from hpo.data.layout import ForecastDesign, Layout
from hpo.data.target_transform import SeriesTransform


@dataclass(frozen=True)
class Lags:
    """The design of a forecast. A model stores it in its layout, so the names are stored keys.

    Attributes
    ----------
    lags : int
        How many consecutive past values the model sees.
    horizon : int
        How many steps after the last observed value the predicted one lies.
    target : str
        The name of the series.
    time : list of str
        The column of times, or the columns of their parts (year, month...). If it is empty, each
        row is one step.
    clock : Clock
        The unit and length of a step.
    cycles : list of str
        The calendar cycles ("day", "week", "year") whose phase is a feature.
    seasons : dict of str to int
        The cycles whose earlier values are features, with their lengths in steps.
    known : dict of str to bool
        The other columns that are known in advance, and whether each holds numbers.
    gaps : bool
        Whether time steps were missing from the training series.
    hour : str or None
        The column of times of day, where the dates lack them.
    past : dict of str to bool
        The other columns of which only the past is known, and whether each holds numbers.
    past_lags : int
        How many consecutive past values of each of those numbers the model sees.
    level : bool
        Whether the model predicts the level, and not the change.
    rests_at_zero : bool
        Whether forecasts and their bounds stop at 0.
    """

    lags: int
    horizon: int
    target: str
    time: list[str]
    clock: Clock
    cycles: list[str]
    seasons: dict[str, int]
    known: dict[str, bool]
    gaps: bool
    hour: str | None = None
    past: dict[str, bool] = field(default_factory=dict)
    past_lags: int = 1
    level: bool = False
    rests_at_zero: bool = False

    def to_json(self) -> ForecastDesign:
        """Return the form that a layout stores."""
        return cast(ForecastDesign, asdict(self))

    @classmethod
    def from_json(cls, stored: ForecastDesign) -> Self:
        """Rebuild the design from the result of `to_json`."""
        return cls(
            lags=stored["lags"],
            horizon=stored["horizon"],
            target=stored["target"],
            time=stored["time"],
            clock=Clock.from_json(stored["clock"]),
            cycles=stored["cycles"],
            seasons=stored["seasons"],
            known=stored["known"],
            gaps=stored["gaps"],
            hour=stored.get("hour"),
            past=stored.get("past", {}),
            past_lags=stored.get("past_lags", 1),
            level=stored.get("level", False),
            rests_at_zero=stored.get("rests_at_zero", False),
        )

    @classmethod
    def from_layout(cls, layout: Layout) -> Self | None:
        """Return the design in a layout, or None if the layout is not that of a forecast."""
        return cls.from_json(layout["forecast"]) if "forecast" in layout else None

    @property
    def time_columns(self) -> list[str]:
        """All the columns that make up a row's time."""
        return [*self.time, self.hour] if self.hour else self.time

    @property
    def covariates(self) -> dict[str, bool]:
        """All the columns beside the series and its times, and whether each holds numbers."""
        return self.known | self.past

    @property
    def reach(self) -> int:
        """How many steps back the features look."""
        return self.horizon + max([self.lags - 1, *map(self.count_seasonal_lag, self.seasons)])

    def count_seasonal_lag(self, season: str) -> int:
        """Return the length in steps of the fewest whole seasons that reach an observed value."""
        length = self.seasons[season]
        return length * math.ceil(self.horizon / length)

    def name_seasonal_feature(self, season: str) -> str:
        """Name the feature that is the seasonal naive forecast, on the model's scale."""
        return f"{self.target} ({season} before)"

    def build_features(
        self, times: np.ndarray, y: np.ndarray, covariates: pd.DataFrame, rows: np.ndarray
    ) -> tuple[pd.DataFrame, SeriesTransform]:
        """Return the features of `rows`, and the transform of their target.

        `times`, `y` and `covariates` hold the whole series in rising order of time. NaN in `y` is
        a value that was not observed. A missing step takes the value before it, because an
        interpolation would look ahead.
        """
        steps = self.clock.to_steps(times).round()
        observed_rows = np.flatnonzero(~np.isnan(y))
        observed_steps = steps[observed_rows]
        predicted_steps = steps[rows]

        def find_rows_before(lag: int) -> np.ndarray:
            latest = observed_steps.searchsorted(predicted_steps - lag, "right") - 1
            return observed_rows[latest.clip(0)]

        last_rows = find_rows_before(self.horizon)
        transform = SeriesTransform(y[last_rows], self.level, self.rests_at_zero)
        columns = {}
        # As a difference from itself, the last observed value would always be 0.
        first_lag = self.horizon if self.level else self.horizon + 1
        for lag in range(first_lag, self.horizon + self.lags):
            columns[f"{self.target} (t-{lag})"] = y[find_rows_before(lag)] - transform.offset
        if self.lags > 2:
            columns[f"{self.target} (recent mean)"] = sum(columns.values()) / self.lags
        for season in self.seasons:
            lag = self.count_seasonal_lag(season)
            season_ago = y[find_rows_before(lag)]
            last_observed_then = y[find_rows_before(lag + self.horizon)]
            columns[self.name_seasonal_feature(season)] = season_ago - transform.offset
            columns[f"{self.target} (change a {season} before)"] = season_ago - last_observed_then
        columns |= self.clock.build_calendar(times[rows], self.cycles)
        if self.gaps or not columns:
            columns["steps since the last value"] = predicted_steps - steps[last_rows]
        for name, is_numeric in self.known.items():
            values = covariates[name].to_numpy(float) if is_numeric else covariates[name].array
            columns[_make_unique(name, columns)] = values[rows]
            if is_numeric:
                change = values[rows] - values[last_rows]
                columns[_make_unique(f"{name} (change)", columns)] = change
        for name, is_numeric in self.past.items():
            values = covariates[name].to_numpy(float) if is_numeric else covariates[name].array
            columns[_make_unique(f"{name} (t-{self.horizon})", columns)] = values[last_rows]
            if is_numeric:
                offset = 0 if self.level else values[last_rows]
                for lag in range(self.horizon + 1, self.horizon + self.past_lags):
                    earlier = values[find_rows_before(lag)] - offset
                    columns[_make_unique(f"{name} (t-{lag})", columns)] = earlier
        return pd.DataFrame(columns), transform

    def find_rows_with_history(self, times: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return the indices of the rows that lie late enough to have every feature."""
        steps = self.clock.to_steps(times).round()
        first_observed = steps[~np.isnan(y)].min(initial=np.inf)
        return np.flatnonzero(steps - self.reach >= first_observed)


def _make_unique(name: str, taken: Container[str]) -> str:
    while name in taken:
        name = f"{name} (given)"
    return name
