"""Numeric settings that state their range once, and are converted and checked on creation."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

from hpo.core.errors import InputError


def whole(default: int | None, least: int) -> Any:
    """A field for a count. Where the default is None, None stays allowed."""
    return field(default=default, metadata={"type": int, "least": least, "most": math.inf})


def real(default: float, least: float, most: float) -> Any:
    return field(default=default, metadata={"type": float, "least": least, "most": most})


@dataclass(frozen=True)
class Settings:
    """Base of the built-in optimizers, whose fields are all `whole` or `real`."""

    name: ClassVar[str]

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            if setting.default is None and str(value).strip().lower() == "none":
                value = None
            else:
                value = _number(f"The {self.name} setting {setting.name}", value, setting.metadata)
            object.__setattr__(self, setting.name, value)


def _number(label: str, value: Any, rule: Mapping[str, Any]) -> float:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError):
        number = math.nan
    least, most, counts = rule["least"], rule["most"], rule["type"] is int
    if least <= number <= most and (number.is_integer() or not counts):
        return rule["type"](number)
    wanted = f"a whole number, at least {least}" if counts else f"a number from {least} to {most}"
    raise InputError(f"{label} is {value!r}. Give {wanted}.")
