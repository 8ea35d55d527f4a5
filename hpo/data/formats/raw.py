"""What every format reader is asked, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from hpo.core.describing import field_defaults
from hpo.core.errors import InputError, check_known
from hpo.data.cells import Cells, fold, read_numbers, spell
from hpo.data.labels import TASKS


@dataclass(frozen=True)
class ReadOptions:
    """What the user settles about a file. A column is a name in any case, or a position from 1."""

    target: str | None = None
    task: str | None = None
    drop: tuple[str, ...] = ()
    sheet: str | None = None
    groups: str | None = None
    weights: str | None = None
    decimal: str | None = None
    header: bool | None = None
    categorical: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()  # numbers that are features although they look like ids
    no_groups: bool | None = None  # the rows are independent, whatever they look like

    @classmethod
    def of(cls, typed: Mapping[str, Any]) -> "ReadOptions":
        """From those of `typed` that are its own and not None."""
        given = {name: typed[name] for name in field_defaults(cls) if typed.get(name) is not None}
        if "task" in given:
            given["task"] = given["task"].strip().lower()
        given |= {name: tuple(value) for name, value in given.items() if isinstance(value, list)}
        return cls(**given)

    def __post_init__(self) -> None:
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
    target: int | None = None  # where the format itself marks the target
    categories: frozenset[int] = frozenset()  # columns that the format declares as such
    base: int | None = None  # LIBSVM's first index
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.lines)

    def keep(self, rows: np.ndarray) -> "RawTable":
        """The rows that a mask marks."""
        if rows.all():
            return self
        columns = [c[rows] if isinstance(c, np.ndarray) else c.filter(rows) for c in self.columns]
        widths = None if self.widths is None else self.widths[rows]
        return replace(self, columns=columns, lines=self.lines[rows], widths=widths)

    def texts(self, start: int, stop: int) -> list[list[str]]:
        """These rows' cells, without surrounding spaces."""
        columns = [
            map(spell, part.tolist()) if isinstance(part, np.ndarray) else part.to_pylist()
            for part in (cells[start:stop] for cells in self.columns)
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

    def where(self, column: int, row: int) -> str:
        name = self.name(column)
        return f"{self.place(row)}, column {repr(name) if name else column + 1}"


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
