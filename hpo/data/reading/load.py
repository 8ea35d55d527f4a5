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
from hpo.data.cells import decimal_mark
from hpo.data.columns import (
    ROW_NUMBER,
    Column,
    categories_of,
    is_whole,
    left_out_notes,
)
from hpo.data.dataset import Dataset, checked, with_columns, with_task_from_features
from hpo.data.formats.raw import RawTable, ReadOptions
from hpo.data.labels import CLASSIFICATION, REGRESSION, merge_spellings, read_labels
from hpo.data.reading.roles import Roles, assign_roles, type_file_column
from hpo.data.reading.table import read_table


def load_dataset(source: str | Path, options: ReadOptions = ReadOptions()) -> Dataset:  # noqa: B008
    """Read a file, or sklearn:NAME, keeping the order of its rows."""
    raw = read_table(source, options)
    mark = options.decimal or decimal_mark(raw.columns, raw.separator)
    roles = assign_roles(raw, options, mark)
    dataset, raw = _read_target(raw, roles, mark, options.task)
    if options.no_groups:
        dataset = replace(dataset, inferred_groups=False)
    dataset, names, unfit = _read_features(raw, roles, mark, dataset)
    if options.task is None and roles.target not in roles.categories:
        dataset = with_task_from_features(dataset)
    advice = _advice(raw, roles, unfit)
    unfit |= {raw.label(j): reason for j, reason in roles.aside.items()}
    names |= {j: raw.label(j) for j in roles.aside} | {roles.target: dataset.target}
    sides = {"groups": roles.groups, "weights": roles.weights}
    layout = {
        "header": raw.header,
        "columns": [names[j] for j in sorted(names)],
        "target": sorted(names).index(roles.target),
        "target_name": dataset.target,
        "left_out": unfit,
        "roles": {role: raw.label(j) for role, j in sides.items() if j is not None},
        "decimal": mark,
        "separator": raw.separator,
        "base": raw.base,
    }
    return replace(
        dataset,
        name=Path(source).name,
        lines=raw.lines,
        unit=raw.unit,
        notes=(*raw.notes, *left_out_notes(unfit), *advice, *dataset.notes),
        layout=dataset.layout | layout,
    )


def _advice(raw: RawTable, roles: Roles, unfit: dict[str, str]) -> list[str]:
    """The option for a left-out counter that may yet matter."""
    counters = [name for j in roles.candidates if unfit.get(name := raw.name(j)) == ROW_NUMBER]
    return [f"If {name!r} is a measurement, pass --keep {name!r}." for name in counters]


def _read_features(
    raw: RawTable, roles: Roles, mark: str, dataset: Dataset
) -> tuple[Dataset, dict[int, str], dict[str, str]]:
    """With its features; every candidate's name by position; and why some are left out."""
    names = {j: raw.label(j) for j in roles.candidates}

    def typed(j: int) -> Column:
        if j in roles.kept and j not in roles.categories:
            return Column(raw.numbers(j, mark))
        return type_file_column(raw, j, mark, category=j in roles.categories)

    with ThreadPoolExecutor(pa.cpu_count()) as pool:  # Arrow parses numbers without the GIL
        columns = list((pool.map if len(raw) > 20_000 else map)(typed, names))
    asked = roles.kept | (roles.categories - raw.categories)
    labels, wanted = list(names.values()), {i for i, j in enumerate(names) if j in asked}
    dataset, unfit = with_columns(dataset, columns, labels, labels, wanted)
    if not raw.header:
        features = [j for j, name in names.items() if name not in unfit]
        names |= {j: f"x{i + 1}" for i, j in enumerate(features)}
        dataset.X.columns = pd.RangeIndex(len(features))
    return dataset, names, unfit


def _read_target(
    raw: RawTable, roles: Roles, mark: str, task: str | None
) -> tuple[Dataset, RawTable]:
    """A dataset still without features, and the rows that it has: those with a label."""
    j, notes = roles.target, []
    name = raw.name(j) or f"column {j + 1}"
    if task == REGRESSION:
        y: Any = raw.numbers(j, mark)
    elif j in roles.categories and j not in raw.categories:
        y = categories_of(raw.columns[j])
    else:
        remedy = f", or pass --categorical {j + 1}"
        y = read_labels(raw.columns[j], mark, partial(raw.where, j), remedy)
    labelled = ~pd.isna(y)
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
    task = task or (CLASSIFICATION if j in roles.categories else None)
    dataset = checked(raw, y, task, name, *_groups_and_weights(raw, roles, mark))
    y = dataset.y
    if dataset.task == CLASSIFICATION and y.dtype.kind == "f" and is_whole(y):
        y = y.astype(np.int64) if np.abs(y).max() < 2**53 else y
    return replace(dataset, y=y, notes=(*notes, *dataset.notes)), raw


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
