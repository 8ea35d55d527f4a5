"""`hpo.Study`. What it needs of each optimizer is in tests/optimizers/test_going_on.py."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import hpo

SPACE = {"a": hpo.LogUniform(0.01, 100), "n": hpo.Integer(1, 9)}


def loss(params):
    return abs(params["a"] - 1) + abs(params["n"] - 4)


def test_a_folder_keeps_open_proposals_and_gives_a_result(tmp_path):
    def open_study(**more):
        return hpo.Study(SPACE, optimizer="pso", out=tmp_path, **more)

    asked = [open_study(budget=3).ask() for _ in range(3)]
    with pytest.raises(hpo.InputError, match="budget of 3 trials is spent"):
        open_study(budget=3).ask()
    with pytest.raises(hpo.InputError, match="no trial yet"):
        open_study().result()
    with pytest.raises(hpo.InputError, match="seed was 0, now 1"):
        open_study(seed=1)
    with pytest.raises(hpo.InputError, match="holds another run"):
        hpo.minimize(loss, SPACE, out=tmp_path)

    open_study().tell(json.loads(json.dumps(asked[2])), 5)
    open_study().tell(asked[0] | {"a": asked[0]["a"] * (1 + 1e-15)}, None)
    asked.append(open_study(budget=10).ask())
    assert open_study().pending == [asked[1], asked[3]]
    result = open_study().result()
    assert (result.best_params, result.best_value) == (asked[2], 5)
    assert result.trials["state"].tolist() == ["complete", "failed"]
    assert hpo.load_result(tmp_path).trials.equals(result.trials)
    assert (tmp_path / "report.html").exists()


def test_a_bad_tell_records_nothing():
    study = hpo.Study(SPACE, optimizer="random")
    told, waiting = study.ask(), study.ask()
    study.tell(told, 1.0)
    for params, value, words in [
        ({"a": 1.0, "n": 4}, 0.0, "never asked"),
        (told, 0.0, "already told"),
        (waiting, "good", "The loss is 'good'"),
        (waiting, [1, 2], "Give one number"),
        (3, 0.0, "the dict that ask returned"),
    ]:
        with pytest.raises(hpo.InputError, match=words):
            study.tell(params, value)
    assert study.pending == [waiting]
    assert study.result().best_value == 1


def test_without_a_budget_there_is_no_limit():
    study = hpo.Study(SPACE, optimizer="pso")
    for _ in range(210):
        study.tell(params := study.ask(), loss(params))
    assert len(study.result().trials) == 210
    assert study.result().best_value < 0.1


def test_a_small_space_is_used_up_before_a_point_comes_twice():
    study = hpo.Study({"n": [1, 2, 3]}, optimizer="random")
    assert {study.ask()["n"] for _ in range(3)} == {1, 2, 3}
    assert study.ask()["n"] in (1, 2, 3)
    grid = hpo.Study({"n": [1, 2]}, optimizer="grid")
    assert [grid.ask(), grid.ask()] == [{"n": 1}, {"n": 2}]
    with pytest.raises(hpo.InputError, match="nothing more to propose"):
        grid.ask()


def test_open_proposals_do_not_drive_gp_away_from_the_minimum():
    def bowl(params):
        return (params["a"] - 0.3) ** 2 + (params["b"] - 0.6) ** 2

    study = hpo.Study({"a": (0.0, 1.0), "b": (0.0, 1.0)})
    waiting = [study.ask() for _ in range(4)]
    for _ in range(24):
        params = waiting.pop(0)
        study.tell(params, bowl(params))
        waiting.append(study.ask())
    assert study.result().trials["value"].tail(8).median() < 1e-3


def test_workers_share_a_folder(tmp_path):
    def work(_):
        study = hpo.Study(SPACE, optimizer="de", out=tmp_path)
        asked = []
        for _ in range(6):
            asked.append(study.ask())
            study.tell(asked[-1], loss(asked[-1]))
        return asked

    with ThreadPoolExecutor(3) as pool:
        points = {repr(params) for asked in pool.map(work, range(3)) for params in asked}
    assert len(points) == 18
    assert hpo.Study(SPACE, optimizer="de", out=tmp_path).pending == []


def test_an_optimizer_that_now_proposes_otherwise_loses_no_trial(tmp_path, monkeypatch):
    study = hpo.Study(SPACE, optimizer="pso", out=tmp_path)
    asked = [study.ask() for _ in range(3)]
    study.tell(asked[0], 1.0)
    monkeypatch.setattr(
        "hpo.optimizers.swarm.sample_latin_hypercube", lambda *shape: shape[2].random(shape[:2])
    )
    upgraded = hpo.Study(SPACE, optimizer="pso", out=tmp_path)
    new = upgraded.ask()
    assert new not in asked
    assert upgraded.pending == [*asked[1:], new]
