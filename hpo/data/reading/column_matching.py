"""Which column of a new file is which column of the training file.

Columns are matched by name where both files have names. Otherwise they are matched by position,
and the new file may have or lack the target, and have or lack the columns that training left out.
The number of columns and their contents must leave exactly one of these arrangements; anything
else is an error.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from hpo.core.errors import InputError
from hpo.core.options.interface import spell_option
from hpo.data.columns import (
    DATE,
    ID,
    ROW_NUMBER,
    TEXT,
    TEXT_SAMPLE_SIZE,
    is_date,
    is_id_name,
    is_target_name,
)
from hpo.data.formats.raw import RawTable, ReadOptions, find_name_index
from hpo.data.labels import NO_LABEL, match_labels
from hpo.data.layout import Layout
from hpo.data.parsing import (
    MISSING_NUMBER_TEXTS,
    factorize_cells,
    is_number,
    make_key,
    parse_numbers,
)
from hpo.data.reading.raw_rows import list_target_columns
from hpo.data.reading.roles import type_file_column
from hpo.data.reading.table import find_column, is_unused
from hpo.data.reading.target import find_named_target
from hpo.data.schema import find_names

# A column without a name can be the target if this share of its labels are known classes. A higher
# share would refuse files with a few new classes, and a lower one would take features for labels.
_MIN_SHARE_OF_KNOWN_LABELS = 0.75

# This gives the position in the new file of each training column. None stands for the target.
Arrangement = dict[str | None, int]


@dataclass(frozen=True)
class ColumnPositions:
    """Where a new file has the columns that a model knows."""

    features: list[int]
    targets: list[int]  # This is empty unless the file has all of the model's targets.
    weights: int | None = None
    groups: int | None = None
    dates: dict[str, int] = field(default_factory=dict)  # They go by their names in training.


def match_columns(
    raw: RawTable,
    features: tuple[str, ...],
    layout: Layout,
    options: ReadOptions,
    roles: Collection[str] = (),
) -> ColumnPositions:
    """Find the named features in `raw`, and the targets and `roles` if they are there."""
    positions, target = _locate_columns(raw, features, layout, options)
    targets = [] if target is None else _locate_all_targets(raw, target, layout, options)
    taken = {*positions, *targets}
    role_positions = {
        role: _locate_role(raw, name, taken, layout, options)
        for role, name in layout.get("roles", {}).items()
        if role in roles
    }
    dates = {}
    if "dates" in roles:
        for name, reason in layout["left_out"].items():
            if (
                reason == DATE
                and (j := _locate_role(raw, name, taken, layout, options)) is not None
            ):
                dates[name] = j
    return ColumnPositions(features=positions, targets=targets, dates=dates, **role_positions)


def count_features(layout: Layout) -> int:
    """Return how many columns of the training file were features."""
    n_targets = 1 if "target" in layout else 0  # Any further targets count as left out.
    return len(layout["columns"]) - n_targets - len(layout["left_out"])


def require_columns(layout: Layout, names: Collection[str]) -> Layout:
    """Return a layout in which these columns are no longer left out, so a file must have them."""
    left_out = {name: reason for name, reason in layout["left_out"].items() if name not in names}
    return layout | {"left_out": left_out}


def read_class_labels(raw: RawTable, column: int, layout: Layout) -> np.ndarray:
    """Return a column of labels as objects: numbers if the classes are, and None if missing."""
    classes = layout["classes"]
    labels = np.array(raw.parse_labels(column, classes), object)
    # Classes such as "1" and "01" are equal as numbers, and must stay text.
    stay_distinct = len({make_key(label) for label in classes}) == len(classes)
    if stay_distinct and all(is_number(label) for label in classes):
        numbers, is_text = parse_numbers(raw.columns[column], ".", str)
        labels[~is_text] = numbers[~is_text]
    labels[pd.isna(labels)] = None
    return labels


def _list_names(raw: RawTable) -> list[str]:
    return [raw.get_label(j) for j in range(len(raw.columns))]


def _locate_columns(
    raw: RawTable, wanted: tuple[str, ...], layout: Layout, options: ReadOptions
) -> tuple[list[int], int | None]:
    """Return the position of each wanted column, and that of the first target if it is there."""
    names = _list_names(raw)
    has_all_names = {make_key(name) for name in wanted} <= {make_key(name) for name in names}
    if not (has_all_names or (raw.header and layout["header"])):
        return _locate_by_position(raw, wanted, layout, options)
    positions = find_names(wanted, names)
    return positions, _locate_target_by_name(raw, positions, layout, options)


def _locate_target_by_name(
    raw: RawTable, feature_positions: list[int], layout: Layout, options: ReadOptions
) -> int | None:
    """Look for the user's target, then the training file's, then one named like a target."""
    names = _list_names(raw)
    remaining = [j for j in range(len(names)) if j not in feature_positions]
    asked = options.first_target or ""
    candidates = [asked, *list_target_columns(layout)[:1]]
    if asked.isdecimal():  # The user may have meant a position in the training file.
        candidates.reverse()
    for name in filter(None, candidates):
        position = find_name_index(name, names)
        if position in remaining:
            return position

    training_keys = {make_key(name) for name in layout["columns"]}
    if asked and not asked.isdecimal() and make_key(asked) not in training_keys:
        return find_column(raw, asked, spell_option("target"))
    named_like_target = [
        j for j in remaining if is_target_name(names[j]) and make_key(names[j]) not in training_keys
    ]
    return named_like_target[0] if len(named_like_target) == 1 else None


def _locate_all_targets(
    raw: RawTable, first_target: int, layout: Layout, options: ReadOptions
) -> list[int]:
    """Return the position of each of the model's targets, or none unless the file has them all."""
    target_names = layout.get("targets", [])
    if not target_names:
        return [first_target]
    names = _list_names(raw)
    by_name = [j for name in target_names if (j := find_name_index(name, names)) is not None]
    has_all_names = len(by_name) == len(target_names)

    if len(options.targets) == len(target_names):
        asked = [find_column(raw, name, spell_option("target")) for name in options.targets]
        # The training file's names go by name, in whichever order the user gave them.
        return by_name if has_all_names and set(by_name) == set(asked) else asked
    if raw.header and layout["header"]:
        return by_name if has_all_names else []
    if "target" in layout and len(names) == len(layout["columns"]):
        return [layout["columns"].index(name) for name in target_names]
    return []


def _locate_role(
    raw: RawTable, name: str, taken: set[int], layout: Layout, options: ReadOptions
) -> int | None:
    """Find a column of weights, groups or dates as a feature is found, or else return None."""
    try:
        (position,), _ = _locate_columns(raw, (name,), require_columns(layout, [name]), options)
    except InputError:
        return None
    # By position, a file that lacks this column can pass for one that lacks the target instead.
    return None if position in taken else position


def _locate_by_position(
    raw: RawTable, wanted: tuple[str, ...], layout: Layout, options: ReadOptions
) -> tuple[list[int], int | None]:
    """Do the work of `_locate_columns` where one of the two files has no header."""
    names = list(raw.names or ())
    dropped = {find_name_index(name, names) for name in options.drop}
    present = [j for j in range(len(names)) if j not in dropped]
    target = find_name_index(options.first_target, names) if options.first_target else None
    if target is None:
        target = find_named_target(raw, present)
    ids = [j for j in present if j != target and _is_id(raw, j)]
    used = [j for j in present if not is_unused(raw, j)] or [0]

    # An empty column at an edge may be a feature without values, or only a stray separator. Each
    # attempt ignores more columns than the one before, and the first that fits is taken.
    right_trimmed = [j for j in present if j <= used[-1]]
    attempts = [
        [present, right_trimmed],
        [[j for j in columns if j not in ids] for columns in (present, right_trimmed)],
        [[j for j in right_trimmed if j >= used[0]]],
    ]
    matcher = _PositionMatcher(raw=raw, layout=layout, target=target, ids=ids)
    for column_lists in attempts:
        arrangements = [
            arrangement for columns in column_lists for arrangement in matcher.arrange(columns)
        ]
        arrangements = list(filter(matcher.finds_unused_dates, arrangements)) or arrangements
        choices = {tuple(arrangement[name] for name in wanted) for arrangement in arrangements}
        if len(choices) > 1:
            raise _mismatch_error(len(present), layout, "They can be lined up in more than one way")
        if choices:
            target = _agree_on_target(arrangements, layout)
            return list(choices.pop()), target if target in used else None
    raise _mismatch_error(len(right_trimmed), layout, "Their number or contents do not fit")


def _agree_on_target(arrangements: list[Arrangement], layout: Layout) -> int | None:
    """Return the target's position if the arrangements leave no doubt about it."""
    positions = {arrangement.get(None) for arrangement in arrangements}
    if "classes" in layout:  # A column of known labels is the target, and not an id.
        positions.discard(None)
    return positions.pop() if len(positions) == 1 else None


@dataclass(frozen=True)
class _PositionMatcher:
    """Tries the possible orders of the training columns against the contents of a new file."""

    raw: RawTable
    layout: Layout
    target: int | None  # This is the target's position where the user or a header gave it.
    ids: list[int]  # These are the positions of the columns that look like ids.

    def arrange(self, columns: list[int]) -> list[Arrangement]:
        """Return each arrangement of the training columns that fits these columns of the file."""
        layout = self.layout
        all_columns = [
            None if j == layout.get("target") else name for j, name in enumerate(layout["columns"])
        ]
        used_columns = [name for name in all_columns if name not in layout["left_out"]]
        with_target = [all_columns, used_columns]
        without_target = [[name for name in order if name is not None] for order in with_target]

        if self.target is not None:
            others = [j for j in columns if j != self.target]
            arrangements = self._keep_fitting(without_target, others)
            return [arrangement | {None: self.target} for arrangement in arrangements]
        arrangements = self._keep_fitting([*with_target, *without_target], columns)
        if arrangements or "classes" not in layout:
            return arrangements

        # Class labels can be recognised, so the target may have moved to either end.
        target_last = [[*order, None] for order in without_target]
        target_first = [[None, *order] for order in without_target]
        return [
            arrangement
            for arrangement in self._keep_fitting(target_last + target_first, columns)
            if self._encode_labels(arrangement[None]).max() >= 0
        ]

    def finds_unused_dates(self, arrangement: Arrangement) -> bool:
        """Return whether dates stand where the arrangement has a left-out column of dates."""
        return any(
            is_date(text)
            for name, reason in self.layout["left_out"].items()
            if reason == DATE and name in arrangement
            for text in factorize_cells(self.raw.columns[arrangement[name]])[1][:TEXT_SAMPLE_SIZE]
        )

    def _keep_fitting(
        self, orders: Sequence[Sequence[str | None]], columns: list[int]
    ) -> list[Arrangement]:
        arrangements = [
            dict(zip(order, columns, strict=True)) for order in orders if len(order) == len(columns)
        ]
        return [
            arrangement
            for arrangement in arrangements
            if all(self._could_be(column, name) for name, column in arrangement.items())
        ]

    def _could_be(self, column: int, name: str | None) -> bool:
        """Return whether the file's column could be the training column `name`."""
        if name is None:
            return self._could_be_target(column)
        reason = self.layout["left_out"].get(name)
        if reason is None:
            # A lone feature may well count 1, 2, 3, as the x of a sampled curve does.
            return column not in self.ids or len(self.layout["columns"]) <= 2
        if reason not in (ID, ROW_NUMBER, DATE, TEXT):
            return True
        codes, texts = factorize_cells(self.raw.columns[column])
        values = [make_key(text) for text in texts if make_key(text) not in MISSING_NUMBER_TEXTS]
        if reason == ROW_NUMBER:
            return len(values) == len(codes) and all(value.isdecimal() for value in values)
        # Ids, dates and free text hold no signed or fractional numbers.
        return not any(is_number(value) and not value.isdecimal() for value in values)

    def _could_be_target(self, column: int) -> bool:
        if "classes" not in self.layout:
            return column not in self.ids
        codes = self._encode_labels(column)
        return (codes >= 0).sum() >= (codes != NO_LABEL).sum() * _MIN_SHARE_OF_KNOWN_LABELS

    def _encode_labels(self, column: int) -> np.ndarray:
        labels = read_class_labels(self.raw, column, self.layout)
        return match_labels(labels, self.layout["classes"])


def _is_id(raw: RawTable, column: int) -> bool:
    """Return whether the column is named like an id, or is an unnamed first one of row numbers."""
    if raw.get_name(column):
        return is_id_name(raw.get_name(column))
    return column == 0 and type_file_column(raw, 0, ".").exclusion_reason == ROW_NUMBER


def _mismatch_error(n_columns: int, layout: Layout, cause: str) -> InputError:
    return InputError(
        f"The file's {n_columns} columns are matched to the model's {count_features(layout)} "
        f"features by position, since one of the two has no header. {cause}. Keep the training "
        f"file's order, and point out the target with {spell_option('target')} and any other "
        f"column with {spell_option('drop')}."
    )
