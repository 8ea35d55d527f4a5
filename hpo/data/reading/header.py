"""Where a table starts: below any title, with or without a row of names."""

from collections import Counter
from dataclasses import dataclass
from statistics import median_high

import numpy as np

from hpo.core.errors import InputError
from hpo.data.columns import is_date, is_id_name, is_target_name
from hpo.data.formats.raw import Expected, RawTable
from hpo.data.parsing import BOOLEANS, NUMBER_GAPS, fold, is_number, key, parse_numbers, strings

GAP, VALUE, WORD = range(3)


@dataclass(frozen=True)
class Top:
    header: int | None  # the row of names
    start: int  # the first row of data
    width: int  # the cells in most rows of data
    valued: np.ndarray  # which columns hold numbers, dates or booleans


def kind_of(text: str) -> int:
    if is_number(text) or fold(text) in BOOLEANS or is_date(text):
        return VALUE
    return GAP if fold(text) in NUMBER_GAPS else WORD


class _Head:
    """A table's first rows, none of them empty, measured against the later ones among them."""

    def __init__(self, raw: RawTable) -> None:
        fewest = 12 if len(raw.columns) < 5_000 else 6
        self.rows = rows = raw.texts(0, max(fewest, min(200, 10_000 // len(raw.columns))))
        later = slice(len(rows) // 2, None)
        kind = {text: kind_of(text) for text in set().union(*rows)}
        self.kinds = kinds = np.array([[kind[text] for text in row] for row in rows])
        self.valued = (kinds[later] == VALUE).sum(0) > (kinds[later] == WORD).sum(0)
        self.words = (kinds[:, self.valued] == WORD).sum(1)
        self.values = (kinds[:, self.valued] == VALUE).sum(1)
        even = np.full(len(rows), len(raw.columns))
        self.widths = even if raw.widths is None else raw.widths[: len(rows)]
        self.width = Counter(self.widths[later].tolist()).most_common(1)[0][0]
        self.filled = filled = np.array([sum(map(bool, row)) for row in rows])
        usual = median_high(filled[later].tolist())
        comment = np.array([row[0].startswith("#") for row in rows]) & (self.widths != self.width)
        self.sparse = (2 * filled < usual) | ((filled == 1) & (usual > 1)) | comment

    def below_titles(self) -> int:
        worded = self.words > 0 if self.valued.any() else (self.kinds == WORD).any(1)
        title = self.sparse & ((self.widths < self.width) | (worded & (self.values == 0)))
        return int(title.argmin())

    def words_above_numbers(self) -> int | None:
        """The likeliest header among the rows of words that come before any data."""
        data = (self.values > self.words) & ~self.sparse & (self.widths >= self.width - 1)
        worded = (self.words > self.values) & ~self.sparse & (data.cumsum() == 0)

        def rank(row: int) -> tuple[bool, bool, int]:
            fits = self.widths[row] == self.width
            return fits, any(map(is_target_name, self.rows[row])), self.filled[row]

        return max(np.flatnonzero(worded).tolist(), key=rank, default=None)

    def row_naming(self, known: tuple[str, ...]) -> int | None:
        """The first row with most of the names that a model expects."""
        names = {key(name) for name in known}
        words = {name for name in names if not is_number(name)}
        for i, row in enumerate(self.rows[:50] if names else ()):
            keys = {key(text) for text in row}
            if 2 * len(words & keys) > len(words) or (len(names) > 2 and names <= keys):
                return i
        return None

    def holds_categories(self, row: int, known: frozenset[str]) -> bool:
        keys = [key(self.rows[row][j]) for j in np.flatnonzero(~self.valued)]
        mostly_known = 2 * sum(text in known for text in keys) > len(keys)
        return mostly_known or _recurs(self.rows[row:], ~self.valued)

    def holds_units(self, row: int) -> bool:
        dashes = sum(self.rows[row][j] in ("-", "–") for j in np.flatnonzero(self.valued))
        no_numbers = self.values[row] == 0 and self.words[row] + dashes > 1
        return no_numbers and not _recurs(self.rows[row:], ~self.valued)


def find_top(raw: RawTable, header: bool | None, expected: Expected, asked: tuple[str, ...]) -> Top:
    head = _Head(raw)
    first = head.below_titles()
    if header is None and not expected.features:  # a cell that --target names is a name
        cells = {fold(text) for text in head.rows[first]} if asked else set()
        if any(fold(name) in cells and not is_number(name) for name in asked):
            header = True
    row = None if header is False else _header_row(raw, head, first, bool(header), expected)
    if row is None:
        return Top(None, first, head.width, head.valued)
    start = row + 1
    while start < len(head.rows) - 1 and head.holds_units(start):
        start += 1
    return Top(row, start, head.width, head.valued)


def _header_row(
    raw: RawTable, head: _Head, first: int, certain: bool, expected: Expected
) -> int | None:
    if (row := head.row_naming(expected.names)) is not None:
        return row
    row = head.words_above_numbers()
    if certain:
        return first if row is None else row
    start = first if row is None else row
    if head.valued.sum() <= 1 and head.holds_categories(start, expected.categories):
        return None
    full = first + int((head.sparse & (head.values == 0))[first:].argmin())  # below a padded title
    if row is None and _is_header(raw, head.rows[full:], head.kinds[full], head.valued, full):
        return full
    return row


def _recurs(rows: list[list[str]], columns: np.ndarray) -> bool:
    """Whether most of the first row's words come again below them, as categories do."""
    again = [
        any(fold(row[j]) == fold(rows[0][j]) for row in rows[1:])
        for j in np.flatnonzero(columns)
        if rows[0][j]
    ]
    return sum(again) > len(again) / 2


def _is_header(
    raw: RawTable, rows: list[list[str]], kinds: np.ndarray, valued: np.ndarray, row: int
) -> bool:
    """For a first row that is not plainly words above numbers."""
    first = rows[0]
    words = np.flatnonzero(kinds == WORD)
    if any(is_target_name(first[j]) or (valued[j] and is_id_name(first[j])) for j in words):
        return not _recurs(rows, kinds == WORD)
    if not valued.any():
        return True
    if _is_scale([text for text in first if kind_of(text) == VALUE], rows[1:]) or _is_axis(
        rows, kinds == VALUE
    ):
        return True
    if odd := [j for j in words if valued[j]]:
        raise InputError(
            f"In {raw.where(int(odd[0]), row)}, {first[odd[0]][:60]!r} is not a number, but "
            "others in that row are. Correct the cell, or pass --header if the row holds the "
            "column names."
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


def _is_axis(rows: list[list[str]], columns: np.ndarray) -> bool:
    """Names such as uneven wavelengths: they only rise or only fall, far from the cells below."""
    chosen = np.flatnonzero(columns)[:200]

    def numbers(rows: list[list[str]]) -> np.ndarray:
        cells = strings([row[j] for row in rows for j in chosen])
        return parse_numbers(cells, ",", str)[0].reshape(len(rows), -1)

    if len(chosen) < 5 or len(rows) < 4:
        return False
    names = numbers(rows[:1])[0]
    if not ((np.diff(names) > 0).all() or (np.diff(names) < 0).all()):
        return False
    below = np.sort(numbers(rows[1:]), axis=0)  # gaps sort last
    known, each = np.isfinite(below).sum(axis=0), np.arange(len(chosen))
    low, high = below[known // 10, each], below[known - 1 - known // 10, each]  # not a total
    return bool(np.mean(np.maximum(names - high, low - names) > 5 * (high - low)) >= 0.8)
