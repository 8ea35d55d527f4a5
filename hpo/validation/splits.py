"""The folds and the test split of a data set, with its groups, time order and forecast horizon."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from hpo.core.errors import InputError
from hpo.core.folds import Folds, Split
from hpo.core.method import GROUPS_IN_CLOSED_FORM
from hpo.data.dataset import Dataset
from hpo.data.labels import CLASSIFICATION
from hpo.validation.folds import hold_out, make_folds
from hpo.validation.options import Options

MIN_FORECAST_FOLD_ROWS = 10  # A fit on fewer rows says little about the model of all of them.
_NO_EARLIER_ROWS = (
    "The horizon leaves too few earlier rows to train on. Use a shorter one, a smaller test or a "
    "longer series."
)


def make_dataset_folds(
    dataset: Dataset, options: Options, y: np.ndarray, cv: Any, seed: int
) -> Folds:
    """Return the folds that `cv` asks for. `y` holds class codes, or the regression targets."""
    ordered = bool(options.ordered)
    stratify = dataset.task == CLASSIFICATION
    cv, groups = _reconcile_inferred_groups(dataset, cv, ordered)
    if ordered and dataset.newest_first:
        # The folds are made for the reversed table, and their rows are numbered back.
        positions = np.arange(len(y))[::-1]
        if isinstance(cv, list | tuple):
            cv = [(positions[train], positions[test]) for train, test in cv]
        folds = make_folds(cv, y[::-1], stratify, seed, _reverse(groups), True, options.cv_repeats)
        return Folds(
            n_rows=len(y),
            tests=[positions[test] for test in folds.tests],
            trains=[positions[folds.get_train(fold)] for fold in range(len(folds))],
        )

    folds = make_folds(
        cv, y, stratify, seed, groups, ordered, options.cv_repeats, dataset.may_infer_groups
    )
    if dataset.forecast_gap:
        trains = [
            _drop_unobserved(dataset, folds.get_train(fold), test)
            for fold, test in enumerate(folds.tests)
        ]
        # The horizon may leave the first folds next to nothing to train on.
        kept = [fold for fold, train in enumerate(trains) if len(train) >= MIN_FORECAST_FOLD_ROWS]
        if not kept:
            raise InputError(_NO_EARLIER_ROWS)
        return Folds(len(y), [folds.tests[fold] for fold in kept], [trains[fold] for fold in kept])
    if options.method < GROUPS_IN_CLOSED_FORM:
        return replace(folds, leave_one_group_out=False)
    return folds


def split_dataset(dataset: Dataset, options: Options, test_size: float) -> Split:
    """Return the positions of the training rows and the test rows, in the table's own order."""
    y = dataset.y
    stratify = dataset.task == CLASSIFICATION
    ordered = bool(options.ordered)
    if ordered and dataset.newest_first:
        groups = _reverse(dataset.groups)
        train, test = hold_out(y[::-1], stratify, test_size, options.seed, groups, ordered)
        return len(y) - 1 - train[::-1], len(y) - 1 - test[::-1]
    train, test = hold_out(y, stratify, test_size, options.seed, dataset.groups, ordered)
    if dataset.forecast_gap:
        train = _drop_unobserved(dataset, train, test)
        if len(train) <= MIN_FORECAST_FOLD_ROWS:
            raise InputError(_NO_EARLIER_ROWS)
    return train, test


def _reconcile_inferred_groups(
    dataset: Dataset, cv: Any, ordered: bool
) -> tuple[Any, np.ndarray | None]:
    """Return `cv` and the groups. Groups that were only inferred never block the user's folds."""
    groups = dataset.groups
    if groups is None or not dataset.may_infer_groups:
        return cv, groups
    if isinstance(cv, Integral):
        n_groups = len(pd.unique(groups))
        return int(cv) if ordered else min(int(cv), max(2, n_groups)), groups
    respects_groups = isinstance(cv, str) or "Group" in type(cv).__name__
    return cv, groups if respects_groups else None


def _drop_unobserved(dataset: Dataset, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Return the training rows whose targets are known when the first test row is forecast."""
    return train[train < test.min() - dataset.forecast_gap]


def _reverse(groups: np.ndarray | None) -> np.ndarray | None:
    return None if groups is None else groups[::-1]
