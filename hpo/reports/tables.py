"""Tables as CSV, Markdown and LaTeX, in which a user's text stays text. The index is left out."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hpo.core.files import write_file
from hpo.reports import latex

_FORMULA = re.compile(r"(?![+-]+\Z)\s*[=+\-@]|[\t\r]")  # signs alone, as in labels, compute nothing
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_FIGURE = re.compile(rf"{_NUMBER.pattern}( ± {_NUMBER.pattern})?")


@dataclass(frozen=True)
class Best:
    """A cell that is set in bold, where there is such a thing."""

    text: str

    def __str__(self) -> str:
        return self.text


def to_csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    frame = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        column = frame.iloc[:, position]
        if dtype.kind in "OU":
            distinct = column if dtype == np.dtype(object) else column.unique()  # lists don't hash
            if any(_inert(value) is not value for value in distinct):
                frame.isetitem(position, pd.Series(map(_inert, column), frame.index, object))
    header = [_inert(str(name)) for name in frame.columns]
    # With this line end, a cell that holds either of its two characters is quoted.
    text = frame.to_csv(index=False, header=header, lineterminator="\r\n")
    # Without the byte order mark, Excel reads UTF-8 in the system's code page.
    return text if text.isascii() else f"\ufeff{text}"


def _inert(value: Any) -> Any:
    value = value.text if isinstance(value, Best) else value
    is_formula = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if is_formula else value


def cell(value: Any) -> str:
    """A value for people to read: four significant digits, and nothing for a gap."""
    if value is None or value is pd.NA:
        return ""
    if isinstance(value, list | tuple):
        return ", ".join(map(cell, value))
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral) or not isinstance(value, Real):
        return str(value)
    number = float(value)
    if math.isnan(number):
        return ""
    return f"{number:.0f}" if 1e3 <= abs(number) < 1e9 else f"{number:#.4g}".rstrip(".")


def cells(
    frame: pd.DataFrame, escape: Callable[[str], str] = str, bold: str = "{}"
) -> list[list[str]]:
    """The header, then each row, as text on one line. `bold` is the format of the best cells."""

    def shown(value: Any) -> str:
        text = escape(" ".join(cell(value).splitlines()))
        return bold.format(text) if isinstance(value, Best) else text

    rows = [map(str, frame.columns), *frame.itertuples(index=False, name=None)]
    return [list(map(shown, row)) for row in rows]


def numeric(frame: pd.DataFrame) -> list[bool]:
    """Which columns are set flush right."""

    def holds_figures(column: pd.Series) -> bool:
        texts = [text for text in map(cell, column) if text]
        return bool(texts) and all(_FIGURE.fullmatch(text) for text in texts)

    return [c.dtype.kind in "fiu" or holds_figures(c) for _, c in frame.items()]


def to_markdown(frame: pd.DataFrame) -> str:
    header, *rows = cells(
        frame, lambda text: re.sub(r"([\\`*_\[\]<>|$&~])", r"\\\1", text), "**{}**"
    )
    rule = ["---:" if right else "---" for right in numeric(frame)]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))


def to_latex(frame: pd.DataFrame, keys: int = 1) -> str:
    """For the booktabs package. If it must be cut to fit, each part repeats `keys` columns."""
    marked = cells(frame, latex.escaped, r"{{\bfseries\boldmath {}}}")
    return latex.fitted(cells(frame), marked, numeric(frame), keys)


def write_table(
    frame: pd.DataFrame, stem: str | Path, shown: pd.DataFrame | None = None, keys: int = 1
) -> None:
    """Write STEM.csv, and STEM.md and STEM.tex of the table as it is `shown` to people."""
    shown = frame if shown is None else shown
    forms = {"csv": to_csv(frame), "md": to_markdown(shown), "tex": to_latex(shown, keys)}
    for suffix, text in forms.items():
        write_file(f"{stem}.{suffix}", text)
