"""Scores on rows that tuning never saw."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hpo.data.labels import NO_LABEL, match_labels
from hpo.errors import InputError
from hpo.tuning.intervals import interval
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
            classes, y = model.classes, np.asarray(y)
            if y.dtype.kind in "Mm" or y.dtype == np.float32:  # pandas would spell these otherwise
                classes, y = classes.astype(str), y.astype(str)
            codes = match_labels(y, classes)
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
        try:
            with np.errstate(all="ignore"):
                return float(metric.loss(self.truth, self.scores[None], weights)[0])
        except (ValueError, ArithmeticError):  # a user's metric may be undefined on these rows
            return np.nan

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
        """The 95% interval of the score as it is quoted. The rows of a group count as one draw."""
        counted = self.take(self.weights > 0)
        unit = counted.rows if groups is None else groups[counted.rows]
        return interval(counted, metric, np.unique(unit, return_inverse=True)[1])
