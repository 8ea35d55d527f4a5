"""What each column of a table is for: the target, a feature, or neither."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from hpo.core.errors import InputError
from hpo.data.columns import (
    DATE,
    ID,
    ROW_NUMBER,
    Column,
    categories_of,
    is_serial,
    is_whole,
    mostly_distinct,
    type_column,
    within_limit,
)
from hpo.data.formats.raw import RawTable, ReadOptions
from hpo.data.parsing import is_blank
from hpo.data.reading.table import find_column, is_unused
from hpo.data.reading.target import default_target

STRAY = "a few cells without a name"


@dataclass(frozen=True)
class Roles:
    """Positions in the table."""

    targets: list[int]
    candidates: list[int]  # features, unless their cells say otherwise
    aside: dict[int, str]  # what the options keep out of the features, and why
    categories: set[int]
    kept: set[int]
    groups: int | None
    weights: int | None
    notes: tuple[str, ...]


def assign_roles(raw: RawTable, options: ReadOptions, mark: str) -> Roles:
    def one(name: str | None, option: str) -> int | None:
        return None if name is None else find_column(raw, name, option)

    def many(names: tuple[str, ...], option: str) -> set[int]:
        return {find_column(raw, name, option) for name in names}

    groups, weights = one(options.groups, "--groups"), one(options.weights, "--weights")
    weights = raw.weights if weights is None else weights
    reasons = dict.fromkeys(sorted(many(options.drop, "--drop")), "as asked")
    uses = ((groups, "it gives the groups"), (weights, "it gives the weights"))
    aside = reasons | {j: use for j, use in uses if j is not None}
    free = [j for j in range(len(raw.columns)) if j not in aside and not is_unused(raw, j)]
    categories = many(options.categorical, "--categorical") | raw.categories
    targets, note = [find_column(raw, name, "--target") for name in options.targets], ""
    if len(set(targets)) < len(targets):
        raise InputError("--target names one column twice. Give each target once.")
    if aside.keys() & targets:
        raise InputError("The target cannot also be given to --drop, --groups or --weights.")
    if not targets:

        def typed(j: int) -> Column:
            return type_file_column(raw, j, mark, category=j in categories, label=True)

        target, note = default_target(raw, free, typed)
        targets = [target]
    candidates = [j for j in free if j not in targets]
    kept = many(options.keep, "--keep")
    notes = (note,) if note else ()
    return Roles(targets, candidates, aside, set(categories), kept, groups, weights, notes)


def type_file_column(
    raw: RawTable, j: int, mark: str, *, category: bool = False, label: bool = False
) -> Column:
    """`type_column`, and what only a file shows: ids and remarks in columns without a name."""
    cells, name = raw.columns[j], raw.name(j)
    if j in raw.categories:
        return Column(within_limit(raw.labels(j), name))
    if j in raw.dates and not category:
        return Column(categories_of(cells), DATE)
    if raw.header and not name and not category and is_blank(cells).mean() > 0.5:
        return Column(None, STRAY)
    option = repr(name) if name else j + 1
    remedy = f", or pass --categorical {option} or --drop {option}"
    where = partial(raw.where, j)
    column = type_column(
        cells, name, where, mark=mark, category=category, label=label, remedy=remedy
    )
    if name or category or column.unfit or j > 0 or raw.base is not None:
        return column
    values = column.values
    if raw.header and not isinstance(values, np.ndarray):
        return Column(values, ID)  # the row labels that pandas and R write
    if isinstance(values, np.ndarray) and is_whole(values):
        large = len(values) >= 20 and values.min() >= 10_000 and mostly_distinct(values)
        if raw.header or large or is_serial(values):
            return Column(values, ID if large else ROW_NUMBER)
    return column
