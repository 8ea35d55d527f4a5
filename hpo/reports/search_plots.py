"""Figures of the search that need only its trials."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from hpo.errors import unknown
from hpo.reports.style import (
    BLUE,
    GREEN,
    GREY,
    RED,
    axes,
    finished,
    legend_above,
    literal,
    log_ticks,
    thinned,
)
from hpo.search.history import History
from hpo.validation.metrics import METRICS

if TYPE_CHECKING:
    from hpo.tuning.result import Result


def loss_label(result: "Result") -> str:
    """What the trials' values are. Lower is always better."""
    name = result.facts.get("metric")
    if name is None:
        return "value"
    if name not in METRICS:
        return f"validation loss ({literal(name, 30)})"
    metric = METRICS[name]
    if name.endswith("error"):
        return f"validation {name.replace('_', ' ')}"
    return f"validation {metric.label}" if metric.origin is None else f"1 − {metric.label}"


def plot_convergence(result: "Result", x: str = "trials", ax: Axes | None = None) -> Axes:
    """Each trial's value and the best so far, against "trials" or "seconds"."""
    return draw_convergence(result.history, check_axis(x), loss_label(result), axes(ax))


def check_axis(x: str) -> str:
    if x not in ("trials", "seconds"):
        raise unknown("axis", x, ["trials", "seconds"])
    return x


def draw_convergence(history: History, x: str, label: str, ax: Axes) -> Axes:
    trials = history.trials
    at = np.array([trial.number + 1 if x == "trials" else trial.elapsed for trial in trials])
    values, best = np.array([(trial.value, trial.best_so_far) for trial in trials]).T
    states = np.array([trial.state for trial in trials])
    dots: dict[str, dict[str, Any]] = {
        "trial": {"marker": ".", "color": GREY, "alpha": 0.8 if len(trials) < 300 else 0.3},
        "on a subsample": {"marker": "o", "color": GREEN, "mfc": "none", "ms": 5},
        "failed": {"marker": "x", "color": "black", "ms": 4, "transform": ax.get_xaxis_transform()},
    }
    heights = np.where(states == "failed", 0.98, values)
    kinds = (np.isin(states, ["complete", "cached"]), states == "subsample", states == "failed")
    for (name, style), chosen in zip(dots.items(), kinds, strict=True):
        if total := int(chosen.sum()):
            shown = np.flatnonzero(chosen)[thinned(total)]
            name = name if len(shown) == total else f"{name} (sample)"
            ax.plot(at[shown], heights[shown], linestyle="", label=name, **style)
    if history.best is not None:
        steps = np.flatnonzero(np.isfinite(best) & (best != np.r_[math.nan, best[:-1]]))
        steps = np.r_[steps, len(best) - 1]
        ax.step(at[steps], best[steps], where="post", color=BLUE, lw=2, label="best so far")
        ax.plot(at[history.best.number], history.best.value, "*", color=RED, ms=14, mec="white")
    scale_losses(ax, values)
    if x == "trials":
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    ax.set(xlabel=x, ylabel=label)
    legend_above(ax)
    return finished(ax)


def scale_losses(ax: Axes, values: np.ndarray) -> None:
    """A log scale where the worst values would otherwise flatten the good ones."""
    finite = values[np.isfinite(values)]
    if finite.size and 0 < 8 * finite.min() < finite.max():
        ax.set_yscale("log")
        log_ticks(ax.yaxis, finite.min(), finite.max())
