import numpy as np
import pandas as pd
import pytest

import hpo
from hpo.cli.app import execute
from hpo.model.forecasting import forecast

QUICK = {"optimizer": "random", "budget": 3, "test_size": 0.2}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def load(hours=24 * 42, seed=0):
    """A daily and a weekly wave, with noise of deviation 1."""
    t = np.arange(hours)
    waves = 10 * np.sin(2 * np.pi * t / 24) + 5 * np.sin(2 * np.pi * t / 168)
    times = pd.date_range("2024-01-01", periods=hours, freq="h", name="date")
    return pd.Series(
        100 + waves + np.random.default_rng(seed).normal(size=hours), times, name="load"
    )


def test_a_daily_and_weekly_series_is_forecast_near_its_noise(tmp_path, capsys):
    series, out = load(), tmp_path / "run"
    series.to_csv(data := tmp_path / "load.csv")
    assert execute(["tune", str(data), "--budget", "1", "--out", str(tmp_path / "table")]) == 0
    assert "--lags 24" in capsys.readouterr().out
    assert execute(["tune", str(data), "--lags", "24", "--out", str(out)]) == 0
    test, written = hpo.load_result(out).test, pd.read_csv(out / "predictions.csv")
    assert test["rmse"] < 1.3
    tested = written[written["split"] == "test"]
    np.testing.assert_allclose(written["true"], series.to_numpy()[written["row"] - 1])
    assert test["rmse"] == pytest.approx(np.sqrt(np.mean((tested.true - tested.prediction) ** 2)))
    mape = hpo.load_result(out).facts["scores"]["test"]["mape_percent"]
    assert mape == pytest.approx(100 * np.mean(abs(1 - tested.prediction / tested.true)))
    for name, back in {
        "persistence": 1,
        "seasonal naive (day)": 24,
        "seasonal naive (week)": 168,
    }.items():
        errors = series.diff(back).to_numpy()[tested["row"] - 1]
        assert test["naive"][name]["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    new = tmp_path / "new.csv"
    assert execute(["predict", str(out), str(data), "--out", str(new)]) == 0
    forecast = pd.read_csv(new)
    np.testing.assert_allclose(forecast.prediction[written["row"] - 1], written.prediction)
    assert forecast.time.iloc[-1] == "2024-02-12 00:00:00" and len(forecast) == len(series) + 1
    assert forecast.prediction.iloc[-1] == pytest.approx(100, abs=2.5)


@pytest.mark.parametrize("horizon", [1, 5, 30])
def test_changing_future_values_changes_no_earlier_forecast(horizon):
    series = load(600).drop(load(600).index[[200, 201, 520, 555]])
    X = pd.DataFrame({"heat": np.random.default_rng(1).normal(size=len(series))}, series.index)
    first = hpo.tune(X, series, lags=4, horizon=horizon, **QUICK)
    before = first.predictions
    start = before.time[before.split == "test"].iloc[0]
    # From the step after the first test row's origin on, and from within the test rows on.
    for hours in (1 - horizon, 40):
        cut = start + pd.Timedelta(hours=hours)
        changed = series.where(series.index < cut, series + np.arange(len(series)) % 7 + 3)
        after = hpo.tune(X, changed, lags=4, horizon=horizon, **QUICK).predictions
        early = before.time < cut + pd.Timedelta(hours=horizon)
        assert (early & (before.split == "test")).any()
        np.testing.assert_array_equal(before.prediction[early], after.prediction[early])
        assert (before.prediction[~early] != after.prediction[~early]).all()
    folds = first.objective.folds
    assert all(
        folds.get_train(i).max() + horizon <= test.min() for i, test in enumerate(folds.tests)
    )


def test_a_random_walk_with_a_trend_is_forecast_as_well_as_by_persistence():
    walk = np.cumsum(np.random.default_rng(0).normal(0.2, 1, 600))
    result = hpo.tune(None, walk, lags=10, test_size=0.2)
    assert result.test["rmse"] < 1.03 * result.test["naive"]["persistence"]["rmse"]
    assert result.model.forecast(None, walk).time.iloc[-1] == 601


def test_lags_go_by_time_where_steps_are_missing_and_rows_run_backwards():
    series = pd.Series(np.arange(80.0) ** 2, pd.date_range("2020-01-31", periods=80, freq="ME"))
    series.iloc[40] = np.nan
    result = hpo.tune(None, series.drop(series.index[41])[::-1], lags=2, **QUICK)
    rows = result.objective.dataset.with_target_form(0)
    at = rows.timeline.dates == series.index[42]
    assert (
        rows.target_transform.last_observed[at] == 39**2
        and rows.X["y (year before)"][at].item() == 30**2 - 39**2
    )
    assert result.model.forecast(None, series).time.iloc[-1] == pd.Timestamp("2026-09-30")


def test_rows_to_come_use_their_own_columns_and_a_saved_model_agrees(tmp_path):
    series = load(500)
    table = pd.DataFrame(
        {"heat": np.random.default_rng(1).normal(size=500), "shift": ["a", "b"] * 250}
    )
    table["date"] = series.index.strftime("%d/%m/%Y %H:%M")
    y = (series + 8 * table["heat"].to_numpy()).reset_index(drop=True)
    past = y.where(y.index < 494)
    with pytest.warns(UserWarning, match="known in advance: 'heat', 'shift'"):
        result = hpo.tune(table, past, lags=3, horizon=2, budget=8)
    result.model.save(tmp_path / "model.hpo")
    found = hpo.load(tmp_path / "model.hpo").forecast(table, past, level=0.9)
    pd.testing.assert_frame_equal(found, result.model.forecast(table, past, 0.9))
    assert np.abs(found.prediction - y)[494:].mean() < 0.4 * y.diff(2).abs().mean()
    assert found.upper[494:].notna().tolist() == [True] * 2 + [False] * 4
    with pytest.raises(hpo.InputError, match="Add earlier rows"):
        result.model.forecast(table[:9], y[:9])
    with pytest.raises(hpo.InputError, match=r"model\.forecast"):
        result.model.predict(table)
    with pytest.raises(hpo.InputError, match="forecasts from"):
        result.model.update(table, y)
    with pytest.raises(hpo.InputError, match="forecasts from"):
        result.model.export("c", tmp_path / "model.c")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"lags": None, "horizon": 2}, "number of lags"),
        ({"lags": 0}, "at least 1"),
        ({"lags": 190}, "too few"),
        ({"ordered": False}, "in time order"),
        ({"cv": "loo"}, "train on the future"),
        ({"metric": "mape"}, "rmse, mse or mae"),
        ({"groups": np.arange(200) % 5}, "one series"),
    ],
)
def test_what_would_spoil_a_forecast_is_refused(options, cause):
    with pytest.raises(hpo.InputError, match=cause):
        hpo.tune(None, load(200), **{"lags": 3} | options)


def test_times_that_repeat_or_are_shuffled_are_refused():
    series = load(200)
    with pytest.raises(hpo.InputError, match="one row a step"):
        hpo.tune(None, series.set_axis(series.index.floor("D")), lags=3)
    with pytest.raises(hpo.InputError, match="Sort the rows"):
        hpo.tune(None, series.sample(frac=1, random_state=0), lags=3)


@pytest.mark.parametrize(
    "form", ["hours", "clock", "headerless", "day first", "digits", "unix", "parts", "24:00", "时"]
)
def test_times_as_users_write_them_give_the_same_forecast(form, tmp_path, monkeypatch):
    monkeypatch.setattr("hpo.reports.run.report.write_run_report", lambda *_: None)
    series, data, out = load(240), tmp_path / "load.csv", tmp_path / "next.csv"
    times = series.index
    columns = {
        "hours": {"date": times.date, "hour": times.hour},
        "clock": {"date": times.strftime("%Y/%m/%d"), "time": times.strftime("%H:%M")},
        "headerless": {"date": times},
        "day first": {"date": times.strftime("%d.%m.%Y %H:%M")},
        "24:00": {"date": [f"{t:%Y%m%d} {t.hour + 1:02}:00" for t in times.shift(-1)]},
        "时": {"date": [f"{t.year}年{t.month}月{t.day}日{t.hour}时" for t in times]},
        "digits": {"time": times.strftime("%Y%m%d%H")},
        "unix": {"timestamp": times.as_unit("ms").astype("int64")},
        "parts": {part.title(): getattr(times, part) for part in ("year", "month", "day", "hour")},
    }[form]
    table = pd.DataFrame(columns | {"load": series.to_numpy()})
    table = table[::-1] if form in ("digits", "parts") else table
    table.to_csv(data, index=False, header=form != "headerless")
    quick = ["--optimizer", "random", "--budget", "3", "--out", str(tmp_path / "run")]
    assert execute(["tune", str(data), "--lags", "3", *quick]) == 0
    assert execute(["predict", str(tmp_path / "run"), str(data), "--out", str(out)]) == 0
    expected = hpo.tune(None, series, lags=3, **QUICK).model.forecast(None, series)
    np.testing.assert_allclose(pd.read_csv(out)["prediction"], expected["prediction"])
    assert pd.read_csv(out)["time"].iloc[-1] == "2024-01-11 00:00:00"


def test_a_column_of_years_is_the_time():
    years = pd.DataFrame({"year": np.r_[1900:1950, 1951:2001]})
    y = np.random.default_rng(0).normal(size=100)
    assert hpo.tune(years, y, lags=2, **QUICK).model.forecast(years, y).time.iloc[-1] == 2001


def test_months_as_digits_follow_each_other_over_new_year():
    months = pd.DataFrame({"date": [201001 + 100 * (n // 12) + n % 12 for n in range(60)]})
    y = np.random.default_rng(0).normal(size=60)
    found = hpo.tune(months, y, lags=2, **QUICK).model.forecast(months, y)
    assert found.time.iloc[-1] == pd.Timestamp("2015-01-01")


def test_rows_are_not_taken_as_steps_past_a_column_that_may_be_their_times():
    terms = pd.DataFrame({"term": [f"{2020 - n // 3}T{3 - n % 3}" for n in range(60)]})
    y = np.random.default_rng(0).normal(size=60)
    with pytest.raises(hpo.InputError, match="'term' is not in order, or cannot be read"):
        hpo.tune(terms, y, lags=2, **QUICK)
    assert hpo.tune(terms.set_axis(["id"], axis=1), y, lags=2, **QUICK).test


def test_without_times_an_empty_value_is_still_a_step():
    y = np.where(np.arange(60) == 20, np.nan, np.arange(60.0) ** 2)
    rows = hpo.tune(None, y, lags=3, **QUICK).objective.dataset.with_target_form(0)
    assert rows.X["y (t-3)"][rows.original_y == 22**2].item() == 19**2 - 21**2


def test_a_series_to_forecast_must_keep_the_models_step():
    series = load(200)
    model = hpo.tune(None, series, lags=3, **QUICK).model
    with pytest.raises(hpo.InputError, match="steps of 1 hour, and this series has steps of 4"):
        model.forecast(None, series[::4])
    texts = pd.DataFrame({"date": series.index.strftime("%Y-%m-%d %H:%M+08:00")})
    rows = np.r_[:100, 99, 102:200]
    notes = " ".join(forecast(model, texts.iloc[rows], series.to_numpy()[rows]).notes)
    assert "steps: 2." in notes and "1 row whose time repeats" in notes and "UTC" in notes


def test_quarters_may_run_backwards():
    quarters = pd.DataFrame({"term": [f"{2020 - n // 4}Q{4 - n % 4}" for n in range(60)]})
    y = np.random.default_rng(0).normal(size=60)
    found = hpo.tune(quarters, y, lags=2, **QUICK).model.forecast(quarters, y)
    assert found.time.iloc[-1] == pd.Timestamp("2021-01-01")
