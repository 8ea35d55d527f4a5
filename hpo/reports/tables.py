"""Tables as CSV, Markdown and LaTeX, in which a user's text stays text. The index is left out."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path

import numpy as np
import pandas as pd

from hpo.core.files import write_file
from hpo.reports import latex

# This matches what a spreadsheet would run. Signs alone, as in class labels, compute nothing.
_FORMULA = re.compile(r"(?![+-]+\Z)\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_NUMBER_WITH_SPREAD = re.compile(rf"{_NUMBER.pattern}( ± {_NUMBER.pattern})?")


@dataclass(frozen=True)
class Best:
    """A cell that is set in bold, in the formats that have bold type."""

    text: str

    def __str__(self) -> str:
        return self.text


def to_csv(frame: pd.DataFrame) -> str:
    """Return the table as CSV. Text that a spreadsheet would run gets a leading apostrophe."""
    frame = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "OU":
            continue
        column = frame.iloc[:, position]
        # A column of objects can hold lists, which `unique` cannot hash.
        values = column if dtype == np.dtype(object) else column.unique()
        if any(_defuse_formula(value) is not value for value in values):
            frame.isetitem(position, pd.Series(map(_defuse_formula, column), frame.index, object))
    header = [_defuse_formula(str(name)) for name in frame.columns]
    # With this line end, a cell that holds either of its two characters is quoted.
    text = frame.to_csv(index=False, header=header, lineterminator="\r\n")
    # Without the byte order mark, Excel reads UTF-8 in the system's code page.
    return text if text.isascii() else f"\ufeff{text}"


def _defuse_formula(value: object) -> object:
    if isinstance(value, Best):
        value = value.text
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return f"'{value}"
    return value


def format_cell(value: object) -> str:
    """Format a value for people: four significant digits, and nothing for a missing value."""
    if value is None or value is pd.NA:
        return ""
    if isinstance(value, list | tuple):
        return ", ".join(map(format_cell, value))
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral) or not isinstance(value, Real):
        return str(value)
    number = float(value)
    if math.isnan(number):
        return ""
    if 1e3 <= abs(number) < 1e9:  # Up to nine digits read better than an exponent.
        return f"{number:.0f}"
    return f"{number:#.4g}".rstrip(".")


def format_cells(
    frame: pd.DataFrame, escape: Callable[[str], str] = str, bold: str = "{}"
) -> list[list[str]]:
    """Return the header and then each row, with each value as text on one line.

    `escape` is applied to every text, and `bold` is the format of the `Best` cells.
    """

    def format_value(value: object) -> str:
        text = escape(" ".join(format_cell(value).splitlines()))
        return bold.format(text) if isinstance(value, Best) else text

    rows = [map(str, frame.columns), *frame.itertuples(index=False, name=None)]
    return [list(map(format_value, row)) for row in rows]


def find_numeric_columns(frame: pd.DataFrame) -> list[bool]:
    """Return for each column whether it holds numbers, and so is set flush right."""
    return [_holds_numbers(column) for _, column in frame.items()]


def _holds_numbers(column: pd.Series) -> bool:
    if column.dtype.kind in "fiu":
        return True
    texts = [text for text in map(format_cell, column) if text]
    return bool(texts) and all(_NUMBER_WITH_SPREAD.fullmatch(text) for text in texts)


def to_markdown(frame: pd.DataFrame) -> str:
    """Return the table as Markdown."""
    header, *rows = format_cells(frame, _escape_markdown, "**{}**")
    rule = ["---:" if is_right else "---" for is_right in find_numeric_columns(frame)]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))


def _escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$&~])", r"\\\1", text)


def to_latex(frame: pd.DataFrame, keys: int = 1) -> str:
    """Return the table as LaTeX for the booktabs package.

    If it must be cut to fit the page, each part repeats the first `keys` columns.
    """
    markup = format_cells(frame, latex.escape, r"{{\bfseries\boldmath {}}}")
    return latex.format_table(format_cells(frame), markup, find_numeric_columns(frame), keys)


def write_table(
    frame: pd.DataFrame, stem: str | Path, shown: pd.DataFrame | None = None, keys: int = 1
) -> None:
    """Write `frame` to STEM.csv, and the table as it is `shown` to STEM.md and STEM.tex."""
    if shown is None:
        shown = frame
    texts = {"csv": to_csv(frame), "md": to_markdown(shown), "tex": to_latex(shown, keys)}
    for suffix, text in texts.items():
        write_file(f"{stem}.{suffix}", text)
