"""Scores on rows that tuning never saw."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hpo.core.errors import InputError
from hpo.data.labels import NO_LABEL
from hpo.model.model import Model
from hpo.validation.calibration import Calibration
from hpo.validation.metrics import USUAL, Metric


@dataclass(frozen=True)
class HeldOut:
    """A model's scores (outputs, rows) beside the truth. An unknown label is one class more."""

    truth: np.ndarray
    scores: np.ndarray
    weights: np.ndarray
    rows: np.ndarray  # which of the given rows these are: those with a label
    calibration: Calibration | None = None

    @classmethod
    def of(cls, model: Model, scores: np.ndarray, y: np.ndarray, weights: Any = None) -> "HeldOut":
        if model.classes is None:
            truth = np.asarray(y, float).reshape(len(y), -1)
            rows = np.flatnonzero(~np.isnan(truth).any(axis=1))
        else:
            codes = model.class_codes(np.asarray(y))
            truth, rows = (
                np.where(codes < 0, len(model.classes), codes),
                np.flatnonzero(codes != NO_LABEL),
            )
        weights = np.ones(len(y)) if weights is None else weights
        if not weights[rows].any():
            raise InputError("No test row has a label and a weight. Fill in the target column.")
        return cls(truth[rows], scores[rows].T, weights[rows], rows, model.calibration)

    def loss(self, metric: Metric, weights: np.ndarray | None = None) -> float:
        weights = self.weights if weights is None else self.weights * weights
        judged = self.scores
        if metric.probabilities:
            assert self.calibration is not None
            judged = self.calibration(judged.T).T
        try:
            with np.errstate(all="ignore"):
                return float(metric.loss(self.truth, judged[None], weights)[0])
        except (ValueError, ArithmeticError):  # a user's metric may be undefined on these rows
            return np.nan

    def usual_scores(self, task: str) -> dict[str, float]:
        return {key: m.quote(self.loss(m)) for key, m in USUAL.items() if m.task == task}

    def summary(self, metric: Metric) -> dict[str, Any]:
        """The usual scores, and `metric` as a loss (`value`) and as quoted (`score`)."""
        value, usual = self.loss(metric), self.usual_scores(metric.task)
        return {"rows": len(self.rows), **usual, "value": value, "score": metric.quote(value)}

    def coverage(self, margin: np.ndarray) -> float:
        """The share of targets within `margin` of their predictions."""
        return float((np.abs(self.truth - self.scores.T) <= margin).mean())

    def take(self, index: np.ndarray) -> "HeldOut":
        return HeldOut(
            self.truth[index],
            self.scores[:, index],
            self.weights[index],
            self.rows[index],
            self.calibration,
        )
