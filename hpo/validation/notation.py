"""Options as the command line and study files write them."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from hpo.core.errors import InputError, unknown_name_error
from hpo.core.rows import BALANCES
from hpo.core.words import parse_pairs


def read_options(typed: Mapping[str, Any], selects: bool = False) -> dict[str, Any]:
    """The options that `Options.of` takes. `selects` holds unless `typed` says otherwise."""
    if typed.get("feature_penalty") is not None and not typed.get("select_features", selects):
        raise InputError("--feature-penalty goes with --select-features. Add that option.")
    readers = {"param": _space, "cv": _folds, "class_weight": _class_weight, "pca": _whole}
    readers["positive"] = lambda label: label
    readers["scale"] = lambda name: _lowered(name) or "auto"
    return {
        "space" if name == "param" else name: readers.get(name, _lowered)(value)
        for name, value in typed.items()
        if value is not None
    }


def _lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _whole(number: float) -> float:
    return int(number) if float(number).is_integer() else number


def _space(entries: Any) -> dict[str, Any] | None:
    """LOW:HIGH is a tuple, which gets the default's scale, and a,b,c is a list."""
    if not isinstance(entries, Mapping):
        listed = entries if isinstance(entries, list) else [entries]
        entries = parse_pairs(map(str, listed), "--param", "C=1e-2:1e4, C=10 or C=1,10,100")
    space: dict[str, Any] = {}
    for typed, entry in entries.items():
        name = "C" if typed.lower() == "c" else typed.lower()
        is_range = isinstance(entry, str) and ":" in entry
        parts = entry.split(":" if is_range else ",") if isinstance(entry, str) else entry
        values = [_scalar(part) for part in (parts if isinstance(parts, list) else [parts])]
        words = name != "kernel" and any(isinstance(value, str) for value in values)
        if words or not values or (is_range and len(values) != 2):
            raise InputError(
                f"--param {typed}={entry} is not understood. Give a number, LOW:HIGH, or a list "
                "such as 1,10,100."
            )
        space[name] = tuple(values) if is_range else values if values[1:] else values[0]
    return space or None


def _folds(typed: Any) -> int | str:
    value = _scalar(typed)
    if value != "loo" and (not isinstance(value, int) or value < 2):
        raise InputError(f"--cv is {typed!r}. Give a number of folds, at least 2, or loo.")
    return value


def _class_weight(typed: Any) -> Any:
    if not isinstance(typed, Mapping):
        parts = list(map(str, typed)) if isinstance(typed, list) else str(typed).split(",")
        if "=" not in str(typed):
            if (name := _lowered(",".join(parts)) or "auto") not in ("auto", *BALANCES, "none"):
                raise unknown_name_error(
                    "class weight", typed, [*BALANCES, "none", "LABEL=WEIGHT,..."]
                )
            return None if name == "none" else name
        typed = parse_pairs(parts, "--class-weight", "yes=5,no=1")
    weights = {label: _scalar(weight) for label, weight in typed.items()}
    for label, weight in weights.items():
        if isinstance(weight, str) or not 0 < weight < math.inf:
            raise InputError(
                f"The weight of class {label} is {typed[label]!r}. Give a positive number."
            )
    return weights or "auto"


def _scalar(typed: Any) -> Any:
    """A number if it is or spells one, and else text."""
    for kind in (int, float):
        with suppress(ValueError):
            return kind(str(typed))
    return _lowered(str(typed))
