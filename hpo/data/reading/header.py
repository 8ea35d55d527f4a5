"""Finds where a table starts: below any title, with or without a row of names.

Each cell is missing, a value (a number, a date or a boolean) or a word. The usual header is a row
of words above columns of values. The rest of this module deals with the cases that are not usual.
"""

from collections import Counter
from dataclasses import dataclass
from statistics import median_high

import numpy as np

from hpo.core.errors import InputError
from hpo.core.options.interface import spell_option
from hpo.data.columns import is_date, is_id_name, is_target_name
from hpo.data.formats.raw import RawTable, TrainingHints
from hpo.data.parsing import (
    BOOLEANS,
    MISSING_NUMBER_TEXTS,
    is_number,
    make_key,
    make_text_cells,
    normalise_text,
    parse_numbers,
)

MISSING, VALUE, WORD = range(3)

# The sample's cells are classified one by one in Python, so a wider table gets fewer rows.
_SAMPLE_CELLS = 10_000
_MAX_SAMPLE_ROWS = 200
_MIN_SAMPLE_ROWS = 12
_VERY_WIDE_COLUMNS = 5_000
_MIN_VERY_WIDE_SAMPLE_ROWS = 6
# A model's column names are looked for this far down. More rows would allow a longer preamble.
_MAX_NAMES_ROW = 50
# Fewer names than this could be matched by chance if they are numbers.
_MIN_NUMERIC_NAMES = 3
_SHOWN_CHARACTERS = 60  # A message quotes no more of a cell.

# The longer a run of even steps, the less likely it is to be data. These lengths are needed of
# 0, 1, 2..., of any other even steps, and of even steps whose numbers also occur below them.
_MIN_COUNTING_NAMES = 3
_MIN_EVEN_NAMES = 5
_CERTAIN_EVEN_NAMES = 8

# In a smaller table, a row of data could be sorted and far from the other rows by chance.
_MIN_AXIS_COLUMNS = 5
_MIN_AXIS_ROWS = 4
_MAX_AXIS_COLUMNS = 200  # This bounds the time that the test takes on a wide table.
# An axis lies this many ranges away from the cells below it, in this share of the columns.
# Lower values would find more axes, and take more rows of outliers for one.
_AXIS_DISTANCE = 5
_AXIS_SHARE = 0.8


@dataclass(frozen=True)
class TableStart:
    """Where the names and the data begin, and what the data looks like.

    Attributes
    ----------
    header_row : int or None
        The row of names, if there is one.
    first_data_row : int
        The first row below any title, header and units.
    width : int
        The number of cells in most rows of data.
    value_columns : ndarray of bool, shape (n_columns,)
        The columns that hold numbers, dates or booleans.
    """

    header_row: int | None
    first_data_row: int
    width: int
    value_columns: np.ndarray


def classify_cell(text: str) -> int:
    """Return VALUE for a number, boolean or date, MISSING for a missing value, and else WORD."""
    if is_number(text) or normalise_text(text) in BOOLEANS or is_date(text):
        return VALUE
    return MISSING if normalise_text(text) in MISSING_NUMBER_TEXTS else WORD


class _FirstRows:
    """A table's first rows, none of them empty. Their later half shows what the data looks like.

    Attributes
    ----------
    rows : list of list of str
        The cells.
    kinds : ndarray of shape (n_rows, n_columns)
        Each cell's kind: MISSING, VALUE or WORD.
    value_columns : ndarray of bool, shape (n_columns,)
        The columns that hold more values than words.
    n_words, n_values : ndarray of shape (n_rows,)
        The words and the values that each row has in those columns.
    widths, n_filled : ndarray of shape (n_rows,)
        The cells in each row, and those of them that are not empty.
    usual_width : int
        The most common width.
    is_sparse : ndarray of bool, shape (n_rows,)
        The rows that are much emptier than the data, or are comments.
    """

    def __init__(self, raw: RawTable) -> None:
        n_columns = len(raw.columns)
        is_very_wide = n_columns >= _VERY_WIDE_COLUMNS
        min_rows = _MIN_VERY_WIDE_SAMPLE_ROWS if is_very_wide else _MIN_SAMPLE_ROWS
        rows = raw.get_texts(0, max(min_rows, min(_MAX_SAMPLE_ROWS, _SAMPLE_CELLS // n_columns)))
        later_half = slice(len(rows) // 2, None)
        self.rows = rows

        kind_by_text = {text: classify_cell(text) for text in set().union(*rows)}
        self.kinds = np.array([[kind_by_text[text] for text in row] for row in rows])
        data_kinds = self.kinds[later_half]
        self.value_columns = (data_kinds == VALUE).sum(axis=0) > (data_kinds == WORD).sum(axis=0)
        self.n_words = (self.kinds[:, self.value_columns] == WORD).sum(axis=1)
        self.n_values = (self.kinds[:, self.value_columns] == VALUE).sum(axis=1)

        if raw.widths is None:
            self.widths = np.full(len(rows), n_columns)
        else:
            self.widths = raw.widths[: len(rows)]
        self.usual_width = Counter(self.widths[later_half].tolist()).most_common(1)[0][0]

        self.n_filled = np.array([sum(map(bool, row)) for row in rows])
        usual_filled = median_high(self.n_filled[later_half].tolist())
        is_half_empty = 2 * self.n_filled < usual_filled
        is_lone_cell = (self.n_filled == 1) & (usual_filled > 1)
        starts_with_hash = np.array([row[0].startswith("#") for row in rows])
        is_comment = starts_with_hash & (self.widths != self.usual_width)
        self.is_sparse = is_half_empty | is_lone_cell | is_comment

    def skip_titles(self) -> int:
        """Return the first row that is not a title: a sparse row that is short or only words."""
        if self.value_columns.any():
            has_words = self.n_words > 0
        else:
            has_words = (self.kinds == WORD).any(axis=1)
        has_only_words = has_words & (self.n_values == 0)
        is_title = self.is_sparse & ((self.widths < self.usual_width) | has_only_words)
        return int(is_title.argmin())

    def skip_padded_titles(self, start: int) -> int:
        """Return the first row from `start` on that is not sparse, or has a value."""
        is_title = self.is_sparse & (self.n_values == 0)
        return start + int(is_title[start:].argmin())

    def find_words_above_values(self) -> int | None:
        """Return the likeliest header among the rows of words that come before any data."""
        is_wide_enough = self.widths >= self.usual_width - 1
        is_data = (self.n_values > self.n_words) & ~self.is_sparse & is_wide_enough
        is_above_data = is_data.cumsum() == 0
        is_candidate = (self.n_words > self.n_values) & ~self.is_sparse & is_above_data

        def rank(row: int) -> tuple[bool, bool, int]:
            has_usual_width = self.widths[row] == self.usual_width
            names_target = any(map(is_target_name, self.rows[row]))
            return has_usual_width, names_target, self.n_filled[row]

        return max(np.flatnonzero(is_candidate).tolist(), key=rank, default=None)

    def find_known_names(self, known_names: tuple[str, ...]) -> int | None:
        """Return the first row that has most of the names that a model expects."""
        if not known_names:
            return None
        names = {make_key(name) for name in known_names}
        words = {name for name in names if not is_number(name)}
        for index, row in enumerate(self.rows[:_MAX_NAMES_ROW]):
            cells = {make_key(text) for text in row}
            has_most_words = 2 * len(words & cells) > len(words)
            has_all_names = len(names) >= _MIN_NUMERIC_NAMES and names <= cells
            if has_most_words or has_all_names:
                return index
        return None

    def holds_any_name(self, row: int, names: tuple[str, ...]) -> bool:
        """Return whether a cell of the row is one of `names`. Numbers are positions, not names."""
        if not names:
            return False
        cells = {normalise_text(text) for text in self.rows[row]}
        return any(normalise_text(name) in cells and not is_number(name) for name in names)

    def holds_categories(self, row: int, known_categories: frozenset[str]) -> bool:
        """Return whether most of the row's words are a model's categories, or recur below it."""
        word_columns = ~self.value_columns
        words = [make_key(self.rows[row][column]) for column in np.flatnonzero(word_columns)]
        mostly_known = 2 * sum(word in known_categories for word in words) > len(words)
        return mostly_known or _recurs_below(self.rows[row:], word_columns)

    def holds_units(self, row: int) -> bool:
        """Return whether the row has only words and dashes where the data has values."""
        cells = [self.rows[row][column] for column in np.flatnonzero(self.value_columns)]
        n_dashes = sum(cell in ("-", "–") for cell in cells)
        has_no_values = self.n_values[row] == 0 and self.n_words[row] + n_dashes > 1
        return has_no_values and not _recurs_below(self.rows[row:], ~self.value_columns)


def find_table_start(
    raw: RawTable, has_header: bool | None, expected: TrainingHints, target_names: tuple[str, ...]
) -> TableStart:
    """Find the header and the first row of data. `has_header` is None unless the user says."""
    sample = _FirstRows(raw)
    first_row = sample.skip_titles()
    # A cell that the user names as the target is a column's name.
    is_open = has_header is None and not expected.features
    if is_open and sample.holds_any_name(first_row, target_names):
        has_header = True
    header_row = None
    if has_header is not False:
        header_row = _find_header_row(raw, sample, first_row, expected, is_certain=bool(has_header))
    if header_row is not None:
        first_row = header_row + 1
        while first_row < len(sample.rows) - 1 and sample.holds_units(first_row):
            first_row += 1
    return TableStart(
        header_row=header_row,
        first_data_row=first_row,
        width=sample.usual_width,
        value_columns=sample.value_columns,
    )


def _find_header_row(
    raw: RawTable, sample: _FirstRows, first_row: int, expected: TrainingHints, *, is_certain: bool
) -> int | None:
    """Return the row of names, or None. With `is_certain`, the table is known to have one."""
    known_names_row = sample.find_known_names(expected.names)
    if known_names_row is not None:
        return known_names_row
    words_row = sample.find_words_above_values()
    candidate = first_row if words_row is None else words_row
    if is_certain:
        return candidate
    # With at most one column of values, a row of words may just as well be a row of categories.
    if sample.value_columns.sum() <= 1 and sample.holds_categories(candidate, expected.categories):
        return None
    if words_row is not None:
        return words_row
    candidate = sample.skip_padded_titles(first_row)
    return candidate if _is_unusual_header(raw, sample, candidate) else None


def _recurs_below(rows: list[list[str]], column_mask: np.ndarray) -> bool:
    """Return whether most of the first row's words come again below them, as categories do."""
    first = rows[0]
    recurs = [
        any(normalise_text(row[column]) == normalise_text(first[column]) for row in rows[1:])
        for column in np.flatnonzero(column_mask)
        if first[column]
    ]
    return sum(recurs) > len(recurs) / 2


def _is_unusual_header(raw: RawTable, sample: _FirstRows, row: int) -> bool:
    """Return whether a first row that is not plainly words above values is a header anyway."""
    rows = sample.rows[row:]
    cells = rows[0]
    kinds = sample.kinds[row]
    word_columns = np.flatnonzero(kinds == WORD)
    words_among_values = [column for column in word_columns if sample.value_columns[column]]
    names_target = any(is_target_name(cells[column]) for column in word_columns)
    names_id = any(is_id_name(cells[column]) for column in words_among_values)
    if names_target or names_id:
        return not _recurs_below(rows, kinds == WORD)
    if not sample.value_columns.any():
        return True
    values = [cells[column] for column in np.flatnonzero(kinds == VALUE)]
    if _is_even_scale(values, rows[1:]) or _is_uneven_axis(rows, kinds == VALUE):
        return True
    if words_among_values:
        column = int(words_among_values[0])
        raise InputError(
            f"In {raw.locate_cell(column, row)}, {cells[column][:_SHOWN_CHARACTERS]!r} is not a "
            "number, but others in that row are. Correct the cell, or pass "
            f"{spell_option('header', True)} if the row holds the column names."
        )
    return False


def _is_even_scale(texts: list[str], rows_below: list[list[str]]) -> bool:
    """Recognise names in even steps, such as pandas' 0, 1, 2..., years or wavelengths."""
    try:
        steps = np.diff([float(text) for text in texts])
    except ValueError:
        return False
    counts_from_zero = texts == [str(number) for number in range(len(texts))]
    min_names = _MIN_COUNTING_NAMES if counts_from_zero else _MIN_EVEN_NAMES
    if not rows_below or len(texts) < min_names:
        return False
    if steps[0] == 0 or not np.allclose(steps, steps[0]):
        return False
    if len(texts) >= _CERTAIN_EVEN_NAMES:
        return True
    # A short scale must also look unlike the data.
    cells_below = {text for row in rows_below for text in row}
    return any("." in text for text in cells_below) or cells_below.isdisjoint(texts)


def _is_uneven_axis(rows: list[list[str]], column_mask: np.ndarray) -> bool:
    """Recognise names such as uneven wavelengths: they are sorted, and far from the cells below."""
    columns = np.flatnonzero(column_mask)[:_MAX_AXIS_COLUMNS]

    def parse(text_rows: list[list[str]]) -> np.ndarray:
        cells = make_text_cells([row[column] for row in text_rows for column in columns])
        return parse_numbers(cells, ",", str)[0].reshape(len(text_rows), -1)

    if len(columns) < _MIN_AXIS_COLUMNS or len(rows) < _MIN_AXIS_ROWS:
        return False
    names = parse(rows[:1])[0]
    steps = np.diff(names)
    if not ((steps > 0).all() or (steps < 0).all()):
        return False
    below = np.sort(parse(rows[1:]), axis=0)  # Missing values sort last.
    n_known = np.isfinite(below).sum(axis=0)
    # Each column's range leaves out a tenth at either end, so that a total does not widen it.
    n_trimmed = n_known // 10
    positions = np.arange(len(columns))
    low = below[n_trimmed, positions]
    high = below[n_known - 1 - n_trimmed, positions]
    distance = np.maximum(names - high, low - names)
    return bool(np.mean(distance > _AXIS_DISTANCE * (high - low)) >= _AXIS_SHARE)
