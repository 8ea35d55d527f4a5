"""The one way from raw rows into a trained model.

A block of a file and a Python caller's arguments both become `RawRows`. `encode_rows` turns those
into what the model scores and learns from. `Intake` does that for each block of a file, and
collects what the user should be told about it.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hpo.core.errors import InputError
from hpo.data.images.features import BlankImageError
from hpo.data.reading.raw_rows import MissingCodes, RawRows, TargetsLike
from hpo.data.schema import Schema, find_names, has_names
from hpo.model.fitted import FittedModel
from hpo.model.unfamiliar import check_units


@dataclass(frozen=True)
class EncodedRows:
    """Rows in the model's terms, in which no missing-value code is left."""

    matrix: np.ndarray  # The shape is (rows, features), as from `FittedModel.encoded`.
    y: np.ndarray | None  # These are labels as written, or floats. None or NaN is a missing one.
    weights: np.ndarray | None

    def find_labelled(self) -> np.ndarray:
        """Return a mask of the rows that have all their targets."""
        if self.y is None:
            return np.zeros(len(self.matrix), bool)
        return ~pd.isna(self.y).reshape(len(self.y), -1).any(axis=1)

    def take(self, rows: np.ndarray) -> "EncodedRows":
        return EncodedRows(
            matrix=self.matrix[rows],
            y=None if self.y is None else self.y[rows],
            weights=None if self.weights is None else self.weights[rows],
        )


def encode_rows(model: FittedModel, rows: RawRows) -> EncodedRows:
    """Match the columns of the features and targets, encode them, and mask the missing values."""
    matrix = model.encoded(rows.X)
    y = None if rows.y is None else _encode_targets(model, rows.y, len(matrix))
    weights = None if rows.weights is None else np.asarray(rows.weights, float)
    if weights is not None and weights.shape != (len(matrix),):
        raise InputError("Give each row one sample weight, of zero or more.")
    return EncodedRows(matrix=matrix, y=y, weights=weights)


class Intake:
    """Encodes the consecutive blocks of one source, and collects the notes on them."""

    def __init__(self, model: FittedModel) -> None:
        self.model = model
        self.n_rows = 0
        self.notes: list[str] = []
        self.unseen: Counter[str] = Counter()  # This counts each column's cells of a new category.

    def encode(self, block: RawRows) -> EncodedRows:
        """Encode the source's next block."""
        with count_rows_from(self.n_rows):
            rows = encode_rows(self.model, block)
        encoder = self.model.encoder
        if isinstance(encoder, Schema):
            if self.n_rows == 0:
                self.notes += check_units(encoder, self.model.transform, rows.matrix)
            self.unseen.update(encoder.count_unseen(rows.matrix))
        self.notes += block.notes
        self.n_rows += len(rows.matrix)
        return rows


@contextmanager
def count_rows_from(n_earlier_rows: int) -> Iterator[None]:
    """Make an error about a row of a block say where that block begins in its source."""
    try:
        yield
    except BlankImageError as error:
        raise BlankImageError([n_earlier_rows + index for index in error.indices]) from None
    except InputError as error:
        if n_earlier_rows == 0:
            raise
        raise InputError(f"Counting on from row {n_earlier_rows:,}: {error}") from None


def _encode_targets(model: FittedModel, targets: TargetsLike, n_rows: int) -> np.ndarray:
    """Return the targets as an array of shape (rows,) or (rows, targets)."""
    y = _align_targets(model, targets, n_rows)
    if len(y) != n_rows or not n_rows:
        raise InputError(f"X has {n_rows:,} rows and y {len(y):,}. Give each row a target.")
    if model.classes is None:
        try:
            y = np.where(pd.isna(y), np.nan, y).astype(float)
        except (TypeError, ValueError):
            raise InputError("The model is a regression. Give its targets as numbers.") from None
    return MissingCodes.from_layout(model.layout).mask_targets(y)


def _align_targets(model: FittedModel, targets: TargetsLike, n_rows: int) -> np.ndarray:
    """Put several targets in the training order, by their names where they have some.

    The targets of a single row may come as a flat sequence.
    """
    names = tuple(model.layout.get("targets", ()))
    if names and n_rows == 1 and isinstance(targets, pd.Series):
        targets = targets.to_frame().T
    if names and isinstance(targets, pd.DataFrame) and has_names(targets):
        targets = targets.iloc[:, find_names(names, [str(name) for name in targets.columns])]
    y = np.atleast_1d(np.asarray(targets))
    n_targets = 1 if model.abs_residuals is None else model.abs_residuals.shape[1]
    if n_rows == 1 and n_targets > 1 and y.shape == (n_targets,):
        return y[None]
    return y
