"""What any model predicts over a plane: two of its features, or two principal components."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from hpo.core.errors import InputError, build_unknown_name_error
from hpo.model.model import Model
from hpo.reports import style
from hpo.reports.languages import translate
from hpo.reports.run import numbers
from hpo.reports.run.model_plots import label_target
from hpo.reports.run.requirements import REQUIREMENTS
from hpo.results.result import Result

MAX_ROWS = 1_000  # More markers would cover the surface.
BLOCK_POINTS = 2_000  # The grid is predicted in blocks of about this size, to bound the memory.
MARGIN = 0.05  # The plane extends beyond the rows by this share of their range.
MIN_NAMED_SHARE = 1 / 70  # A region with a smaller share of the plane has no room for its name.


@dataclass(frozen=True)
class Plane:
    """Two directions in the space of the model's inputs."""

    labels: list[str]
    rows: np.ndarray  # The training rows on the plane, of shape (rows, 2).
    to_features: Callable[[np.ndarray], np.ndarray]  # It maps points to the predictor's input.


def plot_surface(
    result: Result,
    features: Sequence[str] | None = None,
    points: int = 150,
    ax: Axes | None = None,
) -> Axes:
    """Plot the predicted class or first target over a plane. See `hpo.Result.plot_surface`."""
    model = numbers.get_model(result)
    objective = numbers.get_objective(result)
    if objective.dataset.is_forecast:
        raise InputError(REQUIREMENTS["surface"])
    sample = style.sample_indices(len(objective.dataset), MAX_ROWS)
    encoded = model.encoder.encode(objective.dataset.take(sample).X)
    targets = objective.rows.y[sample]
    if features is None and len(model.features) == len(_list_numeric_names(model)) == 2:
        features = model.features
    if features is None:
        plane = _build_component_plane(model, encoded)
    else:
        plane = _build_feature_plane(model, encoded, features)
    xs, ys, scores = _predict_grid(model, plane, points)

    ax = style.ensure_axes(ax)
    if model.classes is None:
        contours = ax.contourf(xs, ys, scores[:, :, 0], 12, cmap="viridis")
        dots: style.Properties = {"norm": contours.norm, "edgecolors": "white", "linewidths": 0.4}
        ax.scatter(plane.rows[:, 0], plane.rows[:, 1], s=12, c=targets[:, 0], **dots)
        ax.figure.colorbar(
            contours, ax=ax, label=translate("predicted {}", label_target(result, 0))
        )
    else:
        _draw_class_regions(ax, xs, ys, scores, model.classes)
        _draw_class_members(ax, plane.rows, targets, model.classes)
    ax.set(xlabel=plane.labels[0], ylabel=plane.labels[1], xlim=xs[[0, -1]], ylim=ys[[0, -1]])
    return style.finish_plot(ax)


def _predict_grid(
    model: Model, plane: Plane, points: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the x and y values of a grid around the rows, and the scores (y, x, outputs)."""
    low = np.nanmin(plane.rows, axis=0)
    high = np.nanmax(plane.rows, axis=0)
    margin = np.where(high > low, MARGIN * (high - low), 1.0)
    xs, ys = np.linspace(low - margin, high + margin, points).T
    grid = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    blocks = np.array_split(grid, max(1, len(grid) // BLOCK_POINTS))
    scores = np.concatenate([model.predictor.scores(plane.to_features(block)) for block in blocks])
    return xs, ys, model.convert_outputs(scores).reshape(points, points, -1)


def _build_feature_plane(model: Model, encoded: np.ndarray, features: Sequence[str]) -> Plane:
    """Return the plane of two numeric features, with the others at their typical values."""
    if isinstance(features, str) or len(set(features)) != 2 or len(features) != 2:
        raise InputError("Give the names of two different features, or none.")
    categorical = model.encoder.categorical
    numeric_names = _list_numeric_names(model)
    for name in features:
        if name not in numeric_names:
            raise build_unknown_name_error("numeric feature", name, numeric_names)
    columns = [model.features.index(name) for name in features]
    typical_row = np.array(
        [
            _find_typical_value(column, is_categorical)
            for column, is_categorical in zip(encoded.T, categorical, strict=True)
        ]
    )

    def to_features(points: np.ndarray) -> np.ndarray:
        rows = np.tile(typical_row, (len(points), 1))
        rows[:, columns] = points
        return model.transform(rows)

    labels = [style.escape_label(name, 40) for name in features]
    return Plane(labels=labels, rows=encoded[:, columns], to_features=to_features)


def _list_numeric_names(model: Model) -> list[str]:
    """Return the features that hold neither categories nor dates."""
    dates = model.layout.get("dates", {})
    names = zip(model.features, model.encoder.categorical, strict=True)
    return [name for name, is_categorical in names if not is_categorical and name not in dates]


def _find_typical_value(column: np.ndarray, is_categorical: bool) -> float:
    """Return the commonest category or the median, or NaN if every value is missing."""
    present = column[~np.isnan(column)]
    if not present.size:
        return np.nan
    if is_categorical:
        return float(np.bincount(present.astype(int)).argmax())
    return float(np.median(present))


def _build_component_plane(model: Model, encoded: np.ndarray) -> Plane:
    """Return the plane of the first two principal components of the scaled columns.

    The family's steps come after it, since learned ramps would bend the rows away from any plane.
    """
    scaled = model.transform.preprocess(encoded)
    centre = scaled.mean(axis=0)
    _, singular_values, directions = np.linalg.svd(scaled - centre, full_matrices=False)
    if len(singular_values) < 2 or not singular_values[0]:
        raise InputError(REQUIREMENTS["surface"])
    components = directions[:2]
    variance_shares = singular_values**2 / (singular_values**2).sum()
    labels = [
        translate("component {} ({} of the variance)", number, f"{share:.0%}")
        for number, share in enumerate(variance_shares[:2], 1)
    ]

    def to_features(points: np.ndarray) -> np.ndarray:
        rows = points @ components + centre
        for step in model.transform.steps:
            rows = step(rows)
        return rows

    return Plane(labels=labels, rows=(scaled - centre) @ components.T, to_features=to_features)


def _draw_class_regions(
    ax: Axes, xs: np.ndarray, ys: np.ndarray, scores: np.ndarray, classes: np.ndarray
) -> None:
    """Tint and outline the region in which each class is predicted."""
    if scores.shape[2] == 1:  # Two classes have one output, which is positive for the second.
        scores = np.dstack([-scores, scores])
    predicted = scores.argmax(axis=2)
    sorted_scores = np.sort(scores)
    highest = sorted_scores[..., -1]
    second_highest = sorted_scores[..., -2]
    tints = to_rgba_array(style.COLOURS)[:, :3] * 0.2 + 0.8
    names = style.shorten_labels(classes, 12)
    colours_repeat = len(classes) > len(style.COLOURS)
    codes, areas = np.unique(predicted, return_counts=True)
    for code, area in zip(codes, areas, strict=True):
        inside = predicted == code
        # A class's lead over the best other one passes through 0 smoothly, unlike `inside`.
        lead = scores[..., code] - np.where(inside, second_highest, highest)
        ax.contourf(xs, ys, lead, [0, lead.max() + 1], colors=[tints[code % len(tints)]])
        if lead.min() < 0 < lead.max():
            ax.contour(xs, ys, lead, [0], colors="#555555", linewidths=0.6)
        if colours_repeat and area / predicted.size > MIN_NAMED_SHARE:
            _name_region(ax, xs, ys, inside, names[code])


def _name_region(ax: Axes, xs: np.ndarray, ys: np.ndarray, inside: np.ndarray, name: str) -> None:
    """Write the name at the region's point that is nearest to its centre, which may lie outside."""
    points = np.argwhere(inside)
    row, column = points[np.abs(points - points.mean(axis=0)).sum(axis=1).argmin()]
    box = {"fc": "white", "ec": "none", "alpha": 0.8, "pad": 1}
    ax.text(xs[column], ys[row], name, ha="center", va="center", size=8, bbox=box)


def _draw_class_members(ax: Axes, rows: np.ndarray, codes: np.ndarray, classes: np.ndarray) -> None:
    names = style.shorten_labels(classes, 14)
    for code in np.unique(codes):
        marker = style.get_series_style(code)
        marker.update(linestyle="", ms=3.5, mec="white", mew=0.3)
        ax.plot(*rows[codes == code].T, **marker, label=names[code])
    if len(classes) <= len(style.COLOURS):
        style.add_legend_above(ax, markerscale=1.7)
