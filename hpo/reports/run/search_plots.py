"""Figures of the search that need only its trials."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from hpo.core.errors import InputError
from hpo.reports import style
from hpo.reports.languages import translate
from hpo.reports.run.share_bars import MAX_BARS, draw_shares
from hpo.results.result import Result
from hpo.search.history import History, Trial
from hpo.validation.metrics import METRICS

LOG_SCALE_RATIO = 8  # Losses that span more than this would flatten the good ones on a plain axis.
FAILURE_HEIGHT = 0.98  # A failed trial has no value, so it is marked at this share of the height.


def label_loss(result: Result) -> str:
    """Return an axis label for the trials' values."""
    name = result.facts.get("metric")
    if name is None:
        return translate("value")
    if name not in METRICS:
        return translate("validation loss ({})", style.escape_label(name, 30))
    metric = METRICS[name]
    if name.endswith("error"):
        return translate("validation {}", translate(name.replace("_", " ")))
    label = translate(metric.label)
    return translate("validation {}", label) if metric.origin is None else f"1 − {label}"


def infer_population_size(result: Result) -> int:
    """Return the size of the first batch if more batches follow it, or else 0.

    The default tuner proposes batches, but has no population.
    """
    trials = result.history.trials
    first_batch_size = sum(trial.batch == 0 for trial in trials)
    if result.optimizer != "auto" and 1 < first_batch_size < len(trials):
        return first_batch_size
    return 0


def plot_convergence(
    result: Result,
    x: Literal["trials", "iterations", "seconds"] = "trials",
    ax: Axes | None = None,
) -> Axes:
    """Plot the value of the best trial so far. See `hpo.Result.plot_convergence`."""
    style.check_axis(x, "iterations")
    if x == "iterations":
        return _plot_by_iteration(result, ax)
    return draw_convergence(result.history, x, label_loss(result), style.ensure_axes(ax))


def plot_parameter_importances(result: Result, ax: Axes | None = None) -> Axes:
    """Plot a bar for each parameter. See `hpo.Result.plot_parameter_importances`."""
    return draw_shares(result.parameter_importances.to_dict(), MAX_BARS, ax)


def _plot_by_iteration(result: Result, ax: Axes | None) -> Axes:
    """Plot by iteration, which here, as in a comparison, is as many trials as the population."""
    size = infer_population_size(result)
    if not size:
        raise InputError(f"The search by {result.optimizer} had no iterations. Plot it by trials.")
    trials = result.history.trials
    iterations = [trials[start : start + size] for start in range(0, len(trials), size)]
    best = np.array([iteration[-1].best_so_far for iteration in iterations])
    medians = np.array([_compute_median_value(iteration) for iteration in iterations])
    x = np.arange(1, len(iterations) + 1)

    ax = style.ensure_axes(ax)
    marker = "o" if len(iterations) <= 50 else ""
    ax.plot(x, best, marker=marker, ms=4, color=style.BLUE, lw=2, label=translate("best so far"))
    ax.plot(x, medians, "--", color=style.GREY, label=translate("median of the iteration"))
    scale_losses(ax, np.r_[best, medians], result.history)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    ax.set(xlabel=translate("iterations"), ylabel=label_loss(result))
    style.add_legend_above(ax)
    return style.finish_plot(ax)


def _compute_median_value(trials: Sequence[Trial]) -> float:
    """Return the median value of the trials that did not fail, or NaN if all did."""
    values = [trial.value for trial in trials if math.isfinite(trial.value)]
    return float(np.median(values)) if values else math.nan


def draw_convergence(history: History, x: str, y_label: str, ax: Axes) -> Axes:
    """Draw each trial and the best so far, against `x`, which is "trials" or "seconds"."""
    trials = history.trials
    positions = np.array([trial.number if x == "trials" else trial.elapsed for trial in trials])
    values = np.array([trial.value for trial in trials])
    states = np.array([trial.state for trial in trials])
    failure_height = 1 - FAILURE_HEIGHT if _is_maximized(history) else FAILURE_HEIGHT
    _draw_trials(ax, positions, np.where(states == "failed", failure_height, values), states)
    if history.best is not None:
        _draw_best_so_far(ax, positions, np.array([trial.best_so_far for trial in trials]))
        best = history.best
        ax.plot(positions[best.number], best.value, "*", color=style.RED, ms=14, mec="white")
    scale_losses(ax, values, history)
    if x == "trials":
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    ax.set(xlabel=translate("trial number" if x == "trials" else x), ylabel=y_label)
    style.add_legend_above(ax)
    return style.finish_plot(ax)


def _draw_trials(ax: Axes, positions: np.ndarray, heights: np.ndarray, states: np.ndarray) -> None:
    """Draw a marker for each trial, by its state. Of very many trials, a sample is drawn."""

    def draw_group(name: str, group_states: list[str], marker: style.Properties) -> None:
        members = np.flatnonzero(np.isin(states, group_states))
        if not len(members):
            return
        shown = members[style.sample_indices(len(members))]
        label = translate(name)
        if len(shown) < len(members):
            label = translate("{} (sample)", label)
        ax.plot(positions[shown], heights[shown], linestyle="", label=label, **marker)

    dot = {"marker": ".", "color": style.GREY, "alpha": 0.8 if len(states) < 300 else 0.3}
    ring = {"marker": "o", "color": style.GREEN, "mfc": "none", "ms": 5}
    cross = {"marker": "x", "color": "black", "ms": 4, "transform": ax.get_xaxis_transform()}
    draw_group("trial", ["complete", "cached"], dot)
    draw_group("on a subsample", ["subsample"], ring)
    draw_group("failed", ["failed"], cross)


def _draw_best_so_far(ax: Axes, positions: np.ndarray, best: np.ndarray) -> None:
    """Draw a step line through the trials at which `best` changes, and on to the last trial."""
    previous = np.r_[math.nan, best[:-1]]
    changes = np.flatnonzero(np.isfinite(best) & (best != previous))
    steps = np.r_[changes, len(best) - 1]
    label = translate("best so far")
    ax.step(positions[steps], best[steps], where="post", color=style.BLUE, lw=2, label=label)


def _is_maximized(history: History) -> bool:
    """Tell whether the trials are ranked by minus their values. A live figure has only them."""
    return any(trial.evaluation.selection == -trial.value != 0 for trial in history.trials)


def scale_losses(ax: Axes, values: np.ndarray, history: History) -> None:
    """Use a log scale where the worst values would otherwise flatten the good ones."""
    if _is_maximized(history):
        return
    finite = values[np.isfinite(values)]
    if finite.size and 0 < LOG_SCALE_RATIO * finite.min() < finite.max():
        ax.set_yscale("log")
        style.set_log_ticks(ax.yaxis, finite.min(), finite.max())
