"""Workbooks: xlsx, xls, xlsb and ods."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from python_calamine import (
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from hpo.core.errors import InputError, unknown_name_error
from hpo.core.words import format_list
from hpo.data import limits
from hpo.data.formats.raw import RawTable, ReadOptions, lookup
from hpo.data.parsing import is_number, strings, text_of

_FILLED = re.compile(rb'<(?:\w+:)?c\b[^>]*?\sr="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</)')


def read(path: Path, options: ReadOptions) -> Iterator[RawTable]:
    if zipfile.is_zipfile(path):
        _check_extents(path)
    with path.open("rb") as file:  # by content, since the extension may be wrong
        book = CalamineWorkbook.from_filelike(file)
    sheet = _sheet(book, _choose_sheet(book, options.sheet))
    if sheet.start is None:
        return
    limits.check_shape(sheet.height, sheet.width)
    rows = sheet.to_python()
    top, left = sheet.start
    for (first, column), (last, right) in _merged(sheet):
        if column == right and first >= top and 0 <= column - left < sheet.width:
            for row in rows[first - top + 1 : last - top + 1]:  # one label for a run of rows
                row[column - left] = rows[first - top][column - left]
    columns = [strings([text_of(cell) for cell in cells]) for cells in zip(*rows, strict=True)]
    notes = (f"Read the sheet {sheet.name!r}.",) if len(book.sheet_names) > 1 else ()
    yield RawTable(columns, np.arange(len(rows)) + top + 1, notes=notes)


def _sheet(book: Any, name: str) -> Any:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # ods
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _merged(sheet: Any) -> list[Any]:
    with suppress(MergedCellsNotSupported):
        return sheet.merged_cell_ranges
    return []


def _check_extents(path: Path) -> None:
    """calamine allocates a sheet's whole rectangle, however few of its cells are filled."""
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                with archive.open(name) as part:
                    end = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
                if end and int(end[2]) * _column_number(end[1]) > limits.MAX_CELLS:
                    # The dimension also counts cells that are only formatted.
                    filled = _FILLED.findall(archive.read(name)) or [(b"A", b"1")]
                    width = max(map(_column_number, {column for column, _ in filled}))
                    limits.check_shape(max(int(row) for _, row in filled), width)


def _column_number(letters: bytes) -> int:
    return sum((c - 64) * 26**i for i, c in enumerate(reversed(letters)))


def _choose_sheet(book: Any, wanted: str | None) -> str:
    if wanted is not None:
        if (index := lookup(wanted, book.sheet_names)) is None:
            raise unknown_name_error("sheet", wanted, book.sheet_names)
        return book.sheet_names[index]
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ] or book.sheet_names
    if len(names) == 1:
        return names[0]
    ranks = {name: _rank(_sheet(book, name).to_python(nrows=200)) for name in names}
    best = [name for name in names if ranks[name] == max(ranks.values())]
    if len(best) > 1 and ranks[best[0]]:
        raise InputError(
            f"The sheets {format_list(best)} each hold a table. Choose one with --sheet."
        )
    return best[0]


def _rank(rows: list[list[Any]]) -> int:
    """2 for a table, 1 for what may be a small table or a list of terms, 0 for a description."""
    filled = [[text for cell in row if (text := text_of(cell).strip())] for row in rows]
    wide = [row for row in filled if len(row) > 1]
    numeric = sum(any(is_number(text) for text in row) for row in wide)
    repeats = len({text for row in wide for text in row}) < sum(map(len, wide)) / 3
    if numeric >= max(limits.MIN_ROWS, len(wide) / 2) or (len(wide) >= 10 and repeats):
        return 2
    return int(len(wide) > 1 or numeric > 0)
