"""95% intervals for test scores. `unit` numbers the independent draws: rows, or groups of rows.

A bootstrap claims certainty about a class whose few test rows are all hit, so the class metrics
use score intervals, which take the variance at each candidate value instead of the observed one.
"""

import math
from typing import Any

import numpy as np
from scipy.special import stdtrit

from hpo.assessment.held_out import HeldOut
from hpo.core.rows import predict_codes
from hpo.validation.metrics import METRICS, Metric

_Z = 1.959964
STEADY = 30  # with this many units to carry its squared errors, a test speaks for itself


def wilson(share: Any, rows: Any) -> np.ndarray:
    """The lower and upper end of Wilson's interval, for a share of so many rows."""
    pull = _Z**2 / rows
    spread = np.sqrt(pull * np.maximum(share * (1 - share), 0) + pull**2 / 4)
    return ((share + pull / 2 + np.array([-spread, spread])) / (1 + pull)).clip(0, 1)


def interval(
    held_out: HeldOut,
    metric: Metric,
    groups: np.ndarray | None,
    validation: HeldOut | None = None,
    validation_groups: np.ndarray | None = None,
) -> list[float]:
    """Of the score as it is quoted. Both ends are NaN where the rows give no interval.

    `validation`, the training rows' out-of-fold scores, shows how large rare errors get.
    """
    held_out = held_out.take(held_out.weights > 0)
    unit = _units(held_out, groups)
    name = None if metric.own else metric.name
    if name == "error":
        return _hit_rate(held_out, unit)[1:]
    if name in ("balanced_error", "g_mean"):
        return _mean_recall(held_out, unit, geometric=name == "g_mean")
    if name == "macro_f1" and not held_out.loss(metric):
        return _mean_recall(held_out, unit, geometric=False)
    ends = _bootstrap(held_out, metric, unit)
    if validation is not None and metric.task == "regression":
        validation = validation.take(np.unique(validation.rows, return_index=True)[1])  # each once
        units = np.concatenate([unit, unit.max() + 1 + _units(validation, validation_groups)])
        ends[1] = np.maximum(ends[1], _with_rare_errors(held_out, validation, units, metric))
    if name is not None:
        ends = ends.clip(0, 1 if metric.origin and metric.task == "classification" else None)
    ends = np.sort(metric.quote(ends))
    if name == "auc" and np.isfinite(ends).all():
        ends = np.append(ends, _plausible_areas(held_out))
    return [float(ends.min()), float(ends.max())]


def _units(held_out: HeldOut, groups: np.ndarray | None) -> np.ndarray:
    return np.unique(
        held_out.rows if groups is None else groups[held_out.rows], return_inverse=True
    )[1]


def _hit_rate(held_out: HeldOut, unit: np.ndarray) -> list[float]:
    """The share of rows that are hit, and its lower and upper bound."""
    hits, weights = (
        predict_codes(held_out.scores) == held_out.truth,
        held_out.weights / held_out.weights.sum(),
    )
    p = min(1.0, float(hits @ weights))
    variance = float((np.bincount(unit, weights * (hits - p)) ** 2).sum())
    # The number of independent rows that would give this variance.
    n = 1 / float((np.bincount(unit, weights) ** 2).sum())
    if variance > 1e-20 and (draws := len(np.unique(unit))) > 1:
        doubt = (_widening(draws) / _widening(len(unit))) ** 2
        n = min(p * (1 - p) / variance, 1 / float(weights @ weights)) / doubt
    return [p, *wilson(p, n).tolist()]


def _mean_recall(held_out: HeldOut, unit: np.ndarray, geometric: bool) -> list[float]:
    """Each class's Wilson interval, with the distances to its ends added in quadrature."""
    members = [held_out.truth == code for code in np.unique(held_out.truth)]
    recalls, *ends = np.array([_hit_rate(held_out.take(own), unit[own]) for own in members]).T
    if geometric and not recalls.all():
        return [0.0, float(np.exp(np.log(ends[1]).mean()))]
    if geometric:
        recalls, ends = np.log(recalls), [np.log(end + 1e-300) for end in ends]
    below, above = (np.linalg.norm(end - recalls) / len(recalls) for end in ends)
    bounds = recalls.mean() + np.array([-below, above])
    return (np.exp(bounds) if geometric else bounds).tolist()


def _plausible_areas(held_out: HeldOut) -> np.ndarray:
    """The AUCs within 1.96 standard errors of the observed one, by Hanley and McNeil's variance."""
    sizes, rows = np.unique(held_out.truth, return_counts=True)[1], len(held_out.truth)
    area = np.linspace(0, 1, 10_001)
    spread = 1 + (rows / 2 - 1) * ((1 - area) / (2 - area) + area / (1 + area))
    areas = 1 if len(sizes) == 2 else len(sizes)  # that the score is the mean of
    variance = area * (1 - area) * spread * np.mean(1 / (sizes * (rows - sizes))) / areas
    return area[(area - 1 + held_out.loss(METRICS["auc"])) ** 2 <= _Z**2 * variance]


def _drawn_losses(held_out: HeldOut, metric: Metric, unit: np.ndarray, size: int) -> list[float]:
    """The finite losses of samples of `size` units."""
    rng, units, order = np.random.default_rng(0), unit.max() + 1, np.arange(len(unit))
    draws = []
    for _ in range(400 if len(unit) < 5_000 else 100):
        counts = np.bincount(rng.integers(units, size=size), minlength=units)
        draws.append(held_out.take(np.repeat(order, counts[unit])).loss(metric))
    return [draw for draw in draws if math.isfinite(draw)]


def _bootstrap(held_out: HeldOut, metric: Metric, unit: np.ndarray) -> np.ndarray:
    """The percentile interval of the loss, widened for few draws."""
    units = unit.max() + 1
    finite = _drawn_losses(held_out, metric, unit, units)
    if units < 2 or not finite:
        return np.full(2, np.nan)
    low, middle, high = np.quantile(finite, [0.025, 0.5, 0.975])
    if metric.task == "regression" and low > 0:  # the size of errors is skewed to the right
        return middle * (np.array([low, high]) / middle) ** _widening(units)
    return middle + _widening(units) * (np.array([low, high]) - middle)


def _with_rare_errors(
    test: HeldOut, validation: HeldOut, unit: np.ndarray, metric: Metric
) -> float:
    """How large the loss may be if the test rows happen to lack the few largest errors.

    A bootstrap of the test rows cannot draw what they lack. Tests of their size, drawn from all
    the held-out rows, show by what factor one may fall short; and those rows are a sample too.
    """
    every = HeldOut(
        np.concatenate([test.truth, validation.truth]),
        np.hstack([test.scores, validation.scores]),
        np.concatenate([test.weights, validation.weights]),
        np.arange(len(unit)),
    )
    whole, own = every.loss(metric), test.loss(metric)
    tested, units = unit[: len(test.rows)].max() + 1, unit.max() + 1
    squares = np.array([np.bincount(unit, errors**2) for errors in every.truth.T - every.scores])
    # The number of equal units that would carry the sum of squares as steadily.
    carrying = float(np.min((squares.sum(1) ** 2 + 1e-300) / ((squares**2).sum(1) + 1e-300)))
    if carrying * tested / units > STEADY or not (whole > 0 and own > 0):
        return -math.inf
    small, large = (_drawn_losses(every, metric, unit, size) or [whole] for size in (tested, units))
    shortfall = whole / max(float(np.quantile(small, 0.025)), 1e-3 * whole)
    excess, power = float(np.quantile(large, 0.975)) / whole, _widening(max(carrying / 2, 3))
    return max(own * shortfall**power, whole * excess**power)


def _widening(draws: float) -> float:
    """How much wider Student's interval is than the normal one, where the draws are so few."""
    return float(stdtrit(draws - 1, 0.975) / _Z * math.sqrt(draws / (draws - 1)))
