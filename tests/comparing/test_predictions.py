"""A comparison keeps its test predictions, draws them, and tests forecasts by them."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hpo
from hpo.cli.app import execute
from hpo.comparing import job
from hpo.reports import style

SMALL = {"optimizers": "random", "budget": 3, "cv": 2}
pytestmark = pytest.mark.filterwarnings("ignore:Forecasting")


@pytest.fixture
def load():
    hours = pd.date_range("2024-01-01", periods=240, freq="h", name="date")
    noise = np.random.default_rng(0).normal(size=240)
    return pd.Series(50 + 10 * np.sin(hours.hour * np.pi / 12) + noise, hours, name="load")


def test_the_file_holds_what_was_scored(table, tmp_path, no_figures):
    X, codes = table
    labels = np.array(["=no", "yes"])[codes]
    two_targets = np.column_stack([X[:, 0] ** 2, X[:, 1] * X[:, 2]])
    problems = {"text": (X, labels), "codes": (X, codes), "two": (X, two_targets)}
    found = hpo.compare(problems, rivals="pls", repeats=2, max_rows=60, out=tmp_path, **SMALL)
    for run in found.runs.itertuples():
        rows = found.predictions.set_index(["dataset", "optimizer", "repeat"]).sort_index()
        rows = rows.loc[run.dataset, run.optimizer, run.repeat]
        truth = problems[run.dataset][1][rows["row"] - 1]
        if run.dataset == "two":
            errors = rows[["prediction_1", "prediction_2"]].to_numpy(float) - truth
            assert np.abs(errors).mean() == pytest.approx(run.test_mae)
        else:
            assert list(rows["true"]) == list(truth)
            assert (rows["prediction"] != truth).mean() == pytest.approx(run.test_value)
    written = pd.read_csv(tmp_path / "predictions.csv", dtype=str)
    assert set(written["prediction"].dropna()) == {"'=no", "yes", "0", "1"}

    ax = found.plot_predictions("codes", repeat=1, ax=style.create_axes())
    n_errors = 12 * found.losses("codes").loc[1]
    assert list((ax.images[0].get_array()[1:, :, 3] == 1).sum(axis=1)) == list(n_errors.round())
    lines = found.plot_predictions("two", target=1, ax=style.create_axes()).lines
    assert [line.get_label() for line in lines] == ["true", "random", "untuned (pls)", "untuned"]
    assert set(lines[0].get_ydata()) <= set(two_targets[:, 1])
    with pytest.raises(hpo.InputError, match="Repeat 5 has no predictions"):
        found.plot_predictions("two", repeat=5)


@pytest.mark.parametrize("metric", ["rmse", "mse", "mae"])
def test_forecasts_are_tested_in_the_unit_of_their_metric(load, metric):
    weights = 1.0 + np.arange(240) % 3
    found = hpo.compare(
        None, load, lags=3, metric=metric, sample_weight=weights, repeats=2, **SMALL
    )
    means = found.losses().mean()
    pair = found.pairs.iloc[0]
    assert pair["difference"] == pytest.approx(means["random"] - means["untuned"])
    assert pair["low"] < pair["difference"] < pair["high"]


def test_a_forecast_one_step_ahead_is_tested_against_persistence(load):
    found = hpo.compare(None, load, lags=3, repeats=1, **SMALL)
    ours = found.predictions.query("optimizer == 'untuned'").set_index("time")
    errors = ours["prediction"] - load[ours.index]
    expected = stats.ttest_rel(errors**2, load.diff()[ours.index] ** 2)
    pair = found.pairs.set_index(["a", "b"]).loc["untuned", "persistence"]
    assert pair["diebold_mariano"] == pytest.approx(expected.statistic)
    assert (pair["p"], pair["better"]) == (pytest.approx(expected.pvalue), "untuned")
    assert "Diebold-Mariano" in found.summary


def test_a_study_that_was_stored_without_predictions_grows(load, tmp_path, no_figures, monkeypatch):
    assess = job._assess_model

    def assess_as_before(*arguments):
        return {key: value for key, value in assess(*arguments).items() if key != "predictions"}

    with monkeypatch.context() as patch:
        patch.setattr(job, "_assess_model", assess_as_before)
        hpo.compare(None, load, lags=3, repeats=1, out=tmp_path, **SMALL)
    grown = hpo.compare(None, load, lags=3, repeats=2, rivals="linear", out=tmp_path, **SMALL)
    assert "stored 2 runs without predictions" in grown.summary
    assert set(grown.pairs.dropna(subset="p")["a"]).isdisjoint({"random", "untuned"})
    assert len(grown.plot_predictions(ax=style.create_axes()).lines) == 4


def test_a_study_grows_from_one_horizon_to_several(load, tmp_path, no_figures):
    study = {"lags": 3, "repeats": 1, "out": tmp_path} | SMALL
    one = hpo.compare(None, load, horizon=6, **study)
    several = hpo.compare(None, load, horizon=[1, 6, 12], **study)
    assert list(several.contexts) == [f"data (horizon {steps})" for steps in (1, 6, 12)]
    assert list(several.runs["seconds"][2:4]) == list(one.runs["seconds"])
    for steps in (1, 6, 12):
        rows = several.predictions.query(f"dataset == 'data (horizon {steps})'")
        rows = rows[rows["optimizer"] == "persistence"]
        np.testing.assert_allclose(rows["prediction"], load.shift(steps)[rows["time"]])
    assert np.isnan(several.ranking.friedman)  # Three horizons are not three data sets.


@pytest.mark.parametrize(("typed", "status"), [("1,6", 0), ("1,x", 1), ("0,6", 1)])
def test_several_horizons_are_typed_with_commas(load, tmp_path, no_figures, typed, status):
    load.to_csv(tmp_path / "load.csv")
    flags = f"--lags 3 --horizon {typed} --optimizers random --budget 2 --repeats 1 --jobs 1"
    out = tmp_path / "out"
    assert (
        execute(["compare", str(tmp_path / "load.csv"), *flags.split(), "--out", str(out)])
        == status
    )
    if status == 0:
        names = set(pd.read_csv(out / "predictions.csv")["dataset"])
        assert names == {"load (horizon 1)", "load (horizon 6)"}
