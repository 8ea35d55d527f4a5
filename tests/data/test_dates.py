"""Dates are read alike in every spelling, and become features where they help."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import hpo
from hpo.cli.app import execute
from hpo.core.errors import InputError
from hpo.data.building import make_dataset
from hpo.data.calendar_features import DateFeatures, list_supported_parts
from hpo.data.dates import convert_to_seconds
from hpo.data.schema import Schema
from hpo.reports.run.summary import format_summary

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

DAYS = pd.Series(pd.date_range("2021-01-01", periods=60, freq="11D")).sample(frac=1, random_state=0)
HOURS = DAYS + pd.to_timedelta(np.arange(60) % 24, unit="h")


def seconds(dates):
    return convert_to_seconds(pd.to_datetime(list(dates)).to_numpy())


def learn(cells):
    dataset = make_dataset(pd.DataFrame({"date": cells}), np.linspace(0, 1, len(cells)))
    schema = Schema.learn(dataset.X, dataset.layout)
    return Schema.from_json(schema.to_json()), dataset


def encode(schema, cells):
    return schema.encode(pd.DataFrame({"date": cells}))[:, 0]


@pytest.mark.parametrize(
    ("cells", "truth"),
    [
        *(
            (DAYS.dt.strftime(spelling), DAYS)
            for spelling in (
                *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%y", "%d-%b-%Y"),
                *("%b %d, %Y", "%Y年%m月%d日", "%a, %d/%m/%Y", "%y-%m-%d", "%Y%m%d"),
            )
        ),
        (DAYS.dt.strftime("%b-%y"), DAYS.dt.to_period("M").dt.start_time),
        (HOURS.dt.strftime("%m/%d/%Y %I:%M %p"), HOURS),
        (HOURS.dt.strftime("%Y-%m-%dT%H:%M:%S+08:00"), HOURS),
        (HOURS.dt.tz_localize("Asia/Tokyo"), HOURS),
        (HOURS.astype("timestamp[ms][pyarrow]"), HOURS),
        (DAYS.astype("date32[pyarrow]"), DAYS),
        (DAYS.dt.date, DAYS),
        (DAYS.dt.to_period("D"), DAYS),
        (pd.Series(seconds(HOURS) * 1000), HOURS),
        (pd.Series(seconds(DAYS) / 86_400 + 25_569), DAYS),
    ],
)
def test_every_spelling_gives_the_same_time_in_training_and_in_single_new_rows(cells, truth):
    schema, dataset = learn(cells)
    np.testing.assert_array_equal(schema.encode(dataset.X)[:, 0], seconds(truth))
    singly = [encode(schema, cells.iloc[[row]])[0] for row in range(6)]
    np.testing.assert_array_equal(singly, seconds(truth)[:6])
    assert encode(schema, ["2024-03-02"]) == seconds(["2024-03-02"])


def test_spellings_may_differ_from_row_to_row():
    schema, dataset = learn(["31.01.2024", "1/2/24", "Jan 3, 2024", "2024年1月4日"] * 10)
    expected = seconds(["2024-01-31", "2024-02-01", "2024-01-03", "2024-01-04"])
    np.testing.assert_array_equal(schema.encode(dataset.X)[:4, 0], expected)


def test_the_order_of_day_and_month_in_training_holds_for_new_rows():
    schema, dataset = learn(DAYS.dt.strftime("%d/%m/%Y"))
    assert not any("guess" in note for note in dataset.notes)
    assert encode(schema, ["02/03/2024"]) == seconds(["2024-03-02"])
    with pytest.raises(InputError, match=r"row 2, column 'date', '03/25/2024' .* day first"):
        encode(schema, ["02/03/2024", "03/25/2024"])
    _, dataset = learn([f"0{day}.0{month}.2024" for day in (3, 1, 2) for month in (2, 3, 1)] * 2)
    assert any("day first, which is a guess" in note for note in dataset.notes)


def test_one_instant_has_one_value_whatever_its_zone():
    schema, _ = learn(DAYS.dt.tz_localize("Europe/Berlin"))
    noon = pd.Timestamp("2024-07-01 12:00", tz="Europe/Berlin")
    for cell in (noon, noon.tz_convert("UTC"), "2024-07-01T10:00:00Z", "2024-07-01 12:00"):
        assert encode(schema, [cell]) == seconds(["2024-07-01 12:00"])


@pytest.mark.parametrize("cell", ["now", "soon", "2024-02-30", "2024-13-01", 7, np.inf, True])
def test_a_cell_that_is_no_date_is_refused(cell):
    with pytest.raises(InputError, match="row 2, column 'date'"):
        encode(learn(DAYS)[0], ["2024-01-01", cell])


def test_missing_dates_include_the_words_that_training_had():
    schema, dataset = learn([*DAYS.astype(str), "never", None])
    assert any("counts as missing: 'never'" in note for note in dataset.notes)
    assert np.isnan(encode(schema, ["never", "", "NA", None, pd.NaT, np.nan])).all()
    assert np.isnan(encode(schema, [np.nan])).all()


@pytest.mark.parametrize(
    ("step", "count", "parts"),
    [
        ("h", 24 * 365, ("time", "year", "week", "day")),
        ("h", 48, ("time", "day")),
        ("D", 100, ("time", "week")),
        ("W", 100, ("time", "year")),
        ("MS", 30, ("time", "year")),
        ("YS", 30, ("time",)),
    ],
)
def test_only_the_cycles_that_the_dates_can_show_are_offered(step, count, parts):
    assert list_supported_parts(seconds(pd.date_range("2021", periods=count, freq=step))) == parts


def test_the_features_are_those_of_the_calendar():
    X = np.append(seconds(HOURS), np.nan)[:, None]
    date = DateFeatures.fit(X, 0, ["time", "day", "week"], mark_missing=True)
    time, sine, cosine, _, _, weekend, is_missing = date(X)[:-1].T
    np.testing.assert_allclose([time.mean(), time.std()], [0, 1], atol=1e-9)
    np.testing.assert_allclose(
        cosine + 1j * sine, np.exp(2j * np.pi * HOURS.dt.hour / 24), atol=1e-9
    )
    np.testing.assert_array_equal(weekend, HOURS.dt.day_name().isin(["Saturday", "Sunday"]))
    assert not is_missing.any()
    assert date(X)[-1].tolist() == [0] * 6 + [1]
    assert date(seconds(["2050-01-01"])[:, None])[0, 0] == time.max()


def rates(n_days=900):
    rng = np.random.default_rng(0)
    days = pd.date_range("2021-01-01", periods=n_days)[::3]
    X = pd.DataFrame({"day": days.strftime("%d/%m/%Y"), "size": rng.normal(size=len(days))})
    calendar = 2 * np.sin(2 * np.pi * days.day_of_year / 365) + 2 * (days.day_of_week >= 5)
    trend = np.arange(len(days)) / 100
    return X, (X["size"] + calendar + trend + rng.normal(0, 0.2, len(days))).rename("rate")


@cache
def tune_rates():
    X, y = rates()
    return hpo.tune(X, y, test_size=0)


def test_the_calendar_and_the_time_predict_later_rows(tmp_path):
    X, y = (part[300:] for part in rates(1000))
    result = tune_rates()
    assert result.objective.options.ordered
    predictions = result.model.predict(X)
    assert np.sqrt(np.mean((predictions - y) ** 2)) < 0.4 * y.std()
    result.model.save(tmp_path / "model.hpo")
    model = hpo.load(tmp_path / "model.hpo")
    np.testing.assert_array_equal(model.predict(X.to_dict("records")), predictions)
    np.testing.assert_allclose(model.predict(X.iloc[0].to_dict()), predictions[:1])


def test_an_update_moves_the_last_date_and_follows_falling_dates():
    X, y = (part[300:] for part in rates(1500))
    model = tune_rates().model
    rising = model.update(X, y, window=100)
    falling = model.update(X[::-1], y[::-1], window=100)
    np.testing.assert_allclose(falling.predict(X), rising.predict(X))
    assert rising.transform.dates[0].limits[1] == model.encoded(X)[-1, 0]


@pytest.mark.parametrize("classes_in_turn", [False, True])
def test_a_date_that_only_mirrors_the_row_order_changes_no_prediction(classes_in_turn):
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.normal(size=(100, 3)), columns=list("abc"))
    y = X["a"] * X["b"] + X["c"] + rng.normal(0, 0.3, 100)
    if classes_in_turn:
        y = (y > 0).sort_values(kind="stable")
        X = X.loc[y.index]
    dated = X.assign(day=pd.date_range("2024", periods=100))
    with_date = hpo.tune(dated, y, test_size=0).model
    without = hpo.tune(X, y, test_size=0, ordered=not classes_in_turn).model
    np.testing.assert_allclose(with_date.scores(dated), without.scores(X), atol=1e-8)
    np.testing.assert_array_equal(with_date.scores(X), with_date.scores(dated))


def test_the_summary_names_the_parts_and_the_estimator_keeps_them():
    X, y = rates()
    result = tune_rates()
    summary = format_summary(result.facts)
    assert (
        "Of the dates in 'day', the model uses the time itself, the season and the weekday."
        in summary
    )
    refitted = result.estimator().fit(X, X["size"]).model_
    assert refitted.transform.dates == result.model.transform.dates
    np.testing.assert_allclose(result.estimator().fit(X, y).predict(X), result.model.predict(X))


def make_idle_dates():
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.normal(size=(60, 2)), columns=list("ab"))
    X.insert(0, "day", pd.date_range("2024", periods=60).astype(str))
    return X, X["a"] * X["b"] + rng.normal(0, 0.1, 60)


@pytest.mark.parametrize("header", [True, False])
def test_a_new_file_may_lack_a_date_that_did_not_help(header, tmp_path, capsys):
    X, y = make_idle_dates()
    X.assign(y=y).to_csv(tmp_path / "train.csv", index=False, header=header)
    assert execute(["tune", str(tmp_path / "train.csv"), "--out", str(tmp_path / "run")]) == 0
    assert "did not help, so new rows do not need them" in capsys.readouterr().out
    outputs = []
    for new_rows in (X, X[["a", "b"]]):
        new_rows.to_csv(tmp_path / "new.csv", index=False, header=header)
        assert execute(["predict", str(tmp_path / "run"), str(tmp_path / "new.csv")]) == 0
        outputs.append(capsys.readouterr().out)
    assert outputs[0] == outputs[1]


@pytest.mark.parametrize("select_features", [False, True])
def test_columns_without_names_are_told_apart_when_some_are_not_used(select_features):
    X, y = make_idle_dates()
    X = X.assign(row=range(60), idle=y.to_numpy()[::-1]).set_axis(range(5), axis=1)
    result = hpo.tune(X, y, test_size=0.25, select_features=select_features)
    errors = (result.model.predict(X) - y)[45:]
    assert result.test["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert "x1" not in result.model.features


def test_a_legend_leaves_room_for_the_factor_of_an_axis():
    X, y = make_idle_dates()
    ax = hpo.tune(X, 1e12 * y**2, optimizer="random", budget=1).plot_residuals()
    ax.figure.draw_without_rendering()
    assert ax.yaxis.offsetText.get_text()
    assert not ax.get_legend().get_window_extent().overlaps(ax.yaxis.offsetText.get_window_extent())


def test_the_command_line_names_the_line_of_an_unreadable_date(tmp_path, capsys):
    X, y = rates()
    X.assign(rate=y).to_csv(tmp_path / "train.csv", index=False)
    assert execute(["tune", str(tmp_path / "train.csv"), "--out", str(tmp_path / "run")]) == 0
    (tmp_path / "new.csv").write_text("day,size\n01/02/2024,1\n,1\n31/02/2024,1\n")
    assert execute(["predict", str(tmp_path / "run"), str(tmp_path / "new.csv")]) != 0
    assert "line 4, column 'day', '31/02/2024' is not a date" in capsys.readouterr().err
