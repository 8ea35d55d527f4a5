"""Times that only a forecast reads: 2024013113, Unix time, a column for each part, 2024Q1."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from hpo.data.columns import DATE, Column, is_date
from hpo.data.parsing import fold

_PARTS = {
    "year": ("year", "yr", "年", "年份"),
    "month": ("month", "mo", "月", "月份"),
    "day": ("day", "dy", "日"),
    "hour": ("hour", "hr", "时", "小时"),
    "minute": ("minute", "分", "分钟"),
    "second": ("second", "秒"),
}
_UNIX_SECONDS = 6e8, 2.6e9  # from 1989 to 2052


def part_columns(names: Iterable[str]) -> list[str]:
    """The columns of the year, the month and so on, as far as none is lacking."""
    folded, found = {fold(name): name for name in names}, list[str]()
    for words in _PARTS.values():
        if not (own := [folded[word] for word in words if word in folded]):
            break
        found.append(own[0])
    return found if len(found) > 1 else []


def from_parts(parts: list[np.ndarray]) -> np.ndarray:
    """From years, months and so on. Hour 24 is the next midnight, and what is no date is NaT."""
    named = pd.DataFrame({"day": 1} | dict(zip(_PARTS, parts, strict=False))).astype(float)
    valid = named.abs().lt(10_000).all(axis=1) & named["year"].between(1700, 2200)
    for name, most in {"month": 12, "day": 31, "hour": 24, "minute": 59, "second": 60}.items():
        valid &= named[name].between(0, most) if name in named else True
    return pd.to_datetime(named[valid], errors="coerce").reindex(named.index).to_numpy("M8[us]")


def from_digits(numbers: np.ndarray) -> np.ndarray | None:
    """From 202401 up to 20240131235959, if nearly all the numbers are such."""
    for pairs in range(1, len(_PARTS)):
        if 1900 <= np.nanmedian(numbers) / 100**pairs < 2100:
            later = [numbers // 100**place % 100 for place in reversed(range(pairs))]
            dates = from_parts([numbers // 100**pairs, *later])
            return dates if pd.isna(dates).mean() <= 0.05 else None
    return None


def from_stamps(numbers: np.ndarray) -> np.ndarray | None:
    """The dates of numbers that are known to be times, unless they merely count."""
    if (dates := from_digits(numbers)) is not None:
        return dates
    for ticks in (1, 1e3, 1e6, 1e9):
        if _UNIX_SECONDS[0] <= np.nanmedian(numbers) / ticks <= _UNIX_SECONDS[1]:
            micro = (numbers * (1e6 / ticks)).round()
            return pd.to_datetime(micro, unit="us", errors="coerce").to_numpy("M8[us]")
    return None


def respelled(values: pd.Categorical) -> pd.Categorical:
    """With 2024Q1, 20240131 13:00, 31日13时 and 24:00 written as other dates are."""
    return pd.Categorical([_respelled(str(text)) for text in values.categories]).take(
        values.codes, allow_fill=True
    )


def _respelled(text: str) -> str:
    if quarter := re.fullmatch(r"(\d{4})[ -]?[Qq]([1-4])", text):
        return f"{quarter[1]}-{3 * int(quarter[2]) - 2:02}-01"
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)(?=[ T]\d\d?:)", r"\1-\2-\3", text)
    text = re.sub(r"日 ?(\d\d?)[时点]$", r"日 \1:00", text)
    if midnight := re.fullmatch(r"\d{4}([-/])\d\d?\1\d\d?(?= 24:00(:00)?$).*", text):
        day = pd.to_datetime(text.split()[0], errors="coerce") + pd.Timedelta(days=1)
        form = f"%Y{midnight[1]}%m{midnight[1]}%d 00:00{midnight[2] or ''}"
        return text if pd.isna(day) else day.strftime(form)
    return text


def as_times(column: Column) -> Column:
    """A column that is no feature, as dates if respelling makes it that."""
    if not (column.unfit and isinstance(column.values, pd.Categorical)):
        return column
    values = respelled(column.values)
    dated = [is_date(text) for text in values.categories[:200]]
    return Column(values, DATE) if dated and np.mean(dated) > 0.6 else column
