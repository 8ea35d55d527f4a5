"""Text with a row on each line: CSV under any locale, TSV, and columns aligned with spaces.

The file is parsed in blocks. A regular block, with one row of the same width on each line, goes to
Arrow's fast parser. Any other goes to Python's `csv` module.
"""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, islice, zip_longest
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from hpo.core.errors import InputError
from hpo.data import limits
from hpo.data.formats.raw import RawTable
from hpo.data.parsing import is_number, make_text_cells

SEPARATORS = "\t;|,，； "  # On a tie, the earlier one wins.
# The characters in a block. Larger blocks mean fewer calls, but more memory in every thread.
BLOCK = 2**22
# The first block is short, so that a title sends only little text to the slow parser.
_FIRST_BLOCK_LINES = 200
# Each thread holds a block and its parsed columns, so this bounds the memory of reading ahead.
_MAX_THREADS = 8
# Arrow's parser takes 15 kB for each column, however few the rows.
_MAX_ARROW_COLUMNS = 2_000
# A row must fit into one of Arrow's own blocks, so those grow with the length of the first row.
_ARROW_BASE_BYTES = 2**19
_ARROW_ROWS_PER_BLOCK = 200
_ARROW_MAX_BYTES = 2**30

# Every separator is tried on the sample cell by cell, so long lines make for fewer of them.
_SAMPLE_CHARACTERS = 20_000
_MIN_SAMPLE_LINES = 10
_MAX_SAMPLE_LINES = 60
# A separator must split this share of the lines. The others may be titles and remarks.
_MIN_SPLIT_SHARE = 0.25
# Spaces also stand inside cells, as in "1 234,5" or "room 12", so their score is divided by this.
_SPACE_HANDICAP = 2.5
# A number is the best sign of a right split. A cell that holds another separator speaks against it.
_NUMBER_SCORE = 1
_TEXT_SCORE = 0.5
_UNSPLIT_SCORE = -0.2

_BLANK_RUN = re.compile(r"[ \t]{2,}|\t")
_QUOTED_CELL = re.compile(r'"[^"]*"')
_COMMON_SEPARATOR = re.compile("[\t;|,]")


def read(file: IO[str]) -> Iterator[RawTable]:
    """Yield the file's rows in blocks, each row with the number of its first line."""
    first_lines = list(islice(file, _FIRST_BLOCK_LINES))
    separator = find_separator(first_lines)
    first_block = ["".join(first_lines)] if first_lines else []
    later_blocks = iter(lambda: file.read(BLOCK) + file.readline(), "")
    line_number = 1
    unfinished = ""  # The text of a row whose quoted cell goes on in the next block.
    for text, raw in _parse_ahead(chain(first_block, later_blocks), separator):
        if raw is None or unfinished:
            text = unfinished + text
            raw, unfinished = _parse_irregular(text, separator, line_number)
            line_number += text.count("\n") - unfinished.count("\n")
        else:
            raw = replace(raw, lines=raw.lines + line_number)
            line_number += len(raw)
        if len(raw):
            yield raw
    if unfinished:
        raise _build_quote_error(line_number)


def _parse_ahead(texts: Iterator[str], separator: str) -> Iterator[tuple[str, RawTable | None]]:
    """Yield each block's text and its rows, or None for the rows of an irregular block.

    The blocks are parsed in threads, a few blocks ahead of their use.
    """

    def parse(text: str) -> tuple[str, RawTable | None]:
        if not text.endswith("\n"):
            text = text.rstrip("\x1a") + "\n"  # DOS marks the end of a file with this character.
        if separator == " ":
            text = _collapse_spaces(text)
        return text, _parse_regular(text, separator)

    n_threads = min(_MAX_THREADS, pa.cpu_count())
    with ThreadPoolExecutor(n_threads) as pool:
        pending = deque(pool.submit(parse, text) for text in islice(texts, n_threads))
        while pending:
            pending.extend(pool.submit(parse, text) for text in islice(texts, 1))
            yield pending.popleft().result()


def find_separator(lines: list[str]) -> str:
    """Return the separator that cuts most lines into equally many cells, and most into numbers."""
    lines = [line for line in lines if line.strip() and not line.startswith("#")]
    longest = max(map(len, lines), default=1)
    n_lines = max(_MIN_SAMPLE_LINES, min(_MAX_SAMPLE_LINES, _SAMPLE_CHARACTERS // longest))
    sample = "".join(lines[:n_lines])
    scores = {separator: _score_separator(sample, separator) for separator in SEPARATORS}
    if any(score > 0 for separator, score in scores.items() if separator != " "):
        scores[" "] /= _SPACE_HANDICAP
    best = max(scores, key=scores.__getitem__)
    if scores[best] > 0:
        return best
    # There is only one column. If it holds numbers, a comma in them must not split it.
    return ";" if all(is_number(line) for line in lines[1:]) else ","


def _score_separator(sample: str, separator: str) -> float:
    """Return the summed scores of the cells in the rows that have the most common width."""
    if separator not in sample:
        return 0
    text = _collapse_spaces(sample) if separator == " " else sample
    # A quoted cell may hold any separator, so a plain number or word stands in for it.
    text = _QUOTED_CELL.sub(lambda quoted: "0" if is_number(quoted[0][1:-1]) else "q", text)
    rows = [line.split(separator) for line in text.split("\n") if line]
    width_counts = Counter(len(row) for row in rows if len(row) > 1)
    if not width_counts or width_counts.total() < _MIN_SPLIT_SHARE * len(rows):
        return 0
    usual_width = max(width_counts, key=lambda width: (width_counts[width], width))
    cells = chain.from_iterable(row for row in rows if len(row) == usual_width)
    return sum(map(_score_cell, cells))


def _score_cell(cell: str) -> float:
    if is_number(cell):
        return _NUMBER_SCORE
    return _UNSPLIT_SCORE if _COMMON_SEPARATOR.search(cell.strip()) else _TEXT_SCORE


def _collapse_spaces(text: str) -> str:
    """Leave one space between cells, and none at the ends of a line or after a leading #."""
    text = _BLANK_RUN.sub(" ", f"\n{text}\n")
    return text.replace("\n ", "\n").replace(" \n", "\n").replace("\n# ", "\n#")[1:-1]


def _parse_regular(text: str, separator: str) -> RawTable | None:
    """Parse a block with Arrow, numbering its lines from 0. Return None if it is irregular."""
    first_line = text[: text.index("\n")]
    has_quotes = '"' in text
    if not separator.isascii() or (has_quotes and f'{separator} "' in text):
        return None
    width = _QUOTED_CELL.sub("", first_line).count(separator) + 1
    limits.check_shape(1, width)
    if width > _MAX_ARROW_COLUMNS:
        return _parse_wide(text, separator, width)
    names = [str(column) for column in range(width)]
    # A quote that is still open at the end swallows this added empty line, which gives it away.
    padded = text + "\n" if has_quotes else text
    block_size = min(_ARROW_MAX_BYTES, _ARROW_BASE_BYTES + _ARROW_ROWS_PER_BLOCK * len(first_line))
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(padded.encode()),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=block_size),
            arrow_csv.ParseOptions(
                delimiter=separator, ignore_empty_lines=False, newlines_in_values=has_quotes
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    n_rows = table.num_rows
    if has_quotes:
        n_rows -= 1
        if n_rows != text.count("\n"):
            return None
    return RawTable(
        columns=table.slice(0, n_rows).columns,
        lines=np.arange(n_rows),
        unit="line",
        widths=np.full(n_rows, width),
        separator=separator,
    )


def _parse_wide(text: str, separator: str, width: int) -> RawTable | None:
    """Parse a regular block without quotes into one array, of which each column is a slice."""
    if '"' in text:
        return None
    rows = pc.split_pattern(pa.array(text.split("\n")[:-1], pa.string()), separator)
    n_rows = len(rows)
    widths = np.asarray(pc.list_value_length(rows))
    if (widths != width).any():
        return None
    column_order = np.arange(n_rows * width, dtype=np.int32).reshape(n_rows, -1).T.ravel()
    cells = rows.flatten().take(column_order)
    columns = [pa.chunked_array([cells.slice(column * n_rows, n_rows)]) for column in range(width)]
    return RawTable(columns, np.arange(n_rows), unit="line", widths=widths, separator=separator)


def _parse_irregular(text: str, separator: str, line_number: int) -> tuple[RawTable, str]:
    """Parse any block, which starts at `line_number`.

    Return its rows, and the text of a last row whose quoted cell goes on in the next block.
    """
    reader = csv.reader(io.StringIO(text + "\n"), delimiter=separator, skipinitialspace=True)
    rows = []
    row_starts = [0]
    try:
        for row in reader:
            rows.append(row)
            row_starts.append(reader.line_num)
    except csv.Error:
        raise _build_quote_error(line_number + row_starts[-1]) from None
    # The last row is the added empty line, unless an open quote has swallowed that.
    last_row = rows.pop()
    unfinished = text.split("\n", row_starts[-2])[-1] if last_row else ""
    widths = np.array([len(row) for row in rows], int)
    limits.check_shape(len(rows), widths.max(initial=0))
    columns = [make_text_cells(cells) for cells in zip_longest(*rows, fillvalue="")]
    lines = line_number + np.array(row_starts[:-2], int)
    return RawTable(columns, lines, unit="line", widths=widths, separator=separator), unfinished


def _build_quote_error(line_number: int) -> InputError:
    return InputError(f'A quote (") in line {line_number} is not closed. Close it or remove it.')
