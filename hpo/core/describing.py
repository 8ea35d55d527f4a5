"""Values as JSON and as digests, equal from one process to the next."""

import hashlib
import math
from collections.abc import Iterable, Mapping
from dataclasses import MISSING, fields, is_dataclass
from functools import partial
from typing import Any

import numpy as np


def digest(parts: Iterable[Any], length: int = 16) -> str:
    """Of bytes and contiguous arrays, end to end."""
    found = hashlib.sha256()
    for part in parts:
        found.update(part)
    return found.hexdigest()[:length]


def to_plain_json(value: Any) -> Any:
    """`value` as strict JSON can hold it: NaN becomes null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): to_plain_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def describe_setting(value: Any, depth: int = 0) -> Any:
    """Any setting as JSON, without addresses."""
    if value is None or isinstance(value, str | int | float):
        return repr(value) if value != value else value
    if isinstance(value, np.ndarray | np.generic):
        return describe_setting(value.tolist(), depth)
    if isinstance(value, Mapping) and hasattr(value, "to_json"):
        return value.to_json()
    if depth > 8:
        return type(value).__name__
    if isinstance(value, Mapping):
        return {str(key): describe_setting(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [describe_setting(item, depth + 1) for item in value]
    if isinstance(value, partial):
        return describe_setting([value.func, value.args, value.keywords], depth + 1)
    if hasattr(value, "__qualname__"):
        return value.__qualname__
    if hasattr(value, "get_params"):
        own = value.get_params(deep=False)
    elif is_dataclass(value):
        own = {field.name: getattr(value, field.name) for field in fields(value)}
    else:
        own = {k: v for k, v in getattr(value, "__dict__", {}).items() if not k.startswith("_")}
    return {"type": type(value).__name__} | describe_setting(own, depth + 1)


def field_defaults(settings: Any) -> dict[str, Any]:
    """The default of each field of a dataclass that has one. Nothing for any other value."""
    own = fields(settings) if is_dataclass(settings) else ()
    return {field.name: field.default for field in own if field.default is not MISSING}
