"""The optimizers really optimise."""

from functools import cache

import numpy as np
import pytest

from hpo.optimizers import NAMES, make_optimizer
from hpo.search.curve import minimize_test_function
from hpo.search.dimensions import LogUniform, Mask, Uniform
from hpo.search.functions import StandardFunction
from hpo.search.objective import FunctionObjective
from hpo.search.study import run_study


@cache
def median_best(name, function):
    objective, optimizer = StandardFunction(function, 6), make_optimizer(name)
    return np.median([run_study(objective, optimizer, 150, seed).best.value for seed in range(3)])


# The last four drift to the origin, and need more trials than these where that misleads.
# test_gp.py holds gp to more, in fewer trials.
@pytest.mark.parametrize("function", ["sphere", "rosenbrock", "rastrigin", "ackley"])
@pytest.mark.parametrize(
    "name", sorted(set(NAMES) - {"gp", "grid", "random", "woa", "ssa", "hho", "dbo"})
)
def test_beats_random_search_at_equal_budget(name, function):
    assert median_best(name, function) < median_best("random", function)


@pytest.mark.parametrize("name", ["simplex", "pso-simplex", "cmaes"])
def test_follows_a_curved_valley_to_its_end(name):
    valley = StandardFunction("rosenbrock", 2)
    space = {f"x{axis}": Uniform(x - 2.5, x + 1.5) for axis, x in enumerate(valley.optimum)}
    assert (
        run_study(FunctionObjective(valley, space), make_optimizer(name), 800, 0).best.value < 1e-5
    )


@pytest.mark.parametrize("name", ["simplex", "coordinate", "cmaes"])
def test_starts_again_after_converging(name):
    history = run_study(StandardFunction("sphere", 1), make_optimizer(name), 1000, 0)
    converged = next(trial.number for trial in history.trials if trial.value < 4e-4)
    assert len(history.trials) == 1000
    assert sum(trial.value > 4000 for trial in history.trials[converged:]) > 10


@pytest.mark.parametrize("name", ["simplex", "coordinate"])
def test_a_local_method_reaches_a_minimum_beside_the_wall(name):
    space = dict.fromkeys("xy", Uniform(0, 1))
    objective = FunctionObjective(lambda p: (p["x"] - 0.99) ** 2 + (p["y"] - 0.002) ** 2, space)
    assert run_study(objective, make_optimizer(name), 150, 0).best.value < 1e-7


@pytest.mark.parametrize("name", ["ga", "pso"])
def test_finds_two_columns_that_only_help_together(name):
    def loss(params):
        noise = params["kept"].count("1") - (params["kept"][5] + params["kept"][20]).count("1")
        both = params["kept"][5] == params["kept"][20] == "1"
        gain = 0.35 * 0.7**noise / (1 + np.log10(params["C"]) ** 2 + np.log10(params["width"]) ** 2)
        return round(0.45 - both * gain, 2) + 0.002 * params["kept"].count("1")

    space = {"C": LogUniform(1e-2, 1e4), "width": LogUniform(0.03, 10), "kept": Mask(32)}
    objective, optimizer = FunctionObjective(loss, space), make_optimizer(name)
    masks = [run_study(objective, optimizer, 1500, seed).best.params["kept"] for seed in range(10)]
    assert sum(m[5] == m[20] == "1" and m.count("1") <= 3 for m in masks) >= 8


@pytest.mark.parametrize("name", ["woa", "ssa", "hho", "dbo"])
def test_published_results_need_a_centred_optimum(name):
    def best(name, centred):
        optimizer = make_optimizer(name, {} if name == "random" else {"population": 30})
        return minimize_test_function(
            StandardFunction("sphere", 30, centred), optimizer, 15_000, 0
        )[0].values[-1]

    assert best(name, centred=True) < 1e-30
    assert 1e-3 < best(name, centred=False) < best("random", centred=False)


def test_an_exploring_whale_takes_each_coordinate_from_another():
    """With one prey for all its coordinates, it ends near 3e4: a rival too easy to beat."""
    whales, sphere = make_optimizer("woa", {"population": 30}), StandardFunction("sphere", 30)
    assert (
        np.median(
            [minimize_test_function(sphere, whales, 15_000, s)[0].values[-1] for s in range(3)]
        )
        < 1e4
    )
