"""What new rows hold that training did not: categories, and numbers far out of range."""

from collections.abc import Mapping

import numpy as np

from hpo.core.words import format_count, format_list
from hpo.data.images.features import ImageFeatures
from hpo.data.preprocess import FittedPipeline
from hpo.data.schema import Schema

# A value this many training spreads from the training centre suggests other units. A lower limit
# would catch smaller factors, but would also warn of data that has merely shifted.
_FAR_SPREADS = 20
# Units are the same all through a table, so its first rows are enough to check them.
_UNIT_CHECK_ROWS = 1_000


def describe_unfamiliar(
    encoder: Schema | ImageFeatures, transform: FittedPipeline, matrix: np.ndarray
) -> list[str]:
    """Return the notes on the far numbers and the new categories among these encoded rows."""
    if not isinstance(encoder, Schema):
        return []
    return check_units(encoder, transform, matrix) + describe_unseen(encoder.count_unseen(matrix))


def check_units(schema: Schema, transform: FittedPipeline, matrix: np.ndarray) -> list[str]:
    """Return a note on the columns in which most encoded values lie far from those of training."""
    preprocessing = transform.preprocessing
    if not preprocessing.scale.size:
        return []
    numbers = transform.correct_spectra(matrix[:_UNIT_CHECK_ROWS]).take(
        preprocessing.numeric, axis=1
    )
    is_far = np.abs(numbers - preprocessing.shift) > _FAR_SPREADS * preprocessing.scale
    if not is_far.any():
        return []
    is_mostly_far = 2 * is_far.sum(axis=0) > np.isfinite(numbers).sum(axis=0)
    names = [schema.names[j] for j in preprocessing.numeric[is_mostly_far]]
    if not names:
        return []
    return [f"Most values of {format_list(names)} are far from those in training. Check the units."]


def describe_unseen(counts: Mapping[str, int]) -> list[str]:
    """Return a note for each column, given the number of its cells with a new category."""
    return [
        f"Column {name!r} has a category not seen in training in {format_count(n_cells, 'row')}."
        for name, n_cells in counts.items()
    ]
