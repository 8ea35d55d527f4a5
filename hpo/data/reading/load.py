"""Reading a file for tuning."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hpo.core.errors import InputError
from hpo.data.columns import (
    ROW_NUMBER,
    Column,
    categories_of,
    is_whole,
    left_out_notes,
)
from hpo.data.dataset import Dataset, checked, with_columns, with_task_from_features
from hpo.data.forecast.series import check_request, lagged
from hpo.data.formats.raw import RawTable, ReadOptions
from hpo.data.gap_codes import code_notes, find_codes, without_codes
from hpo.data.labels import CLASSIFICATION, REGRESSION, merge_spellings, read_labels
from hpo.data.parsing import NUMBER_GAPS, decimal_mark, fold, joined, plain_numbers
from hpo.data.reading.roles import Roles, assign_roles, type_file_column
from hpo.data.reading.table import read_table

_TOGETHER = 250


def load_dataset(source: str | Path, options: ReadOptions = ReadOptions()) -> Dataset:  # noqa: B008
    """Read a file, or sklearn:NAME, keeping the order of its rows."""
    if (options.lags, options.horizon) != (None, None):
        check_request(options.lags, options.horizon, options.task)
        options = replace(options, task=REGRESSION)
    raw = read_table(source, options)
    try:
        dataset = replace(_dataset(raw, options), name=Path(source).name)
        return lagged(dataset, options.lags, options.horizon) if options.lags else dataset
    except InputError as error:  # garbled cells or names may be the real cause
        raise InputError(f"{error} {raw.encoding_note}".rstrip()) from None


def _dataset(raw: RawTable, options: ReadOptions) -> Dataset:
    mark = options.decimal or decimal_mark(raw.columns, raw.separator)
    roles = assign_roles(raw, options, mark)
    columns = _typed(_parsed_together(raw, roles, mark), roles, mark, options.task)
    numbers = {
        raw.label(j): column.values
        for j, column in columns.items()
        if isinstance(column.values, np.ndarray) and not column.unfit
    }
    codes = find_codes(numbers, options.missing)
    for j in [j for j in columns if raw.label(j) in codes]:
        columns[j] = Column(without_codes(columns[j].values, codes[raw.label(j)]))
    targets = [columns.pop(j).values for j in roles.targets]
    dataset, labelled = _with_target(raw, roles, targets, mark, options)
    if not labelled.all():
        columns = {j: column.take(labelled) for j, column in columns.items()}
    dataset, names, unfit = _with_features(raw, roles, columns, dataset, bool(options.lags))
    if options.task is None and roles.targets[0] not in roles.categories:
        dataset = with_task_from_features(dataset)
    advice = _advice(raw, roles, unfit)
    unfit |= {raw.label(j): reason for j, reason in roles.aside.items()}
    notes = (*raw.notes, *roles.notes, *left_out_notes(unfit), *advice, *code_notes(numbers, codes))
    names |= {j: raw.label(j) for j in roles.aside} | {j: _name(raw, j) for j in roles.targets}
    sides = {"groups": roles.groups, "weights": roles.weights}
    layout = {
        "header": raw.header,
        "columns": [names[j] for j in sorted(names)],
        "target": sorted(names).index(roles.targets[0]),
        "target_name": names[roles.targets[0]],
        "left_out": unfit | {names[j]: "another target" for j in roles.targets[1:]},
        "roles": {role: raw.label(j) for role, j in sides.items() if j is not None},
        "decimal": mark,
        "separator": raw.separator,
        "base": raw.base,
    }
    if codes:
        layout["missing"] = {names[j]: codes[raw.label(j)] for j in names if raw.label(j) in codes}
    if len(targets) > 1:
        layout["targets"] = [names[j] for j in roles.targets]
    return replace(
        dataset,
        lines=raw.lines[labelled],
        unit=raw.unit,
        test_sheet=raw.test_sheet,
        notes=(*notes, *dataset.notes),
        layout=dataset.layout | layout,
    )


def _name(raw: RawTable, j: int) -> str:
    return raw.name(j) or f"column {j + 1}"


def _advice(raw: RawTable, roles: Roles, unfit: dict[str, str]) -> list[str]:
    """The option for a left-out counter that may yet matter."""
    counters = [name for j in roles.candidates if unfit.get(name := raw.name(j)) == ROW_NUMBER]
    return [f"If {name!r} is a measurement, pass --keep {name!r}." for name in counters]


def _parsed_together(raw: RawTable, roles: Roles, mark: str) -> RawTable:
    """In a wide table, the plain numbers of many columns are parsed in one call."""
    columns, plain = list(raw.columns), [j for j in roles.candidates if j not in roles.categories]
    for start in range(1, len(plain) - _TOGETHER if len(raw) < 5_000 else 0, _TOGETHER):
        own = [
            j for j in plain[start : start + _TOGETHER] if not isinstance(columns[j], np.ndarray)
        ]
        numbers = plain_numbers(joined([columns[j] for j in own]), mark) if own else None
        if numbers is not None:
            for j, values in zip(own, numbers.reshape(len(own), -1), strict=True):
                columns[j] = values
    return replace(raw, columns=columns)


def _typed(raw: RawTable, roles: Roles, mark: str, task: str | None) -> dict[int, Column]:
    """The targets and the candidates for features."""

    def target(j: int) -> Any:
        if task == REGRESSION:
            return raw.numbers(j, mark)
        if j in roles.categories and (j not in raw.categories or _has_gap_words(raw, j)):
            return raw.labels(j)
        remedy = f", or pass --categorical {j + 1}"
        return read_labels(raw.columns[j], mark, partial(raw.where, j), remedy)

    def feature(j: int) -> Column:
        if j in roles.kept and j not in roles.categories:
            return Column(raw.numbers(j, mark))
        return type_file_column(raw, j, mark, category=j in roles.categories)

    targets = {j: Column(target(j)) for j in roles.targets}
    with ThreadPoolExecutor(pa.cpu_count()) as pool:  # Arrow parses numbers without the GIL
        features = list((pool.map if len(raw) > 20_000 else map)(feature, roles.candidates))
    return targets | dict(zip(roles.candidates, features, strict=True))


def _has_gap_words(raw: RawTable, j: int) -> bool:
    return any(fold(text) in NUMBER_GAPS for text in raw.labels(j).categories)


def _with_features(
    raw: RawTable, roles: Roles, columns: dict[int, Column], dataset: Dataset, forecast: bool
) -> tuple[Dataset, dict[int, str], dict[str, str]]:
    """With its features; every candidate's name by position; and why some are left out."""
    names = {j: raw.label(j) for j in columns}
    asked = roles.kept | (roles.categories - raw.categories)
    labels, wanted = list(names.values()), {i for i, j in enumerate(names) if j in asked}
    dataset, unfit = with_columns(dataset, list(columns.values()), labels, labels, wanted, forecast)
    if not raw.header:
        features = [j for j, name in names.items() if name not in unfit]
        names |= {j: f"x{i + 1}" for i, j in enumerate(features)}
        dataset.X.columns = pd.RangeIndex(len(features))
    return dataset, names, unfit


def _with_target(
    raw: RawTable, roles: Roles, targets: list[Any], mark: str, options: ReadOptions
) -> tuple[Dataset, np.ndarray]:
    """A dataset still without features, and which of the raw table's rows it has."""
    name, notes, y = ", ".join(_name(raw, j) for j in roles.targets), [], targets[0]
    task = options.task or (CLASSIFICATION if roles.targets[0] in roles.categories else None)
    if len(targets) > 1:
        if task == CLASSIFICATION or not all(isinstance(t, np.ndarray) for t in targets):
            raise InputError("Several targets must all be numbers. For classes, give one --target.")
        y = np.column_stack(targets)
    labelled = ~np.any([pd.isna(values) for values in targets], axis=0)
    if not labelled.any():
        raise InputError(f"The target {name!r} is empty. Fill it in, or choose another --target.")
    if count := int((~labelled).sum()):
        rows, first = ("1 row", "") if count == 1 else (f"{count:,} rows", "first in ")
        place = raw.place(int(labelled.argmin()))
        notes.append(f"Left out {rows} without a label ({first}{place}).")
    raw, y = raw.keep(labelled), y[labelled]
    if isinstance(y, pd.Categorical):
        y, merged = merge_spellings(y.remove_unused_categories())
        notes += merged
    groups, weights = _groups_and_weights(raw, roles, mark)
    dataset = checked(raw, y, task, name, False if options.no_groups else groups, weights)
    y = dataset.y
    if dataset.task == CLASSIFICATION and y.dtype.kind == "f" and is_whole(y):
        y = y.astype(np.int64) if np.abs(y).max() < 2**53 else y
    return replace(dataset, y=y, notes=tuple(notes)), labelled


def _groups_and_weights(raw: RawTable, roles: Roles, mark: str) -> tuple[Any, Any]:
    groups = weights = None
    if (j := roles.groups) is not None:
        groups = merge_spellings(_complete(raw, j, categories_of(raw.columns[j])))[0]
    if (j := roles.weights) is not None:
        weights = _complete(raw, j, raw.numbers(j, mark))
    return groups, weights


def _complete(raw: RawTable, column: int, values: Any) -> Any:
    if (missing := pd.isna(values)).any():
        place = raw.where(column, int(missing.argmax()))
        raise InputError(f"In {place}, the cell is empty. Every row needs its group or weight.")
    return values
