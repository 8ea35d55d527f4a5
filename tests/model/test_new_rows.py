"""What a model makes of the form, the order and the values of new rows."""

import warnings

import numpy as np
import pandas as pd
import pytest

import hpo
from hpo.cli.app import execute

rng = np.random.default_rng(0)
X = pd.DataFrame({"a": rng.normal(size=160), "kind": rng.choice(["red", "blue"], 160)})
Y = (X["a"] + (X["kind"] == "red") + rng.normal(0, 0.2, 160)).rename("y")
DAYS = pd.Series(pd.date_range("2020-01-01", periods=160))


@pytest.mark.parametrize(
    ("y", "methods"),
    [(Y, ["predict", "predict_interval"]), (Y > 0, ["predict_proba", "decision_function"])],
)
def test_new_categories_and_far_values_are_reported(y, methods):
    model = hpo.tune(X, y).model
    for method in (getattr(model, name) for name in methods):
        with pytest.warns(UserWarning, match="'kind' has a category not seen.* 1 row") as caught:
            method([{"a": -1, "kind": "green"}, {"a": -1, "kind": "red"}])
        assert [warning.filename for warning in caught] == [__file__]
        with pytest.warns(UserWarning, match="'a' are far"):
            method({"a": 1e4, "kind": "red"})
        with warnings.catch_warnings(action="error"):
            method([{"a": -1, "kind": "Red"}, {"a": None, "kind": None}])


def test_a_run_does_not_warn_of_its_own_test_rows(tmp_path):
    rare = X.assign(kind=X["kind"].mask(X.index % 4 == 0, X.index.astype(str) + "th"))
    with warnings.catch_warnings(record=True, action="always") as caught:
        hpo.tune(rare.astype({"kind": "category"}), Y, test_size=0.3, out=tmp_path)
    assert not [warning for warning in caught if "not seen" in str(warning.message)]


def test_a_list_of_dicts_is_a_table():
    model = hpo.tune(X, Y).model
    rows = X[["kind", "a"]].to_dict("records")
    np.testing.assert_array_equal(model.predict(rows), model.predict(X))
    with pytest.raises(hpo.InputError, match="needs the column 'kind'"):
        model.predict([{"a": 1.0}])


@pytest.mark.filterwarnings("ignore:.*date")
@pytest.mark.parametrize("step", [1, -1], ids=["oldest first", "newest first"])
@pytest.mark.parametrize(
    "dates",
    [DAYS, DAYS.dt.strftime("%d/%m/%Y"), DAYS.dt.strftime("%Y%m%d").astype(int)],
    ids=["timestamps", "day first", "digits"],
)
def test_a_window_keeps_the_newest_rows_by_their_dates(dates, step, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = X.assign(date=dates)
    old = hpo.tune(table[:80], Y[:80], optimizer="random", budget=2).model
    old.save("old.hpo")
    new = table.assign(y=Y)[80:][::step]
    models = [old.update(rows, new["y"], window=25) for rows in (new, new.to_dict("records"))]
    for name, write in (("new.csv", new.to_csv), ("new.parquet", new.to_parquet)):
        write(name, index=False)
        assert execute(["update", "old.hpo", name, "--out", "new.hpo", "--window", "25"]) == 0
        models.append(hpo.load("new.hpo"))
    for model in models:
        np.testing.assert_allclose(model.growth.y[:, 0], Y[-25:])


@pytest.mark.filterwarnings("ignore:Forecasting")
def test_a_forecast_reports_them_too_also_in_the_rows_to_come(tmp_path, capsys):
    table = X.assign(day=pd.bdate_range("2020-01-01", periods=160))
    model = hpo.tune(table, Y, lags=2, known=["a", "kind"], optimizer="random", budget=2).model
    y = Y.mask(Y.index == 159)
    with warnings.catch_warnings(action="error"):
        model.forecast(table, y)
    model.save(tmp_path / "model.hpo")
    for message, changes in {
        "'kind' has a category not seen": {"kind": X["kind"].mask(y.isna(), "green")},
        "are far from those in training": {"a": X["a"] * 1000},
        "Left out 1 row on days": {"day": table["day"].mask(y.isna(), pd.Timestamp("2020-08-15"))},
    }.items():
        with pytest.warns(UserWarning, match=message) as caught:
            model.forecast(table.assign(**changes), y)
        assert [warning.filename for warning in caught] == [__file__]
        table.assign(**changes, y=y).to_csv(tmp_path / "new.csv", index=False)
        assert execute(["predict", str(tmp_path / "model.hpo"), str(tmp_path / "new.csv")]) == 0
        assert message in capsys.readouterr().err
