"""Reading the model options as the command line and study files write them."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from hpo.core.errors import InputError, build_unknown_name_error
from hpo.core.options.interface import spell_option
from hpo.core.options.table import OPTIONS
from hpo.core.rows import BALANCES
from hpo.core.words import parse_pairs

Scalar = int | float | str

_NAME_BY_KEY = {option.key: name for name, option in OPTIONS.items()}


def parse_options(typed: Mapping[str, object], select_features: bool = False) -> dict[str, Any]:
    """Return the options that `Options.from_dict` takes, from values by the keys of a study file.

    A value of None was not typed, and is left out. `select_features` is the value of that option
    where `typed` has none.
    """
    selects_features = typed.get("select_features", select_features)
    if typed.get("feature_penalty") is not None and not selects_features:
        raise InputError(
            f"{spell_option('feature_penalty')} goes with {spell_option('select_features')}. "
            "Add that option."
        )
    options = {}
    for key, value in typed.items():
        if value is not None:
            name = _NAME_BY_KEY.get(key, key)  # A family's option need not be in the table.
            parse = _PARSERS.get(name, _fold_case)
            options[name] = parse(value)
    return options


def _fold_case(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def parse_scalar(typed: object) -> Scalar:
    """Return a number if the value is or spells one, and otherwise text in lower case."""
    for number_type in (int, float):
        with suppress(ValueError):
            return number_type(str(typed))
    return str(typed).strip().lower()


def _parse_pca(number: float) -> float:
    """Return a count of components as an integer, and a share of the variance as it is."""
    return int(number) if float(number).is_integer() else number


def _parse_space(typed: object) -> dict[str, object] | None:
    """Return the entries of a search space from a table, or from texts such as "C=1:10"."""
    if not isinstance(typed, Mapping):
        texts = typed if isinstance(typed, list) else [typed]
        examples = "C=1e-2:1e4, C=10 or C=1,10,100"
        typed = parse_pairs(map(str, texts), spell_option("space"), examples)
    space = {}
    for typed_name, entry in typed.items():
        name = "C" if typed_name.lower() == "c" else typed_name.lower()
        space[name] = _parse_space_entry(typed_name, entry)
    return space or None


def _parse_space_entry(typed_name: str, entry: object) -> object:
    """Return a tuple for LOW:HIGH, which gets the default's scale, a list for a,b,c, or a value."""
    is_range = isinstance(entry, str) and ":" in entry
    if isinstance(entry, str):
        entry_values: object = entry.split(":" if is_range else ",")
    else:
        entry_values = entry
    typed_values = entry_values if isinstance(entry_values, list) else [entry_values]
    values = [parse_scalar(value) for value in typed_values]
    takes_numbers = typed_name.lower() != "kernel"
    has_text = any(isinstance(value, str) for value in values)
    if (takes_numbers and has_text) or not values or (is_range and len(values) != 2):
        raise InputError(
            f"{spell_option('space', {typed_name: entry})} is not understood. Give a number, "
            "LOW:HIGH, or a list such as 1,10,100."
        )
    if is_range:
        return tuple(values)
    return values if len(values) > 1 else values[0]


def _parse_folds(typed: object) -> Scalar:
    folds = parse_scalar(typed)
    if folds != "loo" and (not isinstance(folds, int) or folds < 2):
        raise InputError(
            f"{spell_option('cv')} is {typed!r}. Give a number of folds, at least 2, or loo."
        )
    return folds


def _parse_class_weight(typed: object) -> str | dict[str, float] | None:
    """Return a name, None for "none", or the weight of each label."""
    if isinstance(typed, Mapping):
        return _parse_label_weights(typed)
    entries = list(map(str, typed)) if isinstance(typed, list) else str(typed).split(",")
    if "=" in str(typed):
        pairs = parse_pairs(entries, spell_option("class_weight"), "yes=5,no=1")
        return _parse_label_weights(pairs)
    name = ",".join(entries).strip().lower() or "auto"
    if name not in ("auto", *BALANCES, "none"):
        raise build_unknown_name_error(
            "class weight", typed, [*BALANCES, "none", "LABEL=WEIGHT,..."]
        )
    return None if name == "none" else name


def _parse_label_weights(typed: Mapping[str, object]) -> str | dict[str, float]:
    """Return the weight of each label, or the default "auto" if there is none."""
    weights = {}
    for label, typed_weight in typed.items():
        weight = parse_scalar(typed_weight)
        if isinstance(weight, str) or not 0 < weight < math.inf:
            raise InputError(
                f"The weight of class {label} is {typed_weight!r}. Give a positive number."
            )
        weights[label] = weight
    return weights or "auto"


# Any other option only has its text put in lower case.
_PARSERS: dict[str, Callable[[Any], object]] = {
    "space": _parse_space,
    "cv": _parse_folds,
    "class_weight": _parse_class_weight,
    "pca": _parse_pca,
    "positive": lambda label: label,  # The case of a label matters.
    "scale": lambda name: _fold_case(name) or "auto",
}
