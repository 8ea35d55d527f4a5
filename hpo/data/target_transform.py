"""The map between the user's target and the target that a model is fitted to.

`Dataset.y` and a model's scores are on the model's scale. Whatever is shown to the user, or scored
in the user's units, goes through `inverse_transform` first. An ordinary table has the identity, so
a caller never needs to ask which transform it holds.
"""

from dataclasses import dataclass
from typing import Protocol, TypeAlias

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

    def choose_baseline(self, make_constant_scores: np.ndarray) -> np.ndarray:
        """Return the scores, on the model's scale, of the baseline that uses no feature.

        `make_constant_scores` always predict the training mean or the majority class. The result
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

    def choose_baseline(self, make_constant_scores: np.ndarray) -> np.ndarray:
        return make_constant_scores

    def take(self, rows: RowSelection) -> "IdentityTransform":
        return self


@dataclass(frozen=True)
class DifferenceTransform:
    """The model is fitted to the change from the last observed value, as in a forecast."""

    last_observed: np.ndarray  # Shape (n_rows,): the latest value known when each row is predicted.

    def transform(self, values: np.ndarray) -> np.ndarray:
        return values - self._broadcast_to(values)

    def inverse_transform(self, values: np.ndarray) -> np.ndarray:
        return values + self._broadcast_to(values)

    def choose_baseline(self, make_constant_scores: np.ndarray) -> np.ndarray:
        """Predict no change, which is the persistence forecast."""
        return np.zeros_like(make_constant_scores)

    def take(self, rows: RowSelection) -> "DifferenceTransform":
        return DifferenceTransform(self.last_observed[rows])

    def _broadcast_to(self, values: np.ndarray) -> np.ndarray:
        return self.last_observed if values.ndim == 1 else self.last_observed[:, None]
