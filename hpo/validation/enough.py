"""How much of the folds is validated where one fit is costly, as one in cells is."""

from dataclasses import replace

import numpy as np

from hpo.core.folds import Folds
from hpo.core.rows import Rows
from hpo.validation.folds import subsample

SCORED_ROWS, SCORED_OF_A_CLASS = 1_400, 20
# A larger table is validated on a sample, so that the search costs the same at any size.
SAMPLED_ROWS, SAMPLED_OF_A_CLASS = 125_000, 1_000


def limit_folds(folds: Folds, rows: Rows, seed: int) -> Folds:
    """The last folds, which in time order have the most rows to train on."""
    count = next((n for n in range(1, len(folds)) if _suffice(folds, rows, n)), len(folds))
    share = max(SAMPLED_ROWS / len(rows), SAMPLED_OF_A_CLASS / _rarest(rows.y, rows.n_classes))
    if count == len(folds) and share >= 1:
        return folds
    trains, tests = [folds.train(fold) for fold in range(len(folds))[-count:]], folds.tests[-count:]
    if share < 1:
        kept = np.zeros(len(rows), bool)
        kept[subsample(rows.y, rows.n_classes, round(share * len(rows)), seed)] = True
        trains, tests = ([part[kept[part]] for part in parts] for parts in (trains, tests))
    return replace(folds, tests=tests, trains=trains)


def _suffice(folds: Folds, rows: Rows, count: int) -> bool:
    y = rows.y[np.concatenate(folds.tests[-count:])]
    covered = _rarest(y, rows.n_classes) >= SCORED_OF_A_CLASS or len(y) >= 10 * SCORED_ROWS
    return len(y) >= SCORED_ROWS and covered


def _rarest(y: np.ndarray, classes: int) -> int:
    return max(1, int(np.bincount(y, minlength=classes).min())) if classes else len(y)
