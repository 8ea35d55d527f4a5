"""Lists and counts in messages, and names as users type them."""

import os
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from hpo.core.errors import InputError


def format_list(names: Sequence[Any], most: int = 8, spell: Callable[[Any], str] = repr) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(spell, names[:most])) + more


def format_count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def quote_for_shell(word: str) -> str:
    """As it must be typed in a command. Windows' cmd.exe knows only double quotes."""
    if os.name != "nt":
        return shlex.quote(word)
    return word if re.fullmatch(r"[\w./:-]+", word) else '"' + word.replace('"', '""') + '"'


def parse_names(names: Any) -> tuple[str, ...]:
    """Names from a list, or from text such as "rbf, linear"."""
    entries = names.split(",") if isinstance(names, str) else names or ()
    if not isinstance(entries, Iterable):
        raise InputError(f"{names!r} is not a name. Give a name as text, or a list of names.")
    return tuple(dict.fromkeys(str(name).strip().lower() for name in entries))


def parse_pairs(entries: Iterable[str] | None, option: str, example: str) -> dict[str, str]:
    """NAME=VALUE entries as a dict. A name may itself hold "=", as the label ">=50K" does."""
    found: dict[str, str] = {}
    for entry in entries or ():
        name, _, value = (part.strip() for part in entry.rpartition("="))
        if not name or not value:
            raise InputError(f"{option} {entry!r} is not understood. Write it like {example}.")
        if name in found:
            raise InputError(f"{option} gives {name} twice. Keep one.")
        found[name] = value
    return found
