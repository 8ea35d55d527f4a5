"""Making the folds, once for all candidates, and the split that sets test rows aside.

The usual folds are scikit-learn's, row for row, but made here: importing it takes longer than
tuning a small table.
"""

import copy
import warnings
from numbers import Integral, Real
from typing import Any

import numpy as np

from hpo.core.errors import InputError, check_whole
from hpo.core.folds import Folds, Split, folds_from


def make_folds(
    cv: Any,
    y: np.ndarray,
    stratify: bool,
    seed: int,
    groups: np.ndarray | None = None,
    ordered: bool = False,
    repeats: int = 1,
    quick: bool = False,
) -> Folds:
    """Folds from a number, "loo", a scikit-learn splitter, or a list of (train, test) rows.

    `quick` balances the classes of 100 groups or more only by each group's first row.
    """
    n, repeats = len(y), check_whole("cv_repeats", repeats)
    if isinstance(cv, Integral) and not ordered:
        rounds = [(seed + 7919 * repeat) % 2**32 for repeat in range(repeats)]
        many = 99 if quick else 500
        splits = [split for s in rounds for split in _k_fold(int(cv), y, stratify, s, groups, many)]
        return folds_from(splits, n)
    if repeats > 1:
        raise InputError("cv_repeats needs a number of shuffled folds. Leave it out, or set cv=5.")
    if isinstance(cv, Integral):
        _check_count(int(cv), n - 1, "rows")
        size, every = n // (int(cv) + 1), np.arange(n)  # as TimeSeriesSplit
        cuts = range(n - int(cv) * size, n, size)
        return folds_from([_apart(every[:c], every[c : c + size], groups) for c in cuts], n)
    if _is_leave_one_out(cv):
        if ordered:
            raise InputError("Leave-one-out would train on the future. Give a number of folds.")
        if groups is None:
            return Folds(n, list(np.arange(n)[:, None]))
        from sklearn.model_selection import LeaveOneGroupOut

        cv = LeaveOneGroupOut()
    splits = _users_splits(cv, y, seed, groups)
    for train, test in splits:
        if ordered and len(train) and len(test) and train.max() > test.min():
            raise InputError("These folds train on the future. Give a number of folds instead.")
        if groups is not None and np.isin(groups[test], groups[train]).any():
            raise InputError("These folds split a group. Give a number of folds, or GroupKFold.")
    return folds_from(splits, n)


def hold_out(
    y: np.ndarray,
    stratify: bool,
    share: float,
    seed: int,
    groups: np.ndarray | None = None,
    ordered: bool = False,
) -> Split:
    """Training and test rows, both in their original order. Every class keeps a training row."""
    if not isinstance(share, Real) or not 0 < share < 1:
        raise InputError(f"The test size is {share!r}. Give a share such as 0.2, or 0 for no test.")
    n = len(y)
    if ordered:
        cut = n - max(1, round(share * n))
        return _apart(np.arange(cut), np.arange(cut, n), groups)
    unit = np.arange(n) if groups is None else np.unique(groups, return_inverse=True)[1]
    first = np.unique(unit, return_index=True)[1]
    if len(first) < 3:
        raise InputError(f"There are {len(first)} groups: too few to set some aside for a test.")
    strata = np.unique(y[first], return_inverse=True)[1] if stratify else np.zeros(len(first), int)
    # Shuffle each class, lay the classes end to end, and take units at even steps.
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(first))
    order = order[np.argsort(_by_appearance(strata)[order], kind="stable")]
    count = min(max(1, round(share * len(order))), len(order) - 2)
    chosen = np.zeros(len(order), bool)
    chosen[order[((np.arange(count) + rng.random()) * len(order) / count).astype(int)]] = True
    if stratify:
        for label in np.setdiff1d(y, y[~chosen[unit]]):
            chosen[unit[np.argmax(y == label)]] = False
    if not chosen.any():
        raise InputError("There are too few rows to set some aside. Use a test size of 0.")
    return np.flatnonzero(~chosen[unit]), np.flatnonzero(chosen[unit])


def subsample(y: np.ndarray, classes: int, size: int, seed: int, floor: int = 0) -> np.ndarray:
    """About `size` rows in order, stratified, with at least `floor` of each class that has them."""
    order = np.random.default_rng(seed).permutation(len(y))
    if not classes:
        return np.sort(order[:size])
    members = [order[y[order] == code] for code in range(classes)]
    quotas = [max(floor, 1, round(size * len(rows) / len(y))) for rows in members]
    return np.sort(
        np.concatenate([rows[:quota] for rows, quota in zip(members, quotas, strict=True)])
    )


def _by_appearance(codes: np.ndarray) -> np.ndarray:
    """Each class as the row where it first appears, so that its name cannot change a split."""
    return np.unique(codes, return_index=True)[1][codes]


def _is_leave_one_out(cv: Any) -> bool:
    if isinstance(cv, str):
        return cv.lower() == "loo"
    from sklearn.model_selection import LeaveOneOut

    return isinstance(cv, LeaveOneOut)


def _k_fold(
    k: int, y: np.ndarray, stratify: bool, seed: int, groups: Any, many: int
) -> list[Split]:
    if groups is None:
        _check_count(k, len(y), "rows")
        fold_of = _dealt(k, y, stratify, seed)
    else:
        _, first, unit = np.unique(groups, return_index=True, return_inverse=True)
        _check_count(k, len(first), "groups")
        if len(first) <= many and stratify and np.bincount(y).max() >= k:
            return _balanced_groups(k, y, unit, seed)
        fold_of = _dealt(k, y[first], stratify, seed)[unit]
    return [(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)) for fold in range(k)]


def _dealt(k: int, y: np.ndarray, stratify: bool, seed: int) -> np.ndarray:
    """The fold of each row, as by a shuffled StratifiedKFold or, failing that, KFold."""
    rng, fold_of = np.random.RandomState(seed), np.empty(len(y), int)
    in_turn = np.arange(len(y)) % k
    if not stratify or np.bincount(y).max() < k:
        fold_of[rng.permutation(len(y))] = np.sort(in_turn)
        return fold_of
    # Lay the classes end to end, deal the folds in turn, and shuffle them within each class.
    classes = _by_appearance(np.unique(y, return_inverse=True)[1])
    order = np.argsort(classes, kind="stable")
    runs = np.split(in_turn, np.flatnonzero(np.diff(classes[order])) + 1)
    fold_of[order] = np.concatenate([rng.permutation(np.sort(run)) for run in runs])
    return fold_of


def _balanced_groups(k: int, y: np.ndarray, unit: np.ndarray, seed: int) -> list[Split]:
    """Better balanced than dealing the groups, but slow on many."""
    from sklearn.model_selection import StratifiedGroupKFold

    # Its own shuffle is faulty in scikit-learn 1.6.
    groups = np.argsort(np.random.RandomState(seed).permutation(unit.max() + 1))[unit]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        splits = StratifiedGroupKFold(k).split(y, y, groups)
        return [(train, test) for train, test in splits if len(test)]


def _check_count(k: int, available: int, what: str) -> None:
    if not 2 <= k <= available:
        raise InputError(
            f"Cannot make {k} folds of {available} {what}. Set cv to at least 2, and to no more "
            f"than the number of {what}."
        )


def _apart(train: np.ndarray, test: np.ndarray, groups: np.ndarray | None) -> Split:
    """In time order, a group that reaches into the test rows leaves the training rows."""
    if groups is not None:
        train = train[~np.isin(groups[train], groups[test])]
    if not len(train):
        raise InputError(
            "No earlier rows are left to train on once groups are kept apart. "
            "Use either groups or time order."
        )
    return train, test


def _users_splits(cv: Any, y: np.ndarray, seed: int, groups: np.ndarray | None) -> list[Split]:
    try:
        if hasattr(cv, "get_n_splits"):
            if getattr(cv, "random_state", 0) is None:
                cv = copy.copy(cv)
                cv.random_state = seed
            cv = cv.split(np.empty((len(y), 1)), y[:, 0] if y.shape[1:] == (1,) else y, groups)
        every = np.arange(len(y))
        return [(every[train], every[test]) for train, test in cv]
    except (TypeError, ValueError, IndexError) as error:
        raise InputError(
            f'cv gave no folds ({error}). Give a number, "loo", a scikit-learn splitter that suits '
            "the data, or a list of (train, test) row numbers."
        ) from None
