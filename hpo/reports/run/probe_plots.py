"""Figures that cost extra evaluations, which `result.probes` makes."""

import io
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm
from matplotlib.ticker import MaxNLocator

from hpo.core.errors import InputError
from hpo.core.files import write_file
from hpo.reports import style
from hpo.reports.languages import worded
from hpo.reports.run.report import NEEDS
from hpo.reports.run.search_plots import loss_label, population, scale_losses
from hpo.results.result import Result
from hpo.search.history import Trial
from hpo.search.space import Integer, LogUniform, Uniform

MOST_FRAMES = 60
_DOT: dict[str, Any] = {"ls": "", "marker": "o", "mec": "black", "mew": 0.5, "clip_on": False}
_STAR: dict[str, Any] = _DOT | {
    "marker": "*",
    "mfc": style.RED,
    "mec": "white",
    "ms": 15,
    "zorder": 5,
}


def _scale(ax: Axes, side: str, name: str, dimension: Uniform) -> None:
    axis = getattr(ax, f"{side}axis")
    if isinstance(dimension, LogUniform):
        ax.set(**{f"{side}scale": "log"})
        style.log_ticks(axis, dimension.low, dimension.high)
    elif isinstance(dimension, Integer):
        axis.set_major_locator(MaxNLocator(6, integer=True))
    axis.set_label_text(style.literal(name, 40))


def _plane(result: Result, x: str | None, y: str | None) -> tuple[str, str]:
    """The two parameters to draw: those given, or else the first numeric ones."""
    free = (name for name in result.probes.ranges if name not in (x, y))
    x, y = x or next(free, None), y or next(free, None)
    if x is None or y is None or x == y:
        raise InputError(NEEDS["landscape"])
    return x, y


def _points(result: Result, trials: list[Trial], x: str, y: str) -> np.ndarray:
    """(2, trials): where those trials lie that made the best one's choices."""
    alike = (t.params for t in trials if result.probes.is_like_best(t.params, x, y))
    return np.array([(p[x], p[y]) for p in alike if x in p and y in p], float).reshape(-1, 2).T


def _ground(result: Result, x: str, y: str, points: int, ax: Axes | None) -> Axes:
    xs, ys, losses = result.probes.landscape(x, y, points)
    finite = losses[np.isfinite(losses)]
    if not finite.size:
        raise InputError("Every point of the landscape failed. Narrow the ranges.")
    ax = style.axes(ax)
    # Levels at quantiles keep the valley visible beside a plateau of poor values.
    levels = np.unique(np.quantile(finite, np.linspace(0, 1, 12) ** 1.5))
    levels = levels if len(levels) > 1 else levels + np.array([0, 1e-3 * (abs(levels[0]) or 1)])
    filled = ax.contourf(xs, ys, losses, levels, norm=BoundaryNorm(levels, 256), cmap="viridis_r")
    ax.figure.colorbar(filled, ax=ax, label=loss_label(result), format="%.4g")
    _scale(ax, "x", x, result.probes.ranges[x])
    _scale(ax, "y", y, result.probes.ranges[y])
    ax.set(xlim=(xs[0], xs[-1]), ylim=(ys[0], ys[-1]))
    return ax


def plot_landscape(
    result: Result,
    x: str | None = None,
    y: str | None = None,
    points: int = 17,
    ax: Axes | None = None,
) -> Axes:
    """The loss on a grid over two parameters, the others at their best, with the trials on it."""
    x, y = _plane(result, x, y)
    ax, best = _ground(result, x, y, points, ax), result.best_params
    kinds: dict[str, dict[str, Any]] = {
        "trial": {"mfc": "white"},
        "on a subsample": {"marker": "^", "mfc": style.COLOURS[4]},
    }
    for rough, (label, look) in enumerate(kinds.items()):
        trials = [t for t in result.history.trials if (t.proposal.rows is not None) == rough]
        if (at := _points(result, trials, x, y)).size:
            shown = at[:, style.thinned(at.shape[1], 1_000)]
            ax.plot(*shown, **_DOT | look, ms=4 + rough, label=worded(label))
    ax.plot(best[x], best[y], **_STAR, label=worded("best"))
    if chosen := result.probes.choices(best, x, y):
        named = [
            v if isinstance(v, str) and k != "ranking" else f"{k} = {v}" for k, v in chosen.items()
        ]
        ax.set_title(style.literal(", ".join(named), 64), size=9, pad=22, loc="left")
    style.legend_above(ax)
    return style.finished(ax)


def plot_slices(
    result: Result, parameter: str | None = None, points: int = 25, ax: Axes | None = None
) -> Axes:
    """The loss along one parameter, the others at their best. By default all, range on range."""
    probes = result.probes
    if not probes.ranges:
        raise InputError(NEEDS["slices"])
    names = list(probes.ranges)[:16] if parameter is None else [parameter]
    slices, ax = [probes.slice(name, points) for name in names], style.axes(ax)
    for index, (name, (values, losses)) in enumerate(zip(names, slices, strict=True)):
        place = probes.ranges[name].position if len(names) > 1 else float
        ax.plot(
            [place(v) for v in values],
            losses,
            **style.series(index),
            ms=3,
            label=style.literal(name, 20),
        )
        ax.plot(place(probes.best[name]), losses[values.index(probes.best[name])], **_STAR)
    if len(names) > 1:
        ax.set_xlabel(worded("position in the parameter's range"))
        style.legend_above(ax)
    else:
        _scale(ax, "x", names[0], probes.ranges[names[0]])
    scale_losses(ax, np.concatenate([losses for _, losses in slices]))
    ax.set_ylabel(loss_label(result))
    return style.finished(ax)


def plot_learning_curve(result: Result, points: int = 6, ax: Axes | None = None) -> Axes:
    """Training and validation scores at the best parameters, on growing subsamples."""
    rows, training, validation = result.probes.learning_curve(points).T
    ax, metric = style.axes(ax), result.objective.metric
    ax.plot(rows, metric.quote(validation), "o-", color=style.BLUE, label=worded("validation"))
    ax.plot(rows, metric.quote(training), "s--", color=style.RED, label=worded("training"))
    ax.set(xlabel=worded("rows that a fold trains on"), ylabel=style.literal(worded(metric.label)))
    style.legend_above(ax)
    return style.finished(ax)


class _Swarm:
    """The landscape, and markers that `show` moves from batch to batch."""

    def __init__(self, result: Result, ax: Axes | None) -> None:
        self.batches = [list(b) for _, b in groupby(result.history.trials, lambda t: t.batch)]
        if not population(result):
            raise InputError(NEEDS["swarm"])
        self.result, self.plane = result, _plane(result, None, None)
        self.ax = ax = _ground(result, *self.plane, 17, ax)
        self.places = [_points(result, batch, *self.plane) for batch in self.batches]
        self.artists: list[Any] = [
            *ax.plot([], [], ".", color="black", ms=2.5, alpha=0.5, label=worded("earlier")),
            *ax.plot([], [], **_DOT, ms=6, mfc="white", label=worded("now")),
            *ax.plot([], [], **_STAR, label=worded("best")),
            ax.text(1, 1.03, "", ha="right", size=9, transform=ax.transAxes),
        ]
        style.legend_above(ax)
        self.show(len(self.batches) - 1)
        style.finished(ax)

    def show(self, index: int) -> None:
        earlier, now, star, counter = self.artists
        past = np.hstack([np.empty((2, 0)), *self.places[:index]])
        earlier.set_data(*past[:, -2_000:])
        now.set_data(*self.places[index])
        so_far = self.result.history.trials[: self.batches[index][-1].number + 1]
        leader = min(so_far, key=lambda trial: trial.evaluation.selection)
        star.set_data(*_points(self.result, [leader], *self.plane))
        counter.set_text(f"{index + 1} / {len(self.batches)}")


def swarm_gif(result: Result) -> bytes:
    """The batches in turn, as a GIF. The landscape is drawn once."""
    from PIL import Image

    swarm = _Swarm(result, style.new_axes())
    figure: Any = swarm.ax.figure
    figure.set_dpi(120)
    for artist in swarm.artists:
        artist.set_animated(True)
    figure.canvas.draw()
    ground, frames, last = figure.canvas.copy_from_bbox(figure.bbox), [], len(swarm.batches) - 1
    for index in np.linspace(0, last, min(last + 1, MOST_FRAMES)).round().astype(int):
        swarm.show(index)
        figure.canvas.restore_region(ground)
        for artist in swarm.artists:
            swarm.ax.draw_artist(artist)
        frames.append(Image.fromarray(np.array(figure.canvas.buffer_rgba())).convert("RGB"))
    palette = frames[-1].quantize()
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    buffer, pauses = io.BytesIO(), [400 if last < 20 else 150] * len(rest) + [1500]
    first.save(buffer, "GIF", save_all=True, append_images=rest, duration=pauses, loop=0)
    return buffer.getvalue()


def plot_swarm(result: Result, gif: str | Path | None = None, ax: Axes | None = None) -> Axes:
    """The last batch on the landscape. `gif` names a file for the whole movement."""
    if gif is not None:
        write_file(gif, swarm_gif(result))
    return _Swarm(result, ax).ax
