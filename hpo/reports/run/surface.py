"""What any model predicts over a plane: two of its features, or two principal components."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from hpo.core.errors import InputError, unknown_name_error
from hpo.model.model import Model
from hpo.reports.languages import worded
from hpo.reports.run.numbers import model_of
from hpo.reports.run.report import NEEDS
from hpo.reports.style import (
    COLOURS,
    axes,
    distinct,
    finished,
    legend_above,
    literal,
    series,
    thinned,
)
from hpo.results.result import Result


@dataclass(frozen=True)
class Plane:
    labels: list[str]
    rows: np.ndarray  # the training rows on the plane
    lift: Callable[[np.ndarray], np.ndarray]  # points of the plane as the predictor's input


def plot_surface(
    result: Result,
    features: Sequence[str] | None = None,
    points: int = 150,
    ax: Axes | None = None,
) -> Axes:
    """The predicted class or (first) target, under a sample of the training rows.

    With two named `features`, the others stay at their median. Without, the plane is that of the
    model's only two features, or else of the first two principal components of the scaled rows.
    """
    model, dataset = model_of(result), result.objective.dataset
    if dataset.last_observed is not None:
        raise InputError(NEEDS["surface"])
    sample = thinned(len(dataset), 1_000)
    encoded = model.encoder.encode(dataset.take(sample).X)
    if features is None and len(model.features) == 2 and not model.encoder.categorical.any():
        features = model.features
    plane = _components(model, encoded) if features is None else _features(model, encoded, features)
    low, high = np.nanmin(plane.rows, axis=0), np.nanmax(plane.rows, axis=0)
    margin = np.where(high > low, 0.05 * (high - low), 1.0)
    xs, ys = np.linspace(low - margin, high + margin, points).T
    grid = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    blocks = np.array_split(grid, max(1, len(grid) // 2_000))
    scores = np.concatenate([model.predictor.scores(plane.lift(block)) for block in blocks])
    ax, y = axes(ax), result.objective.rows.y[sample]
    if model.classes is None:
        filled = ax.contourf(xs, ys, scores[:, 0].reshape(points, points), 12, cmap="viridis")
        dots: dict[str, Any] = {"norm": filled.norm, "edgecolors": "white", "linewidths": 0.4}
        ax.scatter(plane.rows[:, 0], plane.rows[:, 1], 12, y[:, 0], **dots)
        target = literal(model.target, 30) + "[0]" * (y.shape[1] > 1)
        ax.figure.colorbar(filled, ax=ax, label=worded("predicted {}", target))
    else:
        _regions(ax, xs, ys, scores.reshape(points, points, -1), model.classes)
        _members(ax, plane.rows, y, model.classes)
    ax.set(xlabel=plane.labels[0], ylabel=plane.labels[1], xlim=xs[[0, -1]], ylim=ys[[0, -1]])
    return finished(ax)


def _features(model: Model, encoded: np.ndarray, features: Sequence[str]) -> Plane:
    categorical = model.encoder.categorical
    numeric = [name for name, skip in zip(model.features, categorical, strict=True) if not skip]
    if isinstance(features, str) or len(set(features)) != 2 or len(features) != 2:
        raise InputError("Give the names of two different features, or none.")
    for name in set(features) - set(numeric):
        raise unknown_name_error("numeric feature", name, numeric)
    columns = [model.features.index(name) for name in features]
    usual = np.array([_usual(*pair) for pair in zip(encoded.T, categorical, strict=True)])

    def lift(points: np.ndarray) -> np.ndarray:
        rows = np.tile(usual, (len(points), 1))
        rows[:, columns] = points
        return model.transform(rows)

    return Plane([literal(name, 40) for name in features], encoded[:, columns], lift)


def _usual(column: np.ndarray, categorical: bool) -> float:
    present = column[~np.isnan(column)]
    if not present.size:
        return np.nan
    return float(np.bincount(present.astype(int)).argmax() if categorical else np.median(present))


def _components(model: Model, encoded: np.ndarray) -> Plane:
    """Of the columns as they are scaled. Learned ramps would bend the rows away from any plane."""
    seen = model.transform.preprocessing(encoded)
    centre = seen.mean(axis=0)
    _, sizes, directions = np.linalg.svd(seen - centre, full_matrices=False)
    if len(sizes) < 2 or not sizes[0]:
        raise InputError(NEEDS["surface"])
    shares, both = sizes**2 / (sizes**2).sum(), directions[:2]
    labels = [
        worded("component {} ({} of the variance)", i + 1, f"{shares[i]:.0%}") for i in range(2)
    ]

    def lift(points: np.ndarray) -> np.ndarray:
        return reduce(lambda rows, step: step(rows), model.transform.steps, points @ both + centre)

    return Plane(labels, (seen - centre) @ both.T, lift)


def _regions(ax: Axes, xs: np.ndarray, ys: np.ndarray, scores: np.ndarray, classes: Any) -> None:
    scores = np.dstack([-scores, scores]) if scores.shape[2] == 1 else scores
    codes, (second, first) = scores.argmax(axis=2), np.sort(scores)[..., -2:].transpose(2, 0, 1)
    tints = to_rgba_array(COLOURS)[:, :3] * 0.2 + 0.8
    names = distinct(classes, 12)
    present, areas = np.unique(codes, return_counts=True)
    for code, area in zip(present, areas, strict=True):
        inside = codes == code
        # A class's lead over the best other one passes through 0 smoothly, unlike `inside`.
        lead = scores[..., code] - np.where(inside, second, first)
        ax.contourf(xs, ys, lead, [0, lead.max() + 1], colors=[tints[code % len(tints)]])
        if lead.min() < 0 < lead.max():
            ax.contour(xs, ys, lead, [0], colors="#555555", linewidths=0.6)
        if len(classes) > len(COLOURS) and area > codes.size / 70:  # colours repeat: name it
            cells = np.argwhere(inside)
            row, column = cells[np.abs(cells - cells.mean(axis=0)).sum(axis=1).argmin()]
            box = {"fc": "white", "ec": "none", "alpha": 0.8, "pad": 1}
            name = names[code]
            ax.text(xs[column], ys[row], name, ha="center", va="center", size=8, bbox=box)


def _members(ax: Axes, rows: np.ndarray, y: np.ndarray, classes: Any) -> None:
    names = distinct(classes, 14)
    for code in np.unique(y):
        style = series(code)
        style.update(linestyle="", ms=3.5, mec="white", mew=0.3, label=names[code])
        ax.plot(*rows[y == code].T, **style)
    if len(classes) <= len(COLOURS):
        legend_above(ax, markerscale=1.7)
