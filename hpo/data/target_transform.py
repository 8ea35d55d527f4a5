"""The map between the user's target and the target that a model is fitted to.

`Dataset.y` and a model's scores are on the model's scale. Whatever is shown to the user, or scored
in the user's units, goes through `inverse_transform` first if it is a true value, and through
`to_predictions` if it is a score. An ordinary table has the identity, so a caller never needs to
ask which transform it holds.
"""

from dataclasses import dataclass, replace
from typing import Protocol, Self, TypeAlias

import numpy as np

RowSelection: TypeAlias = np.ndarray | slice


class TargetTransform(Protocol):
    """An invertible map of the target. It need not be linear, and may differ from row to row.

    Values have shape (n_rows,) or (n_rows, n_targets), with one entry for each row that the
    transform belongs to. For only some of those rows, call `take` first.
    """

    def transform(self, values: np.ndarray) -> np.ndarray:
        """Map values in the user's units to the model's scale, keeping their shape."""

    def inverse_transform(self, values: np.ndarray) -> np.ndarray:
        """Map values on the model's scale to the user's units, keeping their shape."""

    def to_predictions(self, scores: np.ndarray) -> np.ndarray:
        """Map a model's scores to predictions in the user's units, keeping their shape."""

    def choose_baseline(self, constant_scores: np.ndarray) -> np.ndarray:
        """Return the scores, on the model's scale, of the baseline that uses no feature.

        `constant_scores` always predict the training mean or the majority class. The result
        has their shape.
        """

    def take(self, rows: RowSelection) -> "TargetTransform":
        """Return the transform of the selected rows."""


@dataclass(frozen=True)
class IdentityTransform:
    """The model is fitted to the target as the user gave it."""

    def transform(self, values: np.ndarray) -> np.ndarray:
        return values

    def inverse_transform(self, values: np.ndarray) -> np.ndarray:
        return values

    def to_predictions(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def choose_baseline(self, constant_scores: np.ndarray) -> np.ndarray:
        return constant_scores

    def take(self, rows: RowSelection) -> "IdentityTransform":
        return self


@dataclass(frozen=True)
class SeriesTransform:
    """A forecast's model is fitted to the change from the last observed value, or to the level."""

    last_observed: np.ndarray  # Shape (n_rows,): the latest value known when each row is predicted.
    level: bool = False
    rests_at_zero: bool = False

    @property
    def offset(self) -> np.ndarray:
        """What is subtracted from each row's target, and from the past values that it sees."""
        return np.zeros_like(self.last_observed) if self.level else self.last_observed

    @property
    def floor(self) -> np.ndarray:
        """The least forecast of each row. A series that has gone below 0 after all has none."""
        return np.where(self.rests_at_zero & (self.last_observed >= 0), 0.0, -np.inf)

    def transform(self, values: np.ndarray) -> np.ndarray:
        return (values.T - self.offset).T

    def inverse_transform(self, values: np.ndarray) -> np.ndarray:
        return (values.T + self.offset).T

    def to_predictions(self, scores: np.ndarray) -> np.ndarray:
        return np.maximum(scores.T + self.offset, self.floor).T

    def choose_baseline(self, constant_scores: np.ndarray) -> np.ndarray:
        """Predict no change, which is the persistence forecast."""
        return np.zeros_like(constant_scores) + self.transform(self.last_observed)

    def take(self, rows: RowSelection) -> Self:
        return replace(self, last_observed=self.last_observed[rows])
