"""From a reader's rows to a table: named columns of equal length that hold only data.

Every format passes through here, for tuning and for prediction.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from hpo.core.errors import InputError
from hpo.core.words import format_list
from hpo.data import limits
from hpo.data.columns import is_target_name
from hpo.data.formats import read_grids
from hpo.data.formats.raw import Expected, RawTable, ReadOptions, lookup
from hpo.data.parsing import Cells, fold, is_blank, joined, key, strings
from hpo.data.reading.header import WORD, Top, find_top, kind_of

_TOTAL = re.compile(r"(?:(?:grand )?totals?|sum|summe|gesamt|mean|average|合计|总计|平均值?):?")


def read_blocks(source: str | Path, options: ReadOptions, expected: Expected) -> Iterator[RawTable]:
    """The table in blocks of rows, all with the same columns and names."""
    raws = filter(len, map(_without_empty_rows, read_grids(source, options, expected)))
    raw = next(raws, None)
    if raw is None:
        raise InputError(f"{source} holds no rows. Check that it is the right file or sheet.")
    if raw.names is not None:
        yield replace(raw, names=_unique(raw.names))
        return
    top = find_top(raw, options.header, expected, options.targets)
    names, written, needed = _names(raw, top)
    skipped = [i for i in range(top.start) if i != top.header]
    raw = replace(raw, notes=raw.notes + _skipped(raw, skipped, "above the data"))
    raw = raw.keep(np.arange(len(raw)) >= top.start)
    rows = 0
    for following in chain(raws, [None]):
        raw = _without_repeated_header(raw, written)
        if following is None or len(following) < 20:
            raw = _without_footer(raw, top)
        raw = _squared(raw, len(names), needed)
        rows += len(raw)
        if len(raw):
            yield replace(raw, names=names, header=any(names))
        if following is not None:
            raw = following
    if not rows:
        raise InputError(f"{source} has a header but no rows of data. Check the file.")


def read_table(source: str | Path, options: ReadOptions) -> RawTable:
    """The whole table as one block."""
    blocks, rows = [], 0
    for block in read_blocks(source, options, Expected()):
        rows += len(block)
        limits.check_shape(rows, len(block.columns))
        blocks.append(block)
    if len(blocks) == 1:
        return blocks[0]
    return replace(
        blocks[0],
        columns=[joined(c) for c in zip(*(b.columns for b in blocks), strict=True)],
        lines=np.concatenate([block.lines for block in blocks]),
        notes=tuple(note for block in blocks for note in block.notes),
    )


def find_column(raw: RawTable, wanted: str, option: str) -> int:
    names = list(raw.names or ())
    if (index := lookup(wanted, names)) is None:
        choice = f"one of {format_list(list(filter(None, names)), 30)}, or " if any(names) else ""
        raise InputError(
            f"There is no column {wanted!r} for {option}. "
            f"Give {choice}a position from 1 to {len(names)}."
        )
    return index


def is_unused(raw: RawTable, column: int) -> bool:
    """Whether a column has neither name nor values, as after a trailing comma."""
    return not raw.name(column) and bool(is_blank(raw.columns[column]).all())


def _rows_where_all(raw: RawTable, test: Callable[[int, Cells], np.ndarray]) -> np.ndarray:
    """The rows in which every cell passes. Usually the first column settles it."""
    mask = np.ones(len(raw), bool)
    for j, cells in enumerate(raw.columns):
        if not mask.any():
            break
        mask &= test(j, cells)
    return mask


def _without_empty_rows(raw: RawTable) -> RawTable:
    if raw.names is not None:  # in stored arrays, a row of gaps is a row
        return raw
    return raw.keep(~_rows_where_all(raw, lambda _, cells: is_blank(cells)))


def _without_repeated_header(raw: RawTable, written: list[Cells]) -> RawTable:
    """Files joined end to end keep each part's header."""

    def same(j: int, cells: Cells) -> np.ndarray:
        cells = pc.utf8_ltrim(cells, "\ufeff") if j == 0 else cells
        return np.asarray(pc.equal(cells, written[j] if j < len(written) else ""))

    return raw.keep(~_rows_where_all(raw, same)) if written else raw


def _without_footer(raw: RawTable, top: Top) -> RawTable:
    """Drop last rows that are a remark in one cell, or a line of totals."""
    end = len(raw)
    while end > max(1, len(raw) - 20) and len(top.valued) > 1:
        texts = raw.texts(end - 1, end)[0]
        filled = [j for j, text in enumerate(texts) if text]
        j, short = filled[0], raw.widths is not None and 2 * raw.widths[end - 1] <= top.width
        among_numbers = j < len(top.valued) and top.valued[j]
        prose = short or among_numbers or len(texts[j].split()) > 3
        remark = kind_of(texts[j]) == WORD and (len(filled) == 1 or short) and prose
        total = (
            _TOTAL.fullmatch(fold(texts[j])) and raw.columns[j].index(texts[j]).as_py() == end - 1
        )
        if not (remark or (total and j == 0)):
            break
        end -= 1
    notes = raw.notes + _skipped(raw, list(range(end, len(raw))), "below the data")
    return replace(raw, notes=notes).keep(np.arange(len(raw)) < end)


def _skipped(raw: RawTable, rows: list[int], place: str) -> tuple[str, ...]:
    numbers = ", ".join(str(line) for line in raw.lines[rows])
    return (f"Skipped {raw.unit}{'s' * (len(rows) > 1)} {numbers}, {place}.",) if rows else ()


def _names(raw: RawTable, top: Top) -> tuple[tuple[str, ...], list[Cells], int]:
    """The names, the header's cells as written, and how many cells a row must have."""
    body = raw.keep(np.arange(len(raw)) >= top.start)
    used = min(top.width, len(body.columns))
    while used and is_blank(body.columns[used - 1]).all():
        used -= 1
    if top.header is None:
        return ("",) * top.width, [], used
    names = raw.texts(top.header, top.header + 1)[0]
    if names[0].startswith("#") and (
        len(names[0]) > 1 and (names[0][1] == " " or raw.separator == " ")
    ):
        names[0] = names[0][1:].strip()  # numpy.savetxt writes the header as a comment
    named = _extent(names)
    if raw.widths is not None and body.widths is not None and len(body):
        cells = int(raw.widths[top.header])
        if cells == used - 1 and len(body.columns[0].unique()) == len(body) and _is_label(body):
            names, cells, named = ["", *names], cells + 1, named + 1  # R's row names
        absent = named - int(body.widths.max())
        if cells < used or absent > int(is_target_name(names[named - 1])):
            raise InputError(
                f"The header in {raw.place(top.header)} has {named} names, but the rows have "
                f"{used} cells. Give each column one name, and put quotes around a name or "
                "number that contains the separator."
            )
    names = (names + [""] * top.width)[: max(named, top.width)]
    if all(key(name) == str(j) for j, name in enumerate(names[:named])):
        names = [""] * len(names)  # what pandas writes for columns without names
    written = [cells[top.header] for cells in raw.columns]
    return _unique(tuple(names)), written, min(max(used, named), top.width)


def _is_label(body: RawTable) -> bool:
    """Whether the first column could name rows: words, or rising whole numbers."""
    texts = [text.strip() for text in body.columns[0].to_pylist()]
    if all(text.isdecimal() for text in texts):
        return sorted(texts, key=int) == texts
    return all(kind_of(text) == WORD for text in texts)


def _extent(filled: list) -> int:
    return max((j + 1 for j, cell in enumerate(filled) if cell), default=0)


def _unique(names: tuple[str, ...]) -> tuple[str, ...]:
    """Names on one line. A repeated one becomes name.1, name.2, as in pandas."""
    taken: set[str] = set()
    result = []
    for written in names:
        name = base = " ".join(written.replace("\ufeff", "").split())
        count = 0
        while name and name in taken:
            count += 1
            name = f"{base}.{count}"
        taken.add(name)
        result.append(name)
    return tuple(result)


def _squared(raw: RawTable, width: int, needed: int) -> RawTable:
    """Exactly `width` columns. A row with too few or too many cells has shifted: an error."""
    if raw.widths is not None:
        wrong = raw.widths < needed
        for cells in raw.columns[width:]:
            wrong |= ~is_blank(cells)
        comments = wrong & np.asarray(pc.starts_with(raw.columns[0], "#"))
        if (wrong := wrong & ~comments).any():
            row = int(wrong.argmax())
            raise InputError(
                f"In {raw.place(row)} there are {raw.widths[row]} cells, where the table has "
                f"{needed}. Mark a missing value with ?, and put quotes around a cell that "
                "contains the separator."
            )
        raw = raw.keep(~comments)
    padding = [strings([""] * len(raw)) for _ in range(width - len(raw.columns))]
    return replace(raw, columns=raw.columns[:width] + padding, widths=None)
