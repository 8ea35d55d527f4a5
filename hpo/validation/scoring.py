"""From held-out scores to a value and a selection."""

from itertools import pairwise

import numpy as np

from hpo.core.folds import Folds
from hpo.core.rows import Rows
from hpo.validation.metrics import Metric, smooth_loss

# Far below any difference between two error rates, and far above their rounding.
TIE_BREAK = 1e-10


class Scorer:
    """The value is the mean over folds. Where a fold cannot define the metric, as a single row
    cannot define RMSE, or a fold without a rare class its recall, it is taken over all at once."""

    def __init__(self, rows: Rows, folds: Folds, metric: Metric, smooth: bool) -> None:
        self.metric, self.smooth, self.classes = metric, smooth, rows.classes
        self.y = rows.y[folds.held_out]
        self.weights = (
            np.ones(len(self.y)) if rows.weights is None else rows.weights[folds.held_out]
        )
        ends = np.cumsum([0, *map(len, folds.tests)]).tolist()
        self.spans = [slice(*pair) for pair in pairwise(ends)]
        self.pooled = folds.leave_one_out or not all(map(self._defines_metric, self.spans))
        if self.pooled:
            self.spans = [slice(None)]
        balanced = Rows(self.y, self.y, rows.classes, self.weights).weighted(metric.class_weight)
        self.smooth_weights = self.weights if balanced.weights is None else balanced.weights

    def _defines_metric(self, span: slice) -> bool:
        y = self.y[span][self.weights[span] > 0]
        if not len(y) or not self.metric.by_class:
            return bool(len(y))
        return len(np.unique(y)) == self.classes if self.classes else bool(np.ptp(y, axis=0).all())

    def __call__(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The value and the selection of each fit. Both are NaN for scores that are not finite."""
        finite = np.isfinite(scores).all(axis=(1, 2))
        values, selections = np.full((2, len(scores)), np.nan)
        if finite.any():
            scores = scores if finite.all() else scores[finite]
            losses = [
                self.metric.loss(self.y[s], scores[..., s], self.weights[s]) for s in self.spans
            ]
            values[finite] = selections[finite] = sum(losses) / len(losses)
            if self.classes:
                smooth = smooth_loss(self.y, scores, self.smooth_weights)
                selections[finite] = smooth if self.smooth else values[finite] + TIE_BREAK * smooth
        return values, selections
