"""A user's test functions from FILE.py or FILE.py:NAME, each with its own bounds."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from hpo.core.errors import InputError, check_known
from hpo.search.code import locate_in_user_code
from hpo.search.functions import BenchmarkFunction, Bounds
from hpo.tuning.own_optimizer import load_module


@dataclass(frozen=True)
class OwnFunction(BenchmarkFunction):
    """A function of one point, an array of shape (n_dims,), with the attribute `bounds`."""

    name: str
    function: Any

    @property
    def bounds(self) -> Bounds:
        return [(float(low), float(high)) for low, high in self.function.bounds]

    @property
    def minimum(self) -> float | None:
        return getattr(self.function, "minimum", None)

    def evaluate_points(self, points: np.ndarray) -> np.ndarray:
        try:
            # The function gets a copy, so that it cannot move the optimizer's points.
            values = np.array([float(self.function(point)) for point in points.copy()])
        except Exception as error:
            raise InputError(
                f"{self.name} failed. {locate_in_user_code(error)}{type(error).__name__}: {error}. "
                "It must return one number for an array, or inf where it has no value."
            ) from error
        return np.where(np.isfinite(values), values, np.inf)


def load_own_functions(location: str, name: str | None) -> list[OwnFunction]:
    """Return the function called `name` in a file, or else all those that have bounds."""
    file = Path(location).expanduser().resolve()
    if not file.is_file():
        raise InputError(f"There is no file {file}. Write it like mine.py:spring, with its path.")
    members = vars(load_module(location, file, Path()))
    functions = {
        key: member
        for key, member in members.items()
        if callable(member) and not isinstance(member, type) and hasattr(member, "bounds")
    }
    if not functions or (name in members and name not in functions):
        raise InputError(
            f"{location} has no function {f'{name} ' if name else ''}with bounds. Give it a pair "
            f"for each coordinate, like {name or 'spring'}.bounds = [(0, 1), (-5, 5)]."
        )
    check_known(f"function in {location}:", name, functions)
    names = [name] if name else list(functions)
    for key in names:
        _check_attributes(key, functions[key])
    return [OwnFunction(key, functions[key]) for key in names]


def _check_attributes(name: str, function: Callable[..., object]) -> None:
    bounds = getattr(function, "bounds", None)
    try:
        box = np.array(bounds, float)
    except (TypeError, ValueError):
        box = np.empty(0)
    are_pairs = box.ndim == 2 and box.shape[1] == 2 and len(box) > 0
    if not (are_pairs and np.isfinite(box).all() and (box[:, 0] < box[:, 1]).all()):
        raise InputError(
            f"{name}.bounds is {bounds!r}. Give a list with a finite pair (low, high) for each "
            "coordinate, such as [(-5, 5)] * 10."
        )
    minimum = getattr(function, "minimum", None)
    if minimum is not None and not (isinstance(minimum, Real) and math.isfinite(minimum)):
        raise InputError(f"{name}.minimum is {minimum!r}. Give the lowest value, or leave it out.")
