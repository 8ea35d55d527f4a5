"""The ranges and choices that one parameter of a search space can have.

Each dimension takes up `size` coordinates of the unit cube, and its `decode` turns those into
values of the parameter. The names of the classes and their fields are stored in a run's files.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from hpo.core.describing import OMIT_DEFAULT
from hpo.core.errors import InputError, check_whole

# These are the values that a journal can hold.
Scalar = str | int | float | bool | None

# A random mask holds this share of many items, because a search that starts with half of them is
# lost in the noise. Of few items it holds about `_MASK_ITEMS`, but at most `_MAX_MASK_SHARE`.
_MIN_MASK_SHARE = 0.2
_MAX_MASK_SHARE = 0.5
_MASK_ITEMS = 3


@dataclass(frozen=True)
class Uniform:
    """A real parameter that is searched on a linear scale.

    Parameters
    ----------
    low : float
        The lowest value.
    high : float
        The highest value, which must be above `low`.

    Attributes
    ----------
    size : int
        The number of coordinates that the parameter takes up in the unit cube, which is 1.

    Examples
    --------
    >>> import hpo
    >>> space = {"x": hpo.Uniform(-1, 1)}
    >>> hpo.minimize(lambda params: params["x"], space, optimizer="grid", budget=5).best_params
    {'x': -1.0}
    """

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
        object.__setattr__(self, "low", check_scalar(self.low))
        object.__setattr__(self, "high", check_scalar(self.high))

    def decode(self, unit: np.ndarray) -> list[float]:
        """Map coordinates of the unit cube linearly to the range.

        Parameters
        ----------
        unit : ndarray of shape (n_points, 1)
            Coordinates from 0 to 1.

        Returns
        -------
        list of float
            The value at each point.
        """
        values = self.low * (1 - unit) + self.high * unit
        return values.clip(self.low, self.high).ravel().tolist()

    def position(self, value: float) -> float:
        """Find where a value lies in the range.

        Parameters
        ----------
        value : float
            A value of the parameter.

        Returns
        -------
        float
            Its coordinate, which is 0 at `low` and 1 at `high`.
        """
        return (value - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class LogUniform(Uniform):
    """A positive parameter that is searched on a log scale, as suits C and sigma.

    Parameters
    ----------
    low : float
        The lowest value, which must be above 0.
    high : float
        The highest value, which must be above `low`.

    Examples
    --------
    Each factor of ten gets the same share of the search, so 1 is in the middle of this range.

    >>> import hpo
    >>> round(hpo.LogUniform(0.01, 100).position(1), 6)
    0.5
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.low <= 0:
            raise InputError(
                f"A log-scale range cannot start at {self.low:g}. "
                "Start it at a small positive number, such as 1e-3."
            )

    def decode(self, unit: np.ndarray) -> list[float]:
        """Map coordinates of the unit cube geometrically to the range.

        Parameters
        ----------
        unit : ndarray of shape (n_points, 1)
            Coordinates from 0 to 1.

        Returns
        -------
        list of float
            The value at each point.
        """
        values = float(self.low) ** (1 - unit) * float(self.high) ** unit
        return values.clip(self.low, self.high).ravel().tolist()

    def position(self, value: float) -> float:
        """Find where a value lies in the range, on the log scale.

        Parameters
        ----------
        value : float
            A positive value of the parameter.

        Returns
        -------
        float
            Its coordinate, which is 0 at `low` and 1 at `high`.
        """
        return math.log(value / self.low) / math.log(self.high / self.low)


@dataclass(frozen=True)
class Integer(Uniform):
    """A parameter that takes whole numbers.

    Parameters
    ----------
    low : int
        The lowest value.
    high : int
        The highest value, which is included and must be above `low`.
    log : bool, default=False
        Whether to search on a log scale, on which 1 to 10 gets about the share of 100 to 1,000.
    step : int, default=1
        The distance between neighbouring values. It must lead from `low` to `high`, and a log scale
        has none.

    Examples
    --------
    >>> import hpo
    >>> space = {"degree": hpo.Integer(2, 5)}
    >>> hpo.minimize(lambda params: -params["degree"], space, optimizer="grid").best_params
    {'degree': 5}
    >>> hpo.Space({"trees": hpo.Integer(100, 500, step=100)}).decode([[0.3]])
    [{'trees': 200}]
    """

    log: bool = field(default=False, kw_only=True, metadata=OMIT_DEFAULT)
    step: int = field(default=1, kw_only=True, metadata=OMIT_DEFAULT)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.low % 1 or self.high % 1:
            raise InputError(f"An integer range needs whole ends, not {self.low} to {self.high}.")
        object.__setattr__(self, "log", bool(self.log))
        object.__setattr__(self, "step", check_whole("The step of a range", self.step))
        if self.log and self.low < 1:
            raise InputError(f"A log-scale range cannot start at {self.low:g}. Start it at 1.")
        if self.log and self.step > 1:
            raise InputError("A range cannot have both a log scale and a step. Leave one out.")
        if excess := (self.high - self.low) % self.step:
            raise InputError(
                f"Steps of {self.step} do not lead from {self.low} to {self.high}. "
                f"End the range at {self.high - excess + self.step}, or choose another step."
            )

    @property
    def n_values(self) -> int:
        """The number of values in the range."""
        return int(self.high - self.low) // self.step + 1

    @property
    def extent(self) -> Uniform:
        """The real range that is rounded to this one. It reaches half a step beyond each end."""
        range_type = LogUniform if self.log else Uniform
        return range_type(self.low - self.step / 2, self.high + self.step / 2)

    def decode(self, unit: np.ndarray) -> list[float]:
        """Map coordinates of the unit cube to whole numbers, in equal shares on a linear scale.

        Parameters
        ----------
        unit : ndarray of shape (n_points, 1)
            Coordinates from 0 to 1.

        Returns
        -------
        list of int
            The value at each point.
        """
        if self.log:
            return [self.round(value) for value in self.extent.decode(unit)]
        return (int(self.low) + self.step * _assign_bins(unit, self.n_values)).tolist()

    def position(self, value: float) -> float:
        """Find where a value lies in the range, on its own scale.

        Parameters
        ----------
        value : float
            A value of the parameter.

        Returns
        -------
        float
            Its position, which is 0 at `low` and 1 at `high`.
        """
        range_type = LogUniform if self.log else Uniform
        return range_type(self.low, self.high).position(value)

    def round(self, value: float) -> int:
        """Round a number to the nearest value of the range.

        Parameters
        ----------
        value : float
            Any finite number.

        Returns
        -------
        int
            One of the range's values.
        """
        n_steps = round((min(max(value, self.low), self.high) - self.low) / self.step)
        return int(self.low) + self.step * n_steps


@dataclass(frozen=True)
class Choice:
    """A parameter that takes one of the listed values. In a space, a plain list means the same.

    Parameters
    ----------
    options : sequence of str, int, float, bool or None
        The values to choose from. There must be at least one.

    Attributes
    ----------
    size : int
        The number of coordinates that the parameter takes up in the unit cube, which is 1.

    Examples
    --------
    >>> import hpo
    >>> space = {"kernel": hpo.Choice(["laplace", "rbf"])}
    >>> hpo.minimize(lambda params: len(params["kernel"]), space, optimizer="grid").best_params
    {'kernel': 'rbf'}
    """

    options: Sequence[Any]  # They are scalars, and the parameter's meaning decides of which type.
    size = 1

    def __post_init__(self) -> None:
        if isinstance(self.options, str) or not len(self.options):
            raise InputError('A choice needs a list of options, such as Choice(["a", "b"]).')
        object.__setattr__(self, "options", tuple(map(check_scalar, self.options)))

    def decode(self, unit: np.ndarray) -> list[Scalar]:
        """Map coordinates of the unit cube to the options, each of which gets an equal share.

        Parameters
        ----------
        unit : ndarray of shape (n_points, 1)
            Coordinates from 0 to 1.

        Returns
        -------
        list
            The option at each point.
        """
        return [self.options[index] for index in _assign_bins(unit, len(self.options))]


@dataclass(frozen=True)
class Mask:
    """A non-empty subset of `size` items, such as columns, written as a string such as "0110"."""

    size: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", check_whole("The size of a mask", self.size))

    @property
    def threshold(self) -> float:
        """The coordinate above which an item is in the subset."""
        share = min(_MAX_MASK_SHARE, max(_MIN_MASK_SHARE, _MASK_ITEMS / self.size))
        return 1 - share

    def find_included(self, unit: np.ndarray) -> np.ndarray:
        """Return whether each item is in the subset, for `unit` of shape (n_points, size)."""
        included = unit > self.threshold
        # The item with the largest coordinate is always in, so that no subset is empty.
        included[np.arange(len(included)), unit.argmax(axis=1)] = True
        return included

    def decode(self, unit: np.ndarray) -> list[str]:
        """Return a string of 0s and 1s for each row of `unit`, of shape (n_points, size)."""
        digits = self.find_included(unit).view(np.uint8) + ord("0")
        return [row.tobytes().decode() for row in digits]


@dataclass(frozen=True)
class Fixed:
    """A value that is not searched. In a space, a bare value means the same."""

    value: Any  # It is a scalar, and the parameter's meaning decides of which type.
    size = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "value", check_scalar(self.value))

    def decode(self, unit: np.ndarray) -> list[Scalar]:
        """Return the value once for each row of `unit`, of shape (n_points, 0)."""
        return [self.value] * len(unit)


Dimension = Uniform | Choice | Mask | Fixed


@dataclass(frozen=True)
class When:
    """A parameter that exists only for some values of another parameter.

    Parameters
    ----------
    parent : str
        The name of the other parameter, which must come earlier in the space.
    values : sequence
        The values of `parent` for which this parameter exists.
    dimension : Uniform, LogUniform, Integer, Choice, list or scalar
        The parameter's range, its choices or its fixed value.

    Examples
    --------
    >>> import hpo
    >>> degree = hpo.When("kernel", ["poly"], hpo.Integer(2, 5))
    >>> space = hpo.Space({"kernel": ["rbf", "poly"], "degree": degree})
    >>> space.decode([[0.0, 0.0], [1.0, 0.0]])
    [{'kernel': 'rbf'}, {'kernel': 'poly', 'degree': 2}]
    """

    parent: str
    values: Sequence[Scalar]
    dimension: object


def is_log_scale(dimension: Dimension) -> bool:
    """Tell whether a dimension is a range that is searched on a log scale."""
    return isinstance(dimension, LogUniform) or (isinstance(dimension, Integer) and dimension.log)


def check_scalar(value: object) -> Scalar:
    """Return `value` as one of Python's own scalars, which a journal can hold."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputError(
        f"{value!r} cannot be a parameter's value. Give a number or a string, a list of them to "
        "choose from, or a range such as hpo.LogUniform(0.1, 100)."
    )


def _assign_bins(unit: np.ndarray, n_bins: int) -> np.ndarray:
    """Return which of `n_bins` equal parts of [0, 1] holds each coordinate, as a flat array."""
    return np.minimum((unit.ravel() * n_bins).astype(np.int64), n_bins - 1)
