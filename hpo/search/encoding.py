"""The way back from parameters to coordinates, for trials that an optimizer did not propose."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hpo.search.dimensions import Choice, Dimension, Integer, Mask, Uniform
from hpo.search.space import Params, Space


def encode_points(space: Space, points: Sequence[Params]) -> np.ndarray:
    """Return the points of the unit cube, of shape (n_points, space.size), for these parameters.

    A discrete value lies at the centre of its bin, and a parameter that is absent at 0.5.
    """
    unit = np.full((len(points), space.size), 0.5)
    for name, dimension in space.items():
        rows = [row for row, params in enumerate(points) if name in params]
        if rows and dimension.size:
            encoded = _encode_values(dimension, [points[row][name] for row in rows])
            unit[rows, space.columns[name]] = encoded.reshape(len(rows), dimension.size)
    return unit.clip(0, 1)


def encode_box_points(space: Space, points: Sequence[Params]) -> np.ndarray:
    """Return the points within `space.bounds`. A number on a linear scale keeps every digit."""
    low, high = space.bounds
    box = low + (high - low) * encode_points(space, points)
    for name, dimension in space.items():
        if type(dimension) is Uniform:
            rows = [row for row, params in enumerate(points) if name in params]
            box[rows, space.columns[name].start] = [points[row][name] for row in rows]
    return box


def find_option(options: Sequence[object], value: object) -> int | None:
    """Return the index of the option that equals `value`, preferring one of the same type."""
    equal = [index for index, option in enumerate(options) if option == value]
    return min(equal, key=lambda index: type(options[index]) is not type(value), default=None)


def _encode_values(dimension: Dimension, values: Sequence[Any]) -> np.ndarray:
    if isinstance(dimension, Mask):
        is_kept = np.array([list(value) for value in values]) == "1"
        return (dimension.threshold + is_kept) / 2
    if isinstance(dimension, Choice):
        indices = np.array([find_option(dimension.options, value) for value in values], float)
        return (indices + 0.5) / len(dimension.options)
    if isinstance(dimension, Integer):
        dimension = dimension.extent
    assert isinstance(dimension, Uniform)
    return np.array([dimension.position(value) for value in values])
