"""The figures of a comparison. An optimizer keeps its colour and marker in all of them."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from hpo.core.words import counted
from hpo.reports import style
from hpo.results.comparison import BASELINE, Comparison
from hpo.search.history import History

_POINTS = 300


def draw_curves(comparison: Comparison, dataset: str, x: str, ax: Axes | None) -> Axes:
    style.check_axis(x)
    ax, context = style.axes(ax), comparison.contexts[dataset]
    curves: dict[str, list[np.ndarray]] = {}
    for (own, name, _), history in comparison.histories.items():
        if own == dataset:
            curves.setdefault(name, []).append(_curve(history, x))
    baseline, bands = curves.pop(BASELINE, None), []
    for name, repeats in curves.items():
        places, band = _quartiles(repeats, x)
        look = _look(comparison, name)
        label = style.literal(name, 32)
        ax.step(places, band[1], where="post", label=label, markevery=[-1], markersize=5, **look)
        ax.fill_between(
            places, band[0], band[2], step="post", color=look["color"], alpha=0.12, lw=0
        )
        bands.append(band)
    if baseline:
        level = float(np.median([curve[1, -1] for curve in baseline]))
        ax.axhline(level, color=style.GREY, linestyle=":", label=BASELINE)
        bands.append(np.full((3, 1), level))
    if bands:
        _scale(ax, np.concatenate(bands, axis=1), zoom=context.held_out)
        ax.legend(frameon=False, fontsize="small", loc="best", ncols=1 + len(bands) // 9)
    if x == "seconds" and curves:
        ax.set_xscale("log")
        style.log_ticks(ax.xaxis, *ax.get_xlim())
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    loss = f"validation {context.metric.replace('_', ' ')}" if context.held_out else "value"
    ax.set(xlabel=x, ylabel=style.literal(f"best {loss} so far"), title=style.literal(dataset, 45))
    return style.finished(ax)


def _curve(history: History, x: str) -> np.ndarray:
    trials = history.trials
    places = [trial.number + 1 if x == "trials" else trial.elapsed for trial in trials]
    return np.array([places, [trial.best_so_far for trial in trials]], float)


def _quartiles(curves: list[np.ndarray], x: str) -> tuple[np.ndarray, np.ndarray]:
    """They begin once every repeat has a value. A run that has ended keeps its last."""
    first = max(curve[0, ~np.isnan(curve[1])][0] for curve in curves)
    last = max(curve[0, -1] for curve in curves)
    if x == "trials":
        places = np.unique(np.linspace(first, last, _POINTS).round())
    else:
        places = np.geomspace(max(first, 1e-9), max(last, 1e-9), _POINTS).clip(first, last)
    values = [curve[1, np.searchsorted(curve[0], places, "right") - 1] for curve in curves]
    return places, np.quantile(values, [0.25, 0.5, 0.75], axis=0)


def _scale(ax: Axes, bands: np.ndarray, zoom: bool) -> None:
    """The first few trials are far worse than the rest, and must not flatten them."""
    low, high = bands.min(), bands.max()
    if not zoom and 0 < 50 * low < high:
        ax.set_yscale("log")
        style.log_ticks(ax.yaxis, low, high)
    elif zoom:
        span = max(np.quantile(bands[2], 0.85), bands[1, -1]) - low
        if 0 < 2 * span < high - low:
            ax.set_ylim(low - 0.1 * span, low + 2 * span)


def draw_held_out(comparison: Comparison, dataset: str, ax: Axes | None) -> Axes:
    losses, context = comparison.losses(dataset), comparison.contexts[dataset]
    ax = _strips(comparison, losses, ax)
    low, high = losses.min().min(), losses.max().max()
    if not context.held_out and 0 < 50 * low < high:
        ax.set_xscale("log")
        style.log_ticks(ax.xaxis, low, high)
    ax.set(xlabel=style.literal(context.label), title=style.literal(dataset, 45))
    return style.finished(ax)


def draw_ranks(comparison: Comparison, ax: Axes | None) -> Axes:
    ranking = comparison.ranking
    ax, count = _strips(comparison, ranking.ranks, ax), len(ranking.ranks)
    test = "" if math.isnan(ranking.friedman) else f", Friedman p = {ranking.friedman:.2g}"
    ax.set(xlabel="rank (1 is best)", title=f"{counted(count, 'data set')}{test}")
    ax.set_xticks(range(1, ranking.ranks.shape[1] + 1))
    return style.finished(ax)


def _strips(comparison: Comparison, values: pd.DataFrame, ax: Axes | None) -> Axes:
    """A row of dots for each column, the lowest mean on top, and a bar at each mean."""
    ax, means = style.axes(ax), values.mean().sort_values(kind="stable")
    offsets = np.linspace(-0.25, 0.25, len(values) + 2)[1:-1]
    for row, name in enumerate(means.index):
        look: dict[str, Any] = _look(comparison, name) | {"linestyle": "none"}
        ax.plot(values[name], row + offsets, markersize=4, alpha=0.7, **look)
    ax.vlines(means, np.arange(len(means)) - 0.33, np.arange(len(means)) + 0.33, "black", zorder=3)
    ax.set_yticks(range(len(means)), [style.literal(name, 28) for name in means.index])
    ax.set_ylim(max(1, len(means)) - 0.5, -0.5)
    return ax


def _look(comparison: Comparison, name: str) -> dict[str, Any]:
    if name == BASELINE:
        return {"color": style.GREY, "marker": "x"}
    return style.series(comparison.optimizers.index(name))
