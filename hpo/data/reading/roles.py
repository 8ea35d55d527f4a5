"""Decides what each column of a file is for: the target, a feature, or neither."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from hpo.core.errors import InputError
from hpo.core.options.interface import Interface, get_interface, spell_option
from hpo.data.columns import (
    DATE,
    ID,
    ROW_NUMBER,
    Column,
    check_category_count,
    is_mostly_distinct,
    is_whole,
    parse_categories,
    parse_leniently,
    type_column,
)
from hpo.data.formats.raw import RawTable, ReadOptions
from hpo.data.parsing import is_blank
from hpo.data.reading.table import find_column, is_unused
from hpo.data.reading.target import guess_target

_STRAY_CELLS = "a few cells without a name"
# Below a header, a mostly empty column without a name holds remarks beside the table.
_STRAY_BLANK_SHARE = 0.5
# Distinct whole numbers of five digits or more, first in a table and without a name, are ids.
# In only a few rows, measurements would be distinct too.
_MIN_ID = 10_000
_MIN_ID_ROWS = 20


@dataclass(frozen=True)
class Roles:
    """The columns of a file, as positions from 0, by what they are for.

    Attributes
    ----------
    targets : list of int
        The targets, in the order in which the user named them.
    candidates : list of int
        The columns that become features, unless their cells say otherwise.
    excluded : dict of int to str
        The columns that the options keep out of the features, each with the reason.
    categorical : set of int
        The columns that the user or the format declares to be categorical.
    kept : set of int
        The columns that are to be features whatever they look like.
    groups, weights : int or None
        The columns that give each row's group and weight.
    notes : tuple of str
        Why the target was chosen, if it was a guess.
    """

    targets: list[int]
    candidates: list[int]
    excluded: dict[int, str]
    categorical: set[int]
    kept: set[int]
    groups: int | None
    weights: int | None
    notes: tuple[str, ...]


def assign_roles(raw: RawTable, options: ReadOptions, decimal: str) -> Roles:
    """Find the columns that the options name, and guess the target if they name none."""

    def find_one(name: str | None, option: str) -> int | None:
        return None if name is None else find_column(raw, name, spell_option(option))

    def find_all(names: tuple[str, ...], option: str) -> list[int]:
        return [find_column(raw, name, spell_option(option)) for name in names]

    groups = find_one(options.groups, "groups")
    weights = find_one(options.weights, "sample_weight")
    if weights is None:
        weights = raw.weights
    excluded = dict.fromkeys(sorted(find_all(options.drop, "drop")), "as asked")
    if groups is not None:
        excluded[groups] = "it gives the groups"
    if weights is not None:
        excluded[weights] = "it gives the weights"
    available = [
        column
        for column in range(len(raw.columns))
        if column not in excluded and not is_unused(raw, column)
    ]
    categorical = {*find_all(options.categorical, "categorical"), *raw.categories}

    def parse_as_target(column: int) -> Column:
        return type_file_column(raw, column, decimal, category=column in categorical, label=True)

    targets = find_all(options.targets, "target")
    _check_targets(targets, excluded)
    note = ""
    if not targets:
        target, note = guess_target(raw, available, parse_as_target)
        targets = [target]
    return Roles(
        targets=targets,
        candidates=[column for column in available if column not in targets],
        excluded=excluded,
        categorical=categorical,
        kept=set(find_all(options.keep, "keep")),
        groups=groups,
        weights=weights,
        notes=(note,) if note else (),
    )


def _check_targets(targets: list[int], excluded: dict[int, str]) -> None:
    if len(set(targets)) < len(targets):
        raise InputError(f"{spell_option('target')} names one column twice. Give each target once.")
    if excluded.keys() & targets:
        raise InputError(
            f"The target cannot also be given to {spell_option('drop')}, "
            f"{spell_option('groups')} or {spell_option('sample_weight')}."
        )


def spell_column_option(option: str, column: str | int) -> str:
    """Return an option that takes columns, with one column's name or its position from 1."""
    if get_interface() is Interface.STUDY_FILE:
        return spell_option(option, [str(column)])
    return spell_option(option, repr(column))  # In a shell, quotes keep a name with spaces whole.


def type_file_column(
    raw: RawTable, column: int, decimal: str, *, category: bool = False, label: bool = False
) -> Column:
    """Parse a column as `type_column` does, and apply what only a file shows.

    That is the types that its format declares, and ids and remarks in columns without a name.
    """
    cells = raw.columns[column]
    name = raw.get_name(column)
    if column in raw.categories:
        return Column(check_category_count(raw.parse_labels(column), name))
    if column in raw.dates and not category:
        return Column(parse_categories(cells), DATE)
    if raw.header and not name and not category and is_blank(cells).mean() > _STRAY_BLANK_SHARE:
        return Column(parse_leniently(cells, decimal, str), _STRAY_CELLS)
    # Only text can hold a mistyped number, and in a wide table the wording takes noticeable time.
    remedy = "" if isinstance(cells, np.ndarray) else _suggest_column_options(name or column + 1)
    parsed = type_column(
        cells,
        name,
        partial(raw.locate_cell, column),
        mark=decimal,
        category=category,
        label=label,
        remedy=remedy,
    )
    # A LIBSVM file, which alone has a base, never has a column of ids.
    may_be_index = column == 0 and not name and raw.base is None
    if may_be_index and not category and not parsed.exclusion_reason:
        return _mark_index(parsed, has_header=raw.header)
    return parsed


def _suggest_column_options(column: str | int) -> str:
    """Return the end of the message about a column of numbers with a cell that is not one."""
    categorical = spell_column_option("categorical", column)
    return f", or pass {categorical} or {spell_column_option('drop', column)}"


def _mark_index(parsed: Column, has_header: bool) -> Column:
    """Mark an unnamed first column as no feature if it holds ids or row numbers."""
    values = parsed.values
    if not isinstance(values, np.ndarray):
        # Below a header, these are the row labels that pandas and R write.
        return Column(values, ID) if has_header else parsed
    if not is_whole(values):
        return parsed
    if len(values) >= _MIN_ID_ROWS and values.min() >= _MIN_ID and is_mostly_distinct(values):
        return Column(values, ID)
    if has_header:
        return Column(values, ROW_NUMBER)
    return parsed
