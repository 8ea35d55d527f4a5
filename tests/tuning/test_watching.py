"""timeout, verbose, and what a notebook shows."""

import time

import numpy as np
import pytest

import hpo
from hpo.cli.app import execute
from hpo.search.deadline import Deadline
from hpo.search.objective import Evaluation, Proposal
from hpo.search.optimizer import StepRun
from hpo.search.study import run_study

SPACE = {"a": hpo.Uniform(0, 1)}
CALLS = []


@pytest.fixture
def slow(monkeypatch):
    """A function that takes one second of a clock that nothing else moves."""
    CALLS.clear()
    for clock in ("monotonic", "perf_counter"):
        monkeypatch.setattr(time, clock, lambda: float(len(CALLS)))
    return lambda params: CALLS.append(0) or (params["a"] - 0.3) ** 2


@pytest.mark.parametrize("optimizer", ["grid", "pso", "random", "tpe"])
def test_any_search_ends_in_time(optimizer, slow):
    result = hpo.minimize(slow, SPACE, optimizer=optimizer, budget=200, timeout=12)
    assert result.status == "timed out"
    assert 10 <= len(CALLS) <= 11
    assert result.best_value == result.trials["value"].min()


def test_a_run_that_timed_out_loads_and_resumes(tmp_path, slow, monkeypatch):
    monkeypatch.setattr("hpo.tuning.minimize.report.write_run_report", lambda *_: None)
    monkeypatch.setattr("hpo.results.identities._digest_outer_code", lambda _: None)
    for timeout in (8, 30, None):
        result = hpo.minimize(slow, SPACE, budget=60, timeout=timeout, out=tmp_path)
        assert hpo.load_result(tmp_path).trials["a"].tolist() == result.trials["a"].tolist()
    calls, whole = len(CALLS), hpo.minimize(slow, SPACE, budget=60)
    assert result.status == "finished"
    assert result.trials["a"].tolist() == whole.trials["a"].tolist()
    assert len(CALLS) == 2 * calls  # no trial was computed twice


def test_the_best_of_a_subsample_is_tried_on_all_rows(slow):
    class Both:
        space = hpo.Space(SPACE)

        def start(self, *_):
            return StepRun(batch for batch in [[Proposal({"a": a / 10}, 50) for a in range(10)]])

        def evaluate(self, proposals, workers):
            return [Evaluation(loss := slow(p.params), loss) for p in proposals]

    history = run_study(Both(), Both(), 100, 0, deadline=Deadline(12))
    assert history.best.proposal == Proposal({"a": 0.3})
    assert len(CALLS) == 7


def test_no_time_still_gives_a_model(tmp_path, capsys):
    assert execute(["tune", "sklearn:wine", "--timeout", "1e-6", "--out", str(tmp_path)]) == 0
    assert "ran out of time" in capsys.readouterr().out
    assert len(hpo.load_result(tmp_path).trials) == 1
    assert len(hpo.load(tmp_path).classes) == 3
    with pytest.raises(hpo.InputError, match="positive number of seconds"):
        hpo.minimize(abs, SPACE, timeout=0)


def test_progress_and_display(capsys):
    X = np.random.default_rng(0).normal(size=(80, 2))
    y = np.where(X.sum(axis=1) > 0, "<b>", "<i>")
    result = hpo.tune(X, y, test_size=0.25, verbose=True)
    said = capsys.readouterr().out
    assert f"Trial {len(result.trials)}, best value {result.best_value:.4g}" in said
    assert said.index("Plan") < said.index("Trial") < said.index("Refitting")
    assert hpo.tune(X, y, test_size=0.25, timeout=1e6).best_params == result.best_params
    assert not capsys.readouterr().out
    shown = result._repr_html_()
    assert "Best parameters" in shown and "<table" in shown and "<b>" not in shown
    optimizers = {"<i>": "random", "pso": "pso"}
    shown = hpo.compare(
        "function:sphere:2", optimizers=optimizers, budget=20, repeats=2
    )._repr_html_()
    assert "&lt;i&gt;" in shown and "<table" in shown and "<i>" not in shown
