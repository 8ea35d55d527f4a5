"""Values as JSON and as digests, equal from one process to the next."""

import hashlib
import math
from collections.abc import Iterable, Mapping
from dataclasses import MISSING, fields, is_dataclass
from functools import partial
from typing import Any

import numpy as np

# Settings that are nested deeper than this are named by their type alone, which also ends cycles.
_MAX_DEPTH = 8
# Under this key, a field whose default has changed keeps its first default in its metadata.
FIRST_DEFAULT = "first_default"
# A dataclass field with this metadata is described only where it differs from its default, so that
# a run that was stored before the field existed keeps its identity.
OMIT_DEFAULT = {"omit_default": True}


def digest(chunks: Iterable[bytes | np.ndarray], length: int = 16) -> str:
    """Return a short SHA-256 digest of the concatenated byte strings and contiguous arrays."""
    hasher = hashlib.sha256()
    for chunk in chunks:
        hasher.update(chunk)  # type: ignore[arg-type, unused-ignore]
    return hasher.hexdigest()[:length]


def to_plain_json(value: object) -> Any:
    """Return `value` as strict JSON can hold it: arrays become lists, and NaN and infinity null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): to_plain_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def describe_setting(value: object, depth: int = 0) -> Any:
    """Return any setting as JSON that holds no memory address.

    A function or a class is described by its name, and any other object by its type and parameters.
    """
    if isinstance(value, float) and math.isnan(value):
        return repr(value)  # As a number, NaN would differ from itself.
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray | np.generic):
        return describe_setting(value.tolist(), depth)
    if isinstance(value, Mapping) and hasattr(value, "to_json"):
        return value.to_json()
    if depth > _MAX_DEPTH:
        return type(value).__name__
    if isinstance(value, Mapping):
        return {str(key): describe_setting(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [describe_setting(item, depth + 1) for item in value]
    if isinstance(value, partial):
        return describe_setting([value.func, value.args, value.keywords], depth + 1)
    if hasattr(value, "__qualname__"):
        return value.__qualname__
    return {"type": type(value).__name__} | describe_setting(_get_parameters(value), depth + 1)


def _get_parameters(value: object) -> Mapping[str, object]:
    """Return an estimator's parameters, a dataclass's fields, or else the public attributes."""
    if hasattr(value, "get_params"):
        return value.get_params(deep=False)
    if is_dataclass(value):
        return get_described_fields(value)
    attributes = getattr(value, "__dict__", {})
    return {name: item for name, item in attributes.items() if not name.startswith("_")}


def get_described_fields(value: Any) -> dict[str, Any]:
    """Return the fields of a dataclass, apart from those that `OMIT_DEFAULT` leaves out."""
    return {
        field.name: getattr(value, field.name)
        for field in fields(value)
        if field.metadata != OMIT_DEFAULT or getattr(value, field.name) != field.default
    }


def get_field_defaults(settings: object) -> dict[str, Any]:
    """Return the default of each field of a dataclass that has one, and {} for any other value."""
    if not is_dataclass(settings):
        return {}
    return {field.name: field.default for field in fields(settings) if field.default is not MISSING}


def get_first_defaults(settings: object) -> dict[str, Any]:
    """Return the default with which each field of a dataclass was first released.

    A journal leaves out these values, so what it omits means the same in every release.
    """
    defaults = get_field_defaults(settings)
    if is_dataclass(settings):
        for field in fields(settings):
            if FIRST_DEFAULT in field.metadata:
                defaults[field.name] = field.metadata[FIRST_DEFAULT]
    return defaults


def find_earlier_defaults(settings: object, stored: Mapping[str, Any] | None) -> dict[str, Any]:
    """Return the first default of each field that had it in `stored`, and now has a later one.

    `stored` describes such settings as a journal does, without the fields at their first defaults.
    """
    if stored is None or stored.get("type") != type(settings).__name__:
        return {}
    defaults = get_field_defaults(settings)
    return {
        name: first
        for name, first in get_first_defaults(settings).items()
        if first is not defaults[name]
        and name not in stored
        and getattr(settings, name) == defaults[name]
    }
