"""Scores on rows that tuning never saw, with 95% intervals."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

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
        """Wilson's interval for accuracy, else a bootstrap. The rows of a group count as one draw."""
        unit = np.arange(len(self.rows))
        if groups is not None:
            unit = np.unique(groups[self.rows], return_inverse=True)[1]
        if metric is METRICS["error"]:
            return self._wilson(unit)
        rng, units, order = np.random.default_rng(0), unit.max() + 1, np.arange(len(unit))
        draws = []
        for _ in range(400 if len(unit) < 5_000 else 100):
            drawn = np.repeat(
                order, np.bincount(rng.integers(units, size=units), minlength=units)[unit]
            )
            try:
                draws.append(self.take(drawn).loss(metric))
            except ValueError:  # a user's metric may refuse a draw that lacks a class
                continue
        finite = [draw for draw in draws if math.isfinite(draw)] or [math.nan]
        return sorted(metric.quote(np.quantile(finite, [0.025, 0.975])).tolist())

    def _wilson(self, unit: np.ndarray) -> list[float]:
        hits, weights = decide(self.scores) == self.truth, self.weights / self.weights.sum()
        p = min(1.0, float(hits @ weights))
        variance = float((np.bincount(unit, weights * (hits - p)) ** 2).sum())
        # The number of independent rows that would give this variance.
        n = 1 / float((np.bincount(unit, weights) ** 2).sum())
        if variance > 1e-20:
            n = min(p * (1 - p) / variance, 1 / float(weights @ weights))
        centre, spread = p + _Z**2 / (2 * n), _Z * math.sqrt(p * (1 - p) / n + _Z**2 / (4 * n**2))
        return [min(1.0, max(0.0, (centre + s) / (1 + _Z**2 / n))) for s in (-spread, spread)]
