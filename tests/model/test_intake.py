"""Every way into a trained model reads raw rows alike."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hpo
from hpo.cli.app import execute

FIXED = "--optimizer random --param C=10 --param sigma=2 --test-size 0"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in an empty folder, and return all that it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hpo.reports.run.report.write_run_report", lambda *_: None)

    def run_command(command, status=0):
        returned = execute(command.split())
        printed = "".join(capsys.readouterr())
        assert returned == status, printed
        return printed

    return run_command


def make_table(n_rows, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n_rows, 2)), columns=["a", "b"])
    table["weight"] = rng.uniform(0.1, 3, n_rows)
    table["y"] = table["a"] + np.sin(table["b"]) + rng.normal(0, 0.1, n_rows)
    return table.round(4)


@pytest.fixture
def weighted_model(run):
    make_table(60, 0).to_csv("train.csv", index=False)
    run(f"tune train.csv --weights weight {FIXED} --out run")
    return hpo.load("run")


@pytest.mark.parametrize("header", [True, False])
def test_update_takes_the_weights_from_the_training_files_column(run, weighted_model, header):
    new = make_table(30, 1)
    new.loc[:9, ["weight", "y"]] = [0, 50]
    new.loc[10, ["weight", "y"]] = np.nan  # A row that is left out needs no weight.
    new.to_csv("new.csv", index=False, header=header)
    run("update run new.csv --out new.hpo")
    labelled = new.dropna()
    expected = weighted_model.update(labelled, labelled["y"], labelled["weight"])
    np.testing.assert_allclose(hpo.load("new.hpo").predict(new), expected.predict(new), atol=1e-9)


def test_update_says_when_the_weights_are_absent(run, weighted_model):
    make_table(30, 1).drop(columns="weight").to_csv("new.csv", index=False)
    assert "new.csv has no column 'weight'" in run("update run new.csv --out new.hpo")
    assert hpo.load("new.hpo").growth.weights[-30:].tolist() == [1] * 30


@pytest.mark.parametrize("weight", [-1, np.nan])
def test_update_refuses_an_unusable_weight(run, weighted_model, weight):
    new = make_table(30, 1)
    new.loc[3, "weight"] = weight
    new.to_csv("new.csv", index=False)
    assert "an empty cell or a negative weight" in run("update run new.csv --out new.hpo", 1)
    assert not Path("new.hpo").exists()


def test_labels_are_not_taken_for_the_weights_that_a_file_lacks(run):
    train, test = (make_table(60, seed) for seed in (0, 1))
    train.assign(y=(train["y"] > 0) + 0).to_csv("train.csv", index=False)
    test = test.assign(y=(test["y"] > 0) + 0).drop(columns="weight")
    test.to_csv("test.csv", index=False, header=False)
    fixed = FIXED.replace("--test-size 0", "--test test.csv")
    assert "has no column 'weight'" in run(f"tune train.csv --weights weight {fixed} --out run")


@pytest.mark.parametrize("column", ["load", "heat"])
def test_a_forecast_reads_missing_value_codes_as_missing(run, column):
    rng = np.random.default_rng(0)
    series = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=80)})
    series["heat"] = rng.normal(size=80).round(3)
    series["load"] = (17 + series["heat"] + np.sin(np.arange(80) / 3)).round(3)
    series.loc[[20, 50, 78], column] = -999
    series.to_csv("series.csv", index=False)
    run(f"tune series.csv --lags 3 --missing -999 {FIXED} --out run")
    run("predict run series.csv --out predicted.csv")

    model = hpo.load("run")
    forecast = model.forecast(series, series["load"])
    masked = series.replace(-999, np.nan)
    pd.testing.assert_frame_equal(forecast, model.forecast(masked, masked["load"]))
    np.testing.assert_allclose(forecast["prediction"], pd.read_csv("predicted.csv")["prediction"])
    pd.testing.assert_frame_equal(forecast, model.forecast(series.to_dict("list"), series["load"]))


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_score_leaves_out_the_rows_whose_target_is_a_missing_value_code(run, task):
    table = make_table(60, 0).drop(columns="weight")
    if task == "classification":
        table["y"] = (table["y"] > 0) + 0
    table.loc[:4, "y"] = -999
    table.to_csv("train.csv", index=False)
    run(f"tune train.csv --missing -999 {FIXED} --out run")
    model = hpo.load("run")
    assert model.task == task
    assert model.score(table, table["y"]) == pytest.approx(model.score(table[5:], table["y"][5:]))


def test_score_matches_several_targets_by_name():
    table = make_table(60, 0)
    X, y = table[["a", "b"]], table[["y"]].assign(z=-table["y"])
    model = hpo.tune(X, y, optimizer="random", space={"C": 10, "sigma": 2}).model
    assert model.score(X, y[["z", "y"]]) == model.score(X, y) > 0.9
