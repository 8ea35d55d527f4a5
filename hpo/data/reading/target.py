"""Which column is the target where the user names none: the plain one, or else a question."""

import re
from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd

from hpo.core.errors import InputError
from hpo.core.words import format_list
from hpo.data.columns import (
    EMPTY,
    Column,
    is_counter,
    is_id_name,
    is_remarks_name,
    is_serial,
    is_target_name,
    mostly_distinct,
)
from hpo.data.formats.raw import RawTable
from hpo.data.parsing import distinct, fold, is_number

# What a study predicts, wherever its column stands.
_OUTCOME = re.compile(
    r"(?:is |has )?(?:diagnosis|outcome|survived|defaulted|churn(?:ed)?|attrition|exited|fraud|spam"
    r"|(?:fault|failure|defect)(?: ?(?:type|class|code|mode))?|y|target .*|.* (?:label|target)"
    r"|故障(?:类型|类别)?|诊断(?:结果)?)"
)
_UNSURE = re.compile(r"target .*|.* (?:label|target)")  # target_temp, record_label
# What is as often a feature, and so only settles a doubt.
_KIND = re.compile(
    r"(?:.* )?(?:species|variety|cultivar|state|status|type|category|class|grade|quality|result"
    r"|default|response|output|price|cost|charges|score|yield)|.*(?:类型|状态|结果|等级|品种)"
)
_NUMBERED = re.compile(r"(\D*)\d+(?:[.,]\d+)?(\D*)")
Typed = Callable[[int], Column]


def named_target(raw: RawTable, free: list[int]) -> int | None:
    """The column that the format marks as the target, or the one named like a target."""
    if raw.target in free:
        return raw.target
    named = [j for j in free if is_target_name(raw.name(j))]
    if len(named) > 1:
        raise _choose(raw, named, "Several columns are named like a target")
    return named[0] if named else None


def default_target(raw: RawTable, free: list[int], typed: Typed) -> tuple[int, str]:
    """The target, and a note on why, unless its name or the format says it."""
    typed, named = cache(typed), named_target(raw, free)
    if named is not None and (named in (raw.target, free[-1])):
        return named, ""
    if named is not None:
        if rivals := _labels_named(_OUTCOME, raw, [j for j in free[-1:] if j != named], typed):
            raise _choose(raw, [named, *rivals], "Several columns are named like a target")
        return named, _taken(raw, named, "by its name")
    last = _last_usable(raw, free, typed)
    if empty := [j for j in free if _is(_OUTCOME, raw.name(j)) and typed(j).unfit == EMPTY]:
        raise _choose(raw, [*empty, last], f"The column {_shown(raw, empty[0])} is empty")
    others = [j for j in free if j != last]
    series = _series(raw, free, last, typed)
    outcomes = _labels_named(_OUTCOME, raw, others, typed)
    if any(raw.name(j).lower() == "x" for j in free):  # then y is a coordinate
        outcomes = [j for j in outcomes if raw.name(j).lower() != "y"]
    if not (objection := _objection(raw, last, series, typed)):
        if _is(_OUTCOME, raw.name(last)):
            return last, ""
        if not outcomes:
            return last, _taken(raw, last, "a guess from its place as the last usable column")
        if len(outcomes) > 1 or _is(_KIND, raw.name(last)) or _is(_UNSURE, raw.name(outcomes[0])):
            raise _choose(raw, [*outcomes, last], "Several columns are named like a target")
        return outcomes[0], _taken(raw, outcomes[0], "by its name and its few classes")
    doubt = f"the last column, {_shown(raw, last)}, {objection}"
    rest = [j for j in others if j not in series and not typed(j).unfit]
    clear = outcomes or _labels_named(_KIND, raw, rest, typed)
    if series:  # beside a spectrum only one column may be left; Y1 and Y2 may both be meant
        clear = outcomes or (rest if len(series) >= 5 else [])
    gappy = 0.1 < pd.isna(typed(last).values).mean() <= 0.5  # as a real target may be
    if len(clear) == 1 and (outcomes or not gappy):
        return clear[0], _taken(raw, clear[0], f"since {doubt}")
    likely = clear or [j for j in rest if _is_labels(typed(j))] or rest[:1] + rest[1:][-1:]
    candidates = [*series, *clear] if 0 < len(series) < 5 else [last, *likely]
    raise _choose(raw, sorted(set(candidates)), doubt[0].upper() + doubt[1:])


def _last_usable(raw: RawTable, free: list[int], typed: Typed) -> int:
    """The last column that holds no ids, dates or remarks."""
    for j in reversed(free):
        column, name = typed(j), raw.name(j)
        numbers = isinstance(column.values, np.ndarray)
        serial = numbers and is_serial(column.values) and not is_counter(column.values)
        if not column.unfit and not (serial and not name):
            return j
        if column.unfit == EMPTY and name and j == free[-1] and not is_remarks_name(name):
            raise InputError(f"The last column, {name!r}, is empty. Name the target with --target.")
        # species_id may well be the target, and so may rising whole numbers without a name.
        if not mostly_distinct(column.values) if is_id_name(name) else serial:
            raise InputError(
                f"The last column, {_shown(raw, j)}, could be the target or an id. "
                "Name the target with --target, or leave this column out with --drop."
            )
    raise InputError("No column can be the target: all hold ids, dates or text. Use --target.")


def _objection(raw: RawTable, j: int, series: list[int], typed: Typed) -> str:
    """What speaks against the last column."""
    name, values = raw.name(j), typed(j).values
    gaps = pd.isna(values)
    if raw.header and not name:
        return "has no name"
    if len(pd.unique(values[~gaps])) < 2:
        return "has only one value"
    if gaps.sum() > max(2, 0.1 * len(gaps)) and not _is(_OUTCOME, name):
        return f"has {gaps.sum():,} gaps"
    if is_remarks_name(name) and not isinstance(values, np.ndarray):
        return "is named like remarks"
    return f"is numbered like {_shown(raw, series[-2])}" if series else ""


def _series(raw: RawTable, free: list[int], last: int, typed: Typed) -> list[int]:
    """The columns numbered like the last, as wl1, wl2 or Y1, Y2 are.

    Not where every column is, as with V1, V2, V3, nor where the last alone holds classes.
    """

    def stem(j: int) -> tuple[str, ...] | None:
        name = raw.name(j).lower()
        match = _NUMBERED.fullmatch(name)
        return ("", "") if is_number(name) else match and match.groups()

    if (own := stem(last)) is None:
        return []
    series = [j for j in free if j <= last and stem(j) == own]
    if len(series) < 2 or (_is_labels(typed(last)) and not _is_labels(typed(series[-2]))):
        return []
    outside = set(free).difference(series)
    return series if own == ("", "") or any(not typed(j).unfit for j in outside) else []


def _is(pattern: re.Pattern[str], name: str) -> bool:
    return bool(pattern.fullmatch(fold(re.sub(r"(?<=[a-z])(?=[A-Z])|[_.?-]", " ", name))))


def _is_labels(column: Column) -> bool:
    """Whether a column holds a few classes, and nearly every row has one."""
    if column.unfit or pd.isna(column.values).mean() > 0.1:
        return False
    values = column.values
    if not isinstance(values, np.ndarray):
        return len(values.categories) > 1
    texts = list(filter(None, distinct(values)[1]))
    return 2 <= len(texts) <= min(20, len(values) / 4) and not any("." in text for text in texts)


def _labels_named(names: re.Pattern[str], raw: RawTable, among: list[int], typed: Typed) -> list:
    return [j for j in among if _is(names, raw.name(j)) and _is_labels(typed(j))]


def _shown(raw: RawTable, j: int) -> str:
    return repr(raw.name(j)) if raw.name(j) else f"column {j + 1}"


def _taken(raw: RawTable, j: int, why: str) -> str:
    return f"The target is {_shown(raw, j)}, {why}. --target names another."


def _choose(raw: RawTable, candidates: list[int], cause: str) -> InputError:
    names = format_list([_shown(raw, j) for j in candidates], 12, str)
    return InputError(f"{cause}. Any of {names} could be the target. Choose with --target.")
