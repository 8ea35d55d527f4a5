"""LaTeX tables that fit the page of a plain article, with no package but booktabs.

One that is too wide gets a smaller font, then wrapped text, and is at last cut into parts.
"""

import re
from collections.abc import Iterator, Sequence

_LATEX = str.maketrans(
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    | {letter: f"{{{letter}}}" for letter in "[]*"}  # after a line break they would be arguments
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"±": r"$\pm$", "²": r"$^2$", "−": "$-$", "α": r"$\alpha$", "σ": r"$\sigma$"}
)
TEXT_WIDTH, MOST_LINES = 345, 42  # of an article at 10 points
_SMALL, _GAP, _NARROWEST = 0.86, 8, 50  # the smaller font's scale; points between and in columns
_WIDTHS = {" .,:;'!|[]ijl": 3.4, "()frst-": 4.1, "0123456789acegoz*/?–": 5.1, "bdhknpquvxy_": 5.6}
_WIDTHS |= {"w+=±−#&ABCDEFGHIJKLNOPQRSTUVXYZ": 7.9}
_POINTS = {letter: points for letters, points in _WIDTHS.items() for letter in letters}
Cells = Sequence[Sequence[str]]


def escaped(text: str) -> str:
    """A number's minus sign becomes a real one."""
    return re.sub(r"(^|(?<=\de))-(?=\d)", "−", text).translate(_LATEX)


def _width(text: str, marked: str = "") -> float:
    """In points, erring on the wide side."""
    text = text.replace("e-", "e−")
    points = sum(_POINTS.get(letter, 10.3) for letter in text) + 4 * text.startswith("-")
    return points * (1.16 if marked.startswith(r"{\bf") else 1)


def fitted(plain: Cells, marked: Cells, right: Sequence[bool], keys: int) -> str:
    """`plain` and `marked` are the header and the rows, as they read and as LaTeX.

    The first `keys` columns name a row. Of several, the first becomes headings between the rows.
    """
    titles = [row[0] if keys > 1 else "" for row in marked]
    if keys > 1:
        plain, marked = [row[1:] for row in plain], [row[1:] for row in marked]
        right, keys = right[1:], keys - 1
    sizes = [list(map(_width, *row)) for row in zip(plain, marked, strict=True)]
    widths = [max(column) for column in zip(*sizes, strict=True)]
    if (
        sum(widths) + 12 * len(widths) <= TEXT_WIDTH
        and len(plain) <= MOST_LINES
        and not any(titles)
    ):
        return _tabular(marked, titles, ["r" if flush else "l" for flush in right], "")
    widths = [_SMALL * width for width in widths]
    least = [w if flush else min(w, _NARROWEST) for w, flush in zip(widths, right, strict=True)]
    parts = []
    for columns in _column_groups(least, keys):
        room = _shrunk({c: widths[c] for c in columns}, least)
        rows = [
            [_within(row[c], room[c], _SMALL * size[c]) for c in columns]
            for row, size in zip(marked, sizes, strict=True)
        ]
        lines = [max(_lines(_SMALL * size[c], room[c]) for c in columns) for size in sizes]
        kinds = ["r" if right[c] else "l" for c in columns]
        for part in _row_groups(titles, lines):
            parts.append(_tabular([rows[0], *rows[part]], ["", *titles[part]], kinds, "@{}"))
    body = "\\par\\medskip\n".join(f"\\noindent\n{part}" for part in parts)
    return f"{{\\footnotesize\\setlength{{\\tabcolsep}}{{{_GAP / 2:g}pt}}%\n{body}\\par}}\n"


def _shrunk(room: dict[int, float], least: Sequence[float]) -> dict[int, float]:
    """The widest column of text gives way first."""
    while sum(room.values()) + _GAP * (len(room) - 1) > TEXT_WIDTH:
        if not (loose := [c for c in room if room[c] > least[c]]):
            break
        widest = max(loose, key=room.__getitem__)
        room[widest] = max(room[widest] - 1, least[widest])
    return room


def _column_groups(widths: Sequence[float], keys: int) -> list[list[int]]:
    first = list(range(min(keys, len(widths))))
    groups = [list(first)]
    for column in range(len(first), len(widths)):
        needed = sum(widths[c] + _GAP for c in groups[-1]) + widths[column]
        if needed > TEXT_WIDTH and groups[-1] != first:
            groups.append(list(first))
        groups[-1].append(column)
    return groups


def _row_groups(titles: Sequence[str], lines: Sequence[int]) -> Iterator[slice]:
    """As many rows as a page holds, ending before a heading if it can."""
    start = boundary = 1
    for row in range(2, len(titles)):
        boundary = row if titles[row] != titles[row - 1] else boundary
        headings = len(set(titles[start : row + 1]))
        if lines[0] + sum(lines[start : row + 1]) + 1.5 * headings > MOST_LINES / _SMALL:
            end = boundary if boundary > start else row
            yield slice(start, end)
            start = end
    yield slice(start, None)


def _lines(width: float, room: float) -> int:
    return 1 if width <= room else 1 + int(1.2 * width / room)


def _within(text: str, room: float, width: float) -> str:
    """A cell that is too long wraps, also inside a long word."""
    if width <= room:
        return text
    letter = r"(?:\\[a-z]+(?:\{\}| )|\\.|\$[^$]*\$|\{[][*]\}|\S)"

    def breakable(word: re.Match[str]) -> str:
        letters = re.findall(letter, word[0])
        return (r"\penalty500{}" if len(letters) > 9 else "").join(letters)

    text = re.sub(f"{letter}+", breakable, text) if r"\bfseries" not in text else text
    return rf"\parbox[t]{{{int(room)}pt}}{{\raggedright {text}\strut}}"


def _tabular(rows: Cells, titles: Sequence[str], kinds: Sequence[str], edge: str) -> str:
    header, *body = (" & ".join(row) + r" \\" for row in rows)
    lines = [
        rf"\begin{{tabular}}{{{edge}{''.join(kinds)}{edge}}}",
        r"\toprule",
        header,
        r"\midrule",
    ]
    for number, line in enumerate(body, 1):
        if titles[number] != titles[number - 1]:
            title = _within(titles[number], TEXT_WIDTH - _GAP, _width(titles[number]))
            lines += [r"\addlinespace"] * (number > 1)
            lines.append(rf"\multicolumn{{{len(kinds)}}}{{{edge}l}}{{\itshape {title}}} \\")
        lines.append(line)
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])
