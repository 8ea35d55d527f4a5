"""From held-out scores to a value and a selection."""

from itertools import pairwise

import numpy as np

from hpo.core.folds import Folds
from hpo.core.rows import ClassWeight, Rows, class_weights
from hpo.validation.calibration import Calibration, calibrate
from hpo.validation.metrics import Metric, overlap, smooth_loss

# Far below any difference between two error rates, and far above their rounding.
TIE_BREAK = 1e-10
# In a smaller fold, RMSE comes out too low and R² far too low.
FEWEST_ROWS, FEWEST_GROUPS = 10, 20
RARE_ROWS, RARE_SHARE = 30, 0.05


class Scorer:
    """The value is the mean over folds. Where a fold is too small for the metric, as a few rows or
    subjects are for R², or one without a rare class for recall, it is taken over all at once."""

    def __init__(
        self,
        rows: Rows,
        folds: Folds,
        metric: Metric,
        smooth: bool,
        class_weight: ClassWeight = None,
    ) -> None:
        self.metric, self.smooth, self.classes = metric, smooth, rows.n_classes
        self.y = rows.y[folds.held_out]
        self.weights = (
            np.ones(len(self.y)) if rows.weights is None else rows.weights[folds.held_out]
        )
        ends = np.cumsum([0, *map(len, folds.tests)]).tolist()
        self.spans = [slice(*pair) for pair in pairwise(ends)]
        self.pooled = folds.leave_one_out or not all(map(self._defines_metric, self.spans))
        few = np.median(np.diff(ends)) < FEWEST_ROWS or folds.groups < FEWEST_GROUPS
        self.small_folds = bool(few and not rows.n_classes and not self.pooled)
        self.pooled |= self.small_folds
        # Mistakes hardly tell fits apart where so few can be made, so the ranking counts as well.
        fewest = (
            np.bincount(self.y[self.weights > 0], minlength=2).min() if rows.n_classes == 2 else 0
        )
        self.rare = bool(smooth and 1 < fewest < min(RARE_ROWS, RARE_SHARE * len(self.y)))
        self.priors = class_weights(class_weight, rows.counts()) if rows.n_classes else np.empty(0)
        if self.pooled:
            self.spans = [slice(None)]
        balanced = Rows(self.y, self.y, rows.n_classes, self.weights).weighted(metric.class_weight)
        self.smooth_weights = self.weights if balanced.weights is None else balanced.weights

    def calibration(self, scores: np.ndarray) -> Calibration:
        """From one fit's held-out scores (outputs, rows)."""
        return calibrate(scores.T, self.y, self.weights, self.priors)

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
            judged = scores
            if self.metric.probabilities:
                judged = np.array([self.calibration(fit)(fit.T).T for fit in scores])
            losses = [
                self.metric.loss(self.y[s], judged[..., s], self.weights[s]) for s in self.spans
            ]
            values[finite] = selections[finite] = sum(losses) / len(losses)
            if self.classes:
                smooth = smooth_loss(self.y, scores, self.smooth_weights)
                if self.rare:
                    smooth = smooth + overlap(self.y, scores, self.weights)
                selections[finite] = smooth if self.smooth else values[finite] + TIE_BREAK * smooth
        return values, selections
