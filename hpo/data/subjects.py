"""The column that says whom each row was measured on, so that a score is one on new subjects."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hpo.data.columns import (
    ID,
    MIN_SUBJECTS,
    TEXT,
    Column,
    is_measurement_name,
    is_subject_name,
    is_whole,
)

_REPLICATE_SUFFIX = re.compile(r"[ _./#-]+[a-z]{0,6}\d+$", re.I)  # As in S01_1 or S01-rep2.
_SUFFIX_SAMPLE_SIZE = 20  # This many texts must have that suffix before all of them are stripped.
# With more subjects for each row than this, too few ids recur for the groups to matter.
_MAX_SUBJECTS_PER_ROW = 0.98
# A column that is not known to hold ids must form many small groups. Few large groups are the
# levels of an ordinary feature. A group may exceed the largest size if there are more groups than
# it has rows.
_MIN_UNNAMED_SUBJECTS = 10
_MIN_MEAN_GROUP_SIZE = 1.8
_MAX_MEAN_GROUP_SIZE = 50
# Subjects are numbered with few holes: at least this share of the numbers in their range is used.
_MIN_USED_SHARE = 0.8
# Groups have one label each if chance would give at least this many rows another label than their
# group's, and at most this share of that number have one.
_MIN_CHANCE_MISMATCHES = 5
_MAX_MISMATCH_RATIO = 0.05


@dataclass(frozen=True)
class Subjects:
    """The column that holds the subjects, and the subject of each row."""

    column: int
    codes: np.ndarray  # These count from 0. A row without an id is a subject of its own.

    @property
    def count(self) -> int:
        """The number of subjects."""
        return int(self.codes.max()) + 1


def find_subjects(
    columns: dict[int, Column], names: list[str], y: np.ndarray, classify: bool
) -> Subjects | None:
    """Find ids that recur, or a column that cuts the rows into many small groups of one label.

    Of several, a name such as `patient` wins, and then the one with the fewest subjects.
    """
    labels = pd.factorize(y.reshape(len(y), -1)[:, 0])[0]
    features = [j for j, column in columns.items() if not column.exclusion_reason]
    candidates = []
    for j, column in columns.items():
        if features == [j]:  # The only feature must stay one.
            continue
        for codes, is_id in _list_groupings(column, names[j]):
            n_groups = int(codes.max()) + 1
            if not MIN_SUBJECTS <= n_groups <= _MAX_SUBJECTS_PER_ROW * len(y):
                continue
            if not (is_id or _are_many_small_groups(n_groups, len(y))):
                continue
            is_pure = _has_one_label_per_group(codes, labels)
            if classify and is_pure and n_groups < 2 * (labels.max() + 1):
                # This is another name for the class, which no other subject's rows would cover.
                continue
            if is_id or (is_pure and _is_order_arbitrary(codes, column, y, classify)):
                candidates.append(Subjects(j, codes))

    def rank(subjects: Subjects) -> tuple[bool, int, int]:
        return not is_subject_name(names[subjects.column]), subjects.count, subjects.column

    return min(candidates, key=rank, default=None)


def _are_many_small_groups(n_groups: int, n_rows: int) -> bool:
    if n_groups < _MIN_UNNAMED_SUBJECTS:
        return False
    return _MIN_MEAN_GROUP_SIZE <= n_rows / n_groups <= max(_MAX_MEAN_GROUP_SIZE, n_groups)


def _list_groupings(column: Column, name: str) -> Iterator[tuple[np.ndarray, bool]]:
    """Yield each way in which a column may group the rows, and whether it is known to be ids."""
    values = column.values
    if isinstance(values, pd.Categorical) and column.exclusion_reason in ("", ID, TEXT):
        if len(values.categories) < (
            MIN_SUBJECTS if column.exclusion_reason else _MIN_UNNAMED_SUBJECTS
        ):
            return
        yield _renumber(values.codes), column.exclusion_reason == ID
        texts = values.categories.astype(str)
        sample = texts[:: len(texts) // _SUFFIX_SAMPLE_SIZE + 1]
        if all(_REPLICATE_SUFFIX.search(text) for text in sample):
            stems = pd.Series([_REPLICATE_SUFFIX.sub("", text) for text in texts])
            stem_codes = np.append(pd.factorize(stems)[0], -1)  # A missing id stays -1.
            yield _renumber(stem_codes[values.codes]), is_subject_name(name)
    elif not isinstance(values, np.ndarray):
        return
    elif column.exclusion_reason == ID:
        yield _renumber(pd.factorize(values)[0]), True
    elif not column.exclusion_reason and is_whole(values):
        if not _MIN_UNNAMED_SUBJECTS - 1 <= np.ptp(values) < len(values) / 2:
            return
        numbers = (values - values.min()).astype(np.intp)
        is_used = np.bincount(numbers) > 0
        if is_used.mean() >= _MIN_USED_SHARE and not is_measurement_name(name):
            yield (is_used.cumsum() - 1)[numbers], False


def _renumber(codes: np.ndarray) -> np.ndarray:
    """Return codes that count from 0, with a new one for each row whose code is negative."""
    return pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]


def _find_first_rows(codes: np.ndarray) -> np.ndarray:
    """Return the first row of each group, of shape (n_groups,)."""
    first_rows = np.empty(codes.max() + 1, np.intp)
    first_rows[codes[::-1]] = np.arange(len(codes))[::-1]  # The last assignment wins.
    return first_rows


def _has_one_label_per_group(codes: np.ndarray, labels: np.ndarray) -> bool:
    """Return whether rows share their group's label, where chance would have many differ."""
    first_rows = _find_first_rows(codes)
    chance_of_mismatch = 1 - np.sum((np.bincount(labels) / len(labels)) ** 2)
    n_expected = (len(codes) - len(first_rows)) * chance_of_mismatch
    if n_expected < _MIN_CHANCE_MISMATCHES:
        return False
    n_mismatches = np.sum(labels != labels[first_rows][codes])
    return bool(n_mismatches <= _MAX_MISMATCH_RATIO * n_expected)


def _is_order_arbitrary(codes: np.ndarray, column: Column, y: np.ndarray, classify: bool) -> bool:
    """Return whether the target ignores the column's order, as it must if numbers name subjects.

    Neighbouring groups must differ by more than half as much as two random groups would.
    """
    if not isinstance(column.values, np.ndarray):
        return True
    targets = y.reshape(len(y), -1)[_find_first_rows(codes), 0]
    if classify:
        shares = np.unique(targets, return_counts=True)[1] / len(targets)
        return bool(np.mean(targets[1:] != targets[:-1]) > 0.5 * (1 - shares @ shares))
    # The mean squared difference of two random groups is twice the variance.
    return bool(np.mean(np.diff(targets) ** 2) > targets.var())
