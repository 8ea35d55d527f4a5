"""Weka's ARFF, dense or sparse. SciPy's reader lacks sparse rows, strings and non-ASCII text."""

import re
from collections.abc import Iterator
from typing import IO

import numpy as np

from hpo.core.errors import InputError
from hpo.data import limits
from hpo.data.formats.raw import RawTable
from hpo.data.parsing import strings

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.I)
_VALUE = re.compile(rf"\s*((?:\d+\s+)?(?:{_QUOTED})|[^,\t]*)\s*[,\t]")
_CODE = re.compile(rf"(?:{_QUOTED}|[^%])*")  # a line up to its comment
_WEIGHT = re.compile(r"(.*\S)\s*[,\s]\s*\{\s*([^\s{},]+)\s*\}")


def recognises(lines: list[str]) -> bool:
    return any(line.lstrip().lower().startswith(("@relation", "@attribute")) for line in lines)


def read(file: IO[str]) -> Iterator[RawTable]:
    lines = ((n, s) for n, line in enumerate(file, 1) if (s := _uncommented(line)))
    names: list[str] = []
    zeros, nominal, dates = [], set(), set()
    for _, line in lines:
        if line.lower().startswith("@data"):
            break
        if match := _ATTRIBUTE.match(line):
            levels = _values(match[2][1:].rpartition("}")[0]) if match[2][:1] == "{" else []
            nominal |= {len(names)} if levels else set()
            dates |= {len(names)} if match[2].lower().startswith("date") else set()
            names.append(_unquote(match[1]))
            zeros.append(_unquote(levels[0]) if levels else "0")  # what a sparse row leaves out
    rows, weights = {}, {}
    for number, line in lines:
        if line[-1] == "}" and (weighted := _WEIGHT.fullmatch(line)):
            line, weights[number] = weighted[1].rstrip(", "), weighted[2]
        rows[number] = _row(line, zeros, number)
        limits.check_shape(len(rows), len(names))
    if rows:
        columns = [strings(cells) for cells in zip(*rows.values(), strict=True)]
        if weights:
            columns.append(strings([weights.get(number, "1") for number in rows]))
        yield RawTable(
            columns,
            np.array(list(rows)),
            "line",
            (*names, "instance weight")[: len(columns)],
            header=True,
            categories=frozenset(nominal),
            dates=frozenset(dates),
            weights=len(names) if weights else None,
        )


def _uncommented(line: str) -> str:
    code = _CODE.match(line) if "%" in line else None
    return (code[0] if code else line).strip()


def _row(line: str, zeros: list[str], number: int) -> list[str]:
    if line[0] != "{":
        row = _values(line)
    else:
        row = list(zeros)
        for pair in filter(None, _values(line[1:].rpartition("}")[0])):
            index, _, value = pair.partition(" ")
            if not index.isdecimal() or int(index) >= len(row):
                raise InputError(f"In line {number}, {index!r} is no attribute. Correct the line.")
            row[int(index)] = value.strip()
    if len(row) != len(zeros):
        raise InputError(
            f"In line {number} there are {len(row)} values for {len(zeros)} attributes. "
            "Correct the line; write ? for a missing value."
        )
    return [_unquote(value) for value in row]


def _values(text: str) -> list[str]:
    return [value.strip() for value in _VALUE.findall(text + ",")]


def _unquote(text: str) -> str:
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if quoted else text
