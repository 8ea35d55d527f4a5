import math

import numpy as np
import pytest

from hpo.core.errors import InputError
from hpo.search.dimensions import Uniform
from hpo.search.history import History
from hpo.search.objective import Evaluation, FunctionObjective, Proposal
from hpo.search.optimizer import CubeOptimizer, StepRun
from hpo.search.study import run_study


class Scripted:
    """Proposes the given batches of x, and keeps what it is told."""

    def __init__(self, *batches):
        self.batches, self.told = batches, []

    def start(self, space, budget, seed):
        return StepRun(self.steps())

    def steps(self):
        for batch in self.batches:
            evaluations = yield [Proposal({"x": x}) for x in batch]
            self.told.append([evaluation.selection for evaluation in evaluations])


class Yields(CubeOptimizer):
    def __init__(self, points):
        self.points = points

    def search(self, space, budget, rng):
        yield self.points


def run(optimizer, function=lambda p: p["x"], budget=100, seed=0, **more):
    objective = FunctionObjective(function, {"x": Uniform(0, 10)})
    return run_study(objective, optimizer, budget, seed, **more)


def test_the_budget_cuts_the_last_batch_which_is_not_told():
    optimizer = Scripted([3, 2], [5, 1, 0])
    history = run(optimizer, budget=4)
    assert [(t.number, t.batch, t.best_so_far) for t in history.trials] == [
        (0, 0, 3),
        (1, 0, 2),
        (2, 1, 2),
        (3, 1, 1),
    ]
    assert (optimizer.told, history.status) == ([[3, 2]], "finished")


def test_a_repeated_point_is_a_trial_and_is_not_computed():
    calls = []
    history = run(Scripted([1, 1], [1, 1.0, True]), lambda p: calls.append(p["x"]) or 0)
    assert repr(calls) == "[1, 1.0, True]"
    assert [trial.cached for trial in history.trials] == [False, True, True, False, False]
    assert history.best.number == 0


def test_failures_are_recorded_and_told_as_infinite():
    optimizer = Scripted([0, 1, 2, 3, 4])
    history = run(optimizer, lambda p: {1: math.nan, 2: -math.inf, 3: None, 4: 7}[p["x"]])
    assert optimizer.told == [[math.inf] * 4 + [7]]
    causes = [trial.evaluation.error for trial in history.trials]
    assert causes[:3] == [
        "KeyError: 0",
        "the objective returned nan",
        "the objective returned -inf",
    ]
    assert causes[3].startswith("TypeError")
    assert history.best.value == 7


def test_an_objective_cannot_alter_the_record():
    assert run(Scripted([2]), lambda p: p.pop("x")).best.params == {"x": 2}


def test_a_callback_sees_each_batch_and_can_stop():
    seen = []

    def callback(history):
        seen.append([trial.value for trial in history.batch])
        return history.best.value < 2

    assert run(Scripted([3, 4], [1], [0]), callback=callback).status == "stopped"
    assert seen == [[3, 4], [1]]


def test_ctrl_c_keeps_the_finished_batches():
    def function(params):
        if params["x"] == 9:
            raise KeyboardInterrupt
        return params["x"]

    history = run(Scripted([3, 4], [9]), function)
    assert (history.status, len(history.trials), history.best.value) == ("interrupted", 2, 3)
    with pytest.raises(KeyboardInterrupt):
        run(Scripted([9]), function)


def test_a_space_with_nothing_to_search_takes_one_trial():
    history = run_study(FunctionObjective(lambda p: p["x"], {"x": 4}), Scripted([1, 2]), 10, 0)
    assert [trial.params for trial in history.trials] == [{"x": 4}]


@pytest.mark.parametrize(
    "bad", [{"budget": 0}, {"budget": 2.5}, {"seed": -1}, {"seed": None}, {"seed": 2**32}]
)
def test_a_bad_budget_or_seed_is_refused(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        run(Scripted([1]), **bad)


def test_points_outside_the_cube_move_to_its_surface():
    assert [trial.value for trial in run(Yields([[-1], [0.5], [2]])).trials] == [0, 5, 10]


@pytest.mark.parametrize("points", [[[0.1, 0.2]], [[np.nan]], np.zeros((2, 1, 1))])
def test_malformed_points_are_explained(points):
    with pytest.raises(InputError, match="rows of 1 numbers"):
        run(Yields(points))


def test_the_best_is_the_lowest_selection_on_all_rows():
    history = History(10)
    history.add(
        [
            (Proposal({"value": 1}, rows=50), Evaluation(0.0, 0.0, seconds=1), False),
            (Proposal({"value": 2}), Evaluation(0.1, 0.9, seconds=1), False),
            (Proposal({"value": 3}), Evaluation(0.2, 0.5, {"C": 4}, seconds=1), False),
            (Proposal({"value": 3}), Evaluation(0.2, 0.5, {"C": 4}, seconds=1), True),
            (Proposal({"value": 5}), Evaluation.failure("singular"), False),
        ],
        elapsed=3.0,
    )
    assert (history.best.number, history.best.params) == (2, {"value": 3, "C": 4})
    frame = history.frame()
    assert list(frame)[:5] == ["number", "batch", "param_value", "C", "value"]
    assert list(frame.state) == ["subsample", "complete", "complete", "cached", "failed"]
    assert list(frame.seconds) == [1, 1, 1, 0, 0]
    np.testing.assert_array_equal(frame.best_so_far, [np.nan, 0.1, 0.2, 0.2, 0.2])
