"""The forms in which a caller gives `start`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

from hpo.core.errors import InputError
from hpo.core.options.interface import spell_option
from hpo.core.words import parse_pairs
from hpo.results.result import Result, load_result
from hpo.search.dimensions import check_scalar
from hpo.search.space import Params
from hpo.search.start import StartPoint
from hpo.validation.fold_transforms import MASK
from hpo.validation.notation import parse_scalar

_OneStart: TypeAlias = Mapping[str, object] | Result | str | Path
StartLike: TypeAlias = _OneStart | Sequence[_OneStart]


def read_start(start: StartLike | None) -> tuple[StartPoint, ...]:
    """Return a point for each dict of parameters, earlier result or folder of a run."""
    if start is None:
        return ()
    entries = start if isinstance(start, list | tuple) else [start]
    return tuple(map(_read_point, entries))


def parse_start(typed: str) -> Params | Path:
    """Return the point that a text such as "C=10,sigma=2" spells, or the folder that it names."""
    if "=" not in typed or Path(typed).expanduser().is_dir():
        return Path(typed)
    pairs = parse_pairs(typed.split(","), spell_option("start"), "C=10,sigma=2")
    point = {}
    for typed_name, text in pairs.items():
        name = "C" if typed_name.lower() == "c" else typed_name.lower()
        point[name] = text if name == MASK else parse_scalar(text)  # A mask's digits are no number.
    return point


def _read_point(entry: object) -> StartPoint:
    if isinstance(entry, str | os.PathLike):
        entry = load_result(Path(entry).expanduser())
    if isinstance(entry, Result):
        return StartPoint(entry.best_params, is_from_result=True)
    if not isinstance(entry, Mapping):
        raise InputError(
            f"{spell_option('start')} holds a value of type {type(entry).__name__}. Give dicts "
            'such as {"C": 10}, earlier results or their folders.'
        )
    for name, value in entry.items():
        if isinstance(value, list | tuple | Mapping):
            raise InputError(
                f"The start has {name}={value!r}. Give one value, and a dict for each point."
            )
    return StartPoint({name: check_scalar(value) for name, value in entry.items()})
