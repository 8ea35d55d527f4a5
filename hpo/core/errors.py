"""The errors that hpo raises on purpose. Each message names the cause and the remedy."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from numbers import Real
from typing import Any


class InputError(ValueError):
    """Data or settings that cannot be used. The command line prints it without a traceback."""


def unknown_name_error(kind: str, name: object, valid: Iterable[str]) -> InputError:
    """The error for a name that is not one of `valid`, suggesting the nearest."""
    names = list(valid)
    nearest = get_close_matches(str(name).lower(), names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(names)}.")


def check_positive(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 1e-100 < float(value) < 1e100:
        raise InputError(f"{name} is {value!r}. Give a positive, finite number.")


def check_known(kind: str, name: Any, valid: Collection[str]) -> None:
    """None passes: it leaves a choice open."""
    if name is not None and name not in list(valid):
        raise unknown_name_error(kind, name, valid)


def check_whole(name: str, value: Any, least: int = 1) -> int:
    if not isinstance(value, Real) or not float(value) >= least or value % 1:
        raise InputError(f"{name} is {value!r}. Give a whole number, at least {least}.")
    return int(float(value))


def check_format(holder: object, kind: str, found: Any, newest: int) -> None:
    if found not in range(1, newest + 1):
        raise InputError(
            f"{holder} has {kind} format {found}, and this hpo reads format {newest}. Upgrade hpo."
        )
