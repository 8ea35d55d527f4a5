"""The figures of a comparison. An optimizer keeps its colour and marker in all of them."""

import math
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from hpo.reports import style
from hpo.reports.comparison.tables import has_datasets
from hpo.reports.languages import translate
from hpo.results.comparison import BASELINE, Comparison
from hpo.results.comparison_types import Context
from hpo.search.curve import Curve
from hpo.validation.metrics import METRICS

# A band is drawn through at most this many points. More show finer steps, and make larger files.
_MAX_BAND_POINTS = 300
# Longer texts are shortened to these numbers of characters, to leave room for the plot itself.
_MAX_TITLE_LENGTH = 45
_MAX_LEGEND_LENGTH = 32
_MAX_TICK_LENGTH = 28
# The legend gains a column for every so many entries, so that it is not taller than the axes.
_LEGEND_ROWS = 9
# A log scale is used where the positive values span more than this factor, since a linear one would
# press most of them against zero.
_LOG_SCALE_RATIO = 50
# A log axis cannot start at zero. Its ticks start no lower than these, for seconds and for values.
_MIN_LOG_SECONDS = 1e-9
_MIN_LOG_VALUE = 1e-280
# Zooming in on the curves keeps at least this share of the upper quartiles in view.
_ZOOM_QUANTILE = 0.85
# In a strip plot the rows are 1 apart. The dots and the bar reach this far from a row's middle.
_DOT_SPREAD = 0.25
_BAR_REACH = 0.33


class _Trace(NamedTuple):
    """A run's best value so far, along the horizontal axis. Both arrays have shape (n_points,)."""

    positions: np.ndarray
    values: np.ndarray


def draw_curves(comparison: Comparison, dataset: str, x: str, ax: Axes | None) -> Axes:
    """Draw each optimizer's best loss so far as a median with a band, and return the axes."""
    style.check_axis(x, "iterations")
    ax = style.ensure_axes(ax)
    context = comparison.contexts[dataset]
    traces = _collect_traces(comparison, dataset, x)
    baseline_traces = traces.pop(BASELINE, None)
    # A model at its defaults makes a single trial, so it has no curve to show.
    for searched in comparison.facts.get("searched", ()):
        if not searched["tuned"]:
            traces.pop(searched["optimizer"], None)

    bands = []
    labels = style.shorten_labels(traces, _MAX_LEGEND_LENGTH)
    for label, (name, repeats) in zip(labels, traces.items(), strict=True):
        positions, band = _compute_quartiles(repeats, x)
        lower, median, upper = band
        line_style = get_line_style(comparison, name)
        ax.step(
            positions, median, where="post", label=label, markevery=[-1], markersize=5, **line_style
        )
        ax.fill_between(
            positions, lower, upper, step="post", color=line_style["color"], alpha=0.12, lw=0
        )
        bands.append(band)
    if baseline_traces:
        baseline_loss = float(np.median([trace.values[-1] for trace in baseline_traces]))
        ax.axhline(baseline_loss, color=style.GREY, linestyle=":", label=translate(BASELINE))
        bands.append(np.full((3, 1), baseline_loss))

    if bands:
        all_bands = np.concatenate(bands, axis=1)
        if context.held_out:
            _zoom_past_first_trials(ax, all_bands)
        else:
            _scale_vertical_axis(ax, all_bands)
        n_columns = 1 + len(bands) // _LEGEND_ROWS
        ax.legend(frameon=False, fontsize="small", loc="best", ncols=n_columns)
    if x == "seconds" and traces:
        ax.set_xscale("log")
        style.set_log_ticks(ax.xaxis, *ax.get_xlim())
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    if context.held_out:
        loss_name = translate("validation {}", _translate_loss(context))
    else:
        loss_name = translate("value")
    x_label = translate(x)
    if x == "iterations" and not comparison.facts.get("population"):
        x_label = translate("iterations (trials / {})", comparison.facts.get("iteration_size", 1))
    ax.set(
        xlabel=x_label,
        ylabel=style.escape_label(translate("best {} so far", loss_name)),
        title=style.escape_label(dataset, _MAX_TITLE_LENGTH),
    )
    return style.finish_plot(ax)


def draw_held_out(comparison: Comparison, dataset: str, ax: Axes | None) -> Axes:
    """Draw each repeat's deciding loss by optimizer, and return the axes."""
    losses = comparison.losses(dataset)
    context = comparison.contexts[dataset]
    ax = _draw_strips(comparison, losses, ax)
    if context.held_out:
        label = translate("held-out {}", _translate_loss(context))
    else:
        label = translate("best value")
        _scale_horizontal_axis(ax, losses.to_numpy())
    ax.set(xlabel=style.escape_label(label), title=style.escape_label(dataset, _MAX_TITLE_LENGTH))
    return style.finish_plot(ax)


def draw_ranks(comparison: Comparison, ax: Axes | None) -> Axes:
    """Draw each optimizer's rank on each data set, and return the axes."""
    ranking = comparison.ranking
    n_problems, n_optimizers = ranking.ranks.shape
    ax = _draw_strips(comparison, ranking.ranks, ax)
    title = translate("data sets: {}" if has_datasets(comparison) else "functions: {}", n_problems)
    if not math.isnan(ranking.friedman):
        title += f", Friedman p = {ranking.friedman:.2g}"
    ax.set(xlabel=translate("rank (1 is best)"), title=title)
    ax.set_xticks(range(1, n_optimizers + 1))
    return style.finish_plot(ax)


def draw_ecdf(comparison: Comparison, ax: Axes | None) -> Axes:
    """Draw the share of targets that each optimizer has reached, and return the axes."""
    ax = style.ensure_axes(ax)
    ecdf = comparison.ecdf
    labels = style.shorten_labels(ecdf.columns, _MAX_LEGEND_LENGTH)
    for label, (name, shares) in zip(labels, ecdf.items(), strict=True):
        line_style = get_line_style(comparison, str(name))
        ax.step(
            ecdf.index,
            shares,
            where="post",
            label=label,
            markevery=[-1],
            markersize=5,
            **line_style,
        )
    ax.set_xscale("log")
    style.set_log_ticks(ax.xaxis, 1, ecdf.index[-1])
    ax.set_ylim(bottom=0)
    n_columns = 1 + len(labels) // _LEGEND_ROWS
    ax.legend(frameon=False, fontsize="small", loc="upper left", ncols=n_columns)
    n_functions = sum(context.minimum is not None for context in comparison.contexts.values())
    ax.set(
        xlabel=translate("trials"),
        ylabel=translate("share of targets reached"),
        title=translate("functions: {}", n_functions),
    )
    return style.finish_plot(ax)


def _collect_traces(comparison: Comparison, dataset: str, x: str) -> dict[str, list[_Trace]]:
    """Return, for each optimizer, the trace of each of its finished repeats on the data set."""
    iteration_size = comparison.facts.get("iteration_size", 1)
    traces: dict[str, list[_Trace]] = {}
    for (run_dataset, optimizer, _), curve in comparison.curves.items():
        if run_dataset == dataset:
            traces.setdefault(optimizer, []).append(_convert_curve(curve, x, iteration_size))
    return traces


def _convert_curve(curve: Curve, x: str, iteration_size: int) -> _Trace:
    """Return the curve along the axis `x`."""
    positions = np.array(curve.seconds if x == "seconds" else curve.trials, float)
    if x == "iterations":
        positions = np.ceil(positions / iteration_size)
    return _Trace(positions=positions, values=np.array(curve.values, float))


def _compute_quartiles(traces: list[_Trace], x: str) -> tuple[np.ndarray, np.ndarray]:
    """Return positions of shape (n_points,), and the quartiles there, of shape (3, n_points).

    The positions begin once every repeat has a value. A run that has ended keeps its last value.
    """
    start = max(trace.positions[~np.isnan(trace.values)][0] for trace in traces)
    end = max(trace.positions[-1] for trace in traces)
    if x == "seconds":
        log_start = max(start, _MIN_LOG_SECONDS)
        log_end = max(end, _MIN_LOG_SECONDS)
        positions = np.geomspace(log_start, log_end, _MAX_BAND_POINTS).clip(start, end)
    else:
        positions = np.unique(np.linspace(start, end, _MAX_BAND_POINTS).round())
    values = []
    for trace in traces:
        latest_points = np.searchsorted(trace.positions, positions, "right") - 1
        values.append(trace.values[latest_points])
    return positions, np.quantile(values, [0.25, 0.5, 0.75], axis=0)


def _zoom_past_first_trials(ax: Axes, bands: np.ndarray) -> None:
    """Cut off the top of the axis where the first trials are so bad that they flatten the rest.

    `bands` holds the quartiles of all the curves side by side, with shape (3, n_points).
    """
    _, medians, upper_quartiles = bands
    low = bands.min()
    high = bands.max()
    span = max(np.quantile(upper_quartiles, _ZOOM_QUANTILE), medians[-1]) - low
    # The span that matters gets about the lower half of the axis, above a small margin.
    if 0 < 2 * span < high - low:
        ax.set_ylim(low - 0.1 * span, low + 2 * span)


def _scale_vertical_axis(ax: Axes, values: np.ndarray) -> None:
    """Use a log scale if it suits the values. On it, a curve that reaches 0 drops out of view."""
    floor = _find_log_floor(values)
    if floor is not None:
        ax.set_yscale("log")
        style.set_log_ticks(ax.yaxis, floor, values.max())


def _scale_horizontal_axis(ax: Axes, values: np.ndarray) -> None:
    """Use a log scale if it suits the values, with a linear part for any runs that reached 0."""
    floor = _find_log_floor(values)
    if floor is None:
        return
    highest = np.nanmax(values)
    if np.nanmin(values) > 0:
        ax.set_xscale("log")
        style.set_log_ticks(ax.xaxis, floor, highest)
        return
    # There is a tick at 0, and at most five at powers of ten. The linear part is a little narrower
    # than the distance between those, and the limits leave a margin for the outermost dots.
    low_exponent = math.floor(math.log10(floor))
    high_exponent = math.ceil(math.log10(highest))
    decades_per_tick = math.ceil((high_exponent - low_exponent) / 4)
    linear_limit = 10.0**low_exponent
    ax.set_xscale("symlog", linthresh=linear_limit, linscale=0.7 * decades_per_tick)
    ax.set_xlim(-0.3 * linear_limit, 10.0 ** (high_exponent + decades_per_tick / 5))
    exponents = np.arange(low_exponent, high_exponent + 1, decades_per_tick)
    ticks = [0, *10.0**exponents]
    ax.set_xticks(ticks, [style.format_log_tick(tick) for tick in ticks])
    ax.minorticks_off()


def _find_log_floor(values: np.ndarray) -> float | None:
    """Return the least positive value if a log scale suits the values, and None otherwise."""
    positive = values[values > 0]
    if (values < 0).any() or len(positive) == 0:
        return None
    if positive.max() <= _LOG_SCALE_RATIO * positive.min():
        return None
    return max(float(positive.min()), _MIN_LOG_VALUE)


def _draw_strips(comparison: Comparison, values: pd.DataFrame, ax: Axes | None) -> Axes:
    """Draw a row of dots for each column, the lowest mean on top, and a bar at each mean."""
    ax = style.ensure_axes(ax)
    means = values.mean().sort_values(kind="stable")
    # Each dot has its own height within the row, so that equal values do not hide each other.
    offsets = np.linspace(-_DOT_SPREAD, _DOT_SPREAD, len(values) + 2)[1:-1]
    for row, name in enumerate(means.index):
        dot_style = get_line_style(comparison, name)
        dot_style["linestyle"] = "none"
        ax.plot(values[name], row + offsets, markersize=4, alpha=0.7, **dot_style)
    rows = np.arange(len(means))
    ax.vlines(means, rows - _BAR_REACH, rows + _BAR_REACH, "black", zorder=3)
    ax.set_yticks(range(len(means)), label_entrants(means.index, _MAX_TICK_LENGTH))
    ax.locator_params(axis="x", nbins=5)
    ax.set_ylim(max(1, len(means)) - 0.5, -0.5)
    return ax


def label_entrants(names: Iterable[str], max_length: int) -> list[str]:
    """Return the entrants' labels in the figure's language, shortened if need be."""
    translated = [re.sub(rf"^{BASELINE}\b", translate(BASELINE), name) for name in names]
    return style.shorten_labels(translated, max_length)


def get_line_style(comparison: Comparison, name: str) -> dict[str, Any]:
    """Return a new dict of Matplotlib's keywords for the optimizer's colour, line and marker."""
    if name == BASELINE:
        return {"color": style.GREY, "marker": "x"}
    return dict(style.get_series_style(comparison.optimizers.index(name)))


def _translate_loss(context: Context) -> str:
    """Return the name of the loss in the figure's language."""
    loss_name = context.loss_name
    metric = METRICS.get(context.metric)
    if metric is not None:
        if metric.label.lower() == loss_name:
            return translate(metric.label)
        if metric.label in loss_name:
            return loss_name.replace(metric.label, translate(metric.label))
    return translate(loss_name)
