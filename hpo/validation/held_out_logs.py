"""Held-out outputs of a model of the logarithm, turned into predictions fold by fold.

The final model takes its limits and its correction of the bias from all the rows. A fold takes its
limits from its training rows, and its correction from the held-out rows that are not its own.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from hpo.core.folds import Folds
from hpo.core.rows import Rows
from hpo.data.log_target import PREDICTION_REACH


class HeldOutLogs:
    """Does for the held-out rows of `folds` what a `LogTarget` does for new rows."""

    def __init__(self, rows: Rows, folds: Folds, corrects_bias: bool) -> None:
        smallest, largest = _find_training_ranges(rows.y, folds)
        sizes = [len(test) for test in folds.tests]
        limits = [smallest / PREDICTION_REACH, largest * PREDICTION_REACH]
        self._log_limits = np.repeat(np.log(limits), sizes, axis=1)
        self._corrects_bias = corrects_bias

        if len(folds) == 1:  # The halves of a single fold correct each other.
            folds = replace(folds, tests=np.array_split(folds.held_out, 2))
        self._fold_sizes = [len(test) for test in folds.tests]
        held_out = folds.held_out
        places = np.arange(len(held_out))
        fold_numbers = np.repeat(np.arange(len(folds)), self._fold_sizes)
        self._weights = np.ones(len(held_out)) if rows.weights is None else rows.weights[held_out]
        # Repeated folds hold a row out several times, so sums are first taken by row.
        self._sum_by_row = csr_array((self._weights, (held_out, places)), (len(rows), len(places)))
        self._sum_by_fold = csr_array(
            (np.ones(len(places)), (fold_numbers, held_out)), (len(folds), len(rows))
        )
        has_weight = self._sum_by_row @ np.ones(len(places)) > 0
        self._has_other_rows = self._sum_by_fold @ has_weight < has_weight.sum()
        self._true_sums = self._sum_other_rows(rows.y[held_out])

    def __call__(self, logs: np.ndarray) -> np.ndarray:
        """Return the predictions for held-out outputs, of shape (..., n_held_out, n_targets)."""
        uncorrected = np.exp(logs.clip(*self._log_limits))
        if not self._corrects_bias:
            return uncorrected
        predicted_sums = self._sum_other_rows(uncorrected)
        factors = np.ones_like(predicted_sums)
        np.divide(self._true_sums, predicted_sums, out=factors, where=self._has_other_rows[:, None])
        corrected = logs + np.repeat(np.log(factors), self._fold_sizes, axis=-2)
        return np.exp(corrected.clip(*self._log_limits))

    def _sum_other_rows(self, values: np.ndarray) -> np.ndarray:
        """Return for each fold the weighted sum of the values of the rows that are not its own."""
        by_place = np.moveaxis(values, -2, 0)
        by_row = self._sum_by_row @ by_place.reshape(len(by_place), -1)
        sums = by_row.sum(axis=0) - self._sum_by_fold @ by_row
        return np.moveaxis(sums.reshape(-1, *by_place.shape[1:]), 0, -2)


def _find_training_ranges(y: np.ndarray, folds: Folds) -> np.ndarray:
    """Return the range of the targets that each fold trains on, as (2, n_folds, n_targets)."""
    ranges = np.repeat([[y.min(axis=0)], [y.max(axis=0)]], len(folds), axis=1)
    narrower = np.arange(len(folds))
    if folds.trains is None:  # There may be as many folds as rows, but few hold out an extreme.
        narrower = folds.fold_of[np.append(y.argmin(axis=0), y.argmax(axis=0))]
    for fold in narrower.tolist():
        trained_on = y[folds.get_train(fold)]
        ranges[:, fold] = trained_on.min(axis=0), trained_on.max(axis=0)
    return ranges
