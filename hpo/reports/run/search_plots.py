"""Figures of the search that need only its trials."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from hpo.reports import style
from hpo.results.result import Result
from hpo.search.history import History
from hpo.validation.metrics import METRICS


def loss_label(result: Result) -> str:
    """What the trials' values are. Lower is always better."""
    name = result.facts.get("metric")
    if name is None:
        return "value"
    if name not in METRICS:
        return f"validation loss ({style.literal(name, 30)})"
    metric = METRICS[name]
    if name.endswith("error"):
        return f"validation {name.replace('_', ' ')}"
    return f"validation {metric.label}" if metric.origin is None else f"1 − {metric.label}"


def plot_convergence(result: Result, x: str = "trials", ax: Axes | None = None) -> Axes:
    """Each trial's value and the best so far, against "trials" or "seconds"."""
    return draw_convergence(result.history, style.check_axis(x), loss_label(result), style.axes(ax))


def draw_convergence(history: History, x: str, label: str, ax: Axes) -> Axes:
    trials = history.trials
    at = np.array([trial.number + 1 if x == "trials" else trial.elapsed for trial in trials])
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
            name = name if len(shown) == total else f"{name} (sample)"
            ax.plot(at[shown], heights[shown], linestyle="", label=name, **look)
    if history.best is not None:
        steps = np.flatnonzero(np.isfinite(best) & (best != np.r_[math.nan, best[:-1]]))
        steps = np.r_[steps, len(best) - 1]
        ax.step(at[steps], best[steps], where="post", color=style.BLUE, lw=2, label="best so far")
        ax.plot(
            at[history.best.number], history.best.value, "*", color=style.RED, ms=14, mec="white"
        )
    scale_losses(ax, values)
    if x == "trials":
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    ax.set(xlabel=x, ylabel=label)
    style.legend_above(ax)
    return style.finished(ax)


def scale_losses(ax: Axes, values: np.ndarray) -> None:
    """A log scale where the worst values would otherwise flatten the good ones."""
    finite = values[np.isfinite(values)]
    if finite.size and 0 < 8 * finite.min() < finite.max():
        ax.set_yscale("log")
        style.log_ticks(ax.yaxis, finite.min(), finite.max())
