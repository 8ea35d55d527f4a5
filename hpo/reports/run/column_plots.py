"""Which input columns a model relies on, and how its output follows them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from hpo.core.errors import InputError
from hpo.reports import style
from hpo.reports.languages import worded
from hpo.reports.run import numbers
from hpo.reports.run.model_plots import one_target
from hpo.reports.run.summary import percent
from hpo.results.importance import Effect
from hpo.results.result import Result

MOST_BARS, MOST_PANELS, MOST_CURVES = 8, 6, 5
LEAST_SHARE = 0.01  # of a column whose effect the report shows
_FAINT = "#e2e2e2"
_SLANT: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}


def _shares(result: Result) -> dict[str, float]:
    """Of the columns that the model has."""
    model = numbers.model_of(result)
    if result.importances is None:
        raise InputError("This figure is about the columns of a table, and images have none.")
    used = set(model.features)
    return {name: share for name, share in result.importances.items() if name in used}


def bars_size(result: Result, most: int = MOST_BARS) -> tuple[float, float]:
    bars = min(len(numbers.model_of(result).features), most + 1)
    return style.SIZE[0], 0.6 + 0.24 * bars


def plot_importances(result: Result, most: int = MOST_BARS, ax: Axes | None = None) -> Axes:
    """A bar for each of the `most` important columns, and one for all the others together."""
    if most < 1:
        raise InputError(f"most is {most}. Give 1 or more.")
    shares = _shares(result)
    names, sizes = list(shares), list(shares.values())
    labels = style.distinct(names[: most + (len(names) == most + 1)], 26)
    colours, shown = [style.BLUE] * len(labels), sizes[: len(labels)]
    if others := sizes[len(labels) :]:
        labels.append(worded("the other {}", f"{len(others):,}"))
        colours, shown = [*colours, style.GREY], [*shown, sum(others)]
    ax = style.axes(ax, bars_size(result, most))
    ax.barh(range(len(shown)), 100 * np.array(shown), 0.7, color=colours)
    for place, (label, share) in enumerate(zip(labels, shown, strict=True)):
        ax.text(0, place, f"{label}  ", ha="right", va="center", size=9)
        ax.text(100 * share, place, f" {percent(share)}", va="center", size=8)
    ax.set(xticks=[], yticks=[])  # ticks are the slowest part of a figure
    ax.spines["bottom"].set_visible(False)
    ax.set(xlabel=worded("importance"), xlim=(0, 112 * max(shown) or 100))
    ax.set_ylim(len(labels) - 0.4, -0.6)
    return style.finished(ax)


def plot_effect(
    result: Result, column: str | None = None, target: int = 0, ax: Axes | None = None
) -> Axes:
    """The mean prediction along one column, by default the most important one."""
    first = next(iter(_shares(result)))
    effects = result.reliance.effects([first if column is None else column])
    curves, label = _curves(result, effects, target)
    ax = style.axes(ax)
    _draw(ax, effects[0], curves, 60)
    ax.set_ylabel(label)
    ax.ticklabel_format(axis="y", useOffset=False)
    if len(curves) > 1:
        style.legend_above(ax)
    return style.finished(ax)


def leading_effects(result: Result, target: int = 0, most: int = MOST_PANELS) -> list[Effect]:
    """Of the columns that matter most to the classes, or to one target."""
    model, used = numbers.model_of(result), _shares(result)
    shares = result.reliance.shares(target if model.classes is None else None)
    first, *others = [name for name in shares if name in used][:most]
    return result.reliance.effects([first, *(n for n in others if shares[n] >= LEAST_SHARE)])


def left_out(effects: Sequence[Effect], classes: int) -> str:
    """For a caption: what the panels have no room for."""
    notes = [
        f" Of {effect.column}, only the commonest categories are shown."
        for effect in effects
        if len(effect.categories or ()) > (~np.isnan(effect.values)).sum()
    ]
    many = classes > MOST_CURVES
    return "".join(notes) + f" The {MOST_CURVES} classes that move most are shown." * many


def effects_figure(result: Result, effects: Sequence[Effect], target: int = 0) -> Figure:
    """A panel for each effect, two in a row, all on one scale."""
    curves, label = _curves(result, effects, target)
    first = style.new_axes()
    figure: Any = first.figure
    panels = [first, *(figure.add_axes((0, 0, 1, 1)) for _ in effects[1:])]
    drawn = np.concatenate([effect.means[:, list(curves)] for effect in effects])
    margin = 0.07 * (np.ptp(drawn) or abs(drawn.max()) or 1)
    low, high = drawn.min() - margin, drawn.max() + margin
    levels = np.array(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high))
    levels = levels[(levels >= low) & (levels <= high)]
    heights = [_number(level, high - low) for level in levels]
    names = style.distinct([effect.column for effect in effects], 26)
    for place, (ax, effect) in enumerate(zip(panels, effects, strict=True)):
        ax.tick_params(labelsize=8)
        _draw(ax, effect, curves, 60 if len(effects) == 1 else 28)
        ax.set_xlabel(names[place], size=9)
        ax.spines[["top", "right"]].set_visible(False)
        ax.hlines(levels, *ax.get_xlim(), color=_FAINT, lw=0.6, zorder=0)
        ax.set_yticks(*([[]] if place % 2 else [levels, heights]))
        ax.set_ylim(low, high)
    if len(curves) > 1:
        long = sum(len(name) + 6 for name in curves.values()) > 70
        spacing = {"handlelength": 2, "handletextpad": 0.4, "columnspacing": 1, "borderpad": 0}
        figure.legend(
            *first.get_legend_handles_labels(),
            loc="upper center",
            ncols=3 if long else MOST_CURVES,
            frameon=False,
            fontsize=8,
            **spacing,
        )
    heading = figure.text(0, 0, label, rotation=90, va="center", size=9)
    _arrange(style.finished(first).figure, heading)
    return figure


def _arrange(figure: Any, heading: Text) -> None:
    """Margins in inches from the tick labels, at a fraction of a layout engine's work."""

    def size(artists: Any, side: str) -> float:
        sizes = [getattr(artist.get_window_extent(), side) for artist in artists]
        return max(sizes, default=0) / figure.dpi

    figure.set_layout_engine("none")
    rows = [figure.axes[start : start + 2] for start in range(0, len(figure.axes), 2)]
    under = [0.14 + max(size(ax.get_xticklabels(), "height") for ax in row) for row in rows]
    left, top = 0.45 + size(rows[0][0].get_yticklabels(), "width"), size(figure.legends, "height")
    slanted = [t for row in rows for t in row[0].get_xticklabels()[:2] if t.get_rotation()]
    left = max(left, size(slanted, "width"))
    tall, gap, width = 1.35 if len(rows) > 1 else 2.1, 0.27, style.SIZE[0]
    height = top + 0.2 + sum(tall + below + gap for below in under)
    figure.set_size_inches(width, height)
    wide, y = (width - left) / len(rows[0]), height - top - 0.2
    highest = y
    for row, below in zip(rows, under, strict=True):
        y -= tall
        for place, ax in enumerate(row):
            ax.set_position(
                np.array([left + place * wide, y, wide - 0.25, tall]) / ([width, height] * 2)
            )
            ax.xaxis.set_label_coords(0.5, -below / tall)
            ax.yaxis.set_label_coords(0, 0)  # what has a place is not measured again
        lowest, y = y, y - below - gap
    middle = (highest + lowest) / 2
    room = 2 * min(middle, height - middle) - 0.2
    heading.set_position((0.1 / width, middle / height))
    heading.set_fontsize(9 * min(1, room / size([heading], "height")))


def _curves(result: Result, effects: Sequence[Effect], target: int) -> tuple[dict[int, str], str]:
    """The outputs to draw, with their names, and what they measure."""
    model = numbers.model_of(result)
    if model.classes is None:
        words = "mean predicted change of {}" if "forecast" in model.layout else "mean predicted {}"
        return {target: ""}, worded(words, one_target(result, target)[2])
    names = style.distinct(model.classes, 20)
    if len(names) == 2:
        code = numbers.positive_class(result)
        return {code: ""}, worded("mean probability of class {}", names[code])
    moves = sum(np.ptp(effect.means, axis=0) for effect in effects)
    codes = np.sort(np.argsort(-moves, kind="stable")[:MOST_CURVES])
    return {code: names[code] for code in codes}, worded("mean probability of the class")


def _draw(ax: Axes, effect: Effect, curves: dict[int, str], letters: int) -> None:
    """`letters` is how many fit side by side along the axis."""
    count = int((~np.isnan(effect.values)).sum())
    values, gap = effect.values[:count], count < len(effect.values)
    apart = effect.categories is not None or count <= 2
    at = _named_axis(ax, effect, letters) if apart else _number_axis(ax, effect, letters)
    every_value = count <= 12 and np.isin(effect.known, values).all()
    for index, (code, name) in enumerate(curves.items()):
        look, means = style.series(index), effect.means[:, code]
        look.update(ms=5 if apart else 4, lw=1.4)
        if apart:  # side by side, so that no class hides another
            aside = 0.1 * (index - (len(curves) - 1) / 2)
            look["linestyle"] = ""
            ax.plot(at + aside, means, **look, label=name)
            continue
        marked: Any = None if every_value else 6 if len(curves) > 1 else []
        ax.plot(values, means[:count], **look, markevery=marked, label=name)
        if gap:
            ax.plot(at[-1], means[-1], **look)
    ax.set_xlabel(style.literal(effect.column, 50))


def _named_axis(ax: Axes, effect: Effect, letters: int) -> np.ndarray:
    """A place for each category, or for each of two numbers."""
    values, categories = effect.values[~np.isnan(effect.values)], effect.categories
    names = [f"{value:g}" if categories is None else categories[int(value)] for value in values]
    labels = style.distinct(names, 22) + [worded("missing")] * (len(values) < len(effect.values))
    crowded = len(labels) * (max(map(len, labels)) + 1) > letters
    ax.set_xticks(range(len(labels)), labels, **_SLANT if crowded else {})
    ax.set_xlim(-0.5, len(labels) - 0.5)
    ax.grid(axis="x", color=_FAINT, lw=0.6)
    return np.arange(len(labels))


def _number_axis(ax: Axes, effect: Effect, letters: int) -> np.ndarray:
    """In the column's units, with a mark at each decile. A gap gets a place beyond the numbers."""
    values = effect.values[~np.isnan(effect.values)]
    low, high, gap = values[0], values[-1], len(values) < len(effect.values)
    span, whole = high - low, not (values % 1).any()
    for bins in range(letters // 5 - gap, 0, -1):
        ticks = np.array(
            MaxNLocator(bins, steps=[1, 2, 5, 10], integer=whole).tick_values(low, high)
        )
        ticks = ticks[(ticks >= low - 0.04 * span) & (ticks <= high + 0.04 * span)]
        labels = [_number(tick, span) for tick in ticks]
        if fit := sum(len(label) + 2 for label in labels) <= letters - 7 * gap:
            break
    beyond = [high + span * 8 / letters] * gap
    ax.set_xticks([*ticks, *beyond], labels + [worded("missing")] * gap, **{} if fit else _SLANT)
    ax.set_xlim(low - 0.04 * span, max([high, *beyond]) + span * (0.1 if gap else 0.04))
    deciles = effect.known[np.arange(1, 10) * len(effect.known) // 10]
    marks: Any = {"transform": ax.get_xaxis_transform(), "color": style.GREY, "ms": 5, "mew": 0.8}
    ax.plot(deciles, np.zeros(9), linestyle="", marker=2, **marks)
    return np.r_[values, beyond]


def _number(tick: float, span: float) -> str:
    """In full, with no offset or factor to be looked up at the axis' end."""
    return f"{tick if abs(tick) > 1e-9 * span else 0:.12g}".replace("-", "−")
