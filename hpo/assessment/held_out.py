"""Scores on rows that tuning never saw."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hpo.core.errors import InputError
from hpo.data.labels import NO_LABEL
from hpo.model.fitted import FittedModel
from hpo.validation.calibration import Calibration
from hpo.validation.metrics import USUAL_METRICS, Metric, make_cost_metric


@dataclass(frozen=True)
class HeldOut:
    """A model's scores beside the true targets.

    Attributes
    ----------
    truth : ndarray of shape (rows,) or (rows, targets)
        Class codes, or regression targets. All labels that the model does not know are one further
        class.
    scores : ndarray of shape (outputs, rows)
    weights : ndarray of shape (rows,)
    rows : ndarray of shape (rows,)
        The index of each row among those that were given, of which some may have had no target.
    calibration : Calibration or None
        What turns a classifier's scores into probabilities.
    costs : ndarray of shape (classes,) or None
        The cost of misclassifying a row of each class, if the user gave class weights.
    """

    truth: np.ndarray
    scores: np.ndarray
    weights: np.ndarray
    rows: np.ndarray
    calibration: Calibration | None = None
    costs: np.ndarray | None = None

    @classmethod
    def from_scores(
        cls,
        model: FittedModel,
        scores: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray | None = None,
    ) -> "HeldOut":
        """Pair a model's scores (rows, outputs) with `y`. Rows without a target are left out."""
        if model.classes is None:
            truth = np.asarray(y, float).reshape(len(y), -1)
            rows = np.flatnonzero(~np.isnan(truth).any(axis=1))
        else:
            codes = model.encode_labels(np.asarray(y))
            truth = np.where(codes < 0, len(model.classes), codes)
            rows = np.flatnonzero(codes != NO_LABEL)
        if weights is None:
            weights = np.ones(len(y))
        if not weights[rows].any():
            raise InputError("No test row has a label and a weight. Fill in the target column.")
        return cls(
            truth=truth[rows],
            scores=scores[rows].T,
            weights=weights[rows],
            rows=rows,
            calibration=model.calibration,
            costs=model.costs,
        )

    def loss(self, metric: Metric, weights: np.ndarray | None = None) -> float:
        """Return the metric's loss, or NaN if it is undefined. `weights` multiply the rows' own."""
        weights = self.weights if weights is None else self.weights * weights
        outputs = self.scores
        if metric.probabilities:
            assert self.calibration is not None
            outputs = self.calibration(outputs.T).T
        try:
            with np.errstate(all="ignore"):
                return float(metric.loss(self.truth, outputs[None], weights)[0])
        except (ValueError, ArithmeticError):  # A user's metric may be undefined on these rows.
            return np.nan

    def compute_usual_scores(self, task: str) -> dict[str, float]:
        """Return the scores that every report of this task gives, by their keys in result.json."""
        scores = {
            key: metric.quote(self.loss(metric))
            for key, metric in USUAL_METRICS.items()
            if metric.task == task
        }
        if self.costs is not None:
            scores["cost"] = self.loss(make_cost_metric(self.costs))
        return scores

    def summary(self, metric: Metric) -> dict[str, Any]:
        """Return the usual scores, and `metric` as a loss ("value") and as quoted ("score")."""
        loss = self.loss(metric)
        usual = self.compute_usual_scores(metric.task)
        return {"rows": len(self.rows), **usual, "value": loss, "score": metric.quote(loss)}

    def coverage(self, lower: np.ndarray, upper: np.ndarray) -> float:
        """Return the share of regression targets that lie within their bounds."""
        return float(((lower <= self.truth) & (self.truth <= upper)).mean())

    def number_units(self, groups: np.ndarray | None) -> np.ndarray:
        """Number the independent units from 0, by row: the `groups` that `rows` indexes, if any."""
        keys = self.rows if groups is None else groups[self.rows]
        return np.unique(keys, return_inverse=True)[1]

    def join(self, other: "HeldOut") -> "HeldOut":
        """Return these rows and then the other's, which the same model scored, numbered anew."""
        return replace(
            self,
            truth=np.concatenate([self.truth, other.truth]),
            scores=np.hstack([self.scores, other.scores]),
            weights=np.concatenate([self.weights, other.weights]),
            rows=np.arange(len(self.rows) + len(other.rows)),
        )

    def take(self, index: np.ndarray) -> "HeldOut":
        """Return the rows that a mask or an array of indices picks."""
        return HeldOut(
            truth=self.truth[index],
            scores=self.scores[:, index],
            weights=self.weights[index],
            rows=self.rows[index],
            calibration=self.calibration,
            costs=self.costs,
        )
