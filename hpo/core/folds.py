"""Which rows each fold trains on and holds out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hpo.core.describing import digest
from hpo.core.errors import InputError

Split = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Folds:
    """The held-out rows of each fold. `trains` is None where each fold trains on all the others."""

    rows: int
    tests: Sequence[np.ndarray]
    trains: Sequence[np.ndarray] | None = None
    groups: float = math.inf  # in a typical fold, where the rows come in groups

    def __len__(self) -> int:
        return len(self.tests)

    @property
    def leave_one_out(self) -> bool:
        return self.trains is None and len(self) == self.rows

    @cached_property
    def held_out(self) -> np.ndarray:
        """The held-out rows of all folds, end to end."""
        return np.concatenate(self.tests)

    @cached_property
    def fold_of(self) -> np.ndarray:
        """The fold that holds out each row. Only where `trains` is None."""
        folds = np.empty(self.rows, np.intp)
        folds[self.held_out] = np.repeat(np.arange(len(self)), [len(test) for test in self.tests])
        return folds

    def train(self, fold: int) -> np.ndarray:
        return np.flatnonzero(self.fold_of != fold) if self.trains is None else self.trains[fold]

    def largest_train(self) -> int:
        if self.trains is None:
            return self.rows - min(map(len, self.tests))
        return max(map(len, self.trains))

    def within(self, index: np.ndarray) -> "Folds":
        """The same folds on a subsample, so that groups and time order still hold there."""
        place = np.full(self.rows, -1)
        place[index] = np.arange(len(index))
        tests = [_placed(place, test) for test in self.tests]
        if self.trains is None:
            return Folds(len(index), [test for test in tests if len(test)], None, self.groups)
        splits = zip((_placed(place, train) for train in self.trains), tests, strict=True)
        kept = folds_from([(a, b) for a, b in splits if len(a) and len(b)], len(index))
        return replace(kept, groups=self.groups)

    def counting(self, groups: np.ndarray | None) -> "Folds":
        if groups is None:
            return self
        return replace(self, groups=np.median([len(set(groups[test])) for test in self.tests]))

    def digest(self) -> str:
        parts = [self.held_out, np.array([len(test) for test in self.tests]), *(self.trains or ())]
        return digest([np.concatenate(parts).astype(np.int64)], 12)


def _placed(place: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return place[rows][place[rows] >= 0]


def folds_from(splits: Sequence[Split], n: int) -> Folds:
    if not splits or not all(len(train) and len(test) for train, test in splits):
        raise InputError("A fold has no training rows or no held-out rows. Use fewer folds.")
    trains, tests = [train for train, _ in splits], [test for _, test in splits]
    counts = [np.bincount(np.concatenate(split), minlength=n) for split in splits]
    for (train, test), count in zip(splits, counts, strict=True):
        if count.max() > 1 and np.isin(test, train).any():
            raise InputError("A fold trains on rows that it holds out. Keep the two apart.")
    once = [*counts, np.bincount(np.concatenate(tests), minlength=n)]
    return Folds(n, tests, None if all((count == 1).all() for count in once) else trains)
