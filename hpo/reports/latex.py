"""LaTeX tables that fit the page of a plain article, with no package but booktabs.

A table that is too wide gets a smaller font, then wrapped text, and is at last cut into parts.
All widths are in points.
"""

import re
from collections.abc import Iterator, Sequence

_ESCAPES = str.maketrans(
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    | {letter: f"{{{letter}}}" for letter in "[]*"}  # After a line break they would be arguments.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"±": r"$\pm$", "²": r"$^2$", "−": "$-$", "α": r"$\alpha$", "σ": r"$\sigma$"}
)
# This matches what prints as one letter: a command, an escape, a formula or a plain character.
_LETTER = r"(?:\\[a-z]+(?:\{\}| )|\\.|\$[^$]*\$|\{[][*]\}|\S)"

TEXT_WIDTH = 345  # The text of an article at 10 points is this wide.
MAX_LINES = 42  # Its page holds a table of this many lines.
DEFAULT_COLUMN_GAP = 12  # LaTeX puts 6 points on each side of a column.
SMALL_COLUMN_GAP = 8  # A table in the smaller font is also set more tightly.
SMALL_FONT_SCALE = 0.86  # The widths in \footnotesize are this share of the normal ones.
MIN_TEXT_COLUMN = 50  # A narrower column of text would wrap after every word.
HEADING_LINES = 1.5  # A heading between the rows takes its own line and some space above.
WRAPPING_SLACK = 1.2  # Ragged lines are not full, so wrapped text takes more than its width.
MAX_UNBROKEN_LETTERS = 9  # A longer word may not fit the narrowest column, so it may break.

# These estimate the widths of letters at 10 points, and err on the wide side.
_WIDTHS_BY_GROUP = {
    " .,:;'!|[]ijl": 3.4,
    "()frst-": 4.1,
    "0123456789acegoz*/?–": 5.1,
    "bdhknpquvxy_": 5.6,
    "w+=±−#&ABCDEFGHIJKLNOPQRSTUVXYZ": 7.9,
}
_LETTER_WIDTHS = {letter: width for group, width in _WIDTHS_BY_GROUP.items() for letter in group}
_WIDEST_LETTER = 10.3  # This serves for every letter that is not listed.
_MINUS_EXCESS = 4  # A leading hyphen is set as a minus sign, which is this much wider.
_BOLD_SCALE = 1.16

Cells = Sequence[Sequence[str]]


def escape(text: str) -> str:
    """Return LaTeX that prints `text`. The hyphen of a negative number becomes a minus sign."""
    return re.sub(r"(^|(?<=\de))-(?=\d)", "−", text).translate(_ESCAPES)


def format_table(plain: Cells, markup: Cells, flush_right: Sequence[bool], n_keys: int) -> str:
    """Return the LaTeX of a table that fits the page.

    `plain` and `markup` both hold the header and the rows: as they read, and as LaTeX. The first
    `n_keys` columns name a row. Of several, the first becomes headings between the rows.
    """
    headings = [""] * len(markup)
    if n_keys > 1:
        headings = [row[0] for row in markup]
        plain = [row[1:] for row in plain]
        markup = [row[1:] for row in markup]
        flush_right = flush_right[1:]
        n_keys -= 1
    alignments = ["r" if is_right else "l" for is_right in flush_right]
    cell_widths = [
        list(map(_estimate_width, plain_row, markup_row))
        for plain_row, markup_row in zip(plain, markup, strict=True)
    ]
    widths = _find_column_widths(cell_widths)
    fits_width = sum(widths) + DEFAULT_COLUMN_GAP * len(widths) <= TEXT_WIDTH
    if fits_width and len(plain) <= MAX_LINES and not any(headings):
        return _format_tabular(markup, headings, alignments, edge="")

    small_widths = [[SMALL_FONT_SCALE * width for width in row] for row in cell_widths]
    tabulars = _split_into_tabulars(markup, small_widths, headings, alignments, n_keys)
    body = "\\par\\medskip\n".join(f"\\noindent\n{tabular}" for tabular in tabulars)
    spacing = f"\\setlength{{\\tabcolsep}}{{{SMALL_COLUMN_GAP / 2:g}pt}}"
    return f"{{\\footnotesize{spacing}%\n{body}\\par}}\n"


def _estimate_width(text: str, markup: str = "") -> float:
    text = text.replace("e-", "e−")
    width = sum(_LETTER_WIDTHS.get(letter, _WIDEST_LETTER) for letter in text)
    if text.startswith("-"):
        width += _MINUS_EXCESS
    if markup.startswith(r"{\bf"):
        width *= _BOLD_SCALE
    return width


def _find_column_widths(cell_widths: Sequence[Sequence[float]]) -> list[float]:
    return [max(column) for column in zip(*cell_widths, strict=True)]


def _split_into_tabulars(
    markup: Cells,
    cell_widths: Sequence[Sequence[float]],
    headings: Sequence[str],
    alignments: Sequence[str],
    n_keys: int,
) -> Iterator[str]:
    """Yield the parts of a table, each of which fits a page. Text wraps, but numbers do not."""
    widths = _find_column_widths(cell_widths)
    min_widths = [
        width if alignment == "r" else min(width, MIN_TEXT_COLUMN)
        for width, alignment in zip(widths, alignments, strict=True)
    ]
    for columns in _group_columns(min_widths, n_keys):
        room = _shrink_columns({column: widths[column] for column in columns}, min_widths)
        rows = [
            [_wrap_cell(row[column], room[column], row_widths[column]) for column in columns]
            for row, row_widths in zip(markup, cell_widths, strict=True)
        ]
        line_counts = [
            max(_count_lines(row_widths[column], room[column]) for column in columns)
            for row_widths in cell_widths
        ]
        group_alignments = [alignments[column] for column in columns]
        for page in _group_rows(headings, line_counts):
            page_rows = [rows[0], *rows[page]]
            yield _format_tabular(page_rows, ["", *headings[page]], group_alignments, edge="@{}")


def _shrink_columns(widths: dict[int, float], min_widths: Sequence[float]) -> dict[int, float]:
    """Narrow the columns in `widths` until they fit the page. The widest gives way first."""
    while sum(widths.values()) + SMALL_COLUMN_GAP * (len(widths) - 1) > TEXT_WIDTH:
        shrinkable = [column for column in widths if widths[column] > min_widths[column]]
        if not shrinkable:
            break
        widest = max(shrinkable, key=widths.__getitem__)
        widths[widest] = max(widths[widest] - 1, min_widths[widest])
    return widths


def _group_columns(widths: Sequence[float], n_keys: int) -> list[list[int]]:
    """Return groups of columns that fit side by side. Each begins with the key columns."""
    key_columns = list(range(min(n_keys, len(widths))))
    groups = [list(key_columns)]
    for column in range(len(key_columns), len(widths)):
        used = sum(widths[earlier] + SMALL_COLUMN_GAP for earlier in groups[-1])
        if used + widths[column] > TEXT_WIDTH and groups[-1] != key_columns:
            groups.append(list(key_columns))
        groups[-1].append(column)
    return groups


def _group_rows(headings: Sequence[str], line_counts: Sequence[int]) -> Iterator[slice]:
    """Yield as many rows at a time as a page holds, ending before a heading if possible.

    Row 0 is the header, which every page repeats.
    """
    start = 1
    last_heading = 1
    for row in range(2, len(headings)):
        if headings[row] != headings[row - 1]:
            last_heading = row
        n_headings = len(set(headings[start : row + 1]))
        n_lines = line_counts[0] + sum(line_counts[start : row + 1]) + HEADING_LINES * n_headings
        if n_lines > MAX_LINES / SMALL_FONT_SCALE:
            end = last_heading if last_heading > start else row
            yield slice(start, end)
            start = end
    yield slice(start, None)


def _count_lines(width: float, room: float) -> int:
    return 1 if width <= room else 1 + int(WRAPPING_SLACK * width / room)


def _wrap_cell(markup: str, room: float, width: float) -> str:
    """Return a cell that wraps if it is wider than `room`, also inside a long word."""
    if width <= room:
        return markup
    if r"\bfseries" not in markup:
        markup = re.sub(f"{_LETTER}+", _allow_breaks, markup)
    return rf"\parbox[t]{{{int(room)}pt}}{{\raggedright {markup}\strut}}"


def _allow_breaks(word: re.Match[str]) -> str:
    letters = re.findall(_LETTER, word[0])
    separator = r"\penalty500{}" if len(letters) > MAX_UNBROKEN_LETTERS else ""
    return separator.join(letters)


def _format_tabular(
    rows: Cells, headings: Sequence[str], alignments: Sequence[str], edge: str
) -> str:
    """Return one tabular environment. An `edge` of "@{}" removes the space at its sides."""
    header, *body = (" & ".join(row) + r" \\" for row in rows)
    lines = [
        rf"\begin{{tabular}}{{{edge}{''.join(alignments)}{edge}}}",
        r"\toprule",
        header,
        r"\midrule",
    ]
    for number, line in enumerate(body, 1):
        heading = headings[number]
        if heading != headings[number - 1]:
            if number > 1:
                lines.append(r"\addlinespace")
            wrapped = _wrap_cell(heading, TEXT_WIDTH - SMALL_COLUMN_GAP, _estimate_width(heading))
            lines.append(rf"\multicolumn{{{len(alignments)}}}{{{edge}l}}{{\itshape {wrapped}}} \\")
        lines.append(line)
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])
