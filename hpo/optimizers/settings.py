"""Numeric settings that state their range once, and are converted and checked on creation.

The name of a setting's field is documented, and is stored in journals and results.
"""

import math
from dataclasses import dataclass, field, fields
from typing import ClassVar, NamedTuple, TypeVar

from hpo.core.describing import FIRST_DEFAULT
from hpo.core.errors import InputError

IntegerDefault = TypeVar("IntegerDefault", int, None)


class _Range(NamedTuple):
    """The values that a setting may take, including both ends."""

    minimum: float
    maximum: float
    is_integer: bool


def declare_integer(default: IntegerDefault, *, minimum: int) -> IntegerDefault:
    """Return a dataclass field for a count. Where the default is None, None stays allowed."""
    allowed = _Range(minimum, math.inf, is_integer=True)
    return field(default=default, metadata={"range": allowed})


def declare_real(
    default: float, *, minimum: float, maximum: float, first_default: float | None = None
) -> float:
    """Return a dataclass field for a real number within the given bounds.

    If the default was changed after a release, `first_default` is the one that it had there.
    """
    metadata: dict[str, object] = {"range": _Range(minimum, maximum, is_integer=False)}
    if first_default is not None:
        metadata[FIRST_DEFAULT] = first_default
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Settings:
    """The base of the built-in optimizers.

    Every field of a subclass comes from `declare_integer` or `declare_real`.
    """

    name: ClassVar[str]

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            if setting.default is None and str(value).strip().lower() == "none":
                value = None
            else:
                label = f"The {self.name} setting {setting.name}"
                value = _parse_number(label, value, setting.metadata["range"])
            object.__setattr__(self, setting.name, value)


def _parse_number(label: str, value: float | str, allowed: _Range) -> float:
    """Return `value` as an int or a float, or raise if it is no number in the allowed range."""
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError):
        number = math.nan
    in_range = allowed.minimum <= number <= allowed.maximum
    if allowed.is_integer:
        if in_range and number.is_integer():
            return int(number)
        expected = f"a whole number, at least {allowed.minimum}"
    else:
        if in_range:
            return number
        expected = f"a number from {allowed.minimum} to {allowed.maximum}"
    raise InputError(f"{label} is {value!r}. Give {expected}.")
