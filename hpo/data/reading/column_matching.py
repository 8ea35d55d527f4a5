"""Which column of a new file is which column of the training file.

By name where both have names. Otherwise by position, where the file may have or lack the target,
and have or lack the columns that training left out. The count of columns and their contents must
leave exactly one of these readings; anything else is an error.
"""

from typing import Any

import numpy as np
import pandas as pd

from hpo.core.errors import InputError
from hpo.data.columns import DATE, ID, ROW_NUMBER, TEXT, is_id_name, is_target_name
from hpo.data.formats.raw import RawTable, ReadOptions, lookup
from hpo.data.labels import NO_LABEL, match_labels
from hpo.data.parsing import NUMBER_GAPS, distinct, is_number, key, parse_numbers
from hpo.data.reading.roles import type_file_column
from hpo.data.reading.table import find_column, is_unused
from hpo.data.reading.target import named_target
from hpo.data.schema import find_names

Layout = dict[str, Any]


def line_up(
    raw: RawTable, wanted: tuple[str, ...], layout: Layout, options: ReadOptions
) -> tuple[list[int], int | None]:
    """The place in `raw` of each wanted feature, and of the target if it is there."""
    names = [raw.label(j) for j in range(len(raw.columns))]
    all_named = {key(name) for name in wanted} <= {key(name) for name in names}
    if not (all_named or (raw.header and layout["header"])):
        return _by_position(raw, wanted, layout, options)
    places = find_names(wanted, names)
    free = [j for j in range(len(names)) if j not in places]
    asked = [options.first_target, layout.get("targets", [layout.get("target_name")])[0]]
    if (options.first_target or "").isdecimal():  # a position may have meant the training file
        asked.reverse()
    for name in filter(None, asked):
        if (found := lookup(name, names)) in free:
            return places, found
    trained = {key(name) for name in layout["columns"]}
    if (
        options.first_target
        and not options.first_target.isdecimal()
        and key(options.first_target) not in trained
    ):
        return places, find_column(raw, options.first_target, "--target")
    named = [j for j in free if is_target_name(names[j]) and key(names[j]) not in trained]
    return places, named[0] if len(named) == 1 else None


def all_targets(raw: RawTable, first: int, layout: Layout, options: ReadOptions) -> list[int]:
    """Where each of a model's targets is, given the first. Empty unless the file has them all."""
    trained, names = layout.get("targets", ()), [raw.label(j) for j in range(len(raw.columns))]
    if not trained:
        return [first]
    if len(options.targets) == len(trained):
        asked = [find_column(raw, name, "--target") for name in options.targets]
        own = [lookup(name, names) for name in trained]
        return [j for j in own if j is not None] if set(own) == set(asked) else asked
    if not (raw.header and layout["header"]):
        whole = "target" in layout and len(names) == len(layout["columns"])
        return [layout["columns"].index(name) for name in trained] if whole else []
    found = [j for name in trained if (j := lookup(name, names)) is not None]
    return found if len(found) == len(trained) else []


def count_features(layout: Layout) -> int:
    return len(layout["columns"]) - ("target" in layout) - len(layout["left_out"])


def labels_in(raw: RawTable, column: int, layout: Layout) -> np.ndarray:
    """A column of labels as objects: numbers if the classes are, and None for a gap."""
    cells = raw.columns[column]
    classes = layout["classes"]
    labels = np.array(raw.labels(column, classes), object)
    if all(is_number(label) for label in classes) and len(set(map(key, classes))) == len(classes):
        values, stray = parse_numbers(cells, ".", str)
        labels[~stray] = values[~stray]
    labels[pd.isna(labels)] = None
    return labels


def _by_position(
    raw: RawTable, wanted: tuple[str, ...], layout: Layout, options: ReadOptions
) -> tuple[list[int], int | None]:
    names = list(raw.names or ())
    dropped = {lookup(name, names) for name in options.drop}
    present = [j for j in range(len(names)) if j not in dropped]
    target = lookup(options.first_target, names) if options.first_target else None
    if target is None:
        target = named_target(raw, present)
    ids = [j for j in present if j != target and _is_id(raw, j)]
    used = [j for j in present if not is_unused(raw, j)] or [0]
    # An empty column at an edge may be a feature without values, or only a stray separator.
    trimmed = [j for j in present if j <= used[-1]]
    without_ids = [[j for j in columns if j not in ids] for columns in (present, trimmed)]
    for choices in ([present, trimmed], without_ids, [[j for j in trimmed if j >= used[0]]]):
        readings = [r for columns in choices for r in _readings(raw, columns, target, ids, layout)]
        places = {tuple(reading[name] for name in wanted) for reading in readings}
        if len(places) > 1:
            raise _mismatch(len(present), layout, "They can be lined up in more than one way")
        if places:
            targets = {reading.get(None) for reading in readings}
            if "classes" in layout:  # a column of known labels is the target, not an id
                targets.discard(None)
            found = targets.pop() if len(targets) == 1 else None
            return list(places.pop()), found if found in used else None
    raise _mismatch(len(trimmed), layout, "Their number or contents do not fit")


def _readings(
    raw: RawTable, columns: list[int], target: int | None, ids: list[int], layout: Layout
) -> list[dict[str | None, int]]:
    """Each arrangement of the training columns that fits. None stands for the target."""
    full = [None if j == layout.get("target") else n for j, n in enumerate(layout["columns"])]
    forms = [full, [name for name in full if name not in layout["left_out"]]]
    bare = [[name for name in form if name is not None] for form in forms]

    def fitting(forms: list[list[Any]], columns: list[int]) -> list[dict[str | None, int]]:
        pairs = [dict(zip(f, columns, strict=True)) for f in forms if len(f) == len(columns)]
        return [p for p in pairs if all(_fits(raw, j, n, ids, layout) for n, j in p.items())]

    if target is not None:
        others = [j for j in columns if j != target]
        return [reading | {None: target} for reading in fitting(bare, others)]
    readings = fitting(forms + bare, columns)
    if not readings and "classes" in layout:  # labels can be recognised, so the target may move
        moved = [[*form, None] for form in bare] + [[None, *form] for form in bare]
        readings = [r for r in fitting(moved, columns) if _labels(raw, r[None], layout).max() >= 0]
    return readings


def _fits(raw: RawTable, column: int, name: str | None, ids: list[int], layout: Layout) -> bool:
    """Whether a column could be the training column `name`."""
    if name is None:
        if "classes" not in layout:
            return column not in ids
        codes = _labels(raw, column, layout)
        return (codes >= 0).sum() >= (codes != NO_LABEL).sum() * 0.75
    reason = layout["left_out"].get(name)
    if reason is None:
        return column not in ids or len(layout["columns"]) <= 2
    if reason not in (ID, ROW_NUMBER, DATE, TEXT):
        return True
    codes, texts = distinct(raw.columns[column])
    keys = [key(text) for text in texts if key(text) not in NUMBER_GAPS]
    if reason == ROW_NUMBER:
        return len(keys) == len(codes) and all(text.isdecimal() for text in keys)
    return not any(is_number(text) and not text.isdecimal() for text in keys)


def _labels(raw: RawTable, column: int, layout: Layout) -> np.ndarray:
    return match_labels(labels_in(raw, column, layout), layout["classes"])


def _is_id(raw: RawTable, column: int) -> bool:
    if raw.name(column):
        return is_id_name(raw.name(column))
    return column == 0 and type_file_column(raw, 0, ".").unfit == ROW_NUMBER


def _mismatch(count: int, layout: Layout, cause: str) -> InputError:
    features = count_features(layout)
    return InputError(
        f"The file's {count} columns are matched to the model's {features} features by position, "
        f"since one of the two has no header. {cause}. Keep the training file's order, and point "
        "out the target with --target and any other column with --drop."
    )
