import os
import threading
from functools import partial

import numpy as np
import pytest
from sklearn.model_selection import KFold

import hpo
from hpo.search.optimizer import StepRun
from tests.textbook import table

SPACE = {"a": hpo.LogUniform(1e-3, 1e3), "b": hpo.Uniform(0, 1)}


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr("hpo.reports.run.report.write_run_report", lambda *_: None)


def bowl(params):
    return np.log10(params["a"]) ** 2 + (params["b"] - 2) ** 2


def test_finds_the_minimum_and_reports_an_edge():
    result = hpo.minimize(bowl, SPACE, budget=300)
    assert result.best_value == bowl(result.best_params) == pytest.approx(1, abs=1e-2)
    assert (result.edges, result.model) == ({"b": "upper"}, None)


def test_an_objective_gives_the_trials_of_tune():
    X, y = table(2)
    options = {"optimizer": "random", "budget": 6, "space": {"C": (1, 9)}}
    found = hpo.minimize(hpo.CrossValidation(X, y, cv=KFold(3).split(X)), **options).trials
    expected = hpo.tune(X, y, cv=KFold(3), **options).trials
    assert found[["C", "sigma", "value"]].equals(expected[["C", "sigma", "value"]])


def test_a_trial_that_ends_its_worker_fails_alone():
    parent = os.getpid()

    def fragile(params):
        if params["n"] == 2 and os.getpid() != parent:
            os._exit(1)
        return params["n"]

    with pytest.warns(UserWarning, match="1 of 3 trials failed"):
        trials = hpo.minimize(fragile, {"n": [1, 2, 3]}, optimizer="grid", n_jobs=2).trials
    assert trials["state"].tolist() == ["complete", "failed", "complete"]
    assert "worker process crashed" in trials["error"][1]


def test_a_function_that_cannot_reach_a_worker_names_the_remedy():
    lock = threading.Lock()
    with pytest.raises(hpo.InputError, match="n_jobs=1"):
        hpo.minimize(lambda params: lock.locked(), SPACE, budget=4, n_jobs=2)


def test_numpy_scalars_are_stored_and_replayed(tmp_path):
    class Steps:
        def start(self, space, budget, seed):
            points = [{"a": np.int64(a), "b": np.float32(0.1)} for a in (3, 2, 3, 1)]
            return StepRun([hpo.Proposal(point)] for point in points)

    options = {"optimizer": Steps(), "out": tmp_path}
    hpo.minimize(bowl, SPACE, callback=lambda history: len(history.trials) == 2, **options)
    result = hpo.minimize(bowl, SPACE, **options)
    assert result.trials["state"].tolist() == ["complete", "complete", "cached", "complete"]
    assert hpo.load_result(tmp_path).best_params == result.best_params


def test_an_edited_function_is_not_answered_from_the_journal(tmp_path):
    hpo.minimize(lambda params: params["b"] - 1, SPACE, budget=3, out=tmp_path)
    with pytest.raises(hpo.InputError, match="your code was edited"):
        hpo.minimize(lambda params: params["b"] - 2, SPACE, budget=3, out=tmp_path)


def test_a_folder_that_cannot_be_used_is_refused(tmp_path):
    (tmp_path / "result.json").write_text("mine")
    for out in (tmp_path, tmp_path / "result.json", tmp_path / "result.json" / "run"):
        with pytest.raises(hpo.InputError, match="folder"):
            hpo.minimize(bowl, SPACE, out=out)
    assert (tmp_path / "result.json").read_text() == "mine"


def test_a_function_needs_a_space():
    with pytest.raises(hpo.InputError, match="with a space"):
        hpo.minimize(bowl)


def test_two_partial_functions_do_not_share_a_folder(tmp_path):
    def shifted(by, params):
        return (params["a"] - by) ** 2

    space = {"a": hpo.Uniform(0, 1)}
    hpo.minimize(partial(shifted, 0.2), space, budget=5, out=tmp_path)
    with pytest.raises(hpo.InputError, match="holds another run"):
        hpo.minimize(partial(shifted, 0.7), space, budget=5, out=tmp_path)


def test_auto_tunes_the_same_model_as_in_tune():
    X, y = table(3, 120)
    found, tuned = hpo.minimize(hpo.CrossValidation(X, y), optimizer="auto"), hpo.tune(X, y)
    assert found.best_params == tuned.best_params
    assert list(found.trials["selection"]) == list(tuned.trials["selection"])
