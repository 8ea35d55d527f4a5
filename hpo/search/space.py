"""Search spaces, and the one map from the unit cube to their parameters."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from hpo.core.describing import get_described_fields
from hpo.core.errors import InputError
from hpo.search.dimensions import (
    Choice,
    Dimension,
    Fixed,
    Integer,
    LogUniform,
    Mask,
    Scalar,
    Uniform,
    When,
    check_scalar,
)

# The values are scalars, and each parameter's name decides of which type.
Params = dict[str, Any]
Pair = tuple[float, float]  # These are the two ends of a range.

# A best value within this share of its range from an end is reported as lying on the edge. A wider
# margin would warn of more ranges that are too narrow, and also of more that are not.
_EDGE_MARGIN = 0.02
_DIMENSION_TYPES = {
    dimension_type.__name__: dimension_type
    for dimension_type in (Uniform, LogUniform, Integer, Choice, Mask, Fixed)
}


class Space(Mapping[str, Dimension]):
    """The parameters of a search, as a read-only mapping from their names to their dimensions.

    Wherever hpo takes a space, a plain dict will do. An optimizer receives this class, and uses it
    to turn points of the unit cube into parameters.

    Parameters
    ----------
    entries : mapping of str to Uniform, LogUniform, Integer, Choice, When, tuple, list or scalar
        The dimension of each parameter. A tuple of two numbers is a range on a linear scale, of
        whole numbers if both are ints. A list is a choice, and a scalar is a fixed value.

    Attributes
    ----------
    size : int
        The number of coordinates of the unit cube. Fixed parameters take up none.
    columns : dict of str to slice
        The coordinates that belong to each parameter.
    conditions : dict of str to When
        The conditions of the parameters that have one.

    Examples
    --------
    >>> import hpo
    >>> space = hpo.Space({"x": hpo.Uniform(0, 10), "kernel": ["rbf", "poly"], "C": 1})
    >>> space.size
    2
    >>> space.decode([[0.5, 0.0]])
    [{'x': 5.0, 'kernel': 'rbf', 'C': 1}]
    """

    def __init__(self, entries: Mapping[str, object]) -> None:
        if not isinstance(entries, Mapping):
            raise InputError('A space is a dict, such as {"C": hpo.LogUniform(0.1, 100)}.')
        if isinstance(entries, Space):
            entries = entries.entries()
        self._dimensions: dict[str, Dimension] = {}
        self.conditions: dict[str, When] = {}
        self.columns: dict[str, slice] = {}
        self.size = 0
        for name, entry in entries.items():
            if isinstance(entry, When):
                self.conditions[name] = self._check_condition(name, entry)
                entry = entry.dimension
            dimension = as_dimension(entry)
            self._dimensions[name] = dimension
            self.columns[name] = slice(self.size, self.size + dimension.size)
            self.size += dimension.size

    def _check_condition(self, name: str, condition: When) -> When:
        """Return the condition with its values as a tuple of scalars."""
        if condition.parent not in self._dimensions:
            raise InputError(f"{name} depends on {condition.parent}: put {condition.parent} first.")
        values = condition.values
        if isinstance(values, str) or not isinstance(values, Iterable):
            values = [values]
        return When(condition.parent, tuple(map(check_scalar, values)), condition.dimension)

    def __getitem__(self, name: str) -> Dimension:
        return self._dimensions[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._dimensions)

    def __len__(self) -> int:
        return len(self._dimensions)

    def __repr__(self) -> str:
        return f"Space({self.entries()})"

    def entries(self) -> dict[str, Any]:
        """Return a dict from which this space can be built again.

        Returns
        -------
        dict
            Each parameter's dimension, or its `When` if it has a condition.
        """
        return {name: self.conditions.get(name, self[name]) for name in self}

    @property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and the highest corner of the box, as two arrays of shape (size,).

        A coordinate of the box is the number itself, its log₁₀ on a log scale, the index of a
        choice, or from 0 to 1 for each item of a mask. Whole numbers and indices are rounded, so
        their bounds reach half a step further.
        """
        ends = [
            _find_box_ends(dimension) for dimension in self.values() for _ in range(dimension.size)
        ]
        low, high = np.array(ends, float).reshape(-1, 2).T
        return low, high

    def decode(self, points: ArrayLike) -> list[Params]:
        """Turn points of the unit cube into parameters.

        Parameters
        ----------
        points : array-like of shape (n_points, size)
            Coordinates from 0 to 1. A point outside the cube moves to its surface.

        Returns
        -------
        list of dict
            The parameters at each point, without those whose condition does not hold.
        """
        unit = np.clip(points, 0.0, 1.0)
        values = [self[name].decode(unit[:, columns]) for name, columns in self.columns.items()]
        return self._assemble_params(values, len(unit))

    def decode_box(self, points: ArrayLike) -> list[Params]:
        """Turn points within `bounds` into parameters.

        A number on a linear scale does not pass through the unit cube, so it keeps every digit,
        also near 0.

        Parameters
        ----------
        points : array-like of shape (n_points, size)
            Coordinates of the box. A point outside it moves to its surface.

        Returns
        -------
        list of dict
            The parameters at each point, without those whose condition does not hold.
        """
        low, high = self.bounds
        clipped = np.clip(points, low, high)
        unit = (clipped - low) / (high - low)
        values = [
            clipped[:, columns.start].tolist()
            if type(self[name]) is Uniform
            else self[name].decode(unit[:, columns])
            for name, columns in self.columns.items()
        ]
        return self._assemble_params(values, len(clipped))

    def _assemble_params(self, values: Sequence[Sequence[Scalar]], n_points: int) -> list[Params]:
        """Turn a list of values for each parameter into a dict for each point."""
        rows = zip(*values, strict=True) if values else [()] * n_points
        return [self.drop_inactive(dict(zip(self, row, strict=True))) for row in rows]

    def drop_inactive(self, params: Params) -> Params:
        """Remove the parameters whose condition does not hold.

        Parameters
        ----------
        params : dict
            Values by name. The dict is changed in place.

        Returns
        -------
        dict
            The same dict.
        """
        for name, condition in self.conditions.items():
            if condition.parent not in params or params[condition.parent] not in condition.values:
                params.pop(name, None)
        return params

    def edges(self, params: Params, margin: float = _EDGE_MARGIN) -> dict[str, str]:
        """Find the real parameters that lie at an end of their range.

        Parameters
        ----------
        params : dict
            Values by name.
        margin : float, default=0.02
            The share of a range, on its own scale, that counts as its end.

        Returns
        -------
        dict of str to {"lower", "upper"}
            The end at which each such parameter lies.
        """
        edges = {}
        for name, dimension in self.items():
            if name in params and isinstance(dimension, Uniform) and type(dimension) is not Integer:
                position = dimension.position(params[name])
                if not margin < position < 1 - margin:
                    edges[name] = "lower" if position < 0.5 else "upper"
        return edges

    def to_json(self) -> dict[str, Any]:
        """Describe the space as result.json stores it.

        Returns
        -------
        dict
            For each parameter, the type and fields of its dimension, and any condition as "when".
        """
        stored = {
            name: {"type": type(dimension).__name__, **get_described_fields(dimension)}
            for name, dimension in self.items()
        }
        for name, condition in self.conditions.items():
            stored[name]["when"] = [condition.parent, list(condition.values)]
        return stored

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Space":
        """Build a space from its description.

        Parameters
        ----------
        stored : mapping
            What `to_json` returned.

        Returns
        -------
        Space
            The space that was described.
        """
        entries: dict[str, object] = {}
        for name, description in stored.items():
            fields = dict(description)
            dimension_type = _DIMENSION_TYPES[fields.pop("type")]
            condition = fields.pop("when", None)
            dimension = dimension_type(**fields)
            if condition:
                entries[name] = When(parent=condition[0], values=condition[1], dimension=dimension)
            else:
                entries[name] = dimension
        return cls(entries)


def as_dimension(entry: object) -> Dimension:
    """Return a dimension as it is, a pair as a range, a list as a choice, and the rest as fixed."""
    if isinstance(entry, Dimension):
        return entry
    if is_pair(entry):
        return Integer(*entry) if is_whole_pair(entry) else Uniform(*entry)
    if isinstance(entry, list | range | np.ndarray):
        return Choice(list(entry)) if len(entry) != 1 else Fixed(entry[0])
    return Fixed(entry)


def is_pair(entry: object) -> TypeGuard[Pair]:
    """Tell whether an entry is a tuple of two numbers, which stands for a range."""
    return (
        isinstance(entry, tuple)
        and len(entry) == 2
        and all(isinstance(end, Real) and not isinstance(end, bool) for end in entry)
    )


def is_whole_pair(pair: Pair) -> bool:
    """Tell whether both ends are written as whole numbers, as in (2, 10) but not (2.0, 10.0)."""
    return all(isinstance(end, Integral) for end in pair)


def build_real_range(pair: Pair) -> Uniform:
    """Return the range of a model's real parameter, on a log scale if it is positive."""
    return LogUniform(*pair) if pair[0] > 0 else Uniform(*pair)


def override_entry(
    default: object, entry: object, build_range: Callable[[Pair], Uniform] = build_real_range
) -> object:
    """Return the user's entry as it replaces the default entry of a model's space.

    It inherits the default's condition, and a pair of numbers becomes a range on the default's
    scale. Where the default is no range, `build_range` makes one of the pair.
    """
    default_dimension = default.dimension if isinstance(default, When) else default
    if isinstance(entry, When):
        dimension = override_entry(default_dimension, entry.dimension, build_range)
        return replace(entry, dimension=dimension)
    if isinstance(default, When):
        return replace(default, dimension=override_entry(default_dimension, entry, build_range))
    if not is_pair(entry):
        return entry
    if isinstance(default, Uniform):
        return replace(default, low=entry[0], high=entry[1])
    return build_range(entry)


def list_extreme_values(entry: object) -> Sequence[Any]:
    """Return the two ends of an entry's range, or else all its values. A mask gives none."""
    dimension = as_dimension(entry.dimension if isinstance(entry, When) else entry)
    if isinstance(dimension, Uniform):
        return dimension.low, dimension.high
    if isinstance(dimension, Fixed):
        return [dimension.value]
    return dimension.options if isinstance(dimension, Choice) else ()


def _find_box_ends(dimension: Dimension) -> tuple[float, float]:
    """Return the bounds of each of the dimension's coordinates, as `Space.bounds` defines them."""
    if isinstance(dimension, LogUniform):
        return math.log10(dimension.low), math.log10(dimension.high)
    if isinstance(dimension, Integer):
        return _find_box_ends(dimension.extent)
    if isinstance(dimension, Choice):
        return -0.5, len(dimension.options) - 0.5
    if isinstance(dimension, Uniform):
        return dimension.low, dimension.high
    return 0, 1
