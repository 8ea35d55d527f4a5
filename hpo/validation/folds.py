"""Making the folds, once for all trials, and the split that sets test rows aside.

The usual folds are scikit-learn's, row for row. They are made here because importing it takes
longer than tuning a small table.
"""

import copy
import warnings
from numbers import Integral, Real
from typing import Any

import numpy as np

from hpo.core.errors import InputError, check_whole
from hpo.core.folds import Folds, Split, build_folds
from hpo.core.options.interface import spell_option

# The seeds of repeated folds lie a prime apart, so that runs with neighbouring seeds share none.
REPEAT_SEED_STEP = 7919
# Balancing the classes of the folds group by group is slow. With more groups than this, each group
# counts as the class of its first row. Groups that nobody asked for get less of that time.
MAX_BALANCED_GROUPS = 500
MAX_BALANCED_INFERRED_GROUPS = 99


def make_folds(
    cv: Any,
    y: np.ndarray,
    stratify: bool,
    seed: int,
    groups: np.ndarray | None = None,
    ordered: bool = False,
    repeats: int = 1,
    inferred_groups: bool = False,
) -> Folds:
    """Make folds from a number, "loo", a scikit-learn splitter, or a list of (train, test) rows."""
    n_rows = len(y)
    repeats = check_whole("cv_repeats", repeats)
    if isinstance(cv, Integral) and not ordered:
        max_balanced = MAX_BALANCED_INFERRED_GROUPS if inferred_groups else MAX_BALANCED_GROUPS
        splits = []
        for repeat in range(repeats):
            repeat_seed = (seed + REPEAT_SEED_STEP * repeat) % 2**32
            splits += _split_k_fold(int(cv), y, stratify, repeat_seed, groups, max_balanced)
        return build_folds(splits, n_rows)
    if repeats > 1:
        raise InputError(
            f"{spell_option('cv_repeats')} needs a number of shuffled folds. Leave it out, or set "
            f"{spell_option('cv', 5)}."
        )
    if isinstance(cv, Integral):
        return build_folds(_split_in_time(int(cv), n_rows, groups), n_rows)
    if _is_leave_one_out(cv):
        if ordered:
            raise InputError("Leave-one-out would train on the future. Give a number of folds.")
        return _leave_one_out(n_rows, groups)

    splits = _read_splits(cv, y, seed, groups)
    for train, test in splits:
        if ordered and len(train) and len(test) and train.max() > test.min():
            raise InputError("These folds train on the future. Give a number of folds instead.")
        if groups is not None and np.isin(groups[test], groups[train]).any():
            raise InputError("These folds split a group. Give a number of folds, or GroupKFold.")
    return build_folds(splits, n_rows)


def hold_out(
    y: np.ndarray,
    stratify: bool,
    test_size: float,
    seed: int,
    groups: np.ndarray | None = None,
    ordered: bool = False,
) -> Split:
    """Return training and test rows, in their original order. Every class keeps a training row."""
    if not isinstance(test_size, Real) or not 0 < test_size < 1:
        raise InputError(
            f"The test size is {test_size!r}. Give a share such as 0.2, or 0 for no test."
        )
    n_rows = len(y)
    if ordered:
        cut = n_rows - max(1, round(test_size * n_rows))
        return _keep_groups_apart(np.arange(cut), np.arange(cut, n_rows), groups)

    # Without groups, each row is a group of its own.
    group_of = np.arange(n_rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    first_rows = np.unique(group_of, return_index=True)[1]
    n_groups = len(first_rows)
    if n_groups < 3:
        raise InputError(f"There are {n_groups} groups: too few to set some aside for a test.")
    strata = (
        np.unique(y[first_rows], return_inverse=True)[1] if stratify else np.zeros(n_groups, int)
    )

    # Shuffle each class, lay the classes end to end, and take groups at even steps.
    rng = np.random.default_rng(seed)
    order = rng.permutation(n_groups)
    order = order[np.argsort(_code_by_appearance(strata)[order], kind="stable")]
    n_test = min(max(1, round(test_size * n_groups)), n_groups - 2)
    steps = ((np.arange(n_test) + rng.random()) * n_groups / n_test).astype(int)
    is_test = np.zeros(n_groups, bool)
    is_test[order[steps]] = True
    if stratify:
        for untrained_label in np.setdiff1d(y, y[~is_test[group_of]]):
            is_test[group_of[np.argmax(y == untrained_label)]] = False
    if not is_test.any():
        raise InputError("There are too few rows to set some aside. Use a test size of 0.")
    return np.flatnonzero(~is_test[group_of]), np.flatnonzero(is_test[group_of])


def draw_subsample(
    y: np.ndarray, n_classes: int, n_rows: int, seed: int, min_per_class: int = 0
) -> np.ndarray:
    """Return the sorted positions of about `n_rows` random rows, stratified by class."""
    order = np.random.default_rng(seed).permutation(len(y))
    if not n_classes:
        return np.sort(order[:n_rows])
    samples = []
    for code in range(n_classes):
        members = order[y[order] == code]
        quota = max(min_per_class, 1, round(n_rows * len(members) / len(y)))
        samples.append(members[:quota])
    return np.sort(np.concatenate(samples))


def _code_by_appearance(codes: np.ndarray) -> np.ndarray:
    """Code each class by the row where it first appears, so that its name cannot change a split."""
    return np.unique(codes, return_index=True)[1][codes]


def _is_leave_one_out(cv: object) -> bool:
    if isinstance(cv, str):
        return cv.lower() == "loo"
    from sklearn.model_selection import LeaveOneOut

    return isinstance(cv, LeaveOneOut)


def _leave_one_out(n_rows: int, groups: np.ndarray | None) -> Folds:
    """Make a fold of each row or, as LeaveOneGroupOut does, of each group."""
    if groups is None:
        return Folds(n_rows, list(np.arange(n_rows)[:, None]))
    _, group_of, group_sizes = np.unique(groups, return_inverse=True, return_counts=True)
    _check_n_folds(2, len(group_sizes), "groups")
    tests = np.split(np.argsort(group_of, kind="stable"), group_sizes.cumsum()[:-1])
    return Folds(n_rows, tests, leave_one_group_out=True)


def _split_in_time(n_folds: int, n_rows: int, groups: np.ndarray | None) -> list[Split]:
    """Split as TimeSeriesSplit does: each fold trains on all the rows before its own."""
    _check_n_folds(n_folds, n_rows - 1, "rows")
    fold_size = n_rows // (n_folds + 1)
    rows = np.arange(n_rows)
    cuts = range(n_rows - n_folds * fold_size, n_rows, fold_size)
    return [_keep_groups_apart(rows[:cut], rows[cut : cut + fold_size], groups) for cut in cuts]


def _split_k_fold(
    n_folds: int,
    y: np.ndarray,
    stratify: bool,
    seed: int,
    groups: np.ndarray | None,
    max_balanced_groups: int,
) -> list[Split]:
    if groups is None:
        _check_n_folds(n_folds, len(y), "rows")
        fold_of = _deal_folds(n_folds, y, stratify, seed)
    else:
        _, first_rows, group_of = np.unique(groups, return_index=True, return_inverse=True)
        _check_n_folds(n_folds, len(first_rows), "groups")
        if len(first_rows) <= max_balanced_groups and stratify and np.bincount(y).max() >= n_folds:
            return _split_balanced_groups(n_folds, y, group_of, seed)
        fold_of = _deal_folds(n_folds, y[first_rows], stratify, seed)[group_of]
    return [
        (np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold))
        for fold in range(n_folds)
    ]


def _deal_folds(n_folds: int, y: np.ndarray, stratify: bool, seed: int) -> np.ndarray:
    """Return the fold of each row, as by a shuffled StratifiedKFold or, failing that, KFold."""
    rng = np.random.RandomState(seed)
    fold_of = np.empty(len(y), int)
    in_turn = np.arange(len(y)) % n_folds
    if not stratify or np.bincount(y).max() < n_folds:
        fold_of[rng.permutation(len(y))] = np.sort(in_turn)
        return fold_of
    # Lay the classes end to end, deal the folds in turn, and shuffle them within each class.
    classes = _code_by_appearance(np.unique(y, return_inverse=True)[1])
    order = np.argsort(classes, kind="stable")
    folds_by_class = np.split(in_turn, np.flatnonzero(np.diff(classes[order])) + 1)
    fold_of[order] = np.concatenate([rng.permutation(np.sort(folds)) for folds in folds_by_class])
    return fold_of


def _split_balanced_groups(
    n_folds: int, y: np.ndarray, group_of: np.ndarray, seed: int
) -> list[Split]:
    from sklearn.model_selection import StratifiedGroupKFold

    # The groups are shuffled here, since its own shuffle is faulty in scikit-learn 1.6.
    new_numbers = np.argsort(np.random.RandomState(seed).permutation(group_of.max() + 1))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        splits = StratifiedGroupKFold(n_folds).split(y, y, new_numbers[group_of])
        return [(train, test) for train, test in splits if len(test)]


def _check_n_folds(n_folds: int, available: int, unit: str) -> None:
    if not 2 <= n_folds <= available:
        raise InputError(
            f"Cannot make {n_folds} folds of {available} {unit}. Set {spell_option('cv')} to at "
            f"least 2, and to no more than the number of {unit}."
        )


def _keep_groups_apart(train: np.ndarray, test: np.ndarray, groups: np.ndarray | None) -> Split:
    """In time order, a group that reaches into the test rows leaves the training rows."""
    if groups is not None:
        train = train[~np.isin(groups[train], groups[test])]
    if not len(train):
        raise InputError(
            "No earlier rows are left to train on once groups are kept apart. "
            "Use either groups or time order."
        )
    return train, test


def _read_splits(cv: Any, y: np.ndarray, seed: int, groups: np.ndarray | None) -> list[Split]:
    """Return the splits of the user's splitter or list. A splitter without a seed gets ours."""
    try:
        if hasattr(cv, "get_n_splits"):
            if getattr(cv, "random_state", 0) is None:
                cv = copy.copy(cv)
                cv.random_state = seed
            flat_y = y[:, 0] if y.shape[1:] == (1,) else y
            cv = cv.split(np.empty((len(y), 1)), flat_y, groups)
        rows = np.arange(len(y))
        return [(rows[train], rows[test]) for train, test in cv]
    except (TypeError, ValueError, IndexError) as error:
        raise InputError(
            f'cv gave no folds ({error}). Give a number, "loo", a scikit-learn splitter that suits '
            "the data, or a list of (train, test) row numbers."
        ) from None
