import math
from math import cos, exp, pi, sin, sqrt

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import rosen

import hpo
from hpo.optimizers import make_optimizer
from hpo.search.curve import Curve, minimize_test_function
from hpo.search.dimensions import Mask
from hpo.search.functions import FUNCTIONS, StandardFunction
from hpo.search.study import run_study
from hpo.tuning.suites import parse_test_functions


def u(x, a):
    return sum(100 * (v - a) ** 4 if v > a else 100 * (-v - a) ** 4 if v < -a else 0 for v in x)


def penalized_1(x):
    y = [1 + (v + 1) / 4 for v in x]
    inner = sum((y[i] - 1) ** 2 * (1 + 10 * sin(pi * y[i + 1]) ** 2) for i in range(3))
    return pi / 4 * (10 * sin(pi * y[0]) ** 2 + inner + (y[3] - 1) ** 2) + u(x, 10)


def penalized_2(x):
    inner = sum((x[i] - 1) ** 2 * (1 + sin(3 * pi * x[i + 1]) ** 2) for i in range(3))
    last = (x[3] - 1) ** 2 * (1 + sin(2 * pi * x[3]) ** 2)
    return 0.1 * (sin(3 * pi * x[0]) ** 2 + inner + last) + u(x, 5)


TEXTBOOK = {
    "sphere": lambda x: sum(v * v for v in x),
    "schwefel-2.22": lambda x: sum(map(abs, x)) + math.prod(map(abs, x)),
    "schwefel-1.2": lambda x: sum(sum(x[: i + 1]) ** 2 for i in range(4)),
    "schwefel-2.21": lambda x: max(map(abs, x)),
    "rosenbrock": rosen,
    "step": lambda x: sum(math.floor(v + 0.5) ** 2 for v in x),
    "schwefel-2.26": lambda x: sum(-v * sin(sqrt(abs(v))) for v in x),
    "rastrigin": lambda x: sum(v * v - 10 * cos(2 * pi * v) + 10 for v in x),
    "ackley": lambda x: (
        20
        + math.e
        - 20 * exp(-0.2 * sqrt(sum(v * v for v in x) / 4))
        - exp(sum(cos(2 * pi * v) for v in x) / 4)
    ),
    "griewank": lambda x: (
        1 + sum(v * v for v in x) / 4000 - math.prod(cos(v / sqrt(i)) for i, v in enumerate(x, 1))
    ),
    "penalized-1": penalized_1,
    "penalized-2": penalized_2,
}


@pytest.mark.parametrize("name", TEXTBOOK)
def test_values_equal_the_textbook_formula(name):
    points = np.random.default_rng(0).uniform(-12, 12, (20, 4))
    values = StandardFunction(name, 4, centred=True).evaluate_points(points)
    assert values == pytest.approx([TEXTBOOK[name](list(x)) for x in points], rel=1e-12)


def test_the_quartics_noise_is_uniform_and_repeats():
    points = np.random.default_rng(0).normal(0, 0.01, (3000, 4))
    function = StandardFunction("quartic", 4, centred=True)
    noise = function.evaluate_points(points) - points**4 @ [1, 2, 3, 4]
    assert stats.kstest(noise, "uniform").pvalue > 0.01
    assert function.evaluate_points(points[5:6]) == function.evaluate_points(points)[5]


@pytest.mark.parametrize("dimensions", [1, 30])
@pytest.mark.parametrize("name", sorted(FUNCTIONS.keys() - {"quartic"}))
def test_the_optimum_is_inside_and_off_the_centre(name, dimensions):
    function = StandardFunction(name, dimensions)
    low, high = function.space.bounds
    least = -418.9829 * dimensions if name == "schwefel-2.26" else 0
    assert function.evaluate_points(function.optimum[None]) == pytest.approx(
        least, rel=1e-6, abs=1e-12
    )
    assert function.evaluate_points(function.optimum[None]) == pytest.approx(
        function.minimum, abs=1e-10
    )
    assert ((abs(function.optimum) > 0.15 * high) & (abs(function.optimum) < high)).all()
    assert (
        function.evaluate_points(
            np.random.default_rng(0).uniform(low, high, (99, dimensions))
        ).min()
        >= least
    )


@pytest.mark.parametrize("name", ["pso", "gwo", "woa", "ssa", "de", "simplex", "grid"])
def test_the_lean_search_is_the_study(name):
    function, optimizer = StandardFunction("rastrigin", 3), make_optimizer(name)
    runner = optimizer.for_test_functions() if name == "gwo" else optimizer
    history = run_study(function, runner, 203, 1)
    (curve, best), whole = (
        minimize_test_function(function, optimizer, 203, 1),
        Curve.from_history(history),
    )
    assert best == history.best.params
    assert (curve.trials[-1], curve.first_batch) == (len(history.trials), whole.first_batch)
    assert curve.values == [whole.values[trial - 1] for trial in curve.trials]
    # The ECDF needs the very trial that reached a target, also within a batch.
    assert set(curve.trials) == set(whole.keep_gains().trials)


def test_wolves_make_the_cubes_moves_but_are_not_rounded_onto_a_centred_optimum():
    function, wolves = StandardFunction("schwefel-2.22", 3, centred=True), make_optimizer("gwo")
    in_cube = run_study(function, wolves, 100, 1).best.params
    assert minimize_test_function(function, wolves, 100, 1)[1] == pytest.approx(in_cube, rel=1e-6)
    assert 0 < minimize_test_function(function, wolves, 5_000, 1)[0].values[-1] < 1e-20


@pytest.mark.parametrize(
    "typed", ["sphere", "function:spere", "function:sphere:0", "function:sphere:x"]
)
def test_a_mistyped_name_is_explained(typed):
    with pytest.raises(hpo.InputError, match=r"function:sphere:30|Did you mean 'sphere'"):
        parse_test_functions(typed)


def test_own_coordinates_are_logs_indices_and_exact_reals():
    kinds = [
        hpo.Uniform(-100, 100),
        hpo.LogUniform(0.01, 1e3),
        hpo.Integer(2, 5),
        ["x", "y"],
        Mask(2),
        7,
    ]
    space = hpo.Space(dict(zip("abcdef", kinds, strict=True)))
    np.testing.assert_allclose(
        space.bounds, [[-100, -2, 1.5, -0.5, 0, 0], [100, 3, 5.5, 1.5, 1, 1]]
    )
    inside, outside = space.decode_box(np.array([[1e-70, 2, 3.6, 0.4, 0, 1], [999] * 6]))
    assert list(inside.values()) == [1e-70, pytest.approx(100), 4, "x", "01", 7]
    assert list(outside.values()) == [100, 1e3, 5, "y", "11", 7]
