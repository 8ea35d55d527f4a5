"""A checked table with its target: what tuning starts from."""

import re
import sys
import warnings
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from os import PathLike
from traceback import walk_stack
from typing import TYPE_CHECKING, Literal, TypeAlias, cast

import numpy as np
import pandas as pd

from hpo.core.errors import InputError, check_known
from hpo.core.interface import spell_option
from hpo.core.words import format_count, format_list
from hpo.data import limits
from hpo.data.checks import check_per_row, check_target_values, check_weights, convert_to_floats
from hpo.data.columns import (
    DATE,
    ID,
    ROW_NUMBER,
    Column,
    is_target_name,
    is_whole,
    left_out_notes,
    type_series,
)
from hpo.data.copies import equal_rows
from hpo.data.diagnostics import is_target_ordinal, sample_rows
from hpo.data.forecast.clock import is_time_of_day
from hpo.data.forecast.lags import Lags
from hpo.data.forecast.stamps import reread_as_dates
from hpo.data.labels import CLASSIFICATION, FEW_CLASSES, REGRESSION, TASKS, infer_task
from hpo.data.layout import Layout, is_forecast
from hpo.data.parsing import key
from hpo.data.schema import Schema, TableLike, as_table, check_finite, column_names, has_names
from hpo.data.subjects import find_subjects
from hpo.data.target_transform import DifferenceTransform, IdentityTransform, TargetTransform
from hpo.data.time_order import Timeline, find_timeline

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from PIL.Image import Image

ImageLike: TypeAlias = "np.ndarray | Image | PathLike[str]"
Features: TypeAlias = "np.ndarray | pd.DataFrame | list[ImageLike]"

_MAX_LISTED_CLASSES = 12  # A summary gives the size of so many classes, to stay on one line.


@dataclass(frozen=True)
class Dataset:
    """Features and a target that have been checked, with notes on what was left out.

    Attributes
    ----------
    X : ndarray, DataFrame or list of images
        The features. A DataFrame's columns are labelled 0, 1, 2... where the input had no names.
        Images pass through untouched.
    y : ndarray of shape (n_rows,) or (n_rows, n_targets)
        The target on the model's scale. `original_y` has it in the user's units.
    task : {"classification", "regression"}
        The task that the user named, or that was inferred from the target.
    name : str
        The name of the data in summaries, such as that of its file.
    target : str
        The name of the target.
    groups : ndarray of shape (n_rows,) or None
        The rows of one group stay on one side of every split.
    sample_weight : ndarray of shape (n_rows,) or None
        The weight of each row.
    notes : tuple of str
        What the user should know about how the data was read.
    layout : Layout
        The columns of the input, by which new rows are lined up with it.
    timeline : Timeline or None
        The column of dates that puts the rows in order.
    inferred_groups : bool
        Whether groups may be inferred. It is False where the user gave them or asked for none.
    lines : ndarray of shape (n_rows,) or None
        Each row's number in its source. None means 1, 2, 3 and so on.
    unit : str
        What `lines` counts, such as "line" or "row".
    from_python : bool
        Whether the data was passed as X and y, and not read from a file.
    test_sheet : str or None
        The variable that holds the file's own test rows.
    numbers : ndarray of shape (n_rows,) or None
        Each row's index among the usable rows of the source. None means 0, 1, 2 and so on.
    target_transform : TargetTransform
        The map from the user's target to `y`.
    """

    X: Features
    y: np.ndarray
    task: str
    name: str = "data"
    target: str = "y"
    groups: np.ndarray | None = None
    sample_weight: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    layout: Layout = field(default_factory=Layout)
    timeline: Timeline | None = None
    inferred_groups: bool = True
    lines: np.ndarray | None = None
    unit: str = "row"
    from_python: bool = False
    test_sheet: str | None = None
    numbers: np.ndarray | None = None
    target_transform: TargetTransform = field(default_factory=IdentityTransform)
    # What validation/dependence.py finds on all the rows, and each part of them inherits.
    examined: bool = False
    ordered: bool = False
    wild_target: str = ""

    def __len__(self) -> int:
        return len(self.y)

    @property
    def newest_first(self) -> str | None:
        """The name of the column of dates, if they fall from row to row."""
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

    def option(self, flag: str, keyword: str) -> str:
        return keyword if self.from_python else flag

    def take(self, rows: np.ndarray | slice | list[int]) -> "Dataset":
        """Return the rows that indices, a mask or a slice select. They keep their row numbers."""
        indices = np.arange(len(self))[rows]
        X = self.X
        return replace(
            self,
            X=[X[i] for i in indices] if isinstance(X, list) else X.take(indices, axis=0),
            y=self.y[indices],
            groups=None if self.groups is None else self.groups[indices],
            sample_weight=None if self.sample_weight is None else self.sample_weight[indices],
            timeline=None if self.timeline is None else self.timeline.take(indices),
            lines=indices + 1 if self.lines is None else self.lines[indices],
            numbers=indices if self.numbers is None else self.numbers[indices],
            target_transform=self.target_transform.take(indices),
        )

    def place(self, row: int) -> str:
        """Return where a row stands in its source, such as "line 9", for a message."""
        return f"{self.unit} {row + 1 if self.lines is None else self.lines[row]}"

    def noting(self, *notes: str) -> "Dataset":
        """Return a copy with more notes. A Python caller sees no summary, and is warned of each."""
        if self.from_python:
            for note in notes:
                _warn_caller(note)
        return replace(self, notes=(*self.notes, *notes))

    def describe(self) -> list[str]:
        """Return a few lines that say how the data was understood."""
        if is_images(self.X):
            return [f"{self.name}: {len(self):,} images", self._describe_target(), *self.notes]
        schema = Schema.learn(self.X)
        matrix = schema.encode(self.X)
        lines = [
            f"{self.name}: {len(self):,} rows, {format_count(matrix.shape[1], 'feature')}",
            self._describe_target(),
        ]
        categorical_names = [schema.names[j] for j in np.flatnonzero(schema.categorical)]
        if categorical_names:
            lines.append(f"Read as categories: {format_list(categorical_names)}.")
        n_missing = int(np.isnan(matrix).sum())
        if n_missing:
            lines.append(f"Missing values, to be imputed: {n_missing:,}.")
        n_distinct = int(equal_rows(matrix).max()) + 1
        return [*lines, *self.notes, f"Duplicate rows (same features): {len(self) - n_distinct:,}."]

    def _describe_target(self) -> str:
        start = f"Target {self.target!r}: {self.task}"
        if self.task == REGRESSION and len(self.targets) > 1:
            return f"Targets {format_list(self.targets)}: {self.task}"
        if self.task == REGRESSION:
            y = self.original_y
            return f"{start}, from {y.min():g} to {y.max():g}"
        classes, counts = np.unique(self.y, return_counts=True)
        if len(classes) > _MAX_LISTED_CLASSES:
            return f"{start}, {len(classes)} classes of {counts.min():,} to {counts.max():,} rows"
        sizes = [f"{label}: {count:,}" for label, count in zip(classes, counts, strict=True)]
        return f"{start}, {len(classes)} classes ({', '.join(sizes)})"


def target_names(layout: Layout, target: str, count: int) -> list[str]:
    """Return the name of each of `count` targets, as every file, report and figure shows it.

    One target is called `target`. Several without names of their own are numbered from 1.
    """
    names = layout.get("targets")
    if names:
        return names
    if count > 1:
        return [str(j + 1) for j in range(count)]
    return [target]


def forecast_hint(dataset: Dataset | None = None) -> str:
    """Return the sentence that tells the user how to ask for a forecast."""
    return f"To forecast the target from its own past, add {spell_option('lags', 24)}."


def is_images(X: object) -> bool:
    """Return whether X is a stack of images, or a list of images or of their paths."""
    if isinstance(X, list | tuple) and len(X):
        first = X[0]
        is_picture = hasattr(first, "getpixel") or hasattr(first, "__fspath__")
        return is_picture or getattr(first, "ndim", 0) >= 2
    return isinstance(X, np.ndarray) and X.ndim >= 3


def equal_images(images: np.ndarray | Sequence[ImageLike]) -> np.ndarray:
    """Return an id for each image, counted from 0, that equal images or equal paths share."""
    if isinstance(images, np.ndarray):
        return equal_rows(images)
    hashes = []
    for image in images:
        array = np.asarray(str(image) if hasattr(image, "__fspath__") else image)
        hashes.append(hash((array.shape, array.tobytes())))
    return pd.factorize(pd.Series(hashes))[0]


def _warn_caller(message: str) -> None:
    """Issue a warning that points at the line that called into this package."""
    modules = [frame.f_globals.get("__name__", "") for frame, _ in walk_stack(sys._getframe())]
    internal = list(takewhile(lambda name: name.startswith(("hpo.", "contextlib")), modules))
    warnings.warn(message, UserWarning, stacklevel=len(internal) + 1)


GroupsLike: TypeAlias = "ArrayLike | Literal[False] | None"

# Up to so many whole numbers are read as classes without a remark.
_MAX_OBVIOUS_CLASSES = 5
# A target with such a name holds classes, whether or not the features follow its order.
_CLASS_NAME = re.compile("class|label|code|type|类", re.I)
# The order of a target is judged on so many rows, so that a long table costs no more.
_ORDER_SAMPLE_ROWS = 5000
# Gathering a DataFrame's columns into one block pays only where they are more than this.
_MANY_COLUMNS = 100


def dataset_from(
    X: "TableLike | Sequence[ImageLike]",
    y: TableLike,
    task: str | None = None,
    groups: GroupsLike = None,
    sample_weight: "ArrayLike | None" = None,
    forecast: bool = False,
) -> Dataset:
    """Check what a Python caller passed, and leave out the columns that cannot be features.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_rows, n_columns), or a sequence of images
        The features. Only a DataFrame has columns left out.
    y : array-like of shape (n_rows,) or (n_rows, n_targets)
        The target.
    task : {"classification", "regression"}, optional
        By default the task is inferred from the target.
    groups : array-like of shape (n_rows,) or False, optional
        The group of each row. By default they are inferred; False says that rows are independent.
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row.
    forecast : bool, default=False
        Whether X is the DataFrame beside a series, which may then do without features.

    Returns
    -------
    Dataset
        The checked data. Each of its notes has been issued as a warning.
    """
    target = str(y.name) if isinstance(y, pd.Series) and y.name is not None else "y"
    if is_images(X):
        images = X if isinstance(X, np.ndarray) else list(cast("Sequence[ImageLike]", X))
        return replace(checked(images, y, task, target, groups, sample_weight), from_python=True)

    table: pd.DataFrame = X if forecast else as_table(X)
    names = column_names(table)
    if isinstance(table, np.ndarray):
        check_finite(table, names, allow_nan=False)
    dataset = replace(checked(table, y, task, target, groups, sample_weight), from_python=True)
    left_out: dict[str, str] = {}
    # Every column of an array of numbers is a feature, also where some of its values are masked.
    is_masked_numbers = isinstance(X, np.ma.MaskedArray) and X.dtype.kind in "fiub"
    if isinstance(table, pd.DataFrame) and not is_masked_numbers:
        columns = _type_frame(table, names, y, target)
        dataset, left_out = with_columns(
            dataset, columns, list(table.columns), list(names), forecast=forecast
        )

    layout = dataset.layout.copy()
    layout["header"] = has_names(table)
    layout["columns"] = list(names)
    layout["target_name"] = target
    if isinstance(y, pd.DataFrame) and y.shape[1] > 1 and has_names(y):
        layout["targets"] = list(column_names(y))
    layout["left_out"] = left_out
    dataset = replace(dataset, layout=layout).noting(*left_out_notes(left_out))
    if task is None and not _has_categorical_dtype(y):
        return with_task_from_features(dataset)
    return dataset


def checked(
    X: Features,
    y: TableLike,
    task: str | None,
    target: str,
    groups: GroupsLike,
    weights: "ArrayLike | None",
) -> Dataset:
    """Return a data set in which everything but the features is checked, for files and Python.

    Only the length of X is used, so it may be a stand-in that `with_columns` replaces.
    """
    check_known("task", task, TASKS)
    values = check_per_row(y, len(X), f"The target {target!r}", allow_2d=task != CLASSIFICATION)
    n_rows = len(values)
    if n_rows < limits.MIN_ROWS:
        raise InputError(
            f"There are too few rows to tune on: {n_rows}. At least {limits.MIN_ROWS} are needed."
        )
    if not task:
        task = CLASSIFICATION if _has_categorical_dtype(y) else infer_task(values)
    if task == REGRESSION:
        values = convert_to_floats(values, target)
    elif values.ndim > 1:
        raise InputError(f"The target has {values.shape[1]} columns of labels. Pass one of them.")
    distinct_values = check_target_values(values, task, target)
    layout = Layout()
    if task == CLASSIFICATION:
        layout["classes"] = _normalise_classes(distinct_values)
    has_groups = groups is not None and groups is not False
    return Dataset(
        X=X,
        y=values,
        task=task,
        target=target,
        groups=check_per_row(groups, n_rows, "groups") if has_groups else None,
        sample_weight=None if weights is None else check_weights(weights, n_rows),
        layout=layout,
        inferred_groups=groups is None,
    )


def with_columns(
    dataset: Dataset,
    columns: list[Column],
    labels: Sequence[Hashable],
    names: list[str],
    features: Collection[int] = (),
    forecast: bool = False,
) -> tuple[Dataset, dict[str, str]]:
    """Give the data set the features, the time order and the subjects that its columns hold.

    `labels` become the columns of X, and `names` are what messages call them. `features` are the
    indices of the columns that the user wants as features. Return the new data set, and the reason
    why each other column is left out.
    """
    if forecast:
        columns = [_reread_for_forecast(column) for column in columns]
    elif dataset.inferred_groups:
        dataset, columns = _group_by_subjects(dataset, columns, names, features)
    timeline = find_timeline(columns, names)
    only_row_numbers = [column.unfit for column in columns] == [ROW_NUMBER]
    if only_row_numbers and dataset.task == REGRESSION and not forecast:
        columns = [Column(columns[0].values)]  # This is a curve sampled at x = 1, 2, 3...

    left_out = {
        name: column.unfit for name, column in zip(names, columns, strict=True) if column.unfit
    }
    kept = {
        label: column for label, column in zip(labels, columns, strict=True) if not column.unfit
    }
    if kept:
        frame = _build_frame(kept)
    elif forecast:
        frame = pd.DataFrame(index=range(len(dataset)))
    else:
        raise _build_no_features_error(left_out)
    return replace(dataset, X=frame, timeline=timeline), left_out


def with_task_from_features(dataset: Dataset) -> Dataset:
    """Switch to regression if the classes are many whole numbers whose order the features follow.

    Where whole numbers stay classes although they might not be, a note says so.
    """
    if dataset.task == REGRESSION:
        return dataset
    classes = np.unique(dataset.y)
    are_whole_numbers = classes.dtype.kind in "fiu" and is_whole(classes)
    if len(classes) <= _MAX_OBVIOUS_CLASSES or not are_whole_numbers:
        return dataset
    remedy = f"{spell_option('task')} can change that."
    if len(classes) > FEW_CLASSES and not _CLASS_NAME.search(dataset.target):
        sample = dataset.take(sample_rows(len(dataset), _ORDER_SAMPLE_ROWS))
        if is_target_ordinal(Schema.learn(sample.X).encode(sample.X), sample.y):
            layout = dataset.layout.copy()
            layout.pop("classes", None)
            y = dataset.y.astype(np.float64)
            return replace(dataset, y=y, task=REGRESSION, layout=layout).noting(
                "The features follow the order of the target's whole numbers, so it is read as a "
                f"quantity; {remedy}"
            )
    if is_target_name(dataset.target):
        return dataset
    return dataset.noting(f"The target's whole numbers are read as classes; {remedy}")


def _has_categorical_dtype(y: object) -> bool:
    return isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)


def _normalise_classes(classes: np.ndarray) -> list[str]:
    """Return the labels as they are compared, or as they are written if two would then clash."""
    keys = [key(label) for label in classes]
    return keys if len(set(keys)) == len(keys) else [str(label) for label in classes]


def _type_frame(
    frame: pd.DataFrame, names: tuple[str, ...], y: pd.Series, target: str
) -> list[Column]:
    """Type each column of a caller's DataFrame, and mark the target if it is still among them."""
    columns = []
    for name, (_, series) in zip(names, frame.items(), strict=True):
        column = type_series(series, name)
        if name == target and series.tolist() == list(y):
            column = Column(None, "the target itself")
        columns.append(column)
    return columns


def _reread_for_forecast(column: Column) -> Column:
    """Keep times of day, which may complete the dates, and look for more spellings of dates."""
    if column.unfit == DATE and is_time_of_day(column.values):
        return Column(column.values)
    return reread_as_dates(column)


def _group_by_subjects(
    dataset: Dataset, columns: list[Column], names: list[str], features: Collection[int]
) -> tuple[Dataset, list[Column]]:
    """Make the column of subjects, if there is one, the groups instead of a feature."""
    candidates = {j: column for j, column in enumerate(columns) if j not in features}
    subjects = find_subjects(candidates, names, dataset.y, dataset.task == CLASSIFICATION)
    if subjects is None:
        return dataset, columns
    j = subjects.column
    columns = list(columns)
    columns[j] = Column(columns[j].values, columns[j].unfit or ID)
    grouped = replace(dataset, groups=subjects.codes).noting(
        f"The rows belong to {subjects.count:,} subjects, by {names[j]!r}. Each "
        "stays on one side of every split, so scores are those on new subjects; "
        f"{spell_option('groups', False)} treats the rows as independent."
    )
    return grouped, columns


def _build_frame(columns: dict[Hashable, Column]) -> pd.DataFrame:
    arrays = {label: column.values for label, column in columns.items()}
    is_wide = len(arrays) > _MANY_COLUMNS
    if is_wide and all(isinstance(values, np.ndarray) for values in arrays.values()):
        return pd.DataFrame(np.array(list(arrays.values())).T, columns=list(arrays), copy=False)
    return pd.DataFrame(arrays, copy=is_wide)


def _build_no_features_error(left_out: dict[str, str]) -> InputError:
    sentences = [
        "No column is left to use as a feature.",
        *left_out_notes(left_out),
        "The table needs numbers or categories beside its target.",
    ]
    if DATE in left_out.values():
        sentences.append(forecast_hint())
    return InputError(" ".join(sentences))
