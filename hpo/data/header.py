"""Where a table starts: below any title, with or without a row of names."""

from collections import Counter
from dataclasses import dataclass
from statistics import median_high

import numpy as np

from hpo.data.cells import BOOLEANS, NUMBER_GAPS, fold, is_number, key
from hpo.data.columns import is_date, is_id_name, is_target_name
from hpo.data.formats.grid import Grid
from hpo.errors import InputError

GAP, VALUE, WORD = range(3)


@dataclass(frozen=True)
class Top:
    header: int | None  # the row of names
    start: int  # the first row of data
    width: int  # the cells in most rows of data
    valued: np.ndarray  # which columns hold numbers, dates or booleans


def kind_of(text: str) -> int:
    folded = fold(text)
    if folded in NUMBER_GAPS:
        return GAP
    return VALUE if is_number(text) or folded in BOOLEANS or is_date(text) else WORD


def find_top(grid: Grid, header: bool | None, known: tuple[str, ...]) -> Top:
    """Look at the first rows, none of them empty. `known` are names that a model expects."""
    rows = grid.texts(0, max(12, min(200, 10_000 // len(grid.columns))))
    kinds = np.array([[kind_of(text) for text in row] for row in rows])
    body = kinds[len(rows) // 2 :]
    valued = (body == VALUE).sum(0) > (body == WORD).sum(0)
    widths = np.full(len(rows), len(grid.columns)) if grid.widths is None else grid.widths
    widths = widths[: len(rows)]
    width = Counter(widths[len(rows) // 2 :].tolist()).most_common(1)[0][0]
    filled = np.array([sum(map(bool, row)) for row in rows])
    usual = median_high(filled[len(rows) // 2 :].tolist())
    words, values = ((kinds[:, valued] == kind).sum(1) for kind in (WORD, VALUE))

    comment = np.array([row[0].startswith("#") for row in rows]) & (widths != width)
    sparse = (2 * filled < usual) | ((filled == 1) & (usual > 1)) | comment
    data = (values > words) & ~sparse & (widths >= width - 1)
    above = range(int(data.argmax()) if data.any() else len(rows) * bool(valued.any()))
    title = sparse & (
        (widths < width)
        | (values == 0) & (kinds == WORD).any(1) & ((words > 0) | (not valued.any()))
    )
    first = int(title.argmin())
    if header is False:
        return Top(None, first, width, valued)

    names = {key(name) for name in known if not is_number(name)}
    matches = [len(names & {key(text) for text in row}) for row in rows[:50]] if names else [0]
    candidates = [i for i in above if words[i] > values[i] and not sparse[i]]
    if 2 * max(matches) > len(names):
        row = int(np.argmax(matches))
    elif candidates:
        row = max(
            candidates,
            key=lambda i: (widths[i] == width, any(map(is_target_name, rows[i])), filled[i]),
        )
        typo = valued.sum() == 1 and not header and _recurs(rows[row:], ~valued)
        if typo:
            return Top(None, first, width, valued)
    elif header or _is_header(grid, rows[first:], kinds[first], valued, first):
        row = first
    else:
        return Top(None, first, width, valued)
    start = row + 1
    while start in above and values[start] == 0 and words[start] > 1:  # units under the names
        start += 1
    return Top(row, start, width, valued)


def _recurs(rows: list[list[str]], columns: np.ndarray) -> bool:
    """Whether most of the first row's words come again below them, as categories do."""
    again = [
        any(fold(row[j]) == fold(rows[0][j]) for row in rows[1:])
        for j in np.flatnonzero(columns)
        if rows[0][j]
    ]
    return sum(again) > len(again) / 2


def _is_header(
    grid: Grid, rows: list[list[str]], kinds: np.ndarray, valued: np.ndarray, row: int
) -> bool:
    """For a first row that is not plainly words above numbers."""
    first = rows[0]
    words = np.flatnonzero(kinds == WORD)
    if any(is_target_name(first[j]) or (valued[j] and is_id_name(first[j])) for j in words):
        return not _recurs(rows, kinds == WORD)
    if not valued.any():
        return not _recurs(rows, ~valued)
    if _is_scale([text for text in first if kind_of(text) == VALUE], rows[1:]):
        return True
    if odd := [j for j in words if valued[j]]:
        raise InputError(
            f"In {grid.where(odd[0], row)}, {first[odd[0]][:60]!r} is not a number, but others in "
            "that row are. Correct the cell, or pass --header if the row holds the column names."
        )
    return False


def _is_scale(texts: list[str], below: list[list[str]]) -> bool:
    """Names such as pandas' 0, 1, 2..., years or wavelengths: even steps, unlike the data."""
    try:
        steps = np.diff([float(text) for text in texts])
    except ValueError:
        return False
    short = len(texts) >= 3 and texts == [str(j) for j in range(len(texts))]
    if not below or not (short or len(texts) >= 5) or not steps[0]:
        return False
    if not np.allclose(steps, steps[0]):
        return False
    fractions = any("." in text for row in below for text in row)
    cells = {text for row in below for text in row}
    return len(texts) >= 8 or fractions or not cells & set(texts)
