"""Less usual spellings of times: 2024013113, Unix time, a column for each part, 2024Q1."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from hpo.data.columns import DATE, MIN_DATE_SHARE, TEXT_SAMPLE_SIZE, Column, is_date
from hpo.data.parsing import normalise_text

_PART_NAMES = {
    "year": ("year", "yr", "年", "年份"),
    "month": ("month", "mo", "月", "月份"),
    "day": ("day", "dy", "日"),
    "hour": ("hour", "hr", "时", "小时"),
    "minute": ("minute", "分", "分钟"),
    "second": ("second", "秒"),
}
# These years lie within the range of pandas' nanosecond timestamps, which is 1677 to 2262.
_PART_RANGES = {
    "year": (1700, 2200),
    "month": (0, 12),
    "day": (0, 31),
    "hour": (0, 24),
    "minute": (0, 59),
    "second": (0, 60),
}
# A bare number is taken for a date only in a narrower range, as it may as well be a count.
_DIGIT_YEARS = (1900, 2100)
_UNIX_SECONDS = (6e8, 2.6e9)  # These are the years 1989 and 2052.
_UNIX_TICKS_PER_SECOND = (1, 10**3, 10**6, 10**9)
_EXCEL_DAYS = (10_000, 73_051)  # These are the years 1927 and 2100.
_EXCEL_DAYS_TO_1970 = 25_569
_MAX_MICROSECONDS = 2.6e17  # This many after 1970 lie just past the year 9999.
_MAX_INVALID_SHARE = 0.05  # This many of the numbers may be typos in a column of dates.


def find_part_columns(names: Iterable[str]) -> list[str]:
    """Return the columns of the year, the month and so on, up to the first that is lacking.

    A year alone is not a date, and gives an empty list.
    """
    names_by_folded = {normalise_text(name): name for name in names}
    columns = []
    for synonyms in _PART_NAMES.values():
        matches = [names_by_folded[word] for word in synonyms if word in names_by_folded]
        if not matches:
            break
        columns.append(matches[0])
    return columns if len(columns) > 1 else []


def assemble_dates(parts: list[np.ndarray]) -> np.ndarray:
    """Return the dates of arrays of years, months and so on, with NaT where they make none.

    Hour 24 is the next midnight.
    """
    frame = pd.DataFrame({"day": 1} | dict(zip(_PART_NAMES, parts, strict=False))).astype(float)
    is_valid = np.ones(len(frame), bool)
    for name, values in frame.items():
        is_valid &= values.between(*_PART_RANGES[name]).to_numpy()
    dates = pd.to_datetime(frame[is_valid], errors="coerce")
    return dates.reindex(frame.index).to_numpy("M8[us]")


def find_number_form(numbers: np.ndarray) -> str | None:
    """Return how numbers that are known to be dates are written, or None if that is unknown.

    The form is "excel" for Excel's days, "unix:N" for N ticks a second since 1970, or "digits:N"
    for a year that N pairs of digits follow.
    """
    if _EXCEL_DAYS[0] <= np.nanmedian(numbers) <= _EXCEL_DAYS[1]:
        return "excel"
    return _find_digit_form(numbers) or _find_unix_form(numbers)


def convert_numbers_to_dates(numbers: np.ndarray, form: str) -> np.ndarray:
    """Return the dates of numbers in a form of `find_number_form`, with NaT where one is none."""
    kind, _, count = form.partition(":")
    if kind == "digits":
        n_pairs = int(count)
        later_parts = [numbers // 100**pair % 100 for pair in reversed(range(n_pairs))]
        return assemble_dates([numbers // 100**n_pairs, *later_parts])
    if kind == "excel":  # A fraction of a day is never exact.
        microseconds = ((numbers - _EXCEL_DAYS_TO_1970) * 86_400).round() * 1e6
    else:
        microseconds = (numbers * (1e6 / int(count))).round()
    return np.where(np.abs(microseconds) < _MAX_MICROSECONDS, microseconds, np.nan).astype("M8[us]")


def parse_digit_dates(numbers: np.ndarray) -> np.ndarray | None:
    """Return the dates of numbers from 202401 to 20240131235959, or None if they are not such."""
    form = _find_digit_form(numbers)
    return convert_numbers_to_dates(numbers, form) if form else None


def parse_timestamps(numbers: np.ndarray) -> np.ndarray | None:
    """Return the dates of numbers that are known to be times, or None if they merely count."""
    form = _find_digit_form(numbers) or _find_unix_form(numbers)
    return convert_numbers_to_dates(numbers, form) if form else None


def parse_numeric_dates(numbers: np.ndarray) -> np.ndarray | None:
    """Return the dates of numbers that are known to be dates, or None if their form is unknown.

    Only these may be Excel's day numbers, since a counter reaches the same range.
    """
    form = find_number_form(numbers)
    return convert_numbers_to_dates(numbers, form) if form else None


def respell_dates(values: pd.Categorical) -> pd.Categorical:
    """Return the texts with 2024Q1, 20240131 13:00, 31日13时 and 24:00 written as usual dates."""
    texts = [_respell_date(str(text)) for text in values.categories]
    return pd.Categorical(texts).take(values.codes, allow_fill=True)


def reread_as_dates(column: Column) -> Column:
    """Return a column that is not a feature as dates, if respelling makes it that."""
    if not (column.exclusion_reason and isinstance(column.values, pd.Categorical)):
        return column
    values = respell_dates(column.values)
    are_dates = [is_date(text) for text in values.categories[:TEXT_SAMPLE_SIZE]]
    if are_dates and np.mean(are_dates) > MIN_DATE_SHARE:
        return Column(values, DATE)
    return column


def _find_digit_form(numbers: np.ndarray) -> str | None:
    for n_pairs in range(1, len(_PART_NAMES)):
        if _DIGIT_YEARS[0] <= np.nanmedian(numbers) / 100**n_pairs < _DIGIT_YEARS[1]:
            form = f"digits:{n_pairs}"
            invalid_share = pd.isna(convert_numbers_to_dates(numbers, form)).mean()
            return form if invalid_share <= _MAX_INVALID_SHARE else None
    return None


def _find_unix_form(numbers: np.ndarray) -> str | None:
    for ticks_per_second in _UNIX_TICKS_PER_SECOND:
        if _UNIX_SECONDS[0] <= np.nanmedian(numbers) / ticks_per_second <= _UNIX_SECONDS[1]:
            return f"unix:{ticks_per_second}"
    return None


def _respell_date(text: str) -> str:
    quarter = re.fullmatch(r"(\d{4})[ -]?[Qq]([1-4])", text)
    if quarter:
        first_month = 3 * int(quarter[2]) - 2
        return f"{quarter[1]}-{first_month:02}-01"
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)(?=[ T]\d\d?:)", r"\1-\2-\3", text)
    text = re.sub(r"日 ?(\d\d?)[时点]$", r"日 \1:00", text)
    midnight = re.fullmatch(r"\d{4}([-/])\d\d?\1\d\d?(?= 24:00(:00)?$).*", text)
    if not midnight:
        return text
    next_day = pd.to_datetime(text.split()[0], errors="coerce") + pd.Timedelta(days=1)
    if pd.isna(next_day):
        return text
    separator = midnight[1]
    seconds = midnight[2] or ""
    return next_day.strftime(f"%Y{separator}%m{separator}%d 00:00{seconds}")
