"""Search spaces, and the one map from the unit cube to their parameters."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from hpo.core.errors import InputError, check_whole

Params = dict[str, Any]


@dataclass(frozen=True)
class Uniform:
    """A real number between `low` and `high`."""

    low: float
    high: float
    size = 1

    def __post_init__(self) -> None:
        ends = (self.low, self.high)
        if not all(isinstance(end, Real) and math.isfinite(end) for end in ends):
            raise InputError(f"A range needs two finite numbers, not {ends}.")
        if self.low >= self.high:
            raise InputError(
                f"The range {self.low:g} to {self.high:g} is empty. Put the lower end first, "
                "or give one value to fix the parameter."
            )
        object.__setattr__(self, "low", _plain(self.low))
        object.__setattr__(self, "high", _plain(self.high))

    def decode(self, unit: np.ndarray) -> list[Any]:
        return (self.low * (1 - unit) + self.high * unit).clip(self.low, self.high).ravel().tolist()

    def position(self, value: float) -> float:
        """Where `value` lies in the range, from 0 to 1."""
        return (value - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class LogUniform(Uniform):
    """A positive number between `low` and `high`, searched on a log scale."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.low <= 0:
            raise InputError(
                f"A log-scale range cannot start at {self.low:g}. "
                "Start it at a small positive number, such as 1e-3."
            )

    def decode(self, unit: np.ndarray) -> list[Any]:
        values = float(self.low) ** (1 - unit) * float(self.high) ** unit
        return values.clip(self.low, self.high).ravel().tolist()

    def position(self, value: float) -> float:
        return math.log(value / self.low) / math.log(self.high / self.low)


@dataclass(frozen=True)
class Integer(Uniform):
    """A whole number from `low` to `high`, both included."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.low % 1 or self.high % 1:
            raise InputError(f"An integer range needs whole ends, not {self.low} to {self.high}.")

    def decode(self, unit: np.ndarray) -> list[Any]:
        return (int(self.low) + _bins(unit, int(self.high - self.low) + 1)).tolist()


@dataclass(frozen=True)
class Choice:
    """One of several strings, numbers, booleans or None."""

    options: Sequence[Any]
    size = 1

    def __post_init__(self) -> None:
        if isinstance(self.options, str) or not len(self.options):
            raise InputError('A choice needs a list of options, such as Choice(["a", "b"]).')
        object.__setattr__(self, "options", tuple(map(_plain, self.options)))

    def decode(self, unit: np.ndarray) -> list[Any]:
        return [self.options[index] for index in _bins(unit, len(self.options))]


@dataclass(frozen=True)
class Mask:
    """A non-empty subset of `size` things, as a string such as "0110".

    A thing is in where its coordinate exceeds `threshold`. Among many things a random point thus
    holds about a fifth of them: a search that starts with half is lost in the noise.
    """

    size: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", check_whole("The size of a mask", self.size))

    @property
    def threshold(self) -> float:
        return 1 - min(0.5, max(0.2, 3 / self.size))

    def decode(self, unit: np.ndarray) -> list[Any]:
        on = unit > self.threshold
        on[np.arange(len(on)), unit.argmax(axis=1)] = True
        return [row.tobytes().decode() for row in on.view(np.uint8) + ord("0")]


@dataclass(frozen=True)
class Fixed:
    """A value that is not searched. In a space, a bare value means the same."""

    value: Any
    size = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "value", _plain(self.value))

    def decode(self, unit: np.ndarray) -> list[Any]:
        return [self.value] * len(unit)


Dimension = Uniform | Choice | Mask | Fixed


@dataclass(frozen=True)
class When:
    """A parameter that exists only where the earlier parameter `parent` is one of `values`."""

    parent: str
    values: Sequence[Any]
    dimension: Any


class Space(Mapping[str, Dimension]):
    """Named dimensions. `size` counts the coordinates of the cube; `columns` assigns them."""

    def __init__(self, entries: Mapping[str, Any]) -> None:
        if not isinstance(entries, Mapping):
            raise InputError('A space is a dict, such as {"C": hpo.LogUniform(0.1, 100)}.')
        self._dimensions: dict[str, Dimension] = {}
        self.conditions: dict[str, When] = {}
        self.columns: dict[str, slice] = {}
        self.size = 0
        for name, entry in (entries.entries() if isinstance(entries, Space) else entries).items():
            if isinstance(entry, When):
                if entry.parent not in self._dimensions:
                    raise InputError(f"{name} depends on {entry.parent}: put {entry.parent} first.")
                several = isinstance(entry.values, Iterable) and not isinstance(entry.values, str)
                values = tuple(map(_plain, entry.values if several else [entry.values]))
                self.conditions[name] = When(entry.parent, values, entry.dimension)
                entry = entry.dimension
            dimension = self._dimensions[name] = as_dimension(entry)
            self.columns[name] = slice(self.size, self.size + dimension.size)
            self.size += dimension.size

    def __getitem__(self, name: str) -> Dimension:
        return self._dimensions[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._dimensions)

    def __len__(self) -> int:
        return len(self._dimensions)

    def __repr__(self) -> str:
        return f"Space({self.entries()})"

    def entries(self) -> dict[str, Any]:
        """The dict that builds this space, conditions included."""
        return {name: self.conditions.get(name, self[name]) for name in self}

    @property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest corner in the space's own coordinates.

        Those are a number itself, its log₁₀ on a log scale, the index of a choice, and 0 to 1 for
        each thing of a mask. Whole numbers and indices are rounded, and so reach a half further.
        """
        ends = [_ends(dimension) for dimension in self.values() for _ in range(dimension.size)]
        low, high = np.array(ends, float).reshape(-1, 2).T
        return low, high

    def decode(self, points: np.ndarray) -> list[Params]:
        """Parameters for each row of `points`; a point outside the cube moves to its surface."""
        points = np.clip(points, 0.0, 1.0)
        values = [self[name].decode(points[:, columns]) for name, columns in self.columns.items()]
        return self._rows(values, len(points))

    def decode_own(self, points: np.ndarray) -> list[Params]:
        """`decode` for points within `bounds`. A real number keeps every digit, also near 0."""
        low, high = self.bounds
        points = np.clip(points, low, high)
        unit = (points - low) / (high - low)
        values = [
            points[:, columns.start].tolist()
            if type(self[name]) is Uniform
            else self[name].decode(unit[:, columns])
            for name, columns in self.columns.items()
        ]
        return self._rows(values, len(points))

    def _rows(self, values: list[list[Any]], count: int) -> list[Params]:
        rows = zip(*values, strict=True) if values else [()] * count
        return [self.active(dict(zip(self, row, strict=True))) for row in rows]

    def active(self, params: Params) -> Params:
        """Remove, in place, the parameters whose condition does not hold."""
        for name, when in self.conditions.items():
            if when.parent not in params or params[when.parent] not in when.values:
                params.pop(name, None)
        return params

    def edges(self, params: Params, margin: float = 0.02) -> dict[str, str]:
        """The real parameters within `margin` of an end of their range: "lower" or "upper"."""
        positions = {
            name: dimension.position(params[name])
            for name, dimension in self.items()
            if name in params and isinstance(dimension, Uniform) and type(dimension) is not Integer
        }
        return {
            name: "lower" if position < 0.5 else "upper"
            for name, position in positions.items()
            if not margin < position < 1 - margin
        }

    def to_json(self) -> dict[str, Any]:
        stored = {name: {"type": type(d).__name__, **asdict(d)} for name, d in self.items()}
        for name, when in self.conditions.items():
            stored[name]["when"] = [when.parent, list(when.values)]
        return stored

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Space":
        entries: dict[str, Any] = {}
        for name, fields in stored.items():
            fields = dict(fields)
            kind, when = _TYPES[fields.pop("type")], fields.pop("when", None)
            entries[name] = When(when[0], when[1], kind(**fields)) if when else kind(**fields)
        return cls(entries)


_TYPES = {kind.__name__: kind for kind in (Uniform, LogUniform, Integer, Choice, Mask, Fixed)}


def as_dimension(entry: Any) -> Dimension:
    """A dimension as it is, a list as a choice, and any other value as fixed."""
    if isinstance(entry, Dimension):
        return entry
    if isinstance(entry, list | range | np.ndarray):
        return Choice(list(entry)) if len(entry) != 1 else Fixed(entry[0])
    return Fixed(entry)


def _ends(dimension: Dimension) -> tuple[float, float]:
    if isinstance(dimension, LogUniform):
        return math.log10(dimension.low), math.log10(dimension.high)
    if isinstance(dimension, Integer):
        return dimension.low - 0.5, dimension.high + 0.5
    if isinstance(dimension, Choice):
        return -0.5, len(dimension.options) - 0.5
    return (dimension.low, dimension.high) if isinstance(dimension, Uniform) else (0, 1)


def _bins(unit: np.ndarray, count: int) -> np.ndarray:
    return np.minimum((unit.ravel() * count).astype(np.int64), count - 1)


def _plain(value: Any) -> Any:
    """`value` as a scalar that a journal can hold."""
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputError(
        f"{value!r} cannot be a parameter's value. Give a number or a string, a list of them to "
        "choose from, or a range such as hpo.LogUniform(0.1, 100)."
    )


def in_place_of(default: Any, entry: Any) -> Any:
    """The user's entry under the default's condition. A pair is a range on the default's scale."""
    if isinstance(default, When) and not isinstance(entry, When):
        return replace(default, dimension=in_place_of(default.dimension, entry))
    if isinstance(entry, tuple) and len(entry) == 2:
        return (type(default) if isinstance(default, Uniform) else LogUniform)(*entry)
    return entry


def extremes(entry: Any) -> Sequence[Any]:
    """The ends of an entry's range, or else all its values."""
    dimension: Any = as_dimension(entry.dimension if isinstance(entry, When) else entry)
    if isinstance(dimension, Uniform):
        return dimension.low, dimension.high
    return [dimension.value] if isinstance(dimension, Fixed) else getattr(dimension, "options", ())
