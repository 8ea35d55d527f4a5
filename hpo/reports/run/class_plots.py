"""Figures of a classifier's predictions on rows that it was not fitted on."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from hpo.assessment.held_out import HeldOut
from hpo.assessment.intervals import wilson
from hpo.core.errors import InputError
from hpo.core.rows import predict_codes
from hpo.reports.languages import worded
from hpo.reports.run import numbers
from hpo.reports.style import BLUE, GREY, SIZE, axes, distinct, finished, series, thinned
from hpo.results.result import Result

MOST_LABELS = 40
MOST_CURVES = 8
MOST_SCORES = 2_000_000  # rows × classes, beyond which curves come from a sample of the rows
GALLERY_COLUMNS = 10


def confusion_size(result: Result) -> tuple[float, float]:
    count = len(numbers.class_names(result))
    side = min(2.2 + 0.19 * count, 7.5)
    return SIZE if count <= 10 else (side + 0.8 * (count > MOST_LABELS), side)


def plot_confusion(result: Result, ax: Axes | None = None) -> Axes:
    """Rows by true and predicted class, shaded by their share of the true class."""
    matrix, names = numbers.confusion(result), numbers.class_names(result)
    ax, count = axes(ax, confusion_size(result)), len(names)
    shares = np.nan_to_num(numbers.share(matrix, matrix.sum(axis=1, keepdims=True)))
    edges = np.arange(count + 1) - 0.5
    mesh = ax.pcolormesh(edges, edges, shares, cmap="Blues", norm=PowerNorm(0.5, 0, 1))
    ticks = range(0, count, 1 if count <= MOST_LABELS else math.ceil(count / 25))
    labels, size = distinct(names, 18)[:: ticks.step], 10 if count <= 12 else 8
    slanted = max(map(len, labels)) * len(labels) > (24 if count <= 10 else 60)
    turn: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(ticks, labels, fontsize=size, **(turn if slanted else {}))
    ax.set_yticks(ticks, labels, fontsize=size)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.set(xlabel=worded("predicted class"), ylabel=worded("true class"), ylim=(count - 0.5, -0.5))
    if count > MOST_LABELS:
        mesh.set_rasterized(True)
        ax.figure.colorbar(mesh, ax=ax, label=worded("share of the true class"), shrink=0.6)
        return finished(ax)
    digits = len(f"{matrix.max():.0f}")
    size = min(size, int((300 if count <= 10 else 520) / (count * (digits + 0.5))))
    for true, named in np.argwhere(matrix >= 0 if count <= 4 else matrix > 0):
        value, colour = matrix[true, named], "white" if shares[true, named] > 0.4 else "black"
        text = f"{value:.0f}" if value >= 10 else f"{value:.2g}"
        ax.text(
            named, true, text, ha="center", va="center", color=colour, size=size, in_layout=False
        )
    return finished(ax)


def _affordable(result: Result) -> tuple[HeldOut, str]:
    """The held-out rows or a sample of them, and the words for an axis label that say which."""
    held_out = numbers.held_out_of(result, "classification")
    outputs, rows = held_out.scores.shape
    if outputs * rows <= MOST_SCORES:
        return held_out, ""
    kept = thinned(rows, MOST_SCORES // outputs)
    return held_out.take(kept), worded(" (a sample of {} rows)", f"{len(kept):,}")


def _roc(own: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The false and the true positive rates, from 0, as the threshold passes each score."""
    place = np.unique(-scores, return_inverse=True)[1] + 1
    sums = np.cumsum([np.bincount(place, weights * side) for side in (~own, own)], axis=1)
    return sums / sums[:, -1:]


def plot_roc(result: Result, ax: Axes | None = None) -> Axes:
    """Each class against the rest. Of many classes, the mean curve and the five weakest."""
    (held_out, sample), names = _affordable(result), distinct(numbers.class_names(result), 22)
    ranked, curves = dict(enumerate(held_out.scores)), {}
    if len(ranked) == 1:
        positive = numbers.positive_class(result)
        ranked = {positive: ranked[0] if positive else -ranked[0]}
    for code, scores in ranked.items():
        own, weights = held_out.truth == code, held_out.weights
        if weights[own].any() and weights[~own].any():
            curves[code] = _roc(own, scores, weights)
    if not curves:
        raise InputError("A ROC curve needs rows of two classes. Use more test rows.")
    areas = {code: float(np.trapezoid(true, false)) for code, (false, true) in curves.items()}
    ax, shown = axes(ax), list(curves)
    ax.plot([0, 1], [0, 1], ":", color=GREY, lw=1)
    if len(curves) > MOST_CURVES:
        shown, grid = sorted(areas, key=areas.__getitem__)[:5], np.linspace(0, 1, 300) ** 2
        mean = np.mean([np.interp(grid, *curve) for curve in curves.values()], axis=0)
        label = f"{worded('mean of {} classes', len(curves))} ({np.mean(list(areas.values())):.3f})"
        ax.plot(np.r_[0, grid], np.r_[0, mean], color="black", lw=2.2, label=label, zorder=3)
    for index, code in enumerate(shown):
        label = f"{names[code]} ({areas[code]:.3f})"
        ax.plot(*curves[code], **series(index), markersize=0, label=label)
    ax.legend(
        title=worded("class (AUC)"), loc="lower right", fontsize=9, title_fontsize=9, edgecolor="w"
    )
    ax.set(xlabel=worded("false positive rate") + sample, ylabel=worded("true positive rate"))
    return finished(ax)


def plot_calibration(result: Result, ax: Axes | None = None) -> Axes:
    """Stated probabilities against how often they came true, with 95% Wilson intervals."""
    (held_out, sample), calibration = _affordable(result), numbers.model_of(result).calibration
    if calibration is None:
        raise InputError("This model has no probabilities. Use plot_roc.")
    probabilities = calibration(held_out.scores.T)
    if probabilities.shape[1] == 2:
        named = np.full(len(probabilities), positive := numbers.positive_class(result))
        what = distinct(numbers.class_names(result), 22)[positive]
        labels = worded("probability of class {}", what), worded("share in that class")
    else:
        named = predict_codes(held_out.scores)
        labels = worded("probability of the predicted class"), worded("share predicted rightly")
    stated = probabilities[np.arange(len(named)), named]
    said, true, rows = numbers.reliability(stated, held_out.truth == named, held_out.weights)
    ends = wilson(true, rows)
    ax = axes(ax)
    ax.plot([0, 1], [0, 1], ":", color=GREY, lw=1)
    ax.vlines(said, *ends, color=BLUE, lw=1, alpha=0.5)
    ax.scatter(said, true, 12 + 110 * rows / rows.max(), color=BLUE, zorder=3, clip_on=False)
    ax.set(xlabel=labels[0] + sample, ylabel=labels[1])
    return finished(ax)


def misread(result: Result, most: int = 40) -> np.ndarray:
    """Places of the held-out rows that are wrong by the widest margin, each row once."""
    held_out = numbers.held_out_of(result, "classification")
    wrong = np.flatnonzero(predict_codes(held_out.scores) != held_out.truth)
    scores = held_out.scores[:, wrong]
    scores = np.vstack([-scores, scores]) if len(scores) == 1 else scores
    true = np.vstack([scores, scores.min(axis=0)])[held_out.truth[wrong], np.arange(len(wrong))]
    wrong = wrong[np.argsort(true - scores.max(axis=0), kind="stable")]
    return wrong[np.sort(np.unique(held_out.rows[wrong], return_index=True)[1])][:most]


def gallery_size(count: int) -> tuple[float, float]:
    return 7.5, 0.25 + 0.93 * max(1, math.ceil(count / GALLERY_COLUMNS))


def plot_misread(result: Result, most: int = 40, ax: Axes | None = None) -> Axes:
    """The worst misread images as the features see them, each over "true → predicted"."""
    held_out, encoder = (
        numbers.held_out_of(result, "classification"),
        numbers.model_of(result).encoder,
    )
    if not hasattr(encoder, "prepare"):
        raise InputError("The gallery shows images, and this run had a table. Use plot_confusion.")
    wrong, names = misread(result, most), distinct(numbers.class_names(result), 10)
    ax = axes(ax, gallery_size(len(wrong)))
    ax.set_axis_off()
    if not len(wrong):
        ax.text(0.5, 0.5, worded("No image was misread."), ha="center", transform=ax.transAxes)
        return ax
    rows = result.objective.dataset if result.test_rows is None else result.test_rows
    images, side = encoder.prepare(rows.take(held_out.rows[wrong]).X), encoder.size
    wide, high = side + side // 8, side + side // 2
    sheet = np.full(
        (math.ceil(len(wrong) / GALLERY_COLUMNS) * high, GALLERY_COLUMNS * wide), np.nan
    )
    for place, named in enumerate(predict_codes(held_out.scores[:, wrong])):
        top, left = place // GALLERY_COLUMNS * high, place % GALLERY_COLUMNS * wide
        sheet[top : top + side, left : left + side] = images[place]
        pair = [names[code] for code in (held_out.truth[wrong[place]], named)]
        short = len("".join(pair)) <= 6
        text, size = (" → ".join(pair), 9) if short else ("\n→ ".join(pair), 6.5)
        ax.text(left + side / 2, top + side, text, ha="center", va="top", size=size)
    ax.imshow(sheet, cmap="gray_r", vmin=-0.08, vmax=1, interpolation="nearest")
    return finished(ax)
