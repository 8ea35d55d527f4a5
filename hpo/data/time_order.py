"""Whether a table's own dates show that its rows run from newest to oldest."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from hpo.data.columns import DATE, Column


def newest_first(columns: list[Column], names: list[str]) -> str | None:
    """The name of a column of falling dates, unless another column of dates rises."""
    trends = {n: _trend(c.values) for n, c in zip(names, columns, strict=True) if c.unfit == DATE}
    falling = [name for name, trend in trends.items() if trend < 0]
    return falling[0] if falling and max(trends.values()) <= 0 else None


def _trend(values: Any) -> int:
    """1 if a sample of the dates only rises, -1 if it only falls, and else 0."""
    sample = pd.Series(values[:: len(values) // 200 + 1]).dropna()
    readings = [sample]
    if isinstance(sample.dtype, pd.CategoricalDtype):  # text, with the day or the month first
        with warnings.catch_warnings(action="ignore"):
            readings = [
                pd.to_datetime(sample.astype(str), dayfirst=first, errors="coerce", utc=True)
                for first in (False, True)
            ]
    whole = [dates for dates in readings if dates.notna().all() and dates.nunique() > 2]
    return int(np.sign(sum(d.is_monotonic_increasing - d.is_monotonic_decreasing for d in whole)))
