"""The way back from a model of the target's logarithm to the target's own units.

The exponential of a predicted logarithm lies near the median, which is below the mean. So it is
multiplied by a factor that makes the held-out predictions add up to the held-out targets. This is
the ratio estimator of Snowdon (1991), which assumes no distribution of the errors.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

# One wild cell can send an exponential anywhere. So a prediction stays within this factor of the
# training targets' range, which few new targets leave.
PREDICTION_REACH = 2.0
# The interval of a row far from the training rows must be wide, but it must also be finite.
BOUND_REACH = 10.0


@dataclass(frozen=True)
class LogTarget:
    """Turns predicted logarithms into predictions. The fields are a model file's arrays.

    Attributes
    ----------
    smallest, largest : ndarray of shape (n_targets,)
        The range of the training targets.
    factors : ndarray of shape (n_targets,)
        The correction of the bias.
    usual_prediction : ndarray of shape (n_targets,)
        The median of the held-out predictions.
    corrects_bias : ndarray of shape ()
        False for a robust model, whose mean would bring back the outliers that it ignores.
    """

    smallest: np.ndarray
    largest: np.ndarray
    factors: np.ndarray
    usual_prediction: np.ndarray
    corrects_bias: np.ndarray

    @classmethod
    def from_targets(cls, y: np.ndarray, corrects_bias: bool = True) -> Self:
        """Return the uncalibrated map for training targets of shape (n_rows, n_targets)."""
        return cls(
            smallest=y.min(axis=0),
            largest=y.max(axis=0),
            factors=np.ones(y.shape[1]),
            usual_prediction=np.median(y, axis=0),
            corrects_bias=np.asarray(corrects_bias),
        )

    def __call__(self, logs: np.ndarray) -> np.ndarray:
        """Return the predictions for a predictor's outputs, of shape (..., n_targets)."""
        return self._exponentiate(logs + np.log(self.factors))

    @property
    def prediction_limits(self) -> np.ndarray:
        """The least and the greatest prediction, of shape (2, n_targets)."""
        return np.array([self.smallest / PREDICTION_REACH, self.largest * PREDICTION_REACH])

    @property
    def bound_limits(self) -> np.ndarray:
        """The least and the greatest end of an interval, of shape (2, n_targets)."""
        return np.array([self.smallest / BOUND_REACH, self.largest * BOUND_REACH])

    def widen(self, y: np.ndarray) -> Self:
        """Return the map of a model that has also learned these targets."""
        smallest = np.minimum(self.smallest, y.min(axis=0))
        return replace(self, smallest=smallest, largest=np.maximum(self.largest, y.max(axis=0)))

    def calibrate(self, logs: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Self:
        """Fit the factors to held-out outputs and targets, both of shape (n_rows, n_targets)."""
        uncorrected = self._exponentiate(logs)
        factors = (weights @ y) / (weights @ uncorrected) if self.corrects_bias else self.factors
        return replace(
            self, factors=factors, usual_prediction=factors * np.median(uncorrected, axis=0)
        )

    def compute_bounds(
        self, predictions: np.ndarray, log_margins: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the ends of intervals that reach `log_margins` to each side on the log scale."""
        logs = np.log(predictions)
        lower, upper = np.exp(
            np.clip([logs - log_margins, logs + log_margins], *np.log(self.bound_limits))
        )
        return lower, upper

    def _exponentiate(self, logs: np.ndarray) -> np.ndarray:
        return np.exp(logs.clip(*np.log(self.prediction_limits)))
