"""Which rows each fold trains on and holds out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hpo.core.describing import digest
from hpo.core.errors import InputError

Split = tuple[np.ndarray, np.ndarray]  # The positions of the training rows and the held-out rows.


@dataclass(frozen=True)
class Folds:
    """The held-out rows of each fold.

    `trains` is None where the folds partition the rows, and each trains on all the others.
    """

    n_rows: int
    tests: Sequence[np.ndarray]
    trains: Sequence[np.ndarray] | None = None
    groups_per_fold: float = math.inf  # This is the median, where the rows come in groups.
    leave_one_group_out: bool = False  # This is what cv="loo" means where there are groups.

    def __len__(self) -> int:
        return len(self.tests)

    @property
    def leave_one_out(self) -> bool:
        """Whether each row is a fold of its own."""
        return self.trains is None and len(self) == self.n_rows

    @cached_property
    def held_out(self) -> np.ndarray:
        """The held-out rows of all folds, concatenated."""
        return np.concatenate(self.tests)

    @cached_property
    def fold_of(self) -> np.ndarray:
        """The fold that holds out each row. It is defined only where `trains` is None."""
        fold_of = np.empty(self.n_rows, np.intp)
        fold_of[self.held_out] = np.repeat(np.arange(len(self)), [len(t) for t in self.tests])
        return fold_of

    @property
    def max_train_size(self) -> int:
        """The most rows that a fold trains on."""
        if self.trains is None:
            return self.n_rows - min(map(len, self.tests))
        return max(map(len, self.trains))

    def get_train(self, fold: int) -> np.ndarray:
        """Return the positions of the rows that `fold` trains on."""
        return np.flatnonzero(self.fold_of != fold) if self.trains is None else self.trains[fold]

    def restrict_to(self, index: np.ndarray) -> "Folds":
        """Return the same folds on the subsample `index`, so that groups and order hold there."""
        new_positions = np.full(self.n_rows, -1)
        new_positions[index] = np.arange(len(index))

        def renumber(rows: np.ndarray) -> np.ndarray:
            positions = new_positions[rows]
            return positions[positions >= 0]

        tests = [renumber(test) for test in self.tests]
        if self.trains is None:
            return replace(self, n_rows=len(index), tests=[test for test in tests if len(test)])
        splits = zip(map(renumber, self.trains), tests, strict=True)
        usable = [(train, test) for train, test in splits if len(train) and len(test)]
        return replace(build_folds(usable, len(index)), groups_per_fold=self.groups_per_fold)

    def count_groups(self, groups: np.ndarray | None) -> "Folds":
        """Return these folds with `groups_per_fold` filled in."""
        if groups is None:
            return self
        counts = [len(set(groups[test])) for test in self.tests]
        return replace(self, groups_per_fold=float(np.median(counts)))

    def compute_digest(self) -> str:
        """Return a digest by which a resumed run knows its folds."""
        sizes = np.array([len(test) for test in self.tests])
        numbers = np.concatenate([self.held_out, sizes, *(self.trains or ())])
        return digest([numbers.astype(np.int64)], 12)


def build_folds(splits: Sequence[Split], n_rows: int) -> Folds:
    """Check a list of splits, and note whether they partition the rows."""
    if not splits or not all(len(train) and len(test) for train, test in splits):
        raise InputError("A fold has no training rows or no held-out rows. Use fewer folds.")
    trains = [train for train, _ in splits]
    tests = [test for _, test in splits]
    is_partition = (np.bincount(np.concatenate(tests), minlength=n_rows) == 1).all()
    for train, test in splits:
        uses = np.bincount(np.concatenate([train, test]), minlength=n_rows)
        if uses.max() > 1 and np.isin(test, train).any():
            raise InputError("A fold trains on rows that it holds out. Keep the two apart.")
        is_partition &= (uses == 1).all()
    return Folds(n_rows, tests, None if is_partition else trains)
