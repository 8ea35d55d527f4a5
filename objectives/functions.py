"""Four of hpo's test functions in small boxes, as plain objectives whose every trial is kept.

Each is shifted off the centre and the diagonal of its box, and its least value is 0.
"""

from functools import partial

import numpy as np

from hpo.core.errors import InputError
from hpo.search import functions
from hpo.search.objective import FunctionObjective
from hpo.search.space import Params, Uniform


class ShiftedFunction(FunctionObjective):
    """The function `name`, least at `optimum`. x0, x1, ... lie within ±`reach`."""

    def __init__(self, name: str, reach: float, dimensions: int = 2) -> None:
        if dimensions < 1:
            raise InputError(f"A function cannot have {dimensions} dimensions. Give at least 1.")
        shifts = reach * functions.shifts(dimensions)
        self.optimum: Params = {f"x{axis}": float(shift) for axis, shift in enumerate(shifts)}
        space = dict.fromkeys(self.optimum, Uniform(-reach, reach))
        super().__init__(partial(_shifted, name, self.optimum), space)


def _shifted(name: str, optimum: Params, params: Params) -> float:
    formula, _, least = functions.FUNCTIONS[name]
    return float(formula(np.array([[params[x] - best + least for x, best in optimum.items()]]))[0])


_REACHES = {"sphere": 5.12, "rosenbrock": 2.048, "rastrigin": 5.12, "ackley": 32.768}
FUNCTIONS = {name: partial(ShiftedFunction, name, reach) for name, reach in _REACHES.items()}
sphere, rosenbrock, rastrigin, ackley = FUNCTIONS.values()
