"""The verdict of hpo update."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score

import hpo
from hpo.cli.app import execute


def draw_rare(n_rows, seed, shift=1.0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(n_rows) % 20 == 0
    X = pd.DataFrame(rng.normal(size=(n_rows, 2)) + shift * np.outer(y, [1, 0]), columns=["a", "b"])
    return X, pd.Series(np.where(y, "yes", "no"), name="y")


@pytest.fixture
def update(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(model, table):
        model.save("old.hpo")
        table.to_csv("new.csv", index=False)
        assert execute(["update", "old.hpo", "new.csv", "--out", "new.hpo"]) == 0
        return capsys.readouterr().out

    return run


def as_of_0_2_0(model):
    return replace(model, metric=None, validation_sample=None)


@pytest.mark.parametrize("store", [lambda model: model, as_of_0_2_0], ids=["new", "0.2.0"])
def test_a_lost_ranking_is_seen_though_the_error_rate_stays(store, update):
    model = store(hpo.tune(*draw_rare(600, 0), metric="log_loss", test_size=0.1).model)
    for shift, verdict in ((1.0, "no reason to tune again"), (-0.3, "so tune again")):
        X, y = draw_rare(600, 1, shift)
        assert verdict in update(model, X.assign(y=y))
    X, y = draw_rare(20, 1, -0.5)
    assert "no reason" not in update(model, X.assign(y=y))


@pytest.mark.parametrize("store", [lambda model: model, as_of_0_2_0], ids=["new", "0.2.0"])
def test_a_few_huge_errors_are_seen_though_the_intervals_hold(store, update):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=800)})
    y = (X["a"] + rng.uniform(-1, 1, 800)).rename("y")
    model = store(hpo.tune(X[:600], y[:600]).model)
    assert "so tune again" not in update(model, X.assign(y=y)[600:])
    y = (X["a"] + rng.uniform(-0.8, 0.8, 800)).mask(X.index % 20 == 0, 30)
    assert "so tune again" in update(model, X.assign(y=y)[600:])


def test_the_tuned_metric_is_quoted_beside_its_validation(update):
    result = hpo.tune(*draw_rare(300, 0), metric="balanced_error")
    X, y = draw_rare(200, 1)
    said = update(result.model, X.assign(y=y))
    line = next(line for line in said.splitlines() if line.startswith("The balanced accuracy"))
    assert float(line.split()[-3]) == pytest.approx(1 - result.best_value, abs=0.01)


@pytest.mark.parametrize("cuts", [[0], [-0.5, 0.5]])
def test_the_printed_scores_heed_the_weights(cuts, update):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=200)})
    y = np.array(list("pqr"))[np.digitize(X["a"] + rng.normal(0, 0.5, 200), cuts)]
    table = X.assign(w=rng.random(200) ** 3, y=y)
    table[:100].to_csv("old.csv", index=False)
    assert execute(["tune", "old.csv", "--weights", "w", "--budget", "3", "--out", "run"]) == 0
    model = hpo.load("run")
    accuracy = accuracy_score(y[100:], model.predict(X[100:]), sample_weight=table["w"][100:])
    assert f"with a target: accuracy {accuracy:.4f}" in update(model, table[100:])
