"""What every format reader is asked, and what it gives back."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hpo.core.describing import field_defaults
from hpo.core.errors import InputError, check_known
from hpo.data.columns import categories_of
from hpo.data.labels import TASKS
from hpo.data.parsing import DECLARED_GAPS, TEXT_GAPS, Cells, fold, read_numbers, spell


@dataclass(frozen=True)
class ReadOptions:
    """What the user settles about a file. A column is a name in any case, or a position from 1."""

    target: str | tuple[str, ...] | None = None
    task: str | None = None
    drop: tuple[str, ...] = ()
    sheet: str | None = None
    groups: str | None = None
    weights: str | None = None
    decimal: str | None = None
    header: bool | None = None
    categorical: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()  # numbers that are features although they look like ids
    missing: tuple[str, ...] = ()  # numbers that stand for a gap, or "none"
    encoding: str | None = None
    no_groups: bool | None = None  # the rows are independent, whatever they look like
    lags: int | None = None
    horizon: int | None = None

    @classmethod
    def of(cls, typed: Mapping[str, Any]) -> "ReadOptions":
        """From those of `typed` that are its own and not None."""
        given = {name: typed[name] for name in field_defaults(cls) if typed.get(name) is not None}
        if "task" in given:
            given["task"] = given["task"].strip().lower()
        given |= {name: tuple(value) for name, value in given.items() if isinstance(value, list)}
        return cls(**given)

    @property
    def targets(self) -> tuple[str, ...]:
        return (self.target,) if isinstance(self.target, str) else self.target or ()

    @property
    def first_target(self) -> str | None:
        return next(iter(self.targets), None)

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(
                f"Unknown encoding {self.encoding!r}. Give one such as utf-8, cp1252 or gbk."
            ) from None
        check_known("task", self.task, TASKS)
        if self.no_groups and self.groups is not None:
            raise InputError("--groups and --no-groups contradict each other. Leave one out.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark is '.' or ',', not {self.decimal!r}.")


@dataclass(frozen=True)
class Expected:
    """What a model knows of its training file. Empty when a file is read for tuning."""

    names: tuple[str, ...] = ()
    categories: frozenset[str] = frozenset()  # and classes
    features: int = 0
    base: int | None = None


@dataclass(frozen=True)
class RawTable:
    """Consecutive rows of a file, column by column, with no cell interpreted yet."""

    columns: list[Cells]
    lines: np.ndarray  # each row's number in the file, for messages
    unit: str = "row"
    names: tuple[str, ...] | None = None  # None: a header may be among the rows. "": no name
    header: bool = False  # whether the features have names
    widths: np.ndarray | None = None  # cells in each row, where rows can differ
    separator: str = ""
    encoding_note: str = ""  # where an encoding other than UTF-8 was detected
    target: int | None = None  # where the format itself marks the target
    categories: frozenset[int] = frozenset()  # columns that the format declares as such
    dates: frozenset[int] = frozenset()  # likewise
    weights: int | None = None  # where the format itself gives each row a weight
    test_sheet: str | None = None  # the variable that holds the file's own test rows
    base: int | None = None  # LIBSVM's first index
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.lines)

    def keep(self, rows: np.ndarray) -> "RawTable":
        """The rows that a mask marks."""
        if rows.all():
            return self
        start, count = int(rows.argmax()), int(rows.sum())
        if rows[start : start + count].all():
            columns = [_part(cells, start, count) for cells in self.columns]
        else:
            mask = pa.array(rows)
            columns = [
                c[rows] if isinstance(c, np.ndarray) else c.filter(mask) for c in self.columns
            ]
        widths = None if self.widths is None else self.widths[rows]
        return replace(self, columns=columns, lines=self.lines[rows], widths=widths)

    def texts(self, start: int, stop: int) -> list[list[str]]:
        """These rows' cells, without surrounding spaces."""
        columns = [
            map(spell, part.tolist()) if isinstance(part, np.ndarray) else part.to_pylist()
            for part in (_part(cells, start, stop - start) for cells in self.columns)
        ]
        return [[text.strip() for text in row] for row in zip(*columns, strict=True)]

    def place(self, row: int) -> str:
        return f"{self.unit} {self.lines[row]}"

    def name(self, column: int) -> str:
        return self.names[column] if self.names else ""

    def label(self, column: int) -> str:
        """The column's name, or its position where it has none."""
        return self.name(column) or f"#{column + 1}"

    def numbers(self, column: int, mark: str) -> np.ndarray:
        return read_numbers(self.columns[column], mark, partial(self.where, column))

    def labels(self, column: int, known: Collection[str] = ()) -> pd.Categorical:
        """As categories. A word such as "null" is one if it is declared, or `known` to a model."""
        gaps = DECLARED_GAPS if column in self.categories else TEXT_GAPS.difference(known)
        return categories_of(self.columns[column], gaps)

    def where(self, column: int, row: int) -> str:
        name = self.name(column)
        return f"{self.place(row)}, column {repr(name) if name else column + 1}"


def _part(cells: Cells, start: int, count: int) -> Cells:
    return (
        cells[start : start + count] if isinstance(cells, np.ndarray) else cells.slice(start, count)
    )


def numbered(columns: list[Cells], **fields: object) -> RawTable:
    """A raw table of stored columns, whose rows are counted from 1."""
    return RawTable(columns, np.arange(1, len(columns[0]) + 1), **fields)  # type: ignore[arg-type]


def lookup(wanted: object, names: list[str]) -> int | None:
    """The index of what the user named: exactly, in another case, or by position from 1."""
    text = str(wanted).strip()
    if text in names:
        return names.index(text)
    folded = [fold(name) for name in names]
    if fold(text) in folded:
        return folded.index(fold(text))
    return int(text) - 1 if text.isdecimal() and 1 <= int(text) <= len(names) else None
