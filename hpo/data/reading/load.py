"""Reads a file for tuning: from its raw cells to a `Dataset`.

`table.py` finds the rows and the names, and `roles.py` says what each column is for. This module
parses the columns, leaves out the rows without a label, and records the file's `Layout`.
"""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa

from hpo.core.errors import InputError, check_known
from hpo.core.options.interface import spell_option
from hpo.data.building import attach_columns, check_dataset, reconsider_task
from hpo.data.columns import (
    ROW_NUMBER,
    Column,
    ColumnValues,
    describe_left_out,
    is_target_name,
    is_whole,
    parse_categories,
)
from hpo.data.dataset import Dataset
from hpo.data.forecast.covariates import OuterRows
from hpo.data.formats.raw import RawTable, ReadOptions
from hpo.data.labels import CLASSIFICATION, REGRESSION, merge_spellings, read_labels
from hpo.data.layout import Layout
from hpo.data.missing_codes import MissingCodes, describe_codes, find_codes, mask_codes
from hpo.data.parsing import (
    MISSING_NUMBER_TEXTS,
    concatenate_cells,
    detect_decimal_mark,
    normalise_text,
    parse_plain_numbers,
)
from hpo.data.reading.roles import Roles, assign_roles, spell_column_option, type_file_column
from hpo.data.reading.table import find_column, is_unused, read_table
from hpo.data.schema import has_names
from hpo.data.series import add_lags, check_request

# In a wide table of short columns, the cost of a call outweighs the parsing, so columns are parsed
# in batches. One cell that is not a plain number sends its whole batch to the slower way.
_BATCH_COLUMNS = 250
_MAX_BATCHED_ROWS = 5_000
# Threads pay for their overhead only on long columns.
_MIN_THREADED_ROWS = 20_000
_MAX_EXACT_INTEGER = 2**53  # Above this, a float64 no longer holds every whole number.
_FEATURE_NAME = re.compile(r"x\d+", re.I)  # The features of a file without a header are named so.
_COLUMN_OPTIONS = ("target", "drop", "groups", "weights", "categorical", "keep", "known")


def load_dataset(source: str | Path, options: ReadOptions = ReadOptions()) -> Dataset:  # noqa: B008
    """Read a file, or sklearn:NAME, keeping the order of its rows."""
    if options.lags is not None or options.horizon is not None or options.known:
        check_request(options.lags, options.horizon, options.task)
        options = replace(options, task=REGRESSION)
    raw = read_table(source, options)
    try:
        options, numbers = _resolve_feature_names(raw, options)
        return replace(_build_dataset(raw, options, numbers), name=Path(source).name)
    except InputError as error:  # Cells or names garbled by a wrong encoding may be the real cause.
        raise InputError(f"{error} {raw.encoding_note}".rstrip()) from None


def _resolve_feature_names(
    raw: RawTable, options: ReadOptions
) -> tuple[ReadOptions, dict[int, int]]:
    """Replace names such as x3 by positions, in the options for a file without a header.

    They mean the features that the file has without those options. Also return the number of each
    such feature by its position, so that dropping x2 does not rename x3.
    """
    given = {option: getattr(options, option) for option in _COLUMN_OPTIONS}
    listed = {
        option: [names] if isinstance(names, str) else names
        for option, names in given.items()
        if names
    }
    if raw.header or not any(map(_FEATURE_NAME.fullmatch, chain(*listed.values()))):
        return options, {}

    def rewrite(positions: dict[str, str]) -> ReadOptions:
        changes: dict[str, Any] = {}
        for option, names in listed.items():
            resolved = (positions.get(name.lower(), name) for name in names)
            valid = tuple(name for name in resolved if not _FEATURE_NAME.fullmatch(name))
            changes[option] = next(iter(valid), None) if isinstance(given[option], str) else valid
        return replace(options, **changes)

    names = _build_dataset(raw, rewrite({}), {}).layout["columns"]
    used_columns = [column for column in range(len(raw.columns)) if not is_unused(raw, column)]
    features = {
        name: column
        for name, column in zip(names, used_columns, strict=True)
        if _FEATURE_NAME.fullmatch(name)
    }
    for name in filter(_FEATURE_NAME.fullmatch, chain(*listed.values())):
        check_known("column", name.lower(), features)
    positions = {name: str(column + 1) for name, column in features.items()}
    return rewrite(positions), {column: int(name[1:]) for name, column in features.items()}


def _build_dataset(raw: RawTable, options: ReadOptions, numbers: dict[int, int]) -> Dataset:
    decimal = options.decimal or detect_decimal_mark(raw.columns, raw.separator)
    roles = assign_roles(raw, options, decimal)
    columns = _parse_columns(_parse_in_batches(raw, roles, decimal), roles, decimal, options.task)
    columns, missing_codes, missing_notes = _replace_missing_codes(raw, roles, columns, options)

    targets = [cast(ColumnValues, columns.pop(column).values) for column in roles.targets]
    dataset, is_labelled = _start_dataset(raw, roles, targets, decimal, options)
    all_rows = {column: parsed.values for column, parsed in columns.items()}
    if not is_labelled.all():
        columns = {column: parsed.take(is_labelled) for column, parsed in columns.items()}
    dataset, names, left_out = _add_features(dataset, raw, roles, columns, bool(options.lags))
    if not raw.header:
        dataset, names = _number_features(dataset, names, left_out, numbers)
    if (
        options.task is None
        and options.implied_task is None
        and roles.targets[0] not in roles.categorical
    ):
        dataset = reconsider_task(dataset)

    advice = _suggest_keeping_counters(raw, roles, left_out)
    left_out |= {raw.get_label(column): reason for column, reason in roles.excluded.items()}
    notes = (*raw.notes, *roles.notes, *describe_left_out(left_out), *advice, *missing_notes)
    layout = _build_layout(raw, roles, names, left_out, decimal, missing_codes)
    dataset = replace(
        dataset,
        lines=raw.lines[is_labelled],
        unit=raw.unit,
        test_sheet=raw.test_sheet,
        is_target_guessed=bool(roles.notes) and not is_target_name(dataset.target),
        notes=(*notes, *dataset.notes),
        layout=dataset.layout | layout,
    )
    if not options.lags:
        return dataset
    known = [find_column(raw, name, spell_option("known")) for name in options.known]
    if set(known) & set(roles.targets):
        raise InputError(
            f"The target cannot be known in advance. Leave it out of {spell_option('known')}."
        )
    covariates = {name: all_rows[column] for column, name in names.items() if name not in left_out}
    return add_lags(
        dataset,
        options.lags,
        options.horizon,
        [names[column] for column in known if column in names],
        OuterRows.from_columns(covariates, is_labelled),
    )


def _parse_in_batches(raw: RawTable, roles: Roles, decimal: str) -> RawTable:
    """Return the table with its plain numbers already parsed, if it is wide and short."""
    if len(raw) >= _MAX_BATCHED_ROWS:
        return raw
    columns = list(raw.columns)
    numeric = [column for column in roles.candidates if column not in roles.categorical]
    # The first candidate and the last few, where ids and words usually stand, are left out.
    for start in range(1, len(numeric) - _BATCH_COLUMNS, _BATCH_COLUMNS):
        batch = [
            column
            for column in numeric[start : start + _BATCH_COLUMNS]
            if not isinstance(columns[column], np.ndarray)
        ]
        if not batch:
            continue
        numbers = parse_plain_numbers(
            concatenate_cells([columns[column] for column in batch]), decimal
        )
        if numbers is not None:
            for column, values in zip(batch, numbers.reshape(len(batch), -1), strict=True):
                columns[column] = values
    return replace(raw, columns=columns)


def _parse_columns(
    raw: RawTable, roles: Roles, decimal: str, task: str | None
) -> dict[int, Column]:
    """Return the targets and the candidates for features, parsed, by their position."""

    def parse_target(column: int) -> ColumnValues:
        if task == REGRESSION:
            return raw.parse_numbers(column, decimal)
        is_declared = column in raw.categories
        if column in roles.categorical and (not is_declared or _has_missing_words(raw, column)):
            return raw.parse_labels(column)
        remedy = f", or pass {spell_column_option('categorical', column + 1)}"
        return read_labels(raw.columns[column], decimal, partial(raw.locate_cell, column), remedy)

    def parse_feature(column: int) -> Column:
        return type_file_column(raw, column, decimal, category=column in roles.categorical)

    targets = {column: Column(parse_target(column)) for column in roles.targets}
    if len(raw) > _MIN_THREADED_ROWS:
        with ThreadPoolExecutor(pa.cpu_count()) as pool:  # Arrow parses numbers without the GIL.
            features = list(pool.map(parse_feature, roles.candidates))
    else:
        features = [parse_feature(column) for column in roles.candidates]
    return targets | dict(zip(roles.candidates, features, strict=True))


def _has_missing_words(raw: RawTable, column: int) -> bool:
    """Return whether a declared category is a word that would otherwise be a missing value."""
    return any(
        normalise_text(text) in MISSING_NUMBER_TEXTS for text in raw.parse_labels(column).categories
    )


def _replace_missing_codes(
    raw: RawTable, roles: Roles, columns: dict[int, Column], options: ReadOptions
) -> tuple[dict[int, Column], MissingCodes, list[str]]:
    """Turn codes such as -999 into NaN.

    Return the columns, the codes by each column's label, and the notes on them.
    """
    numbers = {
        raw.get_label(column): parsed.values
        for column, parsed in columns.items()
        if isinstance(parsed.values, np.ndarray)
        and (column in roles.kept or not parsed.exclusion_reason)
    }
    codes = find_codes(numbers, options.missing, [raw.get_label(j) for j in roles.targets])
    cleaned = dict(columns)
    for column, parsed in columns.items():
        if raw.get_label(column) in codes and isinstance(parsed.values, np.ndarray):
            values = mask_codes(parsed.values, codes[raw.get_label(column)])
            cleaned[column] = replace(parsed, values=values)
    return cleaned, codes, list(describe_codes(numbers, codes))


def _start_dataset(
    raw: RawTable, roles: Roles, targets: list[ColumnValues], decimal: str, options: ReadOptions
) -> tuple[Dataset, np.ndarray]:
    """Return a data set that has no features yet, and a mask of the raw rows that it holds."""
    name = ", ".join(_get_target_name(raw, column) for column in roles.targets)
    task = options.task
    if not task and roles.targets[0] in roles.categorical:
        task = CLASSIFICATION
    y = targets[0] if len(targets) == 1 else _stack_targets(targets, task)

    is_labelled = ~np.any([pd.isna(values) for values in targets], axis=0)
    if not is_labelled.any():
        raise InputError(
            f"The target {name!r} is empty. Fill it in, or choose another {spell_option('target')}."
        )
    notes = _describe_unlabelled(raw, is_labelled)
    raw = raw.select_rows(is_labelled)
    y = y[is_labelled]
    if isinstance(y, pd.Categorical):
        y, spelling_notes = merge_spellings(y.remove_unused_categories())
        notes += spelling_notes

    groups = _read_groups(raw, roles.groups)
    weights = _read_weights(raw, roles.weights, decimal)
    dataset = check_dataset(
        raw, y, task, name, False if options.no_groups else groups, weights, options.implied_task
    )
    y = dataset.y
    has_float_classes = dataset.task == CLASSIFICATION and y.dtype.kind == "f"
    if has_float_classes and is_whole(y) and np.abs(y).max() < _MAX_EXACT_INTEGER:
        y = y.astype(np.int64)
    return replace(dataset, y=y, notes=tuple(notes)), is_labelled


def _get_target_name(raw: RawTable, column: int) -> str:
    return raw.get_name(column) or f"column {column + 1}"


def _stack_targets(targets: list[ColumnValues], task: str | None) -> np.ndarray:
    """Return several regression targets as one array (n_rows, n_targets)."""
    if task == CLASSIFICATION or not all(isinstance(values, np.ndarray) for values in targets):
        raise InputError(
            f"Several targets must all be numbers. For classes, give one {spell_option('target')}."
        )
    return np.column_stack(targets)


def _describe_unlabelled(raw: RawTable, is_labelled: np.ndarray) -> list[str]:
    """Return a note on the rows without a label, or no note if there are none."""
    n_unlabelled = int((~is_labelled).sum())
    if not n_unlabelled:
        return []
    place = raw.locate_row(int(is_labelled.argmin()))
    if n_unlabelled == 1:
        return [f"Left out 1 row without a label ({place})."]
    return [f"Left out {n_unlabelled:,} rows without a label (first in {place})."]


def _read_groups(raw: RawTable, column: int | None) -> ColumnValues | None:
    if column is None:
        return None
    groups = parse_categories(raw.columns[column])
    _check_complete(raw, column, groups)
    return merge_spellings(groups)[0]


def _read_weights(raw: RawTable, column: int | None, decimal: str) -> np.ndarray | None:
    if column is None:
        return None
    weights = raw.parse_numbers(column, decimal)
    _check_complete(raw, column, weights)
    return weights


def _check_complete(raw: RawTable, column: int, values: ColumnValues) -> None:
    is_missing = pd.isna(values)
    if is_missing.any():
        place = raw.locate_cell(column, int(is_missing.argmax()))
        raise InputError(f"In {place}, the cell is empty. Every row needs its group or weight.")


def _add_features(
    dataset: Dataset, raw: RawTable, roles: Roles, columns: dict[int, Column], is_forecast: bool
) -> tuple[Dataset, dict[int, str], dict[str, str]]:
    """Make the candidates the data set's features, as far as they are fit for it.

    Return the data set, every candidate's name by its position, and the reason why each unfit one
    is left out.
    """
    names = {column: raw.get_label(column) for column in columns}
    labels = list(names.values())
    wanted = {index for index, column in enumerate(columns) if column in roles.kept}
    dataset, left_out = attach_columns(
        dataset, list(columns.values()), labels, labels, wanted, is_forecast
    )
    return dataset, names, left_out


def _number_features(
    dataset: Dataset, names: dict[int, str], left_out: dict[str, str], numbers: dict[int, int]
) -> tuple[Dataset, dict[int, str]]:
    """Name the features of a file without a header x1, x2 and so on, or by their `numbers`."""
    features = [column for column, name in names.items() if name not in left_out]
    if not numbers.keys() >= set(features):
        numbers = {column: number for number, column in enumerate(features, 1)}
    feature_names = {column: f"x{numbers[column]}" for column in features}
    assert isinstance(dataset.X, pd.DataFrame)
    dataset.X.columns = pd.Index([numbers[column] - 1 for column in features])
    if has_names(dataset.X):  # So many were dropped that the labels no longer pass for positions.
        dataset.X.columns = pd.Index(feature_names.values())
    renamed = {names[column]: name for column, name in feature_names.items()}
    levels = dataset.alike_levels
    if levels is not None and levels.name in renamed:
        renamed_levels = replace(levels, name=renamed[levels.name])
        notes = [note for note in dataset.notes if note != levels.describe()]
        dataset = replace(
            dataset, alike_levels=renamed_levels, notes=(*notes, renamed_levels.describe())
        )
    if "kept" in dataset.layout:
        dataset.layout["kept"] = [renamed[name] for name in dataset.layout["kept"]]
    if "dates" in dataset.layout:
        readings = dataset.layout["dates"]
        dataset.layout["dates"] = {renamed[name]: readings[name] for name in readings}
        if dataset.timeline is not None and dataset.timeline.name in readings:
            timeline = replace(dataset.timeline, name=renamed[dataset.timeline.name])
            dataset = replace(dataset, timeline=timeline)
    return dataset, names | feature_names


def _suggest_keeping_counters(raw: RawTable, roles: Roles, left_out: dict[str, str]) -> list[str]:
    """Return a note for each named column that was taken for row numbers, but may yet matter."""
    return [
        f"If {name!r} is a measurement, pass {spell_column_option('keep', name)}."
        for name in map(raw.get_name, roles.candidates)
        if left_out.get(name) == ROW_NUMBER
    ]


def _build_layout(
    raw: RawTable,
    roles: Roles,
    candidate_names: dict[int, str],
    left_out: dict[str, str],
    decimal: str,
    missing_codes: MissingCodes,
) -> Layout:
    """Record how the file was read, so that new rows can be read in the same way."""
    names = dict(candidate_names)
    names |= {column: raw.get_label(column) for column in roles.excluded}
    names |= {column: _get_target_name(raw, column) for column in roles.targets}
    file_order = sorted(names)
    first_target, *other_targets = roles.targets
    role_names = {}
    if roles.groups is not None:
        role_names["groups"] = raw.get_label(roles.groups)
    if roles.weights is not None:
        role_names["weights"] = raw.get_label(roles.weights)
    layout = Layout(
        header=raw.header,
        columns=[names[column] for column in file_order],
        target=file_order.index(first_target),
        target_name=names[first_target],
        left_out=left_out | {names[column]: "another target" for column in other_targets},
        roles=role_names,
        decimal=decimal,
        separator=raw.separator,
        base=raw.base,
    )
    if missing_codes:
        layout["missing"] = {
            name: missing_codes[raw.get_label(column)]
            for column, name in names.items()
            if raw.get_label(column) in missing_codes
        }
    if other_targets:
        layout["targets"] = [names[column] for column in roles.targets]
    return layout
