"""The column that names whom each row was measured on, so that a score is one on new subjects."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hpo.data.columns import ID, MIN_SUBJECTS, Column, ColumnValues, is_subject_name

_REPLICATE_SUFFIX = re.compile(r"[ _./#-]+[a-z]{0,6}\d+$", re.I)  # As in S01_1 or S01-rep2.
_SUFFIX_SAMPLE_SIZE = 20  # This many texts must have that suffix before all of them are stripped.
# With more ids for each row than this, too few of them recur to matter.
_MAX_IDS_PER_ROW = 0.98


@dataclass(frozen=True)
class Subjects:
    """The name of the column that holds the subjects, and the subject of each row."""

    name: str
    codes: np.ndarray  # These count from 0. A row without an id is a subject of its own.

    @property
    def count(self) -> int:
        """The number of subjects."""
        return int(self.codes.max()) + 1


def find_subjects(columns: list[Column], names: list[str]) -> Subjects | None:
    """Find recurring ids under a name such as `patient`. Of several, the fewest subjects win."""
    candidates = [
        Subjects(name, codes)
        for column, name in zip(columns, names, strict=True)
        if column.exclusion_reason == ID and column.values is not None and is_subject_name(name)
        for codes in (number_ids(column.values), number_stems(column.values))
        if codes is not None and codes.max() + 1 >= MIN_SUBJECTS and ids_recur(codes)
    ]
    return min(candidates, key=lambda subjects: subjects.count, default=None)


def ids_recur(codes: np.ndarray) -> bool:
    """Return whether enough rows share their code with another to move a score."""
    return bool(np.count_nonzero(np.bincount(codes)) <= _MAX_IDS_PER_ROW * len(codes))


def number_ids(values: ColumnValues) -> np.ndarray:
    """Return a code from 0 for each row. A row without a value gets a code of its own."""
    return _renumber(pd.factorize(values)[0])


def number_stems(values: ColumnValues) -> np.ndarray | None:
    """Return a code for the stem of each id like S01_1, or None if the ids are not of that form."""
    if not isinstance(values, pd.Categorical):
        return None
    texts = values.categories.astype(str)
    sample = texts[:: len(texts) // _SUFFIX_SAMPLE_SIZE + 1]
    if not all(_REPLICATE_SUFFIX.search(text) for text in sample):
        return None
    stems = pd.Series([_REPLICATE_SUFFIX.sub("", text) for text in texts])
    stem_codes = np.append(pd.factorize(stems)[0], -1)  # A missing id stays -1.
    if stem_codes.max() + 1 < MIN_SUBJECTS:  # In lot-1, lot-2 and so on, the number is the id.
        return None
    return _renumber(stem_codes[values.codes])


def _renumber(codes: np.ndarray) -> np.ndarray:
    """Return codes that count from 0, with a new one for each row whose code is negative."""
    return pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]
