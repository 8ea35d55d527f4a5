"""The check of the values that a Python caller gives to options."""

from collections.abc import Mapping
from typing import Any

from hpo.core.errors import InputError
from hpo.core.options.interface import spell_option
from hpo.core.options.option import is_bool
from hpo.core.options.scopes import get_option
from hpo.core.options.table import OPTIONS

# An array's text may fill a screen. This much of it fits in a line with the rest of the message.
_LONGEST_SHOWN = 60


def check_option_types(values: Mapping[str, object], command: str | None = None) -> dict[str, Any]:
    """Return the values, or raise an InputError for the first that has the wrong type.

    `command` is the function that takes them, such as "compare". NumPy's booleans come back as
    Python's. None passes, since it leaves a choice open, and so does a name that is not in the
    table. Ranges and choices are checked by the code that uses the value, which can say more.
    """
    checked: dict[str, Any] = {}
    for name, value in values.items():
        checked[name] = value
        if value is None or name not in OPTIONS:
            continue
        option = get_option(name, command)
        value_type = option.type
        if not value_type.accepts(value):
            cause = f"{spell_option(name)} is {_abbreviate(value)}"
            if value_type.fault:
                cause += f", which is {value_type.fault}"
            remedy = value_type.description
            if option.choices:
                remedy += f", such as {', '.join(map(repr, option.choices))}"
            elif value is False:
                remedy += ", or leave it out"
            raise InputError(f"{cause}. Give {remedy}.")
        if is_bool(value):
            checked[name] = bool(value)
    return checked


def _abbreviate(value: object) -> str:
    text = " ".join(repr(value).split())
    return text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "..."
