"""The errors that hpo raises on purpose. Each message names the cause and the remedy."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from numbers import Real

# A positive setting must lie between these, so that its square and its inverse stay finite.
_SMALLEST_POSITIVE = 1e-100
_LARGEST_POSITIVE = 1e100


class InputError(ValueError):
    """Data or settings that cannot be used.

    The message names the cause and the remedy, and the command line prints it without a traceback.
    It is a ``ValueError``, so code that catches scikit-learn's errors catches it too.

    Examples
    --------
    >>> import hpo
    >>> try:
    ...     hpo.LSSVR(C=-1).fit([[0.0], [1.0], [2.0]], [0.0, 1.0, 4.0])
    ... except hpo.InputError as error:
    ...     print(error)
    C is -1. Give a positive, finite number.
    """


def build_unknown_name_error(kind: str, name: object, valid: Iterable[str]) -> InputError:
    """Return the error for a name that is not one of `valid`. It suggests the nearest."""
    names = list(valid)
    nearest = get_close_matches(str(name).lower(), names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(names)}.")


def check_positive(name: str, value: object) -> None:
    """Raise InputError unless `value` is a positive, finite number."""
    if not isinstance(value, Real) or not _SMALLEST_POSITIVE < float(value) < _LARGEST_POSITIVE:
        raise InputError(f"{name} is {value!r}. Give a positive, finite number.")


def check_known(kind: str, name: object, valid: Collection[str]) -> None:
    """Raise InputError unless `name` is one of `valid`, or None, which leaves the choice open."""
    # Searching a list also works for a name that cannot be hashed.
    if name is not None and name not in list(valid):
        raise build_unknown_name_error(kind, name, valid)


def check_whole(name: str, value: object, least: int = 1) -> int:
    """Return `value` as an int. Raise InputError unless it is a whole number from `least` up."""
    if not isinstance(value, Real) or not float(value) >= least or value % 1:
        raise InputError(f"{name} is {value!r}. Give a whole number, at least {least}.")
    return int(float(value))


def check_format(source: object, kind: str, version: object, newest: int) -> None:
    """Raise InputError unless this release reads `version`. `source` names the file."""
    if version not in range(1, newest + 1):
        raise InputError(
            f"{source} has {kind} format {version}, and this hpo reads format {newest}. "
            "Upgrade hpo."
        )
