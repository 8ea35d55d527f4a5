"""Figures of a regression model's answers, and of an LSSVM's coefficients."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from hpo.errors import InputError
from hpo.reports.answers import answers_of, model_of, target_names
from hpo.reports.style import (
    BLUE,
    MOST_POINTS,
    RED,
    axes,
    finished,
    legend_above,
    literal,
    log_ticks,
)

if TYPE_CHECKING:
    from hpo.tuning.result import Result


def _one_target(result: "Result", target: int) -> tuple[np.ndarray, np.ndarray, str]:
    answers, names = answers_of(result, "regression"), target_names(result)
    if target not in range(len(names)):
        raise InputError(f"target is {target!r}. Give a number from 0 to {len(names) - 1}.")
    return answers.truth[:, target], answers.scores[target], literal(names[target], 30)


def _cloud(ax: Axes, x: np.ndarray, y: np.ndarray) -> None:
    """Points, or counts in cells where points would hide each other. No row is left out."""
    if len(x) <= MOST_POINTS:
        ax.plot(x, y, ".", color=BLUE, ms=6 if len(x) < 500 else 3.5, alpha=0.55, mew=0)
        return
    counts, *edges = np.histogram2d(x, y, 90)
    norm = LogNorm(1, max(counts.max(), 10))
    mesh = ax.pcolormesh(*edges, np.ma.masked_equal(counts.T, 0), norm=norm, cmap="viridis_r")
    mesh.set_rasterized(True)
    log_ticks(ax.figure.colorbar(mesh, ax=ax, label="rows").ax.yaxis, 1, max(counts.max(), 10))


def plot_predictions(result: "Result", target: int = 0, ax: Axes | None = None) -> Axes:
    """True against predicted values. `target` picks one of several, counted from 0."""
    true, predicted, name = _one_target(result, target)
    ax, ends = axes(ax), [min(true.min(), predicted.min()), max(true.max(), predicted.max())]
    _cloud(ax, predicted, true)
    ax.plot(ends, ends, color="black", lw=0.8)
    ax.set(xlabel=f"predicted {name}", ylabel=f"true {name}")
    return finished(ax)


def plot_residuals(result: "Result", target: int = 0, ax: Axes | None = None) -> Axes:
    """True minus predicted, against predicted, with the model's 90% prediction interval."""
    true, predicted, name = _one_target(result, target)
    ax, model = axes(ax), model_of(result)
    _cloud(ax, predicted, true - predicted)
    ax.axhline(0, color="black", lw=0.8)
    if model.misses is not None and len(model.misses) >= 9:
        margin = model.margin(0.9)[target]
        ax.axhline(margin, color=RED, ls="--", lw=1, label="90% prediction interval")
        ax.axhline(-margin, color=RED, ls="--", lw=1)
        legend_above(ax)
    ax.set(xlabel=f"predicted {name}", ylabel="true − predicted")
    return finished(ax)


def plot_alphas(result: "Result", ax: Axes | None = None) -> Axes:
    """A histogram of each training row's largest |α|, and where pruning cut it."""
    model_of(result)
    if result.influence is None:
        raise InputError("Only the exact LSSVM has an α for each row. Tune that model to see them.")
    ax, sizes = axes(ax), result.influence
    ax.stairs(*np.histogram(sizes, 40, (0, sizes.max() or 1)), fill=True, color=BLUE)
    pruning = result.facts.get("pruning")
    if pruning and "keep" in pruning["params"]:
        kept = pruning["after"]["centres"]
        label = f"pruning kept the {kept:,} rows from here up"
        ax.axvline(np.sort(sizes)[-kept], color=RED, ls="--", label=label)
        legend_above(ax)
    ax.set(xlabel="|α| before pruning" if pruning else "|α|", ylabel="training rows")
    return finished(ax)
