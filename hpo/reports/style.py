"""How figures look, and how they are saved. The rcParams and the backend stay as they are."""

import io
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import font_manager, rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from PIL import Image

from hpo.core.errors import check_known
from hpo.core.files import atomic_path

# Okabe and Ito's palette, with grey in place of its yellow, which is faint on white paper.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#888888")
BLUE, RED, GREEN, GREY = COLOURS[0], COLOURS[1], COLOURS[2], COLOURS[7]
LINES = ("-", "--", "-.", ":")
MARKERS = "os^DvPX*<>phHd8o"
SIZE = (5.2, 3.7)  # inches: 10-point text stays legible at the width of a journal's column
DPI = 200
MOST_POINTS = 4_000
CHINESE_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans SC",
    "Source Han Sans SC",
    "Microsoft YaHei",
    "PingFang SC",
    "Hiragino Sans GB",
    "SimHei",
    "WenQuanYi Micro Hei",
    "WenQuanYi Zen Hei",
    "Arial Unicode MS",
    "Noto Sans CJK JP",  # the only name under which older matplotlib lists Noto's collection
)
NO_FONT = (
    "No font for Chinese labels is installed. Install one, such as Noto Sans CJK, and delete "
    "fontlist-*.json in the folder that matplotlib.get_cachedir() names."
)
_CHINESE = re.compile("[\u2e80-\ud7af\uf900-\ufaff\uff00-\uffef]")


def series(index: int) -> dict[str, Any]:
    """`color`, `linestyle` and `marker`. Among 16 series, no two share colour and line."""
    line = LINES[(index + 2 * (index // len(COLOURS))) % len(LINES)]
    return {"color": COLOURS[index % 8], "linestyle": line, "marker": MARKERS[index % 16]}


def new_axes(size: tuple[float, float] = SIZE) -> Axes:
    """Axes on a figure that pyplot does not know, for a report or a file."""
    figure = Figure(size, DPI, layout="tight")
    FigureCanvasAgg(figure)
    return _plain(figure.add_subplot())


def axes(ax: Axes | None, size: tuple[float, float] = SIZE) -> Axes:
    """`ax`, or else new axes that a notebook or `plt.show()` will display."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return _plain(plt.figure(figsize=size, layout="tight").add_subplot())


def _plain(ax: Axes) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: object, most: int = 60) -> str:
    """A user's text as a label that is shown as typed, cut in the middle beyond `most` letters."""
    shown = re.sub(r"[\x00-\x1f\x7f]", " ", str(text))
    if len(shown) > most:
        shown = f"{shown[: most // 2]}…{shown[-((most - 1) // 2) :]}"
    # A legend hides labels that begin with "_"; a zero-width space gets them past that.
    return "\u200b" * shown.startswith("_") + shown.replace("$", r"\$")


def distinct(names: Iterable[object], most: int) -> list[str]:
    """Labels of about `most` letters. Those that would be alike keep the part where they differ."""
    texts = list(map(str, names))
    short = [literal(text, most) for text in texts]
    labels = list(short)
    for label in {label for label in short if short.count(label) > 1}:
        alike = [i for i, own in enumerate(short) if own == label]
        start = _shared([texts[i] for i in alike])
        end = _shared([texts[i][start:][::-1] for i in alike])
        if unit := re.match(r" \w{1,3}\b", texts[alike[0]][len(texts[alike[0]]) - end :]):
            end -= unit.end()
        room = max(0, most - 2 - max(len(texts[i]) - start - end for i in alike))
        for i in alike:
            head, middle = texts[i][: min(start, room)], texts[i][start : len(texts[i]) - end]
            labels[i] = literal(head + "…" * (start > len(head)) + middle + "…" * bool(end), most)
    return [f"{s} ({i + 1})" if labels.count(s) > 1 else s for i, s in enumerate(labels)]


def _shared(texts: list[str]) -> int:
    """How many letters they all begin with, less the start of the word in which they differ."""
    alike = [len(set(letters)) == 1 for letters in zip(*texts, strict=False)]
    common = texts[0][: [*alike, False].index(False)]
    return len(re.sub(r"[^\W_]{1,4}\Z", "", common))


def log_ticks(axis: Axis, low: float, high: float) -> None:
    """Plain labels on a log axis that spans `low` to `high`. They draw faster than mathtext."""
    if high > 3 * low:
        axis.set_major_locator(LogLocator(subs=(1,) if high > 200 * low else (1, 2, 5), numticks=7))
    else:
        axis.set_major_locator(MaxNLocator(5))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(tick_label))


def tick_label(value: float, _: object = None) -> str:
    if not value or 1e-3 <= value < 1e4:
        return f"{value:g}"
    digits, power = f"{value:.3e}".split("e")
    raised = str(int(power)).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))
    return ("" if float(digits) == 1 else f"{float(digits):g}×") + f"10{raised}"


def thinned(count: int, most: int = MOST_POINTS) -> np.ndarray:
    """A fixed random choice of at most `most` among `count` things, in their order."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def legend_above(ax: Axes, **more: Any) -> None:
    """A legend where it can hide no data."""
    spacing: dict[str, Any] = {"handlelength": 1.5, "handletextpad": 0.4, "columnspacing": 1}
    place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0}
    ax.legend(ncols=4, frameon=False, fontsize=9, **place, **spacing, **more)


def finished(ax: Axes) -> Axes:
    """The last step of every plot: labels with Chinese letters get a font that has them."""
    _add_fonts(ax.figure)
    return ax


def _add_fonts(figure: Any) -> bool:
    """Returns whether any label is Chinese."""
    chinese = [text for text in figure.findobj(Text) if _CHINESE.search(text.get_text())]
    for text in chinese:
        text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *chinese_font()])))
    if chinese and not chinese_font():
        _say_no_font()
    return bool(chinese)


@cache
def _say_no_font() -> None:
    warnings.warn(NO_FONT, UserWarning, stacklevel=2)


@contextmanager
def _drawing(figure: Any) -> Iterator[bool]:
    """Yields whether any label is Chinese. A missing font is said once, not for each letter."""
    chinese = _add_fonts(figure)
    with warnings.catch_warnings():
        if chinese and not chinese_font():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield chinese


@cache
def chinese_font() -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return [name for name in CHINESE_FONTS if name in installed][:1]


def _lay_out(figure: Figure) -> None:
    """Margins for plain axes, from their tick labels: a fraction of the tight layout's work."""
    ax = figure.axes[0]
    if len(figure.axes) > 1 or not ax.axison or ax.get_title() or ax.get_title("left"):
        return
    below, beside = ax.get_xticklabels(), ax.get_yticklabels()
    if not (below and beside) or below[0].get_rotation():
        return

    def widest(labels: list[Text]) -> float:
        return max(label.get_window_extent().width for label in labels) / figure.dpi

    (width, height), legend = figure.get_size_inches(), ax.get_legend()
    over = (legend.get_window_extent().y1 - ax.bbox.y1) / figure.dpi if legend else 0
    left, right = 0.45 + widest(beside), max(0.15, widest(below) / 2)
    bottom, top = 0.57, max(0.22, over + 0.08)
    figure.set_layout_engine(None)
    ax.set_position(
        (left / width, bottom / height, 1 - (left + right) / width, 1 - (bottom + top) / height)
    )


def png_bytes(figure: Any) -> bytes:
    """The figure as a PNG at its own resolution, drawn once where `savefig` draws twice."""
    buffer = io.BytesIO()
    with _drawing(figure):
        if type(figure.canvas) is FigureCanvasAgg and figure.dpi == DPI:
            _lay_out(figure)
            figure.canvas.draw()
            picture = Image.fromarray(np.asarray(figure.canvas.buffer_rgba())).convert("RGB")
            picture.save(buffer, "png", compress_level=2, dpi=(DPI, DPI))
        else:
            figure.savefig(buffer, format="png", dpi=DPI)
    return buffer.getvalue()


def save_figure(figure: Any, path: str | Path) -> None:
    """Write the figure atomically, in the format that the suffix names: png, svg or pdf."""
    with atomic_path(path) as scratch:
        if scratch.suffix.lower() == ".png":
            scratch.write_bytes(png_bytes(figure))
        else:
            # Publishers refuse Type 3 fonts, but Chinese fonts are often not TrueType (Type 42).
            with _drawing(figure) as chinese, rc_context({"pdf.fonttype": 3 if chinese else 42}):
                figure.savefig(scratch, dpi=300)


def check_axis(x: str, *more: str) -> str:
    check_known("axis", x, ["trials", "seconds", *more])
    return x
