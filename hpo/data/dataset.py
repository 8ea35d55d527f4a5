"""A checked table with its target: what tuning starts from."""

import re
import sys
import warnings
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import takewhile
from traceback import walk_stack
from typing import Any

import numpy as np
import pandas as pd

from hpo.core.errors import InputError, check_known
from hpo.core.words import format_count, format_list
from hpo.data import limits
from hpo.data.columns import (
    DATE,
    ID,
    ROW_NUMBER,
    Column,
    is_target_name,
    is_whole,
    left_out_notes,
    row_in,
    type_series,
)
from hpo.data.copies import equal_rows
from hpo.data.diagnostics import follow_order, sampled
from hpo.data.forecast.clock import is_clock
from hpo.data.forecast.lags import Lags
from hpo.data.forecast.stamps import as_times
from hpo.data.labels import CLASSIFICATION, REGRESSION, TASKS, infer_task
from hpo.data.layout import Layout, is_forecast
from hpo.data.parsing import cells_of, key, read_numbers, spell
from hpo.data.schema import Schema, as_table, column_names, finite, has_names
from hpo.data.subjects import find_subjects
from hpo.data.target_transform import DifferenceTransform, IdentityTransform, TargetTransform
from hpo.data.time_order import Timeline, find_timeline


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
    layout: Layout = field(default_factory=Layout)
    timeline: Timeline | None = None
    inferred_groups: bool = True  # False where the user gave the groups, or asked for none
    lines: np.ndarray | None = None  # each row's number in its source, counted in `unit`
    unit: str = "row"
    from_python: bool = False
    test_sheet: str | None = None  # the variable that holds its file's own test rows
    numbers: np.ndarray | None = None  # each row's place among the usable rows, from 0
    target_transform: TargetTransform = field(default_factory=IdentityTransform)
    # What validation/dependence.py finds on all the rows, and each part of them inherits.
    examined: bool = False
    ordered: bool = False
    wild_target: str = ""

    def __len__(self) -> int:
        return len(self.y)

    @property
    def newest_first(self) -> str | None:
        """The column of dates, if they fall from row to row."""
        return self.timeline.name if self.timeline and self.timeline.newest_first else None

    @property
    def targets(self) -> list[str]:
        """The name of each column of y."""
        return target_names(self.layout, self.target, self.y[0].size)

    @property
    def original_y(self) -> np.ndarray:
        """The target in the user's units, with the shape of `y`."""
        return self.target_transform.inverse_transform(self.y)

    @property
    def is_forecast(self) -> bool:
        """Whether the rows are the steps of a series, with its past values as features."""
        return is_forecast(self.layout)

    @property
    def forecast_design(self) -> Lags | None:
        """How the series was turned into features, or None for an ordinary table."""
        return Lags.from_layout(self.layout)

    @property
    def forecast_gap(self) -> int:
        """How many of the rows just before a row are not yet observed when it is predicted."""
        design = self.forecast_design
        return 0 if design is None else design.horizon - 1

    @property
    def last_observed(self) -> np.ndarray | None:
        transform = self.target_transform
        return transform.last_observed if isinstance(transform, DifferenceTransform) else None

    @property
    def levels(self) -> np.ndarray:
        return self.original_y

    @property
    def unknown(self) -> int:
        return self.forecast_gap

    def take(self, rows: Any) -> "Dataset":
        rows = np.arange(len(self))[rows]
        return replace(
            self,
            X=[self.X[i] for i in rows] if isinstance(self.X, list) else self.X.take(rows, axis=0),
            y=self.y[rows],
            groups=None if self.groups is None else self.groups[rows],
            sample_weight=None if self.sample_weight is None else self.sample_weight[rows],
            timeline=self.timeline and self.timeline.take(rows),
            lines=rows + 1 if self.lines is None else self.lines[rows],
            numbers=rows if self.numbers is None else self.numbers[rows],
            target_transform=self.target_transform.take(rows),
        )

    def place(self, row: int) -> str:
        return f"{self.unit} {row + 1 if self.lines is None else self.lines[row]}"

    def option(self, flag: str, keyword: str) -> str:
        """An option as this data's user would write it."""
        return keyword if self.from_python else flag

    def noting(self, *notes: str) -> "Dataset":
        """With more notes. A Python caller sees no summary, and gets each as a warning."""
        for note in notes if self.from_python else ():
            warn_caller(note)
        return replace(self, notes=(*self.notes, *notes))

    def describe(self) -> list[str]:
        """What was understood, in a few lines."""
        if is_images(self.X):
            return [f"{self.name}: {len(self):,} images", self._target_line(), *self.notes]
        schema = Schema.learn(self.X)
        matrix = schema.encode(self.X)
        width, gaps = matrix.shape[1], int(np.isnan(matrix).sum())
        lines = [f"{self.name}: {len(self):,} rows, {format_count(width, 'feature')}"]
        lines.append(self._target_line())
        if names := [schema.names[j] for j in np.flatnonzero(schema.categorical)]:
            lines.append(f"Read as categories: {format_list(names)}.")
        if gaps:
            lines.append(f"Missing values, to be imputed: {gaps:,}.")
        repeats = len(self) - int(equal_rows(matrix).max()) - 1
        return [*lines, *self.notes, f"Duplicate rows (same features): {repeats:,}."]

    def _target_line(self) -> str:
        start = f"Target {self.target!r}: {self.task}"
        if self.task == REGRESSION and len(self.targets) > 1:
            return f"Targets {format_list(self.targets)}: {self.task}"
        if self.task == REGRESSION:
            return f"{start}, from {self.levels.min():g} to {self.levels.max():g}"
        classes, counts = np.unique(self.y, return_counts=True)
        if len(classes) > 12:
            return f"{start}, {len(classes)} classes of {counts.min():,} to {counts.max():,} rows"
        each = ", ".join(f"{label}: {n:,}" for label, n in zip(classes, counts, strict=True))
        return f"{start}, {len(classes)} classes ({each})"


def target_names(layout: Layout, target: str, count: int) -> list[str]:
    """Several targets without names of their own are numbered from 1."""
    return layout.get("targets") or ([str(j + 1) for j in range(count)] if count > 1 else [target])


def forecast_hint(dataset: Dataset) -> str:
    return (
        f"To forecast the target from its own past, add {dataset.option('--lags 24', 'lags=24')}."
    )


def warn_caller(message: str) -> None:
    """A warning that points at the line that called into this package."""
    modules = [frame.f_globals.get("__name__", "") for frame, _ in walk_stack(sys._getframe())]
    inside = takewhile(lambda name: name.startswith(("hpo.", "contextlib")), modules)
    warnings.warn(message, UserWarning, stacklevel=len(list(inside)) + 1)


def dataset_from(
    X: Any,
    y: Any,
    task: str | None = None,
    groups: Any = None,
    sample_weight: Any = None,
    forecast: bool = False,
) -> Dataset:
    """Check what a Python caller passed, and leave out the columns that cannot be features.

    `groups=False` says that the rows are independent. A `forecast` may do without features.
    """
    target = str(y.name) if isinstance(y, pd.Series) and y.name is not None else "y"
    open_task = task is None and not isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)
    images = is_images(X)
    table = (
        (X if isinstance(X, np.ndarray) else list(X)) if images else X if forecast else as_table(X)
    )
    names = () if images else column_names(table)
    if isinstance(table, np.ndarray) and not images:
        table = finite(table, names, gaps=False)
    dataset = replace(checked(table, y, task, target, groups, sample_weight), from_python=True)
    if images:
        return dataset
    unfit: dict[str, str] = {}
    if isinstance(table, pd.DataFrame):
        columns = [type_series(s, name) for name, (_, s) in zip(names, table.items(), strict=True)]
        for j, name in enumerate(names):
            if name == target and table.iloc[:, j].tolist() == list(y):
                columns[j] = Column(None, "the target itself")
        dataset, unfit = with_columns(
            dataset, columns, list(table.columns), list(names), forecast=forecast
        )
    layout = {"header": has_names(table), "columns": list(names), "target_name": target}
    if isinstance(y, pd.DataFrame) and y.shape[1] > 1 and has_names(y):
        layout["targets"] = list(column_names(y))
    dataset = replace(dataset, layout=dataset.layout | layout | {"left_out": unfit})
    dataset = dataset.noting(*left_out_notes(unfit))
    return with_task_from_features(dataset) if open_task else dataset


def with_columns(
    dataset: Dataset,
    columns: list[Column],
    labels: list[Any],
    names: list[str],
    features: Collection[int] = (),
    forecast: bool = False,
) -> tuple[Dataset, dict[str, str]]:
    """The data set with what its columns give: features, time order and subjects; and why the
    others are left out. `features` are those that the user wants as such."""
    if dataset.inferred_groups and not forecast:
        free = {j: column for j, column in enumerate(columns) if j not in features}
        if found := find_subjects(free, names, dataset.y, dataset.task == CLASSIFICATION):
            j, columns = found.column, list(columns)
            columns[j] = Column(columns[j].values, columns[j].unfit or ID)
            dataset = replace(dataset, groups=found.codes).noting(
                f"The rows belong to {found.codes.max() + 1:,} subjects, by {names[j]!r}. Each "
                "stays on one side of every split, so scores are those on new subjects; "
                f"{dataset.option('--no-groups', 'groups=False')} treats the rows as independent."
            )
    if forecast:  # a time of day may complete the dates
        columns = [
            Column(c.values) if c.unfit == DATE and is_clock(c.values) else as_times(c)
            for c in columns
        ]
    frame, unfit = feature_frame(columns, labels, names, dataset, forecast)
    return replace(dataset, X=frame, timeline=find_timeline(columns, names)), unfit


def with_task_from_features(dataset: Dataset) -> Dataset:
    """Many whole numbers that looked like classes are a quantity if the features follow them."""
    if dataset.task == REGRESSION or not _could_be_quantity(classes := np.unique(dataset.y)):
        return dataset
    if len(classes) > 10 and not re.search("class|label|code|type|类", dataset.target, re.I):
        part = dataset.take(sampled(len(dataset), 5000))
        if follow_order(Schema.learn(part.X).encode(part.X), part.y):
            layout = {name: value for name, value in dataset.layout.items() if name != "classes"}
            y = dataset.y.astype(np.float64)
            return replace(dataset, y=y, task=REGRESSION, layout=layout).noting(
                "The features follow the order of the target's whole numbers, so it is read as a "
                f"quantity; {dataset.option('--task', 'task=')} can change that."
            )
    if is_target_name(dataset.target):
        return dataset
    option = dataset.option("--task", "task=")
    return dataset.noting(
        f"The target's whole numbers are read as classes; {option} can change that."
    )


def feature_frame(
    columns: list[Column], labels: list[Any], names: list[str], dataset: Dataset, forecast: bool
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The columns that can be features, and the names of the others with the reasons."""
    if (
        dataset.task == REGRESSION
        and not forecast
        and [column.unfit for column in columns] == [ROW_NUMBER]
    ):
        columns = [Column(columns[0].values)]  # a curve sampled at x = 1, 2, 3...
    unfit = {name: c.unfit for name, c in zip(names, columns, strict=True) if c.unfit}
    kept = {label: c.values for label, c in zip(labels, columns, strict=True) if not c.unfit}
    if forecast and not kept:
        return pd.DataFrame(index=range(len(dataset))), unfit
    if not kept:
        cause = " ".join(["No column is left to use as a feature.", *left_out_notes(unfit)])
        hint = f" {forecast_hint(dataset)}" * (DATE in unfit.values())
        raise InputError(f"{cause} The table needs numbers or categories beside its target.{hint}")
    # Gathering the columns into one block pays only where they are many.
    if len(kept) > 100 and all(isinstance(values, np.ndarray) for values in kept.values()):
        return pd.DataFrame(np.array(list(kept.values())).T, columns=list(kept), copy=False), unfit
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
    layout = {}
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
        keys = [key(label) for label in classes]
        layout["classes"] = keys if len(set(keys)) == len(keys) else list(map(str, classes))
    inferred = groups is None
    groups = None if inferred or groups is False else _per_row(groups, len(y), "groups")
    if weights is not None:
        weights = _floats(_per_row(weights, len(y), "sample_weight"), "sample_weight")
        if weights.min() < 0 or not weights.any():
            raise InputError(
                f"Sample weights must not be negative, nor all 0, but row {weights.argmin() + 1} "
                f"has {weights.min():g}. Correct the weights."
            )
    return Dataset(X, y, chosen, "data", target, groups, weights, (), layout, None, inferred)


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


def equal_images(images: Any) -> np.ndarray:
    """Numbers from 0 that are equal for equal images, or for equal paths."""
    if isinstance(images, np.ndarray):
        return equal_rows(images)
    arrays = (np.asarray(str(x) if hasattr(x, "__fspath__") else x) for x in images)
    return pd.factorize(pd.Series([hash((x.shape, x.tobytes())) for x in arrays]))[0]
