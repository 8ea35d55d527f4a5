import math
from collections import Counter

import pytest

from hpo.core.errors import InputError
from hpo.optimizers.grid import Grid
from hpo.search.dimensions import Integer, LogUniform, Uniform, When
from hpo.search.objective import FunctionObjective
from hpo.search.space import Space
from hpo.search.study import run_study

PLANE = {"C": LogUniform(1e-2, 1e2), "sigma": Uniform(1, 5)}
KERNELS = {
    "kernel": ["rbf", "linear", "poly"],
    "C": LogUniform(1e-2, 1e2),
    "sigma": When("kernel", "rbf", Uniform(1, 5)),
    "degree": When("kernel", "poly", Integer(2, 4)),
}


def grid(space, budget):
    trials = run_study(FunctionObjective(lambda p: 0, space), Grid(), budget, 0).trials
    assert not any(trial.cached for trial in trials)
    return trials


def values(trials, name):
    return sorted({trial.params[name] for trial in trials if name in trial.params})


@pytest.mark.parametrize(
    ("budget", "shape"), [(1, (1, 1)), (3, (2, 1)), (50, (7, 7)), (99, (10, 9)), (100, (10, 10))]
)
def test_takes_the_largest_complete_grid(budget, shape):
    trials = grid(PLANE, budget)
    assert tuple(len(values(trials, name)) for name in PLANE) == shape
    assert len(trials) == math.prod(shape)


def test_values_run_from_end_to_end_on_the_ranges_scale():
    trials = grid(PLANE, 25)
    assert values(trials, "C") == pytest.approx([0.01, 0.1, 1, 10, 100])
    assert values(trials, "sigma") == [1, 2, 3, 4, 5]


def test_a_parameter_multiplies_only_its_own_branch():
    trials = grid(KERNELS, 100)
    assert Counter(t.params["kernel"] for t in trials) == {"rbf": 64, "linear": 8, "poly": 24}
    assert values(trials, "degree") == [2, 3, 4]


@pytest.mark.parametrize("space", [PLANE, KERNELS])
def test_a_batch_holds_whole_runs_of_the_first_real_parameter(space):
    trials = grid(space, 100)
    runs = Counter((t.batch, repr(t.params | {"C": None})) for t in trials)
    assert set(runs.values()) == {len(values(trials, "C"))}
    assert max(Counter(batch for batch, _ in runs).values()) == 2


def test_short_integer_ranges_are_complete_and_long_ones_never_repeat():
    assert values(grid({"x": Uniform(0, 1), "n": Integer(1, 9)}, 20), "n") == list(range(1, 10))
    assert values(grid({"n": Integer(1, 9)}, 3), "n") == [1, 5, 9]
    for budget in range(2, 45):
        assert len(grid({"n": Integer(-5, 34)}, budget)) == min(budget, 40)


def test_refuses_a_budget_below_the_choices():
    with pytest.raises(InputError, match="needs 6 trials, and the budget is 5"):
        Grid().start(Space({"a": [1, 2, 3], "b": ["x", "y"]}), 5, 0)
