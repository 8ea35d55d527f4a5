"""Text with a row on each line: CSV under any locale, TSV, and columns aligned with spaces."""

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
from hpo.data.parsing import is_number, strings

SEPARATORS = "\t;|,，； "  # on a tie the earlier wins
BLOCK = 2**22  # characters
WIDE = 2_000  # columns. Arrow's parser takes 15 kB for each, however few the rows.
_SPACES = re.compile(r"[ \t]{2,}|\t")


def read(file: IO[str]) -> Iterator[RawTable]:
    """Blocks of rows. The first is short, so a title sends only little to the slow parser."""
    head = list(islice(file, 200))
    separator = find_separator(head)
    texts = chain(
        filter(None, ["".join(head)]), iter(lambda: file.read(BLOCK) + file.readline(), "")
    )
    line, unfinished = 1, ""
    for text, raw in _parsed_ahead(texts, separator):
        if raw is None or unfinished:
            text = unfinished + text
            raw, unfinished = _parse_uneven(text, separator, line)
            line += text.count("\n") - unfinished.count("\n")
        else:
            raw, line = replace(raw, lines=raw.lines + line), line + len(raw)
        if len(raw):
            yield raw
    if unfinished:
        raise _open_quote(line)


def _parsed_ahead(texts: Iterator[str], separator: str) -> Iterator[tuple[str, RawTable | None]]:
    """Each block with Arrow's reading of it, made in threads a few blocks ahead of its use."""

    def parse(text: str) -> tuple[str, RawTable | None]:
        if not text.endswith("\n"):
            text = text.rstrip("\x1a") + "\n"  # DOS marks the end of a file
        text = _single_spaces(text) if separator == " " else text
        return text, _parse_even(text, separator)

    workers = min(8, pa.cpu_count())
    with ThreadPoolExecutor(workers) as pool:
        pending = deque(pool.submit(parse, text) for text in islice(texts, workers))
        while pending:
            pending.extend(pool.submit(parse, text) for text in islice(texts, 1))
            yield pending.popleft().result()


def find_separator(lines: list[str]) -> str:
    """The separator that cuts most lines into equally many cells, and most cells into numbers."""
    lines = [line for line in lines if line.strip() and not line.startswith("#")]
    sample = "".join(lines[: max(10, min(60, 20_000 // max(map(len, lines), default=1)))])
    scores = {separator: _score(sample, separator) for separator in SEPARATORS}
    if max(scores[separator] for separator in SEPARATORS[:-1]) > 0:
        scores[" "] /= 2.5  # spaces also stand inside cells: "1 234,5", "room 12"
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] > 0 else ";" if _all_numbers(lines[1:]) else ","


def _all_numbers(lines: list[str]) -> bool:
    return all(is_number(line) for line in lines)


def _score(sample: str, separator: str) -> float:
    if separator not in sample:
        return 0
    text = _single_spaces(sample) if separator == " " else sample
    text = re.sub(r'"[^"]*"', lambda quoted: "0" if is_number(quoted[0][1:-1]) else "q", text)
    rows = [line.split(separator) for line in text.split("\n") if line]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths or sum(widths.values()) < len(rows) / 4:
        return 0
    width = max(widths, key=lambda width: (widths[width], width))
    cells = [cell for row in rows if len(row) == width for cell in row]
    foreign = re.compile("[\t;|,]")
    return sum(1 if is_number(c) else -0.2 if foreign.search(c.strip()) else 0.5 for c in cells)


def _single_spaces(text: str) -> str:
    text = _SPACES.sub(" ", f"\n{text}\n")
    return text.replace("\n ", "\n").replace(" \n", "\n").replace("\n# ", "\n#")[1:-1]


def _parse_even(text: str, separator: str) -> RawTable | None:
    """Arrow's parser, for a block with one row on each line, all of the same width."""
    first, quotes = text[: text.index("\n")], '"' in text
    if not separator.isascii() or (quotes and f'{separator} "' in text):
        return None
    width = re.sub('"[^"]*"', "", first).count(separator) + 1
    limits.check_shape(1, width)
    if width > WIDE:
        return _parse_wide(text, separator, width)
    names = [str(j) for j in range(width)]
    # A quote that is still open at the end swallows this added empty line.
    data = (text + "\n" * quotes).encode()
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(
                column_names=names,
                use_threads=False,
                block_size=min(2**30, 2**19 + 200 * len(first)),
            ),
            arrow_csv.ParseOptions(
                delimiter=separator, ignore_empty_lines=False, newlines_in_values=quotes
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    rows = table.num_rows - quotes
    if quotes and rows != text.count("\n"):
        return None
    columns = table.slice(0, rows).columns
    lines, widths = np.arange(rows), np.full(rows, width)
    return RawTable(columns, lines, "line", widths=widths, separator=separator)


def _parse_wide(text: str, separator: str, width: int) -> RawTable | None:
    """All the cells in one array, of which each column is a slice."""
    if '"' in text:
        return None
    cells = pc.split_pattern(pa.array(text.split("\n")[:-1], pa.string()), separator)
    rows, widths = len(cells), np.asarray(pc.list_value_length(cells))
    if (widths != width).any():
        return None
    by_column = cells.flatten().take(
        np.arange(rows * width, dtype=np.int32).reshape(rows, -1).T.ravel()
    )
    columns = [pa.chunked_array([by_column.slice(j * rows, rows)]) for j in range(width)]
    return RawTable(columns, np.arange(rows), "line", widths=widths, separator=separator)


def _parse_uneven(text: str, separator: str, line: int) -> tuple[RawTable, str]:
    """Any block, and the text of a last row whose quoted cell goes on in the next block."""
    reader = csv.reader(io.StringIO(text + "\n"), delimiter=separator, skipinitialspace=True)
    rows, starts = [], [0]
    try:
        for row in reader:
            rows.append(row)
            starts.append(reader.line_num)
    except csv.Error:
        raise _open_quote(line + starts[-1]) from None
    unfinished = text.split("\n", starts[-2])[-1] if rows.pop() else ""
    widths = np.array([len(row) for row in rows], int)
    limits.check_shape(len(rows), widths.max(initial=0))
    columns = [strings(cells) for cells in zip_longest(*rows, fillvalue="")]
    lines = line + np.array(starts[:-2], int)
    return RawTable(columns, lines, "line", widths=widths, separator=separator), unfinished


def _open_quote(line: int) -> InputError:
    return InputError(f'A quote (") in line {line} is not closed. Close it or remove it.')
