"""The thirteen scalable test functions of Yao, Liu and Lin (1999), with their usual bounds.

By default each is shifted, so that its minimum lies off the centre and off the diagonal of its
box: an optimizer that drifts to the origin, or copies one coordinate into another, gains nothing.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hpo.core.errors import InputError, unknown_name_error
from hpo.search.objective import Evaluation, Proposal
from hpo.search.space import Params, Space, Uniform
from hpo.search.workers import Workers

PREFIX, DIMENSIONS, MOST_DIMENSIONS = "function:", 30, 10_000
Formula = Callable[[np.ndarray], np.ndarray]  # a point a row, to a value a row


def _axes(x: np.ndarray) -> np.ndarray:
    return np.arange(1, x.shape[1] + 1)


def _rosenbrock(x: np.ndarray) -> np.ndarray:
    """In one dimension it is a parabola."""
    valley = 100 * ((x[:, 1:] - x[:, :-1] ** 2) ** 2).sum(1)
    return valley + ((x[:, : max(1, x.shape[1] - 1)] - 1) ** 2).sum(1)


def _quartic(x: np.ndarray) -> np.ndarray:
    """The noise, uniform in [0, 1), is a hash of the point, so that a run repeats."""
    bits = np.ascontiguousarray(x).view(np.uint64) + _axes(x).astype(np.uint64)
    for odd in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(odd)
    return (_axes(x) * (x**2) ** 2).sum(1) + (bits.sum(1) >> np.uint64(11)) / 2**53


def _ackley(x: np.ndarray) -> np.ndarray:
    funnel = 20 * (1 - np.exp(-0.2 * np.sqrt((x**2).mean(1))))
    return funnel + (np.e - np.exp(np.cos(2 * np.pi * x).mean(1)))


def _griewank(x: np.ndarray) -> np.ndarray:
    return (x**2).sum(1) / 4000 - np.cos(x / np.sqrt(_axes(x))).prod(1) + 1


def _penalty(x: np.ndarray, free: float) -> np.ndarray:
    return 100 * (((np.abs(x) - free).clip(min=0) ** 2) ** 2).sum(1)


def _penalized_1(x: np.ndarray) -> np.ndarray:
    y = 1 + (x + 1) / 4
    waves, misses = 10 * np.sin(np.pi * y) ** 2, (y - 1) ** 2
    inner = waves[:, 0] + (misses[:, :-1] * (1 + waves[:, 1:])).sum(1) + misses[:, -1]
    return np.pi / x.shape[1] * inner + _penalty(x, 10)


def _penalized_2(x: np.ndarray) -> np.ndarray:
    waves, misses = np.sin(3 * np.pi * x) ** 2, (x - 1) ** 2
    last = misses[:, -1] * (1 + np.sin(2 * np.pi * x[:, -1]) ** 2)
    inner = waves[:, 0] + (misses[:, :-1] * (1 + waves[:, 1:])).sum(1) + last
    return 0.1 * inner + _penalty(x, 5)


# Each has a formula, the reach of its box from 0, and where its minimum lies along every axis.
FUNCTIONS: dict[str, tuple[Formula, float, float]] = {
    "sphere": (lambda x: (x**2).sum(1), 100, 0),
    "schwefel-2.22": (lambda x: np.abs(x).sum(1) + np.abs(x).prod(1), 10, 0),
    "schwefel-1.2": (lambda x: (x.cumsum(1) ** 2).sum(1), 100, 0),
    "schwefel-2.21": (lambda x: np.abs(x).max(1), 100, 0),
    "rosenbrock": (_rosenbrock, 30, 1),
    "step": (lambda x: (np.floor(x + 0.5) ** 2).sum(1), 100, 0),
    "quartic": (_quartic, 1.28, 0),
    "schwefel-2.26": (lambda x: -(x * np.sin(np.sqrt(np.abs(x)))).sum(1), 500, 420.968746),
    "rastrigin": (lambda x: (x**2 - 10 * np.cos(2 * np.pi * x) + 10).sum(1), 5.12, 0),
    "ackley": (_ackley, 32, 0),
    "griewank": (_griewank, 600, 0),
    "penalized-1": (_penalized_1, 50, -1),
    "penalized-2": (_penalized_2, 50, 1),
}


def shifts(dimensions: int) -> np.ndarray:
    """Shares of the reach, from 0.2 to 0.6, all different and of alternating sign."""
    axes = np.arange(dimensions)
    return (-1.0) ** axes * (0.2 + 0.4 * ((axes + 1) * (5**0.5 - 1) / 2 % 1))


@dataclass(frozen=True)
class StandardFunction:
    """An objective over x0, x1, ... that is evaluated a batch at a time."""

    name: str
    dimensions: int = DIMENSIONS
    centred: bool = False

    @cached_property
    def space(self) -> Space:
        reach = FUNCTIONS[self.name][1]
        return Space({f"x{axis}": Uniform(-reach, reach) for axis in range(self.dimensions)})

    @cached_property
    def _move(self) -> tuple[np.ndarray | float, np.ndarray | float]:
        """The formula sees (x − shift) · sign."""
        _, reach, least = FUNCTIONS[self.name]
        if self.centred:
            return 0.0, 1.0
        # Schwefel 2.26 is least near a corner, and lower still outside its box: it is mirrored.
        shares = shifts(self.dimensions)
        return (0.0, np.sign(shares)) if least > reach / 2 else (reach * shares, 1.0)

    @property
    def optimum(self) -> np.ndarray:
        shift, sign = self._move
        return np.full(self.dimensions, FUNCTIONS[self.name][2]) * sign + shift

    def values(self, points: np.ndarray) -> np.ndarray:
        shift, sign = self._move
        with np.errstate(over="ignore"):
            return FUNCTIONS[self.name][0]((points - shift) * sign)

    def __call__(self, params: Params) -> float:
        return float(self.values(np.array([[params[name] for name in self.space]], float))[0])

    def evaluate(self, proposals: Sequence[Proposal], workers: Workers) -> list[Evaluation]:
        started, names = time.perf_counter(), list(self.space)
        values = self.values(np.array([[p.params[n] for n in names] for p in proposals], float))
        seconds = (time.perf_counter() - started) / len(proposals)
        return [
            Evaluation(v, v, seconds=seconds) if v < np.inf else Evaluation.failure("overflow")
            for v in values.tolist()
        ]


def is_function(source: object) -> bool:
    return isinstance(source, str) and source.lower().startswith(PREFIX)


def functions_named(source: str, centred: bool = False) -> list[StandardFunction]:
    """From function:NAME[:DIMENSIONS]. The name `classic` stands for all of them."""
    name, colon, size = source.lower().removeprefix(PREFIX).partition(":")
    if not is_function(source) or (
        colon and not (size.isdecimal() and 0 < int(size) <= MOST_DIMENSIONS)
    ):
        raise InputError(
            f"{source!r} is not understood. Write a test function like function:sphere:30, with 1 "
            f"to {MOST_DIMENSIONS:,} dimensions."
        )
    if name != "classic" and name not in FUNCTIONS:
        raise unknown_name_error("test function", name, [*FUNCTIONS, "classic"])
    names = FUNCTIONS if name == "classic" else [name]
    return [StandardFunction(name, int(size or DIMENSIONS), centred) for name in names]
