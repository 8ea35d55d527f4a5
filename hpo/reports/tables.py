"""Tables as CSV, Markdown and LaTeX, in which a user's text stays text. The index is left out."""

import math
import re
from collections.abc import Callable
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hpo.core.files import write_file

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_LATEX = str.maketrans(
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    | {letter: f"{{{letter}}}" for letter in "[]*"}  # after a line break they would be arguments
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"±": r"$\pm$", "²": r"$^2$", "−": "$-$", "α": r"$\alpha$", "σ": r"$\sigma$"}
)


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


def cells(frame: pd.DataFrame, escape: Callable[[str], str] = str) -> list[list[str]]:
    """The header, then each row, as text on one line."""
    rows = [map(str, frame.columns), *frame.itertuples(index=False, name=None)]
    return [[escape(" ".join(cell(value).splitlines())) for value in row] for row in rows]


def numeric(frame: pd.DataFrame) -> list[bool]:
    """Which columns are set flush right."""
    return [dtype.kind in "fiu" for dtype in frame.dtypes]


def to_markdown(frame: pd.DataFrame) -> str:
    header, *rows = cells(frame, lambda text: re.sub(r"([\\`*_\[\]<>|$&~])", r"\\\1", text))
    rule = ["---:" if right else "---" for right in numeric(frame)]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))


def to_latex(frame: pd.DataFrame) -> str:
    """A tabular for the booktabs package."""
    header, *rows = (" & ".join(r) + r" \\" for r in cells(frame, lambda t: t.translate(_LATEX)))
    columns = "".join("r" if right else "l" for right in numeric(frame))
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *rows]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def write_table(frame: pd.DataFrame, stem: str | Path) -> None:
    """Write STEM.csv, STEM.md and STEM.tex."""
    for suffix, form in (("csv", to_csv), ("md", to_markdown), ("tex", to_latex)):
        write_file(f"{stem}.{suffix}", form(frame))
