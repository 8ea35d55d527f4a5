"""Whether a table's own dates show that its rows are in time order, and which way they run."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from hpo.data.columns import DATE, Column


@dataclass(frozen=True)
class Timeline:
    """The column that puts the rows in order."""

    name: str
    dates: np.ndarray  # datetime64, or the numbers that the column holds
    newest_first: bool

    def take(self, rows: np.ndarray) -> "Timeline":
        return replace(self, dates=self.dates[rows])


def find_timeline(columns: list[Column], names: list[str]) -> Timeline | None:
    """The first column of rising dates, or else the first of falling ones."""
    found = [
        timeline
        for name, column in zip(names, columns, strict=True)
        if column.unfit == DATE and (timeline := _timeline(name, column.values))
    ]
    return min(found, key=lambda timeline: timeline.newest_first, default=None)


def _timeline(name: str, values: Any) -> Timeline | None:
    sample = values[:: len(values) // 200 + 1]
    readings = []
    for day_first in (False, True):
        dates = pd.Series(parsed_dates(sample, day_first)).dropna()
        if len(dates) < 0.9 * pd.notna(sample).sum() or dates.nunique() < 3:
            continue
        ranks = dates.rank().to_numpy()
        for sign in (1, -1):  # a few rows may be out of place
            steady = np.mean(sign * np.diff(ranks) >= 0) >= 0.95
            if steady and np.mean(np.abs(ranks[::sign] - np.sort(ranks))) <= 0.05 * len(ranks):
                gaps = np.diff(np.unique(dates))
                readings.append((gaps.max() / np.median(gaps) * (1 + day_first), day_first, sign))
                break
    if not readings:
        return None
    _, day_first, sign = min(readings)  # 01.03. to 09.03. are in order as months too, but uneven
    return Timeline(name, parsed_dates(values, day_first), sign < 0)


def parsed_dates(values: Any, day_first: bool) -> np.ndarray:
    if isinstance(values, pd.Categorical):
        used = values.remove_unused_categories()
        texts = used.categories.astype(str).str.replace("[年月]", "-", regex=True)
        texts = texts.str.replace("日|-$", "", regex=True)
        with warnings.catch_warnings(action="ignore"):
            dates = pd.to_datetime(texts, dayfirst=day_first, errors="coerce", utc=True)
            if dates.isna().any() and len(texts) <= 20_000:  # spellings differ from row to row
                each = pd.to_datetime(texts, "coerce", day_first, utc=True, format="mixed")
                dates = each if each.isna().sum() < dates.isna().sum() else dates
        return np.append(dates.tz_localize(None).to_numpy(), np.datetime64("NaT", "s"))[used.codes]
    if isinstance(values.dtype, pd.PeriodDtype):
        return values.to_timestamp().to_numpy()
    if values.dtype.kind == "M":
        return pd.DatetimeIndex(values).tz_localize(None).to_numpy()
    return np.asarray(values)
