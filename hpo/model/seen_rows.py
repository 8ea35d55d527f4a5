"""Which rows a model was trained on, so that a score on them is not taken for a test."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pandas.util import hash_array

from hpo.core.rows import split_slice

# At 8 bytes each, the hashes add at most 40 kB to a model file.
MAX_HASHES = 5_000
# Rows are hashed in blocks of about this many cells, which keeps the temporary copies small.
_CELLS_PER_BLOCK = 2**16


@dataclass(frozen=True)
class SeenRows:
    """The lowest hashes of the encoded training rows, in rising order.

    They are a random sample of the training rows. The rows of any other table whose hashes lie in
    the same range are a random sample of that table. So the share of its rows that the model was
    trained on can be estimated without keeping every hash.
    """

    hashes: np.ndarray

    @classmethod
    def from_matrix(cls, matrix: np.ndarray) -> Self:
        """Remember the encoded rows of `matrix`, whose shape is (rows, features)."""
        return cls(np.unique(_hash_rows(matrix))[:MAX_HASHES].copy())

    def add(self, matrix: np.ndarray) -> "SeenRows":
        """Return a copy that remembers the encoded rows of `matrix` too."""
        return SeenRows(np.union1d(self.hashes, _hash_rows(matrix))[:MAX_HASHES])

    def count_matches(self, matrix: np.ndarray) -> tuple[int, int]:
        """Return how many encoded rows are training rows, and how many could be checked."""
        hashes = _hash_rows(matrix)
        if len(self.hashes) >= MAX_HASHES:  # Nothing is known about higher hashes.
            hashes = hashes[hashes <= self.hashes[-1]]
        positions = self.hashes.searchsorted(hashes).clip(max=len(self.hashes) - 1)
        return int((self.hashes[positions] == hashes).sum()), len(hashes)


def _hash_rows(matrix: np.ndarray) -> np.ndarray:
    """Return a 64-bit hash of each row: the sum of its cells' hashes, weighted by column."""
    n_rows, n_columns = matrix.shape
    # An odd factor is invertible modulo 2⁶⁴, so the product loses none of a cell's hash.
    column_factors = hash_array(np.arange(1, n_columns + 1)) | np.uint64(1)
    hashes = np.empty(n_rows, np.uint64)
    for block in split_slice(slice(0, n_rows), max(1, _CELLS_PER_BLOCK // n_columns)):
        # Equal cells must have equal bits. Adding 0 turns −0 into 0, and NaN has many forms.
        cells = matrix[block].astype(np.float64) + 0.0
        cells[np.isnan(cells)] = np.inf
        hashes[block] = hash_array(cells.ravel()).reshape(cells.shape) @ column_factors
    return hashes
