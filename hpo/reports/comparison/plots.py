"""The figures of a comparison. An optimizer keeps its colour and marker in all of them."""

import math
import re
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from hpo.reports import style
from hpo.reports.comparison.tables import on_data
from hpo.reports.languages import worded
from hpo.results.comparison import BASELINE, Comparison, Context
from hpo.search.curve import Curve
from hpo.validation.metrics import METRICS

_POINTS = 300


def draw_curves(comparison: Comparison, dataset: str, x: str, ax: Axes | None) -> Axes:
    style.check_axis(x, "iterations")
    ax, context = style.axes(ax), comparison.contexts[dataset]
    curves: dict[str, list[np.ndarray]] = {}
    for (own, name, _), curve in comparison.curves.items():
        if own == dataset:
            curves.setdefault(name, []).append(
                _points(curve, x, comparison.facts.get("population"))
            )
    baseline, bands = curves.pop(BASELINE, None), []
    untuned = {row["optimizer"] for row in comparison.facts.get("searched", ()) if not row["tuned"]}
    curves = {name: repeats for name, repeats in curves.items() if name not in untuned}
    for label, (name, repeats) in zip(style.distinct(curves, 32), curves.items(), strict=True):
        places, band = _quartiles(repeats, x)
        look = _look(comparison, name)
        ax.step(places, band[1], where="post", label=label, markevery=[-1], markersize=5, **look)
        ax.fill_between(
            places, band[0], band[2], step="post", color=look["color"], alpha=0.12, lw=0
        )
        bands.append(band)
    if baseline:
        level = float(np.median([curve[1, -1] for curve in baseline]))
        ax.axhline(level, color=style.GREY, linestyle=":", label=worded(BASELINE))
        bands.append(np.full((3, 1), level))
    if bands:
        _scale(ax, np.concatenate(bands, axis=1), zoom=context.held_out)
        ax.legend(frameon=False, fontsize="small", loc="best", ncols=1 + len(bands) // 9)
    if x == "seconds" and curves:
        ax.set_xscale("log")
        style.log_ticks(ax.xaxis, *ax.get_xlim())
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    loss = worded("validation {}", _loss(context)) if context.held_out else worded("value")
    ax.set(
        xlabel=worded(x),
        ylabel=style.literal(worded("best {} so far", loss)),
        title=style.literal(dataset, 45),
    )
    return style.finished(ax)


def _loss(context: Context) -> str:
    known = METRICS.get(context.metric)
    if known and known.label.lower() == context.loss:
        return worded(known.label)
    name = known.label if known and known.label in context.loss else context.loss
    return context.loss.replace(name, worded(name))


def _points(curve: Curve, x: str, population: int | None) -> np.ndarray:
    """An iteration is as many trials as the study's population, or else the run's first batch."""
    places = np.array(curve.seconds if x == "seconds" else curve.trials, float)
    if x == "iterations":
        places = np.ceil(places / (population or curve.first_batch))
    return np.array([places, curve.values], float)


def _quartiles(curves: list[np.ndarray], x: str) -> tuple[np.ndarray, np.ndarray]:
    """They begin once every repeat has a value. A run that has ended keeps its last."""
    first = max(curve[0, ~np.isnan(curve[1])][0] for curve in curves)
    last = max(curve[0, -1] for curve in curves)
    if x != "seconds":
        places = np.unique(np.linspace(first, last, _POINTS).round())
    else:
        places = np.geomspace(max(first, 1e-9), max(last, 1e-9), _POINTS).clip(first, last)
    values = [curve[1, np.searchsorted(curve[0], places, "right") - 1] for curve in curves]
    return places, np.quantile(values, [0.25, 0.5, 0.75], axis=0)


def _scale(ax: Axes, bands: np.ndarray, zoom: bool) -> None:
    """The first few trials are far worse than the rest, and must not flatten them."""
    low, high = bands.min(), bands.max()
    if not zoom and (least := _log_floor(bands)):
        ax.set_yscale("log")
        style.log_ticks(ax.yaxis, least, high)
    elif zoom:
        span = max(np.quantile(bands[2], 0.85), bands[1, -1]) - low
        if 0 < 2 * span < high - low:
            ax.set_ylim(low - 0.1 * span, low + 2 * span)


def _log_floor(values: np.ndarray) -> float | None:
    """The least positive value, if a log scale suits. On it, a curve that reaches 0 drops out."""
    positive = values[values > 0]
    if (values < 0).any() or not len(positive) or positive.max() <= 50 * positive.min():
        return None
    return max(float(positive.min()), 1e-280)


def draw_held_out(comparison: Comparison, dataset: str, ax: Axes | None) -> Axes:
    losses, context = comparison.losses(dataset), comparison.contexts[dataset]
    ax = _strips(comparison, losses, ax)
    if not context.held_out and (least := _log_floor(values := losses.to_numpy())):
        high = np.nanmax(values)
        if np.nanmin(values):
            ax.set_xscale("log")
            style.log_ticks(ax.xaxis, least, high)
        else:  # the runs that reached 0 must show too
            low, top = math.floor(math.log10(least)), math.ceil(math.log10(high))
            step = math.ceil((top - low) / 4)
            ax.set_xscale("symlog", linthresh=10.0**low, linscale=0.7 * step)
            ax.set_xlim(-0.3 * 10.0**low, 10.0 ** (top + step / 5))
            ticks = [0, *10.0 ** np.arange(low, top + 1, step)]
            ax.set_xticks(ticks, [style.tick_label(tick) for tick in ticks])
            ax.minorticks_off()
    label = worded("held-out {}", _loss(context)) if context.held_out else worded("best value")
    ax.set(xlabel=style.literal(label), title=style.literal(dataset, 45))
    return style.finished(ax)


def draw_ranks(comparison: Comparison, ax: Axes | None) -> Axes:
    ranking = comparison.ranking
    ax, count = _strips(comparison, ranking.ranks, ax), len(ranking.ranks)
    kind = "data sets: {}" if on_data(comparison) else "functions: {}"
    test = "" if math.isnan(ranking.friedman) else f", Friedman p = {ranking.friedman:.2g}"
    ax.set(xlabel=worded("rank (1 is best)"), title=worded(kind, count) + test)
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
    names = [re.sub(rf"^{BASELINE}\b", worded(BASELINE), name) for name in means.index]
    ax.set_yticks(range(len(means)), style.distinct(names, 28))
    ax.locator_params(axis="x", nbins=5)
    ax.set_ylim(max(1, len(means)) - 0.5, -0.5)
    return ax


def _look(comparison: Comparison, name: str) -> dict[str, Any]:
    if name == BASELINE:
        return {"color": style.GREY, "marker": "x"}
    return style.series(comparison.optimizers.index(name))
