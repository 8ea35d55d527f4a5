"""Scores on rows that tuning never saw, with 95% intervals."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from hpo.data.labels import NO_LABEL, match_labels
from hpo.errors import InputError
from hpo.lssvm.rows import decide
from hpo.tuning.model import Model
from hpo.validation.metrics import METRICS, Metric

# The key of each score, and the metric that it quotes.
KEYS = {
    "error": "accuracy",
    "balanced_error": "balanced_accuracy",
    "macro_f1": "macro_f1",
    "auc": "auc",
    "rmse": "rmse",
    "r2": "r2",
    "mae": "mae",
}
_Z = 1.959964


@dataclass(frozen=True)
class Answers:
    """A model's scores (outputs, rows) beside the truth. An unknown label is one class more."""

    truth: np.ndarray
    scores: np.ndarray
    weights: np.ndarray
    rows: np.ndarray  # which of the given rows these are: those with a label

    @classmethod
    def of(cls, model: Model, scores: np.ndarray, y: np.ndarray, weights: Any = None) -> "Answers":
        if model.classes is None:
            truth = np.asarray(y, float).reshape(len(y), -1)
            rows = np.flatnonzero(~np.isnan(truth).any(axis=1))
        else:
            codes = match_labels(y, model.classes)
            truth, rows = (
                np.where(codes < 0, len(model.classes), codes),
                np.flatnonzero(codes != NO_LABEL),
            )
        weights = np.ones(len(y)) if weights is None else weights
        if not weights[rows].any():
            raise InputError("No test row has a label and a weight. Fill in the target column.")
        return cls(truth[rows], scores[rows].T, weights[rows], rows)

    def loss(self, metric: Metric, weights: np.ndarray | None = None) -> float:
        weights = self.weights if weights is None else self.weights * weights
        with np.errstate(all="ignore"):
            return float(metric.loss(self.truth, self.scores[None], weights)[0])

    def summary(self, metric: Metric) -> dict[str, Any]:
        """The usual scores, and `metric` as a loss (`value`) and as quoted (`score`)."""
        usual = [METRICS[name] for name in KEYS if METRICS[name].task == metric.task]
        value = self.loss(metric)
        scores = {KEYS[m.name]: m.quote(self.loss(m)) for m in usual}
        return {"rows": len(self.rows), **scores, "value": value, "score": metric.quote(value)}

    def take(self, index: np.ndarray) -> "Answers":
        return Answers(
            self.truth[index], self.scores[:, index], self.weights[index], self.rows[index]
        )

    def interval(self, metric: Metric, groups: np.ndarray | None) -> list[float]:
        """Wilson's interval for shares of rows, else a bootstrap. A group counts as one draw."""
        counted = self.take(self.weights > 0)
        unit = counted.rows if groups is None else groups[counted.rows]
        if metric is METRICS["error"]:
            return counted._wilson(unit)[1:]
        if metric is METRICS["balanced_error"] or metric is METRICS["g_mean"]:
            return counted._mean_recall(unit, geometric=metric is METRICS["g_mean"])
        return counted._bootstrap(metric, np.unique(unit, return_inverse=True)[1])

    def _wilson(self, unit: np.ndarray) -> list[float]:
        """The share of rows that are hit, and its lower and upper bound."""
        hits, weights = decide(self.scores) == self.truth, self.weights / self.weights.sum()
        p, unit = min(1.0, float(hits @ weights)), np.unique(unit, return_inverse=True)[1]
        variance = float((np.bincount(unit, weights * (hits - p)) ** 2).sum())
        # The number of independent rows that would give this variance.
        n = 1 / float((np.bincount(unit, weights) ** 2).sum())
        if variance > 1e-20:
            doubt = (_widening(unit.max() + 1) / _widening(len(unit))) ** 2
            n = min(p * (1 - p) / variance, 1 / float(weights @ weights)) / doubt
        centre, spread = p + _Z**2 / (2 * n), _Z * math.sqrt(p * (1 - p) / n + _Z**2 / (4 * n**2))
        return [p, *(min(1.0, max(0.0, (centre + s) / (1 + _Z**2 / n))) for s in (-spread, spread))]

    def _mean_recall(self, unit: np.ndarray, geometric: bool) -> list[float]:
        """Each class's Wilson interval, with the distances to its ends added in quadrature.

        A bootstrap would claim certainty about a rare class whose few test rows are all hit.
        """
        members = [self.truth == code for code in np.unique(self.truth)]
        recalls, *ends = np.array([self.take(own)._wilson(unit[own]) for own in members]).T
        if geometric and not recalls.all():
            return [0.0, float(np.exp(np.log(ends[1]).mean()))]
        if geometric:
            recalls, ends = np.log(recalls), [np.log(end + 1e-300) for end in ends]
        below, above = (np.linalg.norm(end - recalls) / len(recalls) for end in ends)
        bounds = recalls.mean() + np.array([-below, above])
        return (np.exp(bounds) if geometric else bounds).tolist()

    def _bootstrap(self, metric: Metric, unit: np.ndarray) -> list[float]:
        rng, units, order = np.random.default_rng(0), unit.max() + 1, np.arange(len(unit))
        draws = []
        for _ in range(400 if len(unit) < 5_000 else 100):
            counts = np.bincount(rng.integers(units, size=units), minlength=units)
            try:
                draws.append(self.take(np.repeat(order, counts[unit])).loss(metric))
            except ValueError:  # a user's metric may refuse a draw that lacks a class
                continue
        finite = [draw for draw in draws if math.isfinite(draw)]
        if units < 2 or not finite:
            return [math.nan, math.nan]
        low, middle, high = np.quantile(finite, [0.025, 0.5, 0.975])
        ends = middle + _widening(units) * (np.array([low, high]) - middle)
        if metric is METRICS.get(metric.name):
            ends = ends.clip(0, 1 if metric.task == "classification" else None)
        return sorted(metric.quote(ends).tolist())


def _widening(draws: int) -> float:
    """How much wider Student's interval is than the normal one, where the draws are so few."""
    return float(stdtrit(draws - 1, 0.975) / _Z * math.sqrt(draws / (draws - 1)))
