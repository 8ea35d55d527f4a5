"""Whether a table's own dates show that its rows are in time order, and which way they run."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hpo.data.columns import DATE, Column, ColumnValues

# The order is judged on about this many evenly spaced rows, because parsing dates is slow.
_SAMPLE_ROWS = 200
# A way of reading the dates must parse this share of them, which allows for some typos.
MIN_PARSED_SHARE = 0.9
_MIN_DISTINCT_DATES = 3  # Two dates give only one step, which shows no order.
# A few rows may be out of place. This share of the steps must run one way, and on average a row
# lies at most this share of the table from its sorted position.
_MIN_MONOTONIC_SHARE = 0.95
_MAX_DISPLACEMENT = 0.05
# Mixed formats are parsed one text at a time, which takes too long for more texts than this.
_MAX_MIXED_FORMAT_TEXTS = 20_000


@dataclass(frozen=True)
class Timeline:
    """The column that puts the rows in order."""

    name: str
    dates: np.ndarray  # Shape (n_rows,): datetime64, or the numbers that the column holds.
    newest_first: bool

    def take(self, rows: np.ndarray) -> "Timeline":
        """Return the timeline of the selected rows."""
        return replace(self, dates=self.dates[rows])


def find_timeline(columns: list[Column], names: list[str]) -> Timeline | None:
    """Return the first column of rising dates, or else the first of falling ones, or None."""
    timelines = []
    for name, column in zip(names, columns, strict=True):
        if column.exclusion_reason == DATE and column.values is not None:
            timeline = _read_timeline(name, column.values)
            if timeline is not None:
                timelines.append(timeline)
    return min(timelines, key=lambda timeline: timeline.newest_first, default=None)


def _read_timeline(name: str, values: ColumnValues) -> Timeline | None:
    """Return the dates if they are in order when read with the month or with the day first."""
    sample = values[:: len(values) // _SAMPLE_ROWS + 1]
    n_filled = pd.notna(sample).sum()
    readings = []
    for day_first in (False, True):
        dates = pd.Series(parse_dates(sample, day_first)).dropna()
        if len(dates) < MIN_PARSED_SHARE * n_filled or dates.nunique() < _MIN_DISTINCT_DATES:
            continue
        direction = _find_direction(dates.rank().to_numpy())
        if direction is None:
            continue
        unevenness = measure_unevenness(dates.to_numpy(), is_usual=not day_first)
        readings.append((unevenness, day_first, direction))
    if not readings:
        return None
    _, day_first, direction = min(readings)
    return Timeline(name, parse_dates(values, day_first), newest_first=direction < 0)


def measure_unevenness(dates: np.ndarray, is_usual: bool) -> float:
    """Return the longest step between distinct dates over the median one, to judge a reading by.

    01.03. to 09.03. are in order as months too, but uneven. A reading that is not the usual one
    must make the steps more than twice as even.
    """
    steps = np.diff(np.unique(dates))
    unevenness = float(steps.max() / np.median(steps)) if len(steps) else 1.0
    return unevenness if is_usual else 2 * unevenness


def _find_direction(ranks: np.ndarray) -> int | None:
    """Return 1 if nearly all the ranks rise, -1 if they fall, and otherwise None."""
    for direction in (1, -1):
        monotonic_share = np.mean(direction * np.diff(ranks) >= 0)
        if monotonic_share >= _MIN_MONOTONIC_SHARE:
            displacement = np.mean(np.abs(ranks[::direction] - np.sort(ranks)))
            if displacement <= _MAX_DISPLACEMENT * len(ranks):
                return direction
    return None


def parse_dates(values: ColumnValues, day_first: bool) -> np.ndarray:
    """Return a column as datetime64 without a time zone, with NaT where a text is no date.

    Numbers are returned as they are.
    """
    if isinstance(values, pd.Categorical):
        return _parse_date_texts(values.remove_unused_categories(), day_first)
    if isinstance(values, pd.arrays.PeriodArray):
        return values.to_timestamp().to_numpy()
    if values.dtype.kind == "M":
        return pd.DatetimeIndex(values).tz_localize(None).to_numpy()
    return np.asarray(values)


def _parse_date_texts(values: pd.Categorical, day_first: bool) -> np.ndarray:
    texts = values.categories.astype(str).str.replace("[年月]", "-", regex=True)
    texts = texts.str.replace("日|-$", "", regex=True)
    with warnings.catch_warnings(action="ignore"):
        dates = pd.to_datetime(texts, dayfirst=day_first, errors="coerce", utc=True)
        if dates.isna().any() and len(texts) <= _MAX_MIXED_FORMAT_TEXTS:
            # The format may differ from row to row.
            mixed = pd.to_datetime(
                texts, dayfirst=day_first, errors="coerce", utc=True, format="mixed"
            )
            if mixed.isna().sum() < dates.isna().sum():
                dates = mixed
    # A missing value has the code -1, which picks the NaT at the end.
    by_code = np.append(dates.tz_localize(None).to_numpy(), np.datetime64("NaT", "s"))
    return by_code[values.codes]
