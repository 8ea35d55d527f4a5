"""LIBSVM's sparse text: a label, then index:value for each feature that is not 0."""

import io
import re
from collections.abc import Iterator
from typing import IO, TYPE_CHECKING

import numpy as np

from hpo.core.errors import InputError
from hpo.data import limits
from hpo.data.formats.raw import RawTable, TrainingHints

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_PAIR = re.compile(r"\d+:[^\s:,;]+")
# The start of a line is enough to tell the format, and a line may have thousands of pairs.
_SAMPLE_WORDS = 20
# In fewer rows, a feature could count 1, 2, 3 by chance.
_MIN_KERNEL_ROWS = 4


def is_libsvm(lines: list[str]) -> bool:
    """Return whether most lines hold only pairs after their first word.

    A row of zeros is a label alone, and does not vote.
    """
    votes = []
    for line in lines:
        words = line.partition("#")[0].split()[1:_SAMPLE_WORDS]
        if words:
            votes.append(all(_PAIR.fullmatch(word) or word.startswith("qid:") for word in words))
    return sum(votes) > len(votes) / 2


def read(file: IO[str], expected: TrainingHints) -> Iterator[RawTable]:
    """Yield the file as one dense block, with the labels in its last column."""
    rows = _read_rows(file)
    matrix, labels = _parse_rows(rows)
    if _is_precomputed_kernel(matrix):
        raise InputError(
            "This LIBSVM file holds a precomputed kernel: 0:N numbers its rows, and the rest are "
            "similarities. hpo computes its own kernels, so pass the file of features."
        )
    file_base = 1 if matrix.indices.min(initial=1) > 0 else 0
    if expected.base is None:
        base = file_base
        n_features = max(matrix.shape[1] - base, expected.features, 1)
    else:
        # Features past the last that a LIBSVM training file mentions were 0 in all of its rows.
        base = expected.base
        n_features = expected.features
    if file_base < base:
        raise InputError(
            "This file counts its features from 0, and the training file counted from 1. "
            "Save both in the same way."
        )
    limits.check_shape(len(rows), n_features + 1)
    matrix.resize(len(rows), n_features + base)
    yield RawTable(
        columns=[*matrix[:, base:].toarray(order="F").T, labels],
        lines=np.array(list(rows)),
        unit="line",
        names=("",) * n_features + ("label",),
        target=n_features,
        base=base,
    )


def _read_rows(file: IO[str]) -> dict[int, str]:
    """Return the rows by line number, without comments. A row without a label gets NaN."""
    rows = {}
    for line_number, line in enumerate(file, 1):
        row = line.partition("#")[0].strip()
        if row:
            starts_with_pair = ":" in row.split(None, 1)[0]
            rows[line_number] = f"nan {row}" if starts_with_pair else row
    return rows


def _is_precomputed_kernel(matrix: "csr_matrix") -> bool:
    """Return whether feature 0 numbers the rows, and the other features form a square."""
    n_rows, n_columns = matrix.shape
    if n_rows < _MIN_KERNEL_ROWS or n_columns != n_rows + 1:
        return False
    return bool((matrix[:, [0]].toarray()[:, 0] == np.arange(n_rows) + 1).all())


def _parse_rows(rows: dict[int, str]) -> tuple["csr_matrix", np.ndarray]:
    """Return the features (n_rows, n_indices) and the labels (n_rows,).

    scikit-learn does not say which row is wrong, so the first such row is found by bisection.
    """
    from sklearn.datasets import load_svmlight_file

    try:
        return load_svmlight_file(io.BytesIO("\n".join(rows.values()).encode()), zero_based=True)
    except (ValueError, OverflowError) as error:
        numbered_rows = list(rows.items())
        if len(numbered_rows) > 1:
            middle = len(numbered_rows) // 2
            _parse_rows(dict(numbered_rows[:middle]))
            _parse_rows(dict(numbered_rows[middle:]))
        raise InputError(
            f"In line {numbered_rows[0][0]}, a LIBSVM row cannot be read ({error}). It should be a "
            "number for the label, then index:value pairs with rising indices."
        ) from None
