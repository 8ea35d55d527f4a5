"""The times of a series that is to be forecast, read as those of the tuning were."""

import re

import numpy as np
import pandas as pd

from hpo.core.errors import InputError
from hpo.data.forecast.clock import Clock, add_time_of_day
from hpo.data.forecast.lags import Lags
from hpo.data.forecast.stamps import assemble_dates, parse_numeric_dates, respell_dates
from hpo.data.series import describe_irregular_steps
from hpo.data.time_order import parse_dates

# This is the end of a time such as 13:00+08:00.
_UTC_OFFSET = re.compile(r":\d\d(\.\d+)? ?[+-]\d\d:?\d\d$")


def has_numeric_times(design: Lags) -> bool:
    """Return whether the time columns hold numbers: a count, or parts such as year and month."""
    return design.clock.unit == "number" or len(design.time) > 1


def read_times(design: Lags, table: pd.DataFrame) -> np.ndarray:
    """Return each row's time, from a table whose columns have the names that `design` gives.

    Dates that can be read day first or month first are read in the way that keeps to the model's
    step.
    """
    if not design.time:
        return np.arange(1.0, len(table) + 1)
    candidates = _parse_times(design, table)
    if design.hour:
        candidates = [add_time_of_day(dates, table[design.hour]) for dates in candidates]
    return min(candidates, key=lambda times: _count_faults(design.clock, times))


def count_missing_steps(clock: Clock, times: np.ndarray, is_observed: np.ndarray) -> int:
    """Return how many steps the series' past lacks. Refuse one with longer steps than `clock`."""
    steps = np.diff(clock.to_steps(times).round()[is_observed])
    if len(steps) and steps.min() > 1:
        raise InputError(
            f"The model takes steps of {clock.describe()}, and this series has steps of "
            f"{Clock.from_times(times[is_observed]).describe()}. Give one like that it was tuned "
            f"on."
        )
    return int((steps - 1).sum())


def describe_times(
    design: Lags, table: pd.DataFrame, n_missing_steps: int, n_repeated: int
) -> list[str]:
    """Return notes on missing and repeated times, and on their time zone."""
    notes = describe_irregular_steps(n_missing_steps, n_repeated)
    first_cells = [cell for name in design.time for cell in table[name].iloc[:1]]
    if any(isinstance(cell, str) and _UTC_OFFSET.search(cell) for cell in first_cells):
        notes.append("The output's times are in UTC.")
    return notes


def _parse_times(design: Lags, table: pd.DataFrame) -> list[np.ndarray]:
    """Return each way to read the time columns. Only dates in text have more than one."""
    if has_numeric_times(design):
        numbers = [table[name].to_numpy(float) for name in design.time]
        return [assemble_dates(numbers)] if len(numbers) > 1 else numbers
    column = table[design.time[0]]
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return [parse_dates(column.array, False)]
    stamps = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(float)
    dates = None if np.isnan(stamps).all() else parse_numeric_dates(stamps)
    if dates is not None:
        return [dates]
    texts = respell_dates(pd.Categorical(column))
    return [parse_dates(texts, day_first) for day_first in (False, True)]


def _count_faults(clock: Clock, times: np.ndarray) -> int:
    """Count the uneven steps. One unreadable time counts for more than all of those together."""
    steps = np.abs(np.diff(clock.to_ticks(times))) / clock.step
    return int(pd.isna(times).sum() * len(times) + (steps.round() != 1).sum())
