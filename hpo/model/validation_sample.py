"""Out-of-fold scores that stay with a model, as the standard by which new rows are judged."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hpo.data.diagnostics import sample_rows

# More rows would judge a very rare class better, and make the model file larger.
_MAX_ROWS = 5_000


@dataclass(frozen=True)
class ValidationSample:
    """Rows of the last validation. The field names are those of the arrays in a model file."""

    truth: np.ndarray  # These are class codes (rows,), or regression targets (rows, targets).
    scores: np.ndarray  # The shape is (rows, outputs).
    weights: np.ndarray

    @classmethod
    def draw(cls, truth: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> Self:
        """Keep the rows that have a weight, or a random sample of them if they are many."""
        rows = np.flatnonzero(weights > 0)
        rows = rows[sample_rows(len(rows), _MAX_ROWS)]
        return cls(truth[rows], scores[rows], weights[rows])
