"""95% intervals for test scores. `unit` numbers the independent draws: rows, or groups of rows.

A bootstrap claims certainty about a class whose few test rows are all hit, so the class metrics
use score intervals, which take the variance at each candidate value instead of the observed one.
"""

import math
from typing import Any

import numpy as np
from scipy.special import stdtrit

from hpo.assessment.held_out import HeldOut
from hpo.core.rows import decide
from hpo.validation.metrics import METRICS, Metric

_Z = 1.959964


def wilson(share: Any, rows: Any) -> np.ndarray:
    """The lower and upper end of Wilson's interval, for a share of so many rows."""
    pull = _Z**2 / rows
    spread = np.sqrt(pull * np.maximum(share * (1 - share), 0) + pull**2 / 4)
    return ((share + pull / 2 + np.array([-spread, spread])) / (1 + pull)).clip(0, 1)


def interval(held_out: HeldOut, metric: Metric, groups: np.ndarray | None) -> list[float]:
    """Of the score as it is quoted. Both ends are NaN where the rows give no interval."""
    held_out = held_out.take(held_out.weights > 0)
    unit = held_out.rows if groups is None else groups[held_out.rows]
    unit = np.unique(unit, return_inverse=True)[1]
    name = metric.name if metric is METRICS.get(metric.name) else None
    if name == "error":
        return _hit_rate(held_out, unit)[1:]
    if name in ("balanced_error", "g_mean"):
        return _mean_recall(held_out, unit, geometric=name == "g_mean")
    if name == "macro_f1" and not held_out.loss(metric):
        return _mean_recall(held_out, unit, geometric=False)
    ends = _bootstrap(held_out, metric, unit)
    if name is not None:
        ends = ends.clip(0, 1 if metric.task == "classification" else None)
    ends = np.sort(metric.quote(ends))
    if name == "auc" and np.isfinite(ends).all():
        ends = np.append(ends, _plausible_areas(held_out))
    return [float(ends.min()), float(ends.max())]


def _hit_rate(held_out: HeldOut, unit: np.ndarray) -> list[float]:
    """The share of rows that are hit, and its lower and upper bound."""
    hits, weights = (
        decide(held_out.scores) == held_out.truth,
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


def _bootstrap(held_out: HeldOut, metric: Metric, unit: np.ndarray) -> np.ndarray:
    """The percentile interval of the loss, widened for few draws."""
    rng, units, order = np.random.default_rng(0), unit.max() + 1, np.arange(len(unit))
    draws = []
    for _ in range(400 if len(unit) < 5_000 else 100):
        counts = np.bincount(rng.integers(units, size=units), minlength=units)
        draws.append(held_out.take(np.repeat(order, counts[unit])).loss(metric))
    finite = [draw for draw in draws if math.isfinite(draw)]
    if units < 2 or not finite:
        return np.full(2, np.nan)
    low, middle, high = np.quantile(finite, [0.025, 0.5, 0.975])
    if metric.task == "regression" and low > 0:  # the size of errors is skewed to the right
        return middle * (np.array([low, high]) / middle) ** _widening(units)
    return middle + _widening(units) * (np.array([low, high]) - middle)


def _widening(draws: int) -> float:
    """How much wider Student's interval is than the normal one, where the draws are so few."""
    return float(stdtrit(draws - 1, 0.975) / _Z * math.sqrt(draws / (draws - 1)))
