"""One column's effect on one set of axes: its curves, and a horizontal axis that suits it."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from hpo.data.dates import convert_from_seconds, convert_to_seconds
from hpo.reports import style
from hpo.reports.languages import translate
from hpo.results.importance import Effect

GRID_COLOUR = "#e2e2e2"
MAX_MARKED_VALUES = 12  # A column with no more distinct values than this gets a marker at each.
# Otherwise several curves get a marker at every sixth value, to tell them apart.
MARKER_SPACING = 6
MAX_DATE_TICKS = 4  # A date's label is long.
AXIS_PADDING = 0.04  # A numeric axis extends beyond the values by this share of their range.
_SLANT: style.Properties = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}


def draw_effect(ax: Axes, effect: Effect, curves: dict[int, str], n_letters: int) -> None:
    """Draw the outputs that `curves` names. `n_letters` fit side by side along the axis."""
    if effect.categories is not None or len(effect.present_values) <= 2:
        _draw_discrete(ax, effect, curves, n_letters)
    else:
        _draw_continuous(ax, effect, curves, n_letters)
    ax.set_xlabel(style.escape_label(effect.column, 50))


def format_tick(tick: float, span: float) -> str:
    """Format a tick in full, with no offset or factor to be looked up at the end of the axis."""
    if abs(tick) <= 1e-9 * span:  # This is 0 but for rounding.
        tick = 0
    return f"{tick:.12g}".replace("-", "−")


def _draw_discrete(ax: Axes, effect: Effect, curves: dict[int, str], n_letters: int) -> None:
    """Draw markers at each category, or at each of two numbers."""
    if effect.is_date:
        names = list(np.datetime_as_string(convert_from_seconds(effect.present_values), "auto"))
    elif effect.categories is None:
        names = [f"{value:g}" for value in effect.present_values]
    else:
        names = [effect.categories[int(code)] for code in effect.present_values]
    labels = style.shorten_labels(names, 22)
    if effect.has_missing:
        labels.append(translate("missing"))
    is_crowded = len(labels) * (max(map(len, labels)) + 1) > n_letters
    ax.set_xticks(range(len(labels)), labels, **(_SLANT if is_crowded else {}))
    ax.set_xlim(-0.5, len(labels) - 0.5)
    ax.grid(axis="x", color=GRID_COLOUR, lw=0.6)
    for index, (output, name) in enumerate(curves.items()):
        offset = 0.1 * (index - (len(curves) - 1) / 2)  # Side by side, no class hides another.
        marker = style.get_series_style(index)
        marker.update(ms=5, lw=1.4, linestyle="")
        ax.plot(np.arange(len(labels)) + offset, effect.means[:, output], **marker, label=name)


def _draw_continuous(ax: Axes, effect: Effect, curves: dict[int, str], n_letters: int) -> None:
    """Draw lines in the column's units, and a separate marker for a missing value."""
    values = effect.present_values
    missing_position = _set_numeric_axis(ax, effect, n_letters)
    _mark_deciles(ax, effect.sample)
    marked: int | list[int] | None
    if len(values) <= MAX_MARKED_VALUES and np.isin(effect.sample, values).all():
        marked = None  # To Matplotlib, this means every point.
    elif len(curves) > 1:
        marked = MARKER_SPACING
    else:
        marked = []
    for index, (output, name) in enumerate(curves.items()):
        line = style.get_series_style(index)
        line.update(ms=4, lw=1.4)
        means = effect.means[:, output]
        ax.plot(values, means[: len(values)], **line, markevery=marked, label=name)
        if effect.has_missing:
            ax.plot(missing_position, means[-1], **line)


def _set_numeric_axis(ax: Axes, effect: Effect, n_letters: int) -> float:
    """Set the ticks and limits. Return the position, beyond the numbers, of a missing value."""
    values = effect.present_values
    low, high = values[0], values[-1]
    span = high - low
    missing_position = high + span * 8 / n_letters  # Eight letters away, its label has room.
    choose_ticks = _choose_date_ticks if effect.is_date else _choose_ticks
    ticks, labels, labels_fit = choose_ticks(values, n_letters, effect.has_missing)
    if effect.has_missing:
        ticks.append(missing_position)
        labels.append(translate("missing"))
        right_limit = missing_position + span * 0.1
    else:
        right_limit = high + span * AXIS_PADDING
    ax.set_xticks(ticks, labels, **({} if labels_fit else _SLANT))
    ax.set_xlim(low - AXIS_PADDING * span, right_limit)
    return missing_position


def _choose_ticks(
    values: np.ndarray, n_letters: int, has_missing: bool
) -> tuple[list[float], list[str], bool]:
    """Return as many round ticks as fit upright, their labels, and whether even the fewest fit."""
    low, high = values[0], values[-1]
    span = high - low
    is_whole = not (values % 1).any()
    max_bins = n_letters // 5  # The shortest labels take about five letters, with their spacing.
    if has_missing:
        max_bins -= 1
        n_letters -= len("missing")
    for n_bins in range(max_bins, 0, -1):
        locator = MaxNLocator(n_bins, steps=[1, 2, 5, 10], integer=is_whole)
        ticks = [
            tick
            for tick in locator.tick_values(low, high)
            if low - AXIS_PADDING * span <= tick <= high + AXIS_PADDING * span
        ]
        labels = [format_tick(tick, span) for tick in ticks]
        if sum(len(label) + 2 for label in labels) <= n_letters:
            return ticks, labels, True
    return ticks, labels, False


def _choose_date_ticks(
    seconds: np.ndarray, n_letters: int, has_missing: bool
) -> tuple[list[float], list[str], bool]:
    """Do the same with the starts of years, months, days or hours, whichever come twice or more."""
    first, last = convert_from_seconds(seconds[[0, -1]])
    for unit in "YMDhms":
        start, stop = np.array([first, last]).astype(f"M8[{unit}]")
        starts = np.arange(start + (start < first), stop + 1)
        if len(starts) > 1:
            break
    starts = starts[:: len(starts) // MAX_DATE_TICKS + 1]
    texts = np.datetime_as_string(starts, "m" if unit == "h" else None)
    labels = [text.split("T")[-1] for text in texts]
    n_needed = sum(len(label) + 2 for label in labels) + has_missing * len("missing")
    return convert_to_seconds(starts.astype("M8[s]")).tolist(), labels, n_needed <= n_letters


def _mark_deciles(ax: Axes, sorted_sample: np.ndarray) -> None:
    deciles = sorted_sample[np.arange(1, 10) * len(sorted_sample) // 10]
    ax.plot(
        deciles,
        np.zeros(len(deciles)),
        linestyle="",
        marker=2,  # This is Matplotlib's upward tick.
        transform=ax.get_xaxis_transform(),
        color=style.GREY,
        ms=5,
        mew=0.8,
    )
