"""What each column of a table is for: the target, a feature, or neither."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from hpo.core.errors import InputError
from hpo.core.words import listed
from hpo.data.cells import is_blank
from hpo.data.columns import (
    EMPTY,
    ID,
    ROW_NUMBER,
    Column,
    is_counter,
    is_id_name,
    is_serial,
    is_target_name,
    is_whole,
    mostly_distinct,
    type_column,
)
from hpo.data.formats.raw import RawTable, ReadOptions
from hpo.data.reading.table import find_column, is_unused

STRAY = "a few cells without a name"


@dataclass(frozen=True)
class Roles:
    """Positions in the table."""

    target: int
    candidates: list[int]  # features, unless their cells say otherwise
    aside: dict[int, str]  # what the options keep out of the features, and why
    categories: set[int]
    kept: set[int]
    groups: int | None
    weights: int | None


def assign_roles(raw: RawTable, options: ReadOptions, mark: str) -> Roles:
    def one(name: str | None, option: str) -> int | None:
        return None if name is None else find_column(raw, name, option)

    def many(names: tuple[str, ...], option: str) -> set[int]:
        return {find_column(raw, name, option) for name in names}

    groups, weights = one(options.groups, "--groups"), one(options.weights, "--weights")
    reasons = dict.fromkeys(sorted(many(options.drop, "--drop")), "as asked")
    uses = ((groups, "it gives the groups"), (weights, "it gives the weights"))
    aside = reasons | {j: use for j, use in uses if j is not None}
    free = [j for j in range(len(raw.columns)) if j not in aside and not is_unused(raw, j)]
    categories = many(options.categorical, "--categorical") | raw.categories
    target = one(options.target, "--target")
    if target in aside:
        raise InputError("The target cannot also be given to --drop, --groups or --weights.")
    if target is None:
        target = _default_target(raw, free, mark, categories)
    candidates = [j for j in free if j != target]
    kept = many(options.keep, "--keep")
    return Roles(target, candidates, aside, set(categories), kept, groups, weights)


def type_file_column(raw: RawTable, j: int, mark: str, *, category: bool = False) -> Column:
    """`type_column`, and what only a file shows: ids and remarks in columns without a name."""
    cells, name = raw.columns[j], raw.name(j)
    if raw.header and not name and not category and is_blank(cells).mean() > 0.5:
        return Column(None, STRAY)
    option = repr(name) if name else j + 1
    remedy = f", or pass --categorical {option} or --drop {option}"
    where = partial(raw.where, j)
    column = type_column(cells, name, where, mark=mark, category=category, remedy=remedy)
    if name or category or column.unfit or j > 0 or raw.base is not None:
        return column
    values = column.values
    if isinstance(values, np.ndarray) and is_whole(values):
        large = len(values) >= 20 and values.min() >= 10_000 and mostly_distinct(values)
        if raw.header or large or is_serial(values):
            return Column(values, ID if large else ROW_NUMBER)
    return column


def named_target(raw: RawTable, free: list[int]) -> int | None:
    """The column that the format marks as the target, or the one named like a target."""
    if raw.target in free:
        return raw.target
    named = [j for j in free if is_target_name(raw.name(j))]
    if len(named) > 1:
        names = listed([raw.name(j) for j in named])
        raise InputError(f"Any of {names} could be the target. Choose one with --target.")
    return named[0] if named else None


def _default_target(raw: RawTable, free: list[int], mark: str, categories: set[int]) -> int:
    """The column named like a target, or else the last that holds no ids, dates or remarks."""
    if (named := named_target(raw, free)) is not None:
        return named
    for j in reversed(free):
        column, name = type_file_column(raw, j, mark, category=j in categories), raw.name(j)
        numbers = isinstance(column.values, np.ndarray)
        serial = numbers and is_serial(column.values) and not is_counter(column.values)
        if not column.unfit and not (serial and not name):
            return j
        if column.unfit == EMPTY and name and j == free[-1]:
            raise InputError(f"The last column, {name!r}, is empty. Name the target with --target.")
        # species_id may well be the target, and so may rising whole numbers without a name.
        if not mostly_distinct(column.values) if is_id_name(name) else serial:
            raise InputError(
                f"The last column, {repr(name) if name else j + 1}, could be the target or an id. "
                "Name the target with --target, or leave this column out with --drop."
            )
    raise InputError("No column can be the target: all hold ids, dates or text. Use --target.")
