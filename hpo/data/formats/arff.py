"""Weka's ARFF, dense or sparse. SciPy's reader lacks sparse rows, strings and non-ASCII text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO

import numpy as np

from hpo.core.errors import InputError
from hpo.data import limits
from hpo.data.formats.raw import RawTable
from hpo.data.parsing import make_text_cells

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.I)
_VALUE = re.compile(rf"\s*((?:\d+\s+)?(?:{_QUOTED})|[^,\t]*)\s*[,\t]")
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED}|[^%])*")
_WEIGHTED_ROW = re.compile(r"(.*\S)\s*[,\s]\s*\{\s*([^\s{},]+)\s*\}")


@dataclass
class _Attributes:
    """The columns that the header declares."""

    names: list[str] = field(default_factory=list)
    defaults: list[str] = field(default_factory=list)  # The values that a sparse row leaves out.
    nominal: set[int] = field(default_factory=set)
    dates: set[int] = field(default_factory=set)


def is_arff(lines: list[str]) -> bool:
    """Return whether any of a file's first lines is an ARFF declaration."""
    return any(line.lstrip().lower().startswith(("@relation", "@attribute")) for line in lines)


def read(file: IO[str]) -> Iterator[RawTable]:
    """Yield the file as one block. Instance weights become an added last column."""
    lines = _read_lines(file)
    attributes = _read_attributes(lines)
    rows: dict[int, list[str]] = {}
    weights: dict[int, str] = {}
    for line_number, line in lines:
        weighted = _WEIGHTED_ROW.fullmatch(line) if line[-1] == "}" else None
        if weighted:
            line = weighted[1].rstrip(", ")
            weights[line_number] = weighted[2]
        rows[line_number] = _parse_row(line, attributes.defaults, line_number)
        limits.check_shape(len(rows), len(attributes.names))
    if not rows:
        return
    columns = [make_text_cells(cells) for cells in zip(*rows.values(), strict=True)]
    if weights:
        columns.append(make_text_cells([weights.get(line_number, "1") for line_number in rows]))
    yield RawTable(
        columns=columns,
        lines=np.array(list(rows)),
        unit="line",
        names=(*attributes.names, "instance weight")[: len(columns)],
        header=True,
        categories=frozenset(attributes.nominal),
        dates=frozenset(attributes.dates),
        weights=len(attributes.names) if weights else None,
    )


def _read_lines(file: IO[str]) -> Iterator[tuple[int, str]]:
    """Yield the number and the text of each line that holds more than a comment."""
    for line_number, line in enumerate(file, 1):
        before_comment = _BEFORE_COMMENT.match(line) if "%" in line else None
        text = (before_comment[0] if before_comment else line).strip()
        if text:
            yield line_number, text


def _read_attributes(lines: Iterator[tuple[int, str]]) -> _Attributes:
    """Consume the lines up to @data, and return the columns that they declare."""
    attributes = _Attributes()
    for _, line in lines:
        if line.lower().startswith("@data"):
            break
        match = _ATTRIBUTE.match(line)
        if not match:
            continue
        name, declared_type = match.groups()
        column = len(attributes.names)
        levels = _split_braces(declared_type) if declared_type.startswith("{") else []
        if levels:
            attributes.nominal.add(column)
        if declared_type.lower().startswith("date"):
            attributes.dates.add(column)
        attributes.names.append(_unquote(name))
        attributes.defaults.append(_unquote(levels[0]) if levels else "0")
    return attributes


def _parse_row(line: str, defaults: list[str], line_number: int) -> list[str]:
    """Return one value for each attribute, from a dense row or a sparse one in braces."""
    if line[0] != "{":
        row = _split_values(line)
    else:
        row = list(defaults)
        for pair in filter(None, _split_braces(line)):
            index, _, value = pair.partition(" ")
            if not index.isdecimal() or int(index) >= len(row):
                raise InputError(
                    f"In line {line_number}, {index!r} is no attribute. Correct the line."
                )
            row[int(index)] = value.strip()
    if len(row) != len(defaults):
        raise InputError(
            f"In line {line_number} there are {len(row)} values for {len(defaults)} attributes. "
            "Correct the line; write ? for a missing value."
        )
    return [_unquote(value) for value in row]


def _split_braces(text: str) -> list[str]:
    """Return the values of a list such as {a, b, c}."""
    return _split_values(text[1:].rpartition("}")[0])


def _split_values(text: str) -> list[str]:
    return [value.strip() for value in _VALUE.findall(text + ",")]


def _unquote(text: str) -> str:
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if is_quoted else text
