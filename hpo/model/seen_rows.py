"""Which rows a model was trained on, so that a score on them is not taken for a test."""

from dataclasses import dataclass

import numpy as np
from pandas.util import hash_array

from hpo.core.rows import split_slice

MOST = 5_000


@dataclass(frozen=True)
class SeenRows:
    """The lowest hashes of the encoded rows. They are a sample, and any file's rows up to the same
    hash are a sample of that file, so the share can be told without keeping them all."""

    hashes: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray) -> "SeenRows":
        return cls(np.unique(_hashes(matrix))[:MOST].copy())

    def joined(self, matrix: np.ndarray) -> "SeenRows":
        return SeenRows(np.union1d(self.hashes, _hashes(matrix))[:MOST])

    def among(self, matrix: np.ndarray) -> np.ndarray:
        """How many of these encoded rows are training rows, and how many could be checked."""
        hashes = _hashes(matrix)
        checked = hashes if len(self.hashes) < MOST else hashes[hashes <= self.hashes[-1]]
        places = self.hashes.searchsorted(checked).clip(max=len(self.hashes) - 1)
        return np.array([(self.hashes[places] == checked).sum(), len(checked)])


def _hashes(matrix: np.ndarray) -> np.ndarray:
    factors = hash_array(np.arange(1, matrix.shape[1] + 1)) | np.uint64(1)
    found = np.empty(len(matrix), np.uint64)
    for block in split_slice(slice(0, len(matrix)), max(1, 2**16 // matrix.shape[1])):
        cells = matrix[block].astype(np.float64) + 0.0  # which makes −0 into 0
        cells[np.isnan(cells)] = np.inf
        found[block] = hash_array(cells.ravel()).reshape(cells.shape) @ factors
    return found
