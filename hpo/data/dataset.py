"""A checked table with its target: what tuning starts from."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from hpo.core.errors import InputError, check_known
from hpo.core.words import counted, listed
from hpo.data import limits
from hpo.data.cells import cells_of, key, read_numbers, spell
from hpo.data.columns import (
    ROW_NUMBER,
    Column,
    is_target_name,
    is_whole,
    left_out_notes,
    row_in,
    type_series,
)
from hpo.data.labels import CLASSIFICATION, REGRESSION, TASKS, infer_task
from hpo.data.schema import Schema, as_table, column_names, finite, has_names
from hpo.data.time_order import newest_first


@dataclass(frozen=True)
class Dataset:
    """Features and target, with notes on what was left out.

    X is an array, or a DataFrame of the feature columns, labelled 0, 1, 2... where the input had
    no names. Images pass through untouched. `layout` is JSON; with it `read_rows` lines another
    file up with this one.
    """

    X: Any
    y: np.ndarray
    task: str
    name: str = "data"
    target: str = "y"
    groups: np.ndarray | None = None
    sample_weight: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    layout: dict[str, Any] = field(default_factory=dict)
    newest_first: str | None = None  # a column whose dates fall from row to row

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Any) -> "Dataset":
        rows = np.arange(len(self))[rows]
        return replace(
            self,
            X=[self.X[i] for i in rows] if isinstance(self.X, list) else self.X.take(rows, axis=0),
            y=self.y[rows],
            groups=None if self.groups is None else self.groups[rows],
            sample_weight=None if self.sample_weight is None else self.sample_weight[rows],
        )

    def describe(self) -> list[str]:
        """What was understood, in a few lines."""
        if is_images(self.X):
            return [f"{self.name}: {len(self):,} images", self._target_line(), *self.notes]
        schema = Schema.learn(self.X)
        matrix = schema.encode(self.X)
        width, gaps = matrix.shape[1], int(np.isnan(matrix).sum())
        lines = [f"{self.name}: {len(self):,} rows, {counted(width, 'feature')}"]
        lines.append(self._target_line())
        if names := [schema.names[j] for j in np.flatnonzero(schema.categorical)]:
            lines.append(f"Read as categories: {listed(names)}.")
        if gaps:
            lines.append(f"Missing values, to be imputed: {gaps:,}.")
        repeats = len(self) - int(row_ids(matrix).max()) - 1
        return [*lines, *self.notes, f"Duplicate rows (same features): {repeats:,}."]

    def _target_line(self) -> str:
        start = f"Target {self.target!r}: {self.task}"
        if self.task == REGRESSION:
            return f"{start}, from {self.y.min():g} to {self.y.max():g}"
        classes, counts = np.unique(self.y, return_counts=True)
        if len(classes) > 12:
            return f"{start}, {len(classes)} classes of {counts.min():,} to {counts.max():,} rows"
        each = ", ".join(f"{label}: {n:,}" for label, n in zip(classes, counts, strict=True))
        return f"{start}, {len(classes)} classes ({each})"


def dataset_from(
    X: Any, y: Any, task: str | None = None, groups: Any = None, sample_weight: Any = None
) -> Dataset:
    """Check what a Python caller passed, and leave out the columns that cannot be features."""
    target = str(y.name) if isinstance(y, pd.Series) and y.name is not None else "y"
    if is_images(X):
        X = X if isinstance(X, np.ndarray) else list(X)
        return checked(X, y, task, target, groups, sample_weight)
    table = as_table(X)
    names = column_names(table)
    layout = {"header": has_names(table), "columns": list(names), "target_name": target}
    if isinstance(table, np.ndarray):
        dataset = checked(finite(table, names, gaps=False), y, task, target, groups, sample_weight)
        return replace(dataset, layout=dataset.layout | layout | {"left_out": {}})
    dataset = checked(table, y, task, target, groups, sample_weight)
    columns = [type_series(s, name) for name, (_, s) in zip(names, table.items(), strict=True)]
    for j, name in enumerate(names):
        if name == target and table.iloc[:, j].tolist() == list(y):
            columns[j] = Column(None, "the target itself")
    frame, unfit = feature_frame(columns, list(table.columns), list(names), dataset.task)
    return replace(
        dataset,
        X=frame,
        newest_first=newest_first(columns, list(names)),
        notes=(*left_out_notes(unfit), *dataset.notes),
        layout=dataset.layout | layout | {"left_out": unfit},
    )


def feature_frame(
    columns: list[Column], labels: list[Any], names: list[str], task: str
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The columns that can be features, and the names of the others with the reasons."""
    if task == REGRESSION and [column.unfit for column in columns] == [ROW_NUMBER]:
        columns = [Column(columns[0].values)]  # a curve sampled at x = 1, 2, 3...
    unfit = {name: c.unfit for name, c in zip(names, columns, strict=True) if c.unfit}
    kept = {label: c.values for label, c in zip(labels, columns, strict=True) if not c.unfit}
    if not kept:
        cause = " ".join(["No column is left to use as a feature.", *left_out_notes(unfit)])
        raise InputError(f"{cause} The table needs numbers or categories beside its target.")
    # Gathering the columns into one block pays only where they are many.
    return pd.DataFrame(kept, copy=len(kept) > 100), unfit


def checked(X: Any, y: Any, task: str | None, target: str, groups: Any, weights: Any) -> Dataset:
    """The checks on everything but the features, the same for files and for Python."""
    check_known("task", task, TASKS)
    declared = isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)
    y = _per_row(y, len(X), f"The target {target!r}", wide=task != CLASSIFICATION)
    if len(y) < limits.MIN_ROWS:
        raise InputError(
            f"There are too few rows to tune on: {len(y)}. At least {limits.MIN_ROWS} are needed."
        )
    notes, layout = [], {}
    chosen = task or (CLASSIFICATION if declared else infer_task(y))
    if chosen == REGRESSION:
        y = _floats(y, target)
    elif y.ndim > 1:
        raise InputError(f"The target has {y.shape[1]} columns of labels. Pass one of them.")
    classes, counts = np.unique(y, return_counts=True)
    if len(classes) < 2:
        raise InputError(
            f"The target {target!r} has only one {'class' if chosen == CLASSIFICATION else 'value'}"
            f", {_shown(classes.tolist()[0])}, so there is nothing to learn. Add rows with "
            "another, or choose another target."
        )
    if chosen == CLASSIFICATION:
        if len(classes) > limits.MAX_CATEGORIES or np.median(counts) == 1 < len(classes) - 10:
            raise InputError(
                f"The target {target!r} has {len(classes):,} classes in {len(y):,} rows, which "
                "is too many. If it is a quantity, use the task regression; otherwise choose "
                "another target."
            )
        if not (task or declared or is_target_name(target)) and _could_be_quantity(classes):
            notes.append("The target's whole numbers are read as classes; --task can change that.")
        layout["classes"] = [key(label) for label in classes]
    if groups is not None:
        groups = _per_row(groups, len(y), "groups")
    if weights is not None:
        weights = _floats(_per_row(weights, len(y), "sample_weight"), "sample_weight")
        if weights.min() < 0 or not weights.any():
            raise InputError(
                f"Sample weights must not be negative, nor all 0, but row {weights.argmin() + 1} "
                f"has {weights.min():g}. Correct the weights."
            )
    return Dataset(X, y, chosen, "data", target, groups, weights, tuple(notes), layout)


def _shown(label: Any) -> str:
    return spell(label) if isinstance(label, float) else repr(label)


def _could_be_quantity(classes: np.ndarray) -> bool:
    return len(classes) > 5 and classes.dtype.kind in "fiu" and is_whole(classes)


def _per_row(values: Any, rows: int, what: str, *, wide: bool = False) -> np.ndarray:
    """An array with a value for each row, none of them missing or infinite."""
    if hasattr(values, "toarray"):
        raise InputError(f"{what} is sparse. Pass its .toarray().")
    array = np.asarray(values, object if isinstance(values, list | tuple) else None)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if not 1 <= array.ndim <= 1 + wide:
        raise InputError(f"{what} has shape {array.shape}. Pass one value for each row.")
    if len(array) != rows:
        raise InputError(
            f"{what} has {len(array):,} values, but X has {rows:,} rows. Pass one for each row."
        )
    bad, cause = pd.isna(array), "missing (NaN or None)"
    if not bad.any():
        if array.dtype == object:  # NumPy finds the one type that holds them all
            array = np.array(array.tolist())
        if array.dtype.kind == "f":
            bad, cause = np.isinf(array), "infinite"
    if bad.any():
        row = int(np.argwhere(bad)[0, 0]) + 1
        raise InputError(f"{what} is {cause} in row {row}. Fill it in, or remove the row.")
    return array


def _floats(values: np.ndarray, name: str) -> np.ndarray:
    columns = values.reshape(len(values), -1).T
    numbers = np.column_stack([read_numbers(cells_of(c), "", row_in(name)) for c in columns])
    return _per_row(numbers, len(values), repr(name), wide=True)


def is_images(X: Any) -> bool:
    """Whether X is a stack of images, or a list of images or of their paths."""
    if isinstance(X, list | tuple) and len(X):
        first = X[0]
        picture = hasattr(first, "getpixel") or hasattr(first, "__fspath__")
        return picture or getattr(first, "ndim", 0) >= 2
    return isinstance(X, np.ndarray) and X.ndim >= 3


def row_ids(matrix: np.ndarray) -> np.ndarray:
    """Numbers from 0, in order of first appearance, that are equal for exactly equal rows."""
    # Adding 0 turns -0.0 into 0.0, and every NaN gets the same bits.
    rows = np.add(matrix.reshape(len(matrix), -1), 0.0, dtype=np.float64, order="C")
    rows[np.isnan(rows)] = np.nan
    return pd.factorize(rows.view(f"V{8 * rows.shape[1]}").ravel().astype(object))[0]
