"""Start points: what a user gives, as complete points of a space."""

import math
import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from hpo.core.errors import InputError, check_known
from hpo.core.words import format_list
from hpo.search.dimensions import Choice, Dimension, Fixed, Integer, Mask, Scalar, Uniform
from hpo.search.encoding import find_option
from hpo.search.space import Params, Space


@dataclass(frozen=True)
class StartPoint:
    """Parameters to try first. Those of an earlier result may come from another space."""

    params: Params
    is_from_result: bool = False


def complete_start_points(
    points: Sequence[StartPoint], space: Space, solved: Collection[str] = ()
) -> list[Params]:
    """Return each point with a value for every active parameter, or refuse one outside the space.

    A range that a point leaves out takes its middle, and a choice its first option. The objective
    finds the `solved` parameters itself, so those may stay out.
    """
    return [_complete_point(point, space, solved) for point in points]


def _complete_point(point: StartPoint, space: Space, solved: Collection[str]) -> Params:
    given = point.params
    if not point.is_from_result:
        for name in given:
            check_known("parameter in the start", name, space)
    elif given.keys().isdisjoint(space):
        raise InputError(
            f"The earlier result has none of the parameters {format_list(list(space), 6, str)}. "
            "Start from a result of the same model or function."
        )
    params: Params = {}
    for name, dimension in space.items():
        if name not in space.drop_inactive(params | {name: None}):
            if name in given and not point.is_from_result:
                condition = space.conditions[name]
                raise InputError(
                    f"The start gives {name}, which exists only where {condition.parent} is "
                    f"{' or '.join(map(repr, condition.values))}. Give that too, or leave it out."
                )
        elif name in given:
            params[name] = _take_value(name, dimension, given[name], point.is_from_result)
        elif name not in solved:
            params[name] = _get_default_value(dimension)
    return params


def _take_value(name: str, dimension: Dimension, value: Scalar, may_move: bool) -> Scalar:
    """Return the value in the dimension's own type, or its nearest value if it `may_move`."""
    nearest = _find_nearest_value(dimension, value)
    if nearest == value:
        return nearest
    cause = f"The start has {name}={value!r}, but the space allows {_describe(dimension)}."
    if not may_move:
        raise InputError(f"{cause} Give such a value, or widen the space.")
    warnings.warn(f"{cause} The search starts from {name}={nearest!r} instead.", stacklevel=2)
    return nearest


def _find_nearest_value(dimension: Dimension, value: Scalar) -> Scalar:
    if isinstance(dimension, Choice):
        return dimension.options[find_option(dimension.options, value) or 0]
    if isinstance(dimension, Mask) and isinstance(value, str):
        is_mask = len(value) == dimension.size and set(value) - {"0"} == {"1"}
        return value if is_mask else _get_default_value(dimension)
    if isinstance(dimension, Uniform) and isinstance(value, Real) and not math.isnan(value):
        inside = min(max(value, dimension.low), dimension.high)
        return dimension.round(inside) if isinstance(dimension, Integer) else float(inside)
    return _get_default_value(dimension)


def _get_default_value(dimension: Dimension) -> Scalar:
    """Return the middle of a range, the first option of a choice, or a mask that keeps all."""
    if isinstance(dimension, Choice):
        return dimension.options[0]
    if isinstance(dimension, Mask):
        return "1" * dimension.size
    return dimension.decode(np.full((1, dimension.size), 0.5))[0]


def _describe(dimension: Dimension) -> str:
    if isinstance(dimension, Fixed):
        return f"only {dimension.value!r}"
    if isinstance(dimension, Choice):
        return f"only {format_list(list(dimension.options), 8, repr)}"
    if isinstance(dimension, Mask):
        return f"only a text of {dimension.size} zeros and ones, with at least one 1"
    kind = "whole numbers" if isinstance(dimension, Integer) else "numbers"
    step = dimension.step if isinstance(dimension, Integer) else 1
    steps = "" if step == 1 else f" in steps of {step}"
    return f"{kind} from {dimension.low:.8g} to {dimension.high:.8g}{steps}"
