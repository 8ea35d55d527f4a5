"""A journal that another processor wrote, whose numbers differ in the last digits, resumes."""

import copy
import math

import pytest

from hpo.core.errors import InputError
from hpo.optimizers.pso import PSO
from hpo.search.dimensions import LogUniform, Uniform
from hpo.search.journal import Journal
from hpo.search.objective import FunctionObjective, Proposal
from hpo.search.optimizer import StepRun
from hpo.search.study import run_study

SPACE = {"x": Uniform(-10, 10), "C": LogUniform(1e-20, 1e3)}


class Scripted:
    def __init__(self, *batches):
        self.batches = batches

    def start(self, space, budget, seed):
        return StepRun([Proposal(params) for params in batch] for batch in self.batches)


def run(optimizer, records=(), **options):
    """Return the history, the journal's records after the run, and the points computed in it."""
    computed = []
    written = list(records)
    objective = FunctionObjective(lambda params: computed.append(params) or params["x"] ** 2, SPACE)
    journal = Journal(list(records), written.append)
    history = run_study(objective, optimizer, 40, 0, journal=journal, **options)
    return history, written, computed


def store(*batches):
    """Return the records of an unfinished run that proposed these batches."""
    _, records, _ = run(Scripted(*batches))
    return records[:-1]


def nudge(records, ulps=3):
    records = copy.deepcopy(records)
    for record in records:
        for trial in record["trials"]:
            params = trial["params"]
            trial["params"] = {name: x + ulps * math.ulp(x) for name, x in params.items()}
    return records


def test_a_swarm_resumes_and_the_history_keeps_the_journals_digits():
    unbroken, records, _ = run(PSO(particles=4))
    stored = nudge(records[:5])
    resumed, _, computed = run(PSO(particles=4), stored)
    stored_params = [trial["params"] for record in stored for trial in record["trials"]]
    assert [trial.params for trial in resumed.trials[:20]] == stored_params
    assert [trial.value for trial in resumed.trials] == [trial.value for trial in unbroken.trials]
    assert computed == [trial.params for trial in unbroken.trials[20:] if not trial.cached]


def test_a_repeat_of_a_stored_point_is_cached_and_can_be_replayed_in_turn():
    optimizer = Scripted([{"x": 0.3}], [{"x": 0.3}, {"x": 0.5}])
    resumed, records, computed = run(optimizer, nudge(store([{"x": 0.3}])))
    first, repeat, _ = resumed.trials
    assert computed == [{"x": 0.5}]
    assert repeat.cached
    assert repeat.params == first.params != {"x": 0.3}
    assert run(optimizer, records[:-1])[0].trials == resumed.trials


def test_the_trials_of_a_batch_that_a_timeout_cut_are_not_computed_again():
    (record,) = nudge(store([{"x": 0.3}]))
    resumed, _, computed = run(Scripted([{"x": 0.3}, {"x": 0.5}]), [record | {"cut": True}])
    assert computed == [{"x": 0.5}]
    assert resumed.trials[0].params == record["trials"][0]["params"]


def test_near_zero_a_linear_range_sets_the_tolerance():
    resumed, _, computed = run(Scripted([{"x": 0.0}]), store([{"x": -2e-15}]))
    assert resumed.best.params == {"x": -2e-15}
    assert not computed


def test_rounding_may_accumulate_over_the_batches():
    proposed = [[{"x": 1.0, "C": 1.0 + batch}] for batch in range(30)]
    drifted = [[{"x": 1.0, "C": (1.0 + batch) * (1 + batch * 5e-13)}] for batch in range(30)]
    resumed, _, computed = run(Scripted(*proposed), store(*drifted))
    assert len(resumed.trials) == 30
    assert not computed


@pytest.mark.parametrize(
    "batch",
    [
        [{"x": 1 + 1e-10, "C": 1e-18, "kind": "a", "n": 10**15}],
        [{"x": 1.0, "C": 2e-18, "kind": "a", "n": 10**15}],
        [{"x": 1.0, "C": 1e-18, "kind": "b", "n": 10**15}],
        [{"x": 1.0, "C": 1e-18, "kind": "a", "n": 10**15 + 1}],
        [{"x": 1.0, "C": 1e-18, "kind": "a"}],
        [{"x": 1.0, "C": 1e-18, "kind": "a", "n": 10**15}] * 2,
        [],
    ],
)
def test_another_proposal_is_refused(batch):
    records = store([{"x": 1.0, "C": 1e-18, "kind": "a", "n": 10**15}])
    with pytest.raises(InputError, match="cannot resume: from trial 0"):
        run(Scripted(batch), records)


def test_another_subsample_is_refused():
    records = store([{"x": 1.0}])
    records[0]["trials"][0]["rows"] = 50
    with pytest.raises(InputError, match="cannot resume"):
        run(Scripted([{"x": 1.0}]), records)
