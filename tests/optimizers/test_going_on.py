"""What every optimizer must do with start points, a larger budget, and ask and tell."""

import math

import pytest

import hpo
from hpo.optimizers import NAMES, make_optimizer
from hpo.search.dimensions import Choice, Integer, LogUniform, Uniform, When
from hpo.search.identity import Identity
from hpo.search.journal import Journal, open_journal
from hpo.search.objective import Evaluation, FunctionObjective, Proposal
from hpo.search.proposer import Proposer
from hpo.search.space import Space
from hpo.search.study import run_study

pytestmark = [pytest.mark.parametrize("name", NAMES), pytest.mark.filterwarnings("error")]

PLANE = {"a": LogUniform(1e-3, 1e3), "b": Uniform(-1, 2)}
MIXED = PLANE | {
    "kernel": Choice(["rbf", "poly"]),
    "degree": When("kernel", ["poly"], Integer(2, 4)),
    "note": "fixed",
}
START = [
    {"a": 7.0, "b": 0.3, "kernel": "poly", "degree": 3, "note": "fixed"},
    {"a": 1e3, "b": 2.0, "kernel": "rbf", "note": "fixed"},  # This one fails.
]


def bowl(params):
    if params["b"] > 1.9:
        return math.nan
    return (math.log10(params["a"]) - 1) ** 2 + (params["b"] - 0.1) ** 2


def outline(history):
    return [(t.batch, t.params, t.evaluation.selection, t.state) for t in history.trials]


def test_start_points_and_a_larger_budget_survive_a_kill(name, tmp_path):
    path = tmp_path / "journal.jsonl"
    calls = []

    def run(budget):
        objective = FunctionObjective(lambda params: calls.append(params) or bowl(params), MIXED)
        with open_journal(path, Identity({})) as journal:
            optimizer = make_optimizer(name)
            return run_study(
                objective, optimizer, budget, 0, journal=journal, start=START, first_budget=9
            )

    first = run(9)
    n_first_lines = len(path.read_bytes().splitlines())
    grown = run(22)
    assert [trial.params for trial in first.trials[:2]] == START
    assert outline(grown)[: len(first.trials)] == outline(first)
    assert len(first.trials) < len(grown.trials) <= 22
    assert len(grown.trials) == 22 or name == "grid"
    assert calls == [trial.params for trial in grown.trials if not trial.cached]
    assert sum(trial.cached for trial in grown.trials) < 6

    # The kills come during the start points, after them, at the change of budget and after that.
    lines = path.read_bytes().splitlines(keepends=True)
    for n_lines in (1, 2, n_first_lines, n_first_lines + 1, n_first_lines + 2):
        kept = b"".join(lines[:n_lines])
        path.write_bytes(kept + lines[n_lines][:20])
        calls.clear()
        if n_lines < n_first_lines:
            run(9)
        assert outline(run(22)) == outline(grown)
        assert calls == [t.params for t in grown.trials[kept.count(b'"params"') :] if not t.cached]


def test_a_larger_budget_goes_on_to_a_better_point(name):
    records = []
    objective = FunctionObjective(bowl, PLANE)

    def run(budget):
        journal = Journal(records, records.append)
        return run_study(
            objective, make_optimizer(name), budget, 1, journal=journal, first_budget=4
        )

    assert run(4).best.value > run(50).best.value < 0.3


def test_an_optimizer_without_a_schedule_goes_on_where_it_was(name):
    optimizer = make_optimizer(name)
    if not getattr(optimizer, "keeps_first_budget", False):
        assert name not in ("cmaes", "simplex", "coordinate", "pso-simplex")
        return
    objective = FunctionObjective(bowl, PLANE)
    records = []
    for budget in (21, 30, 45):
        journal = Journal(records, records.append)
        grown = run_study(objective, optimizer, budget, 0, journal=journal, first_budget=21)
    unbroken = optimizer.start(objective.space, 21, 0)
    proposed = []
    while len(proposed) < 45:
        batch = unbroken.ask()
        unbroken.tell([Evaluation.from_loss(bowl(proposal.params)) for proposal in batch])
        proposed += [proposal.params for proposal in batch]
    assert [trial.params for trial in grown.trials] == proposed[:45]


def test_the_losses_of_known_trials_steer_the_search(name):
    space = Space({"x": Uniform(0, 1)})
    proposer = Proposer(make_optimizer(name), space, seed=0)

    def find_mean_proposal(best):
        points = [number / 11 for number in range(12)]
        known = [(Proposal({"x": x}), Evaluation.from_loss((x - best) ** 2)) for x in points]
        batch = proposer.start_run(24, known).ask()
        return sum(proposal.params["x"] for proposal in batch) / len(batch)

    if name in ("grid", "random"):
        assert find_mean_proposal(0.1) == find_mean_proposal(0.9)
    else:
        assert proposer.takes_trials
        assert find_mean_proposal(0.1) != find_mean_proposal(0.9)


def test_ask_and_tell_makes_the_trials_of_minimize(name):
    history = run_study(FunctionObjective(bowl, PLANE), make_optimizer(name), 14, 0)
    study = hpo.Study(PLANE, optimizer=name, budget=14)
    for trial in history.trials:
        if not trial.cached:
            assert study.ask() == trial.params
            study.tell(trial.params, trial.value)
    assert study.result().best_params == history.best.params


def test_open_proposals_differ_and_survive_the_process(name, tmp_path):
    def open_study(out):
        return hpo.Study(MIXED, optimizer=name, budget=30, start=START[0], out=out)

    def experiment(get_study):
        asked = [get_study().ask() for _ in range(5)]
        for _ in range(3):
            for params in get_study().pending[:-3:-1]:  # The newest come back first.
                get_study().tell(params, bowl(params))
            asked += [get_study().ask(), get_study().ask()]
        return asked

    in_memory = open_study(None)
    asked = experiment(lambda: in_memory)
    assert asked[0] == START[0]
    assert len({repr(params) for params in asked}) == len(asked)
    assert experiment(lambda: open_study(tmp_path)) == asked
