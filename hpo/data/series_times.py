"""Which columns of a series give each row its time."""

import numpy as np
import pandas as pd

from hpo.core.errors import InputError
from hpo.data.columns import DATE, ID, TEXT, is_id_name, is_remarks_name
from hpo.data.dataset import Dataset
from hpo.data.forecast.clock import add_time_of_day, is_time_of_day
from hpo.data.forecast.stamps import (
    assemble_dates,
    find_part_columns,
    parse_digit_dates,
    parse_numeric_dates,
    parse_timestamps,
)

# These shares allow for a few repeated, missing or misplaced rows. Times are complete if this many
# differ, and a column that is to complete them as the time of day must do better still.
_MIN_DISTINCT_SHARE = 0.9
_MIN_DISTINCT_SHARE_WITH_HOURS = 0.98
_MIN_ONE_WAY_SHARE = 0.9
_MIN_EQUAL_STEP_SHARE = 0.8
# Two rows a day make half of the dates distinct. With clearly more, no time of day is lacking.
_MAX_DISTINCT_DATE_SHARE = 0.6
_QUARTER_HOUR = 0.25  # A number of hours is a multiple of this, which few measurements are.


def find_times(dataset: Dataset, table: pd.DataFrame) -> tuple[list[str], np.ndarray]:
    """Return the names of the columns of time, and each row's time as a date or a number.

    Dates come first, then columns for the year, month and so on, and then a column that counts
    evenly. Failing those, there are no such columns, and each row is one step.
    """
    if dataset.timeline is not None:
        times = dataset.timeline.dates
        if times.dtype.kind in "fiu":
            dates = parse_numeric_dates(times.astype(float))
            times = times.astype(float) if dates is None else dates
        return [dataset.timeline.name], times

    numeric_columns = {
        str(name): column.to_numpy(float) for name, column in table.select_dtypes("number").items()
    }
    part_names = find_part_columns(numeric_columns)
    if part_names:
        times = assemble_dates([numeric_columns[name] for name in part_names])
        are_complete = len(pd.unique(times)) >= _MIN_DISTINCT_SHARE * len(times)
        if are_complete or find_hour_column(times, table.drop(columns=part_names)):
            return part_names, times

    for name, values in numeric_columns.items():
        if not _is_monotonic(values):
            continue
        if _has_even_steps(values) or parse_digit_dates(values) is not None:
            dates = parse_timestamps(values)
            return [name], values if dates is None else dates

    _refuse_unread_times(dataset)
    return [], _number_rows(dataset)


def find_hour_column(dates: np.ndarray, table: pd.DataFrame) -> str | None:
    """Where dates repeat, return a column of times of day that tells each date's rows apart."""
    if dates.dtype.kind != "M" or len(pd.unique(dates)) > _MAX_DISTINCT_DATE_SHARE * len(dates):
        return None
    for name, column in table.items():
        if not (_holds_hours(column) or is_time_of_day(column.array)):
            continue
        times = add_time_of_day(dates, column)
        if pd.isna(times).any():
            continue
        if len(pd.unique(times)) >= _MIN_DISTINCT_SHARE_WITH_HOURS * len(times):
            return str(name)
    return None


def _holds_hours(column: pd.Series) -> bool:
    if column.dtype.kind not in "fiu":
        return False
    return column.between(0, 24).all() and not (column % _QUARTER_HOUR).any()


def _is_monotonic(values: np.ndarray) -> bool:
    """Return whether the values never turn back, and seldom stand still."""
    signs = np.sign(np.diff(values))
    return bool(np.ptp(signs) <= 1 and abs(signs.mean()) >= _MIN_ONE_WAY_SHARE)


def _has_even_steps(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return bool(np.isclose(steps, np.median(steps), atol=0).mean() >= _MIN_EQUAL_STEP_SHARE)


def _refuse_unread_times(dataset: Dataset) -> None:
    """Raise if a column that was left out may hold times, since the rows may run backwards."""
    for name, reason in dataset.layout.get("left_out", {}).items():
        is_explained_by_name = is_id_name(name) or is_remarks_name(name)
        if reason == DATE or (reason in (ID, TEXT) and not is_explained_by_name):
            raise InputError(
                f"Column {name!r} is not in order, or cannot be read as times. Sort the rows by "
                "time, and write it like 2024-01-31 13:00. Or leave that column out, and each row "
                "is one step, the oldest first."
            )


def _number_rows(dataset: Dataset) -> np.ndarray:
    """Return each row's step from 1. A row that was left out for its empty target is a step too."""
    if dataset.lines is not None and np.median(np.diff(dataset.lines)) == 1:
        return 1.0 + (dataset.lines - dataset.lines[0])
    return 1.0 + np.arange(len(dataset))
