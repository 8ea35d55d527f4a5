"""The arrays of a .mat or .npz file, put together as one table."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from hpo.core.errors import InputError, unknown_name_error
from hpo.core.words import format_list
from hpo.data import limits
from hpo.data.columns import is_target_name
from hpo.data.formats.matlab import OBJECTS
from hpo.data.formats.parquet import from_frame
from hpo.data.formats.raw import Expected, RawTable, ReadOptions, lookup, numbered
from hpo.data.labels import CLASSIFICATION, infer_task
from hpo.data.parsing import cells_of

Arrays = dict[str, np.ndarray]
_TARGET = re.compile(r"(?:.*[._])?(?:y|t|gnd|(?:output|label|target|class)s?)", re.I)
_PARTS = {
    "train": re.compile(r"train(?:ing)?|trn|(?<=^[xy])_?tr$", re.I),
    "test": re.compile(r"test(?:ing)?|tst|(?<=^[xy])_?t[es]?$", re.I),
    "validation": re.compile(r"valid(?:ation)?|(?<![a-z])val(?![a-z])|(?<=^[xy])(?:v|val)$", re.I),
}


def _parted(name: str) -> tuple[str, str]:
    """A name without the part of the data that it stands for, and that part: Yt is Y, test."""
    for part, pattern in _PARTS.items():
        if pattern.search(name):
            return pattern.sub("_", name).strip("_."), part
    stem = name.rstrip("0123456789")
    return stem.rstrip("_"), name[len(stem) :] or "train"


def _is_target(name: str) -> bool:
    stem = _parted(name)[0]
    return bool(_TARGET.fullmatch(stem)) or is_target_name(stem)


def _of_part(part: str, names: Iterable[str]) -> list[str]:
    return [name for name in names if _parted(name)[1] == part]


def read(arrays: Arrays, options: ReadOptions, expected: Expected) -> Iterator[RawTable]:
    objects = OBJECTS in arrays
    arrays = {name: a.squeeze() if a.ndim == 2 else a for name, a in arrays.items() if a.size > 1}
    targeted = options.target or expected.features or any(map(_is_target, arrays))
    if objects and not (targeted and any(not _is_target(name) for name in arrays)):
        raise InputError(
            "The file holds MATLAB objects (a table, string or categorical), which only MATLAB can "
            "read. Save a table with writetable, or convert with table2array, cellstr or double."
        )
    if not arrays:
        return
    name = _features(arrays, options, expected)
    if name is None:
        yield _from_vectors(arrays, expected)
        return
    matrix = arrays.pop(name)
    if matrix.ndim > 2:
        raise InputError(
            f"{name!r} has shape {matrix.shape}, like a stack of images. Those are read from the "
            "top level of a file whose name ends in .mat or .npz. Save it so, or as a matrix."
        )
    if matrix.dtype.names:
        yield from_frame(pd.DataFrame(matrix))
    else:
        yield _from_matrix(name, np.atleast_2d(matrix), arrays, options, expected)


def _named(wanted: str | None, arrays: Arrays) -> str | None:
    index = None if wanted is None or wanted.isdecimal() else lookup(wanted, list(arrays))
    return None if index is None else list(arrays)[index]


def _features(arrays: Arrays, options: ReadOptions, expected: Expected) -> str | None:
    """The variable that holds the features, or None where each feature is a variable."""
    if options.sheet is not None:
        if (name := _named(options.sheet, arrays)) is None:
            raise unknown_name_error("variable", options.sheet, arrays)
        return name
    names = [name for name, array in arrays.items() if array.ndim > 1 or array.dtype.names]
    if len(names) > 1:
        target = _named(options.first_target, arrays)
        names = [n for n in names if n != target and not _is_target(n)] or names
    if len(_of_part("train", names)) == len(_of_part("test", names)) == 1:
        return _of_part("test" if expected.features else "train", names)[0]
    if len(names) > 1:
        raise InputError(
            f"The variables {format_list(names)} each hold a table. Choose one with --sheet."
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
    part = _parted(name)[1]
    asked = [_partner(n, part, rest) for t in options.targets if (n := _named(t, rest))]
    target = asked.pop() if asked else None
    if target is None and not (options.first_target or "").isdecimal():
        target = _find_target(matrix, rest, part)
    vectors = {n: others[n] for n in (*(_partner(n, part, others) for n in extras), *asked) if n}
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
    notes: tuple[str, ...] = (f"Each column of {name!r} is read as a sample.",) if turned else ()
    tests = [n for n in _of_part("test", rest) if rest[n].ndim == 2 and not _is_target(n)]
    paired = _partner(target, "test", rest) if target and part == "train" else None
    own_test = [*tests, paired] if paired and len(tests) == 1 else []
    if any(array.ndim == 2 and not _is_target(n) for n, array in rest.items()):
        notes += (f"Read the variable {name!r}{f' with {target!r}' if target else ''}.",)
    columns = [cells_of(column) for column in (*matrix.T, *vectors.values())]
    worded = matrix.dtype.kind not in "fiub" and not vectors  # may have its header in row 1
    return numbered(
        columns,
        names=None if worded else ("",) * matrix.shape[1] + tuple(vectors),
        target=None if target is None else len(columns) - 1,
        test_sheet=own_test[0] if own_test else None,
        notes=notes
        + _unused([n for n in others if n not in (*vectors, *own_test)] * (not expected.features)),
    )


def _partner(name: str, part: str, arrays: Arrays) -> str | None:
    """The variable that is to this part what `name` is to its own. Test rows borrow none."""
    stem = _parted(name)[0].lower()
    own = [other for other in _of_part(part, arrays) if _parted(other)[0].lower() == stem]
    borrowed = part in ("test", "validation") and _parted(name)[1] == "train" and _is_target(name)
    return name if name in own else own[0] if own else None if borrowed else name


def _find_target(matrix: np.ndarray, others: Arrays, part: str) -> str | None:
    own = _of_part(part, others)
    alone = all(array.ndim == 1 or _is_target(n) for n, array in others.items())
    if any(map(_is_target, own)) or not (alone or part.isdecimal()):
        others = {n: others[n] for n in own}
    named = list(filter(_is_target, others))
    fitting = [n for n in named if max(others[n].shape) in matrix.shape]
    samples = (max(matrix.shape), len(matrix))
    names = fitting or named or [n for n, a in others.items() if a.ndim == 1 and len(a) in samples]
    if len(names) > 1:
        raise InputError(
            f"Any of {format_list(names)} could be the target. Choose one with --target."
        )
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
    return (f"Variables not used: {format_list(names)}.",) if names else ()
