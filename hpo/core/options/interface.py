"""The interface through which hpo was called, so that a message names its remedy in those terms.

The interface belongs to the process and not to a thread, so worker threads see it. A worker
process starts in the Python interface: send it `get_interface()`, and enter `use_interface` there.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import Enum

from hpo.core.options.option import Option
from hpo.core.options.scopes import STUDY_FILE
from hpo.core.options.table import OPTIONS


class Interface(Enum):
    """A way in which a user gives options."""

    PYTHON = "Python"
    COMMAND_LINE = "command line"
    STUDY_FILE = "study file"


_OMITTED = object()
_current = Interface.PYTHON


def get_interface() -> Interface:
    """Return the caller's interface, which is Python unless a command is running."""
    return _current


@contextmanager
def use_interface(interface: Interface) -> Iterator[None]:
    """Word the messages of the whole process for this interface until the block ends."""
    global _current
    previous = _current
    _current = interface
    try:
        yield
    finally:
        _current = previous


def has_option(name: str) -> bool:
    """Return whether the caller's interface has this option of the table."""
    option = OPTIONS[name]
    if _current is Interface.PYTHON:
        return option.in_python
    if _current is Interface.STUDY_FILE:
        return name in STUDY_FILE
    return bool(option.flags)


def spell_option(name: str, value: object = _OMITTED) -> str:
    """Return the option, with its value if one is given, as the caller would write it.

    `spell_option("ordered", False)` is `ordered=False` in Python, `--no-ordered` on the command
    line and `ordered = false` in a study file. `name` is the option's name in the table, and
    `value` is the Python value. An option that the caller's interface lacks is spelled as its flag,
    or as its keyword if it has no flag; ask `has_option` first where another remedy is needed.
    """
    option = OPTIONS[name]
    interface = _current
    if not has_option(name):
        interface = Interface.COMMAND_LINE if option.flags else Interface.PYTHON
    if interface is Interface.PYTHON:
        return name if value is _OMITTED else f"{name}={_spell_python_value(value)}"
    if value is False and option.off_option is not None:
        option = OPTIONS[option.off_option]
        value = True
    if interface is Interface.COMMAND_LINE:
        return _spell_flag(option, value)
    return option.key if value is _OMITTED else f"{option.key} = {_spell_toml_value(value)}"


def _spell_python_value(value: object) -> str:
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, Mapping):
        entries = (
            f"{_spell_python_value(key)}: {_spell_python_value(entry)}"
            for key, entry in value.items()
        )
        return "{" + ", ".join(entries) + "}"
    return repr(value)


def _spell_flag(option: Option, value: object) -> str:
    flag = option.flags[0]
    if value is _OMITTED or value is True:
        return flag
    if value is False:
        return option.flags[1] if len(option.flags) > 1 else f"no {flag}"
    if isinstance(value, Mapping):
        return " ".join(f"{flag} {key}={_spell_text(entry)}" for key, entry in value.items())
    return f"{flag} {_spell_text(value)}"


def _spell_toml_value(value: object) -> str:
    if isinstance(value, Mapping):
        entries = (f"{key} = {_spell_toml_value(entry)}" for key, entry in value.items())
        return "{ " + ", ".join(entries) + " }"
    if value is None or isinstance(value, tuple):
        value = _spell_text(value)
    return json.dumps(value, ensure_ascii=False, default=str)


def _spell_text(value: object) -> str:
    """Return the value as it is typed: a range as LOW:HIGH, and a list with commas."""
    if isinstance(value, tuple):
        return ":".join(map(str, value))
    if isinstance(value, list):
        return ",".join(map(str, value))
    return "none" if value is None else str(value)
