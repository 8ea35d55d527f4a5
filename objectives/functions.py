"""Four test functions in small boxes, as plain objectives whose every trial is kept.

Each is shifted off the centre and the diagonal of its box, and its least value is 0. Journals know
them by the names of the formulas and by the code of `_shifted`.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from hpo.core.errors import InputError
from hpo.search.dimensions import Uniform
from hpo.search.functions import compute_shifts
from hpo.search.objective import FunctionObjective
from hpo.search.space import Params

Formula = Callable[[np.ndarray], float]


class ShiftedFunction(FunctionObjective):
    """`formula`, least at the origin, moved to `optimum`. x0, x1, ... lie within ±`reach`."""

    def __init__(self, formula: Formula, reach: float, dimensions: int = 2) -> None:
        if dimensions < 1:
            raise InputError(f"A function cannot have {dimensions} dimensions. Give at least 1.")
        shift = reach * compute_shifts(dimensions)
        self.optimum: Params = {f"x{axis}": float(own) for axis, own in enumerate(shift)}
        space = dict.fromkeys(self.optimum, Uniform(-reach, reach))
        super().__init__(partial(_shifted, formula, self.optimum), space)


def _shifted(formula: Formula, optimum: Params, params: Params) -> float:
    return float(formula(np.array([params[name] - best for name, best in optimum.items()])))


def sphere(dimensions: int = 2) -> ShiftedFunction:
    """One round bowl."""
    return ShiftedFunction(_sphere, 5.12, dimensions)


def rosenbrock(dimensions: int = 2) -> ShiftedFunction:
    """A narrow, curved valley. In one dimension it is a parabola."""
    return ShiftedFunction(_rosenbrock, 2.048, dimensions)


def rastrigin(dimensions: int = 2) -> ShiftedFunction:
    """A bowl under a lattice of deep local minima."""
    return ShiftedFunction(_rastrigin, 5.12, dimensions)


def ackley(dimensions: int = 2) -> ShiftedFunction:
    """A nearly flat, rippled plain with one funnel."""
    return ShiftedFunction(_ackley, 32.768, dimensions)


FUNCTIONS = {make.__name__: make for make in (sphere, rosenbrock, rastrigin, ackley)}


def _sphere(z: np.ndarray) -> float:
    return np.sum(z**2)


def _rosenbrock(z: np.ndarray) -> float:
    x = z + 1
    return 100 * np.sum((x[1:] - x[:-1] ** 2) ** 2) + np.sum(z[: max(1, len(z) - 1)] ** 2)


def _rastrigin(z: np.ndarray) -> float:
    return np.sum(z**2 + 10 * (1 - np.cos(2 * np.pi * z)))


def _ackley(z: np.ndarray) -> float:
    funnel = 20 * (1 - np.exp(-0.2 * np.sqrt(np.mean(z**2))))
    return funnel + np.e - np.exp(np.mean(np.cos(2 * np.pi * z)))
