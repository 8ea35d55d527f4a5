"""The checks on what a table has for each row beside its features: target, groups and weights."""

import numpy as np
import pandas as pd

from hpo.core.errors import InputError
from hpo.data import limits
from hpo.data.columns import make_cell_locator
from hpo.data.labels import CLASSIFICATION, FEW_CLASSES
from hpo.data.parsing import convert_to_cells, format_as_cell, read_numbers


def check_per_row(
    values: object, n_rows: int, subject: str, *, allow_2d: bool = False
) -> np.ndarray:
    """Return an array with an entry for each row, or raise if any is missing or infinite.

    The shape is (n_rows,), or with `allow_2d` also (n_rows, n_columns). `subject` starts the error
    messages.
    """
    if hasattr(values, "toarray"):
        raise InputError(f"{subject} is sparse. Pass its .toarray().")
    # As objects, a list's None and NaN are still missing values and have not become text.
    array = np.asarray(values, object if isinstance(values, list | tuple) else None)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if not (array.ndim == 1 or (allow_2d and array.ndim == 2)):
        raise InputError(f"{subject} has shape {array.shape}. Pass one value for each row.")
    if len(array) != n_rows:
        raise InputError(
            f"{subject} has {len(array):,} values, but X has {n_rows:,} rows. "
            "Pass one for each row."
        )
    _refuse_any(pd.isna(array), f"{subject} is missing (NaN or None)")
    if array.dtype == object:
        array = np.array(array.tolist())  # NumPy finds the one type that holds them all.
    if array.dtype.kind == "f":
        _refuse_any(np.isinf(array), f"{subject} is infinite")
    return array


def convert_to_floats(values: np.ndarray, name: str) -> np.ndarray:
    """Return the values as finite floats, of shape (n_rows,) or (n_rows, n_columns)."""
    where = make_cell_locator(name)
    columns = values.reshape(len(values), -1).T
    numbers = np.column_stack(
        [read_numbers(convert_to_cells(column), "", where) for column in columns]
    )
    return check_per_row(numbers, len(values), repr(name), allow_2d=True)


def check_target_values(y: np.ndarray, task: str, target: str) -> np.ndarray:
    """Return the sorted distinct values of y, or raise if there are too few or too many."""
    values, counts = np.unique(y, return_counts=True)
    if len(values) < 2:
        noun = "class" if task == CLASSIFICATION else "value"
        only_value = values.tolist()[0]
        shown = format_as_cell(only_value) if isinstance(only_value, float) else repr(only_value)
        raise InputError(
            f"The target {target!r} has only one {noun}, {shown}, so there is nothing to learn. "
            "Add rows with another, or choose another target."
        )
    if task == CLASSIFICATION:
        mostly_single_rows = len(values) > FEW_CLASSES + 1 and np.median(counts) == 1
        if len(values) > limits.MAX_CLASSES or mostly_single_rows:
            raise InputError(
                f"The target {target!r} has {len(values):,} classes in {len(y):,} rows, which "
                "is too many. If it is a quantity, use the task regression; otherwise choose "
                "another target."
            )
    return values


def check_weights(sample_weight: object, n_rows: int) -> np.ndarray:
    """Return the weights as floats of shape (n_rows,), or raise if they cannot be weights."""
    weights = check_per_row(sample_weight, n_rows, "sample_weight")
    weights = convert_to_floats(weights, "sample_weight")
    if weights.min() < 0 or not weights.any():
        raise InputError(
            f"Sample weights must not be negative, nor all zero, but row {weights.argmin() + 1} "
            f"has {weights.min():g}. Correct the weights."
        )
    return weights


def _refuse_any(invalid: np.ndarray, problem: str) -> None:
    if invalid.any():
        row = int(np.argwhere(invalid)[0, 0]) + 1
        raise InputError(f"{problem} in row {row}. Fill it in, or remove the row.")
