import math
import sys

import numpy as np
import pytest
from scipy.optimize import rosen

from hpo.results.identities import identify_objective
from objectives.functions import FUNCTIONS, ackley, rastrigin, rosenbrock, sphere


@pytest.mark.parametrize("dimensions", [1, 2, 34])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_minimum_is_zero_and_off_the_centre(name, dimensions):
    objective = FUNCTIONS[name](dimensions)
    assert objective(objective.optimum) == pytest.approx(0, abs=1e-12)
    places = [objective.space[key].position(value) for key, value in objective.optimum.items()]
    assert len(set(places)) == dimensions
    assert all(0.1 <= abs(place - 0.5) <= 0.3 for place in places)
    points = objective.space.decode(np.random.default_rng(0).random((50, dimensions)))
    assert min(map(objective, points)) > 0


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (sphere, 1.5),
        (rosenbrock, rosen([1.5, 0, 0.5])),
        (rastrigin, 30 + 1.5 - 10 * (-1 + 1 - 1)),
        (ackley, -20 * math.exp(-0.2 * math.sqrt(0.5)) - math.exp(-1 / 3) + 20 + math.e),
    ],
)
def test_values_equal_the_textbook_formula(make, expected):
    objective = make(3)
    steps = zip(objective.optimum.items(), [0.5, -1, -0.5], strict=True)
    assert objective({key: best + step for (key, best), step in steps}) == pytest.approx(expected)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_stored_journal_knows_the_function_again(name):
    objective = FUNCTIONS[name](1)
    shift = objective.space["x0"].high * (0.2 + 0.4 * ((5**0.5 - 1) / 2))
    stored = identify_objective(objective).stored()
    assert stored["objective"] == ["_shifted", [f"_{name}", {"x0": shift}], {}]
    if sys.version_info[:2] == (3, 11):  # the digest is of bytecode
        assert stored["the objective's code"] == "7f9f9fc4"
