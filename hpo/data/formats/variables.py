"""The arrays of a .mat or .npz file, put together as one table."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from hpo.core.errors import InputError, unknown
from hpo.core.words import listed
from hpo.data import limits
from hpo.data.cells import cells_of
from hpo.data.columns import is_target_name
from hpo.data.formats.parquet import from_frame
from hpo.data.formats.raw import Expected, RawTable, ReadOptions, lookup, numbered
from hpo.data.labels import CLASSIFICATION, infer_task

Arrays = dict[str, np.ndarray]
_TARGET = re.compile(
    r"(?:.*[._])?(?:y|t|gnd|(?:output|label|target|class)s?)(?:_?train|_?test)?", re.I
)


def read(arrays: Arrays, options: ReadOptions, expected: Expected) -> Iterator[RawTable]:
    arrays = {name: a.squeeze() if a.ndim == 2 else a for name, a in arrays.items() if a.size > 1}
    if not arrays:
        return
    name = _features(arrays, options)
    if name is None:
        yield _from_vectors(arrays, expected)
        return
    matrix = arrays.pop(name)
    if matrix.ndim > 2:
        raise InputError(
            f"{name!r} has shape {matrix.shape}, like a stack of images. "
            "Pass --features to say how to turn them into columns."
        )
    if matrix.dtype.names:
        yield from_frame(pd.DataFrame(matrix))
    else:
        yield _from_matrix(name, np.atleast_2d(matrix), arrays, options, expected)


def _named(wanted: str | None, arrays: Arrays) -> str | None:
    index = None if wanted is None or wanted.isdecimal() else lookup(wanted, list(arrays))
    return None if index is None else list(arrays)[index]


def _features(arrays: Arrays, options: ReadOptions) -> str | None:
    """The variable that holds the features, or None where each feature is a variable."""
    if options.sheet is not None:
        if (name := _named(options.sheet, arrays)) is None:
            raise unknown("variable", options.sheet, arrays)
        return name
    names = [name for name, array in arrays.items() if array.ndim > 1 or array.dtype.names]
    if len(names) > 1:
        target = _named(options.target, arrays)
        names = [n for n in names if n != target and not _TARGET.fullmatch(n)] or names
    if len(names) > 1:
        raise InputError(
            f"The variables {listed(names)} each hold a table. Choose one with --sheet."
        )
    return names[0] if names else None


def _from_vectors(arrays: Arrays, expected: Expected) -> RawTable:
    if len(arrays) == 1 and expected.features > 1:  # a single row to predict
        row = next(iter(arrays.values()))
        return numbered([cells_of(cell) for cell in row[:, None]], names=("",) * len(row))
    rows = max(len(array) for array in arrays.values())
    kept = {name: array for name, array in arrays.items() if len(array) == rows}
    targets = [j for j, name in enumerate(kept) if _TARGET.fullmatch(name)]
    raw = from_frame(pd.DataFrame(kept), targets[0] if len(targets) == 1 else None)
    return replace(raw, notes=_unused([name for name in arrays if name not in kept]))


def _from_matrix(
    name: str, matrix: np.ndarray, others: Arrays, options: ReadOptions, expected: Expected
) -> RawTable:
    extras = [n for n in (_named(options.groups, others), _named(options.weights, others)) if n]
    rest = {n: array for n, array in others.items() if n not in extras}
    target = _named(options.target, rest)
    if target is None and not (options.target or "").isdecimal():
        target = _find_target(matrix, rest)
    vectors = {n: others[n] for n in extras}
    if target is None:
        turned = _samples_in_columns(matrix, expected)
    else:
        vectors[target] = _one_column(target, others[target], matrix.shape)
        turned = len(vectors[target]) != len(matrix)
    matrix = matrix.T if turned else matrix
    limits.check_shape(*matrix.shape)
    for other, vector in vectors.items():
        if vector.shape != matrix.shape[:1]:
            raise InputError(
                f"{other!r} has shape {others[other].shape}, which does not fit the samples of "
                f"{name!r}. Save one value for each sample."
            )
    notes = (f"Each column of {name!r} is read as a sample.",) if turned else ()
    columns = [cells_of(column) for column in (*matrix.T, *vectors.values())]
    worded = matrix.dtype.kind not in "fiub" and not vectors  # may have its header in row 1
    return numbered(
        columns,
        names=None if worded else ("",) * matrix.shape[1] + tuple(vectors),
        target=None if target is None else len(columns) - 1,
        notes=notes + _unused([n for n in others if n not in vectors]),
    )


def _find_target(matrix: np.ndarray, others: Arrays) -> str | None:
    named = [n for n in others if _TARGET.fullmatch(n) or is_target_name(n)]
    fitting = [n for n in named if max(others[n].shape) in matrix.shape]
    samples = (max(matrix.shape), len(matrix))
    names = fitting or named or [n for n, a in others.items() if a.ndim == 1 and len(a) in samples]
    if len(names) > 1:
        raise InputError(f"Any of {listed(names)} could be the target. Choose one with --target.")
    return names[0] if names else None


def _one_column(name: str, target: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The target as a vector. A 0/1 matrix with a line for each class becomes 1, 2, 3..."""
    if target.ndim == 1:
        return target
    for coded in (target, target.T):
        if len(coded) in shape and np.isin(coded, (0, 1)).all() and (coded.sum(1) == 1).all():
            return coded.argmax(1) + 1
    raise InputError(f"The target {name!r} has shape {target.shape}. Save one value a sample.")


def _samples_in_columns(matrix: np.ndarray, expected: Expected) -> bool:
    rows, columns = matrix.shape
    if expected.features:
        widths = (expected.features, expected.features + 1)
        return rows in widths and columns not in widths
    if rows >= columns or matrix.dtype.kind not in "fiu":
        return False
    return infer_task(matrix[-1]) == CLASSIFICATION != infer_task(matrix[:, -1])


def _unused(names: list[str]) -> tuple[str, ...]:
    return (f"Variables not used: {listed(names)}.",) if names else ()
