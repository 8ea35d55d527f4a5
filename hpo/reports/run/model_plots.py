"""Figures of a regression model's predictions, and of an LSSVM's coefficients."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from hpo.core.errors import InputError
from hpo.reports import style
from hpo.reports.languages import worded
from hpo.reports.run.numbers import held_out_of, model_of, target_names
from hpo.results.result import Result


def one_target(result: Result, target: int) -> tuple[np.ndarray, np.ndarray, str]:
    held_out, names = held_out_of(result, "regression"), target_names(result)
    if target not in range(len(names)):
        raise InputError(f"target is {target!r}. Give a number from 0 to {len(names) - 1}.")
    return held_out.truth[:, target], held_out.scores[target], style.literal(names[target], 30)


def _cloud(ax: Axes, x: np.ndarray, y: np.ndarray) -> None:
    """Points, or counts in cells where points would hide each other. No row is left out."""
    if len(x) <= style.MOST_POINTS:
        ax.plot(x, y, ".", color=style.BLUE, ms=6 if len(x) < 500 else 3.5, alpha=0.55, mew=0)
        return
    counts, *edges = np.histogram2d(x, y, 90)
    norm = LogNorm(1, max(counts.max(), 10))
    mesh = ax.pcolormesh(*edges, np.ma.masked_equal(counts.T, 0), norm=norm, cmap="viridis_r")
    mesh.set_rasterized(True)
    style.log_ticks(
        ax.figure.colorbar(mesh, ax=ax, label=worded("rows")).ax.yaxis, 1, max(counts.max(), 10)
    )


def plot_predictions(result: Result, target: int = 0, ax: Axes | None = None) -> Axes:
    """True against predicted values. `target` picks one of several, counted from 0."""
    true, predicted, name = one_target(result, target)
    ax, ends = style.axes(ax), [min(true.min(), predicted.min()), max(true.max(), predicted.max())]
    _cloud(ax, predicted, true)
    ax.plot(ends, ends, color="black", lw=0.8)
    ax.set(xlabel=worded("predicted {}", name), ylabel=worded("true {}", name))
    return style.finished(ax)


def plot_residuals(result: Result, target: int = 0, ax: Axes | None = None) -> Axes:
    """True minus predicted, against predicted, with the model's 90% prediction interval."""
    true, predicted, name = one_target(result, target)
    ax, model = style.axes(ax), model_of(result)
    _cloud(ax, predicted, true - predicted)
    ax.axhline(0, color="black", lw=0.8)
    if model.abs_residuals is not None and len(model.abs_residuals) >= 9:
        margin = model.margin(0.9)[target]
        ax.axhline(margin, color=style.RED, ls="--", lw=1, label=worded("90% prediction interval"))
        ax.axhline(-margin, color=style.RED, ls="--", lw=1)
        style.legend_above(ax)
    ax.set(xlabel=worded("predicted {}", name), ylabel=worded("true − predicted"))
    return style.finished(ax)


def plot_alphas(result: Result, ax: Axes | None = None) -> Axes:
    """A histogram of each training row's largest |α|, and where pruning cut it."""
    model_of(result)
    if result.influence is None:
        raise InputError("Only the exact LSSVM has an α for each row. Tune that model to see them.")
    ax, sizes = style.axes(ax), result.influence
    ax.stairs(*np.histogram(sizes, 40, (0, sizes.max() or 1)), fill=True, color=style.BLUE)
    pruning = result.facts.get("pruning")
    if pruning and "keep" in pruning["params"]:
        kept = pruning["after"]["centres"]
        label = worded("pruning kept the {} rows from here up", f"{kept:,}")
        ax.axvline(np.sort(sizes)[-kept], color=style.RED, ls="--", label=label)
        style.legend_above(ax)
    ax.set(
        xlabel=worded("|α| before pruning") if pruning else "|α|", ylabel=worded("training rows")
    )
    return style.finished(ax)
