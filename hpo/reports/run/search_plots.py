"""Figures of the search that need only its trials."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from hpo.core.errors import InputError
from hpo.reports import style
from hpo.reports.languages import worded
from hpo.results.result import Result
from hpo.search.history import History
from hpo.validation.metrics import METRICS


def loss_label(result: Result) -> str:
    """What the trials' values are. Lower is always better."""
    name = result.facts.get("metric")
    if name is None:
        return worded("value")
    if name not in METRICS:
        return worded("validation loss ({})", style.literal(name, 30))
    metric = METRICS[name]
    if name.endswith("error"):
        return worded("validation {}", worded(name.replace("_", " ")))
    label = worded(metric.label)
    return worded("validation {}", label) if metric.origin is None else f"1 − {label}"


def plot_convergence(result: Result, x: str = "trials", ax: Axes | None = None) -> Axes:
    """The best value so far, against "trials", "iterations" or "seconds"."""
    if style.check_axis(x, "iterations") == "iterations":
        return _by_iteration(result, ax)
    return draw_convergence(result.history, x, loss_label(result), style.axes(ax))


def population(result: Result) -> int:
    """The size of the first batch, if more batches follow it. auto has no population."""
    trials = result.history.trials
    first = sum(trial.batch == 0 for trial in trials)
    return first if result.optimizer != "auto" and 1 < first < len(trials) else 0


def _by_iteration(result: Result, ax: Axes | None) -> Axes:
    """As in a comparison, an iteration is as many trials as the population."""
    if not (size := population(result)):
        raise InputError(f"The search by {result.optimizer} had no iterations. Plot it by trials.")
    trials = result.history.trials
    rounds = [trials[start : start + size] for start in range(0, len(trials), size)]
    best = np.array([own[-1].best_so_far for own in rounds])
    valued = ([t.value for t in own if math.isfinite(t.value)] or [math.nan] for own in rounds)
    usual, at = np.array([np.median(values) for values in valued]), np.arange(1, len(rounds) + 1)
    ax, marker = style.axes(ax), "o" if len(rounds) <= 50 else ""
    ax.plot(at, best, marker=marker, ms=4, color=style.BLUE, lw=2, label=worded("best so far"))
    ax.plot(at, usual, "--", color=style.GREY, label=worded("median of the iteration"))
    scale_losses(ax, np.r_[best, usual])
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    ax.set(xlabel=worded("iterations"), ylabel=loss_label(result))
    style.legend_above(ax)
    return style.finished(ax)


def draw_convergence(history: History, x: str, label: str, ax: Axes) -> Axes:
    trials = history.trials
    at = np.array([trial.number if x == "trials" else trial.elapsed for trial in trials])
    values, best = np.array([(trial.value, trial.best_so_far) for trial in trials]).T
    states = np.array([trial.state for trial in trials])
    dots: dict[str, dict[str, Any]] = {
        "trial": {"marker": ".", "color": style.GREY, "alpha": 0.8 if len(trials) < 300 else 0.3},
        "on a subsample": {"marker": "o", "color": style.GREEN, "mfc": "none", "ms": 5},
        "failed": {"marker": "x", "color": "black", "ms": 4, "transform": ax.get_xaxis_transform()},
    }
    heights = np.where(states == "failed", 0.98, values)
    kinds = (np.isin(states, ["complete", "cached"]), states == "subsample", states == "failed")
    for (name, look), chosen in zip(dots.items(), kinds, strict=True):
        if total := int(chosen.sum()):
            shown = np.flatnonzero(chosen)[style.thinned(total)]
            name = worded(name) if len(shown) == total else worded("{} (sample)", worded(name))
            ax.plot(at[shown], heights[shown], linestyle="", label=name, **look)
    if history.best is not None:
        steps = np.flatnonzero(np.isfinite(best) & (best != np.r_[math.nan, best[:-1]]))
        steps = np.r_[steps, len(best) - 1]
        ax.step(
            at[steps],
            best[steps],
            where="post",
            color=style.BLUE,
            lw=2,
            label=worded("best so far"),
        )
        ax.plot(
            at[history.best.number], history.best.value, "*", color=style.RED, ms=14, mec="white"
        )
    scale_losses(ax, values)
    if x == "trials":
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    ax.set(xlabel=worded("trial number" if x == "trials" else x), ylabel=label)
    style.legend_above(ax)
    return style.finished(ax)


def scale_losses(ax: Axes, values: np.ndarray) -> None:
    """A log scale where the worst values would otherwise flatten the good ones."""
    finite = values[np.isfinite(values)]
    if finite.size and 0 < 8 * finite.min() < finite.max():
        ax.set_yscale("log")
        style.log_ticks(ax.yaxis, finite.min(), finite.max())
