"""A model of the target's logarithm gives every number in the target's own units."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold, RepeatedKFold

import hpo
from hpo.assessment.drift import describe_drift
from hpo.cli.app import execute
from hpo.core.folds import build_folds
from hpo.core.rows import Rows
from hpo.data.building import make_dataset
from hpo.reports.run.summary import format_summary
from hpo.validation.held_out_logs import HeldOutLogs
from hpo.validation.options import Options
from hpo.validation.planning import make_plan

PARAMS = {"C": 10.0, "sigma": 3.0}
FIXED = {"optimizer": "random", "budget": 1, "space": PARAMS}
FORCED = FIXED | {"target_transform": "log"}
QUICK = {"widths": "shared", "kernel": "rbf"}


def make_prices(n_rows, seed=0, noise=0.4):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=["area", "age", "view", "floor"])
    logs = 12 + X @ [0.6, -0.4, 0.4, 0.3] + rng.normal(0, noise, n_rows)
    return X, np.exp(logs).rename("price")


def compute_rmse(y, predictions):
    return np.sqrt(np.mean((np.asarray(y) - predictions) ** 2))


def is_logged(X, y, **options):
    plan = make_plan(make_dataset(X, y), Options.from_dict(options), auto=True)
    return plan.options.logs_target


@cache
def tune_prices():
    return hpo.tune(*make_prices(700, noise=0.25), test_size=0.25, **QUICK)


def test_the_default_tuner_takes_the_logarithm_and_gains_by_it():
    result = tune_prices()
    plain = hpo.tune(*make_prices(700, noise=0.25), test_size=0.25, target_transform=None, **QUICK)
    X, y = make_prices(5_000, seed=1, noise=0.25)
    assert compute_rmse(y, result.model.predict(X)) < 0.98 * compute_rmse(y, plain.model.predict(X))
    assert "logarithm of the target, which validated better" in " ".join(
        format_summary(result.facts)
    )
    assert "logarithm" not in " ".join(format_summary(plain.facts))
    for baseline in ("baseline", "untuned"):
        assert result.test[baseline]["rmse"] == pytest.approx(plain.test[baseline]["rmse"])
    assert result.objective(result.best_params) == pytest.approx(result.best_value)


def test_the_target_stays_as_it_is_where_the_logarithm_does_not_suit():
    X, y = make_prices(400, noise=0.1)
    assert is_logged(X, y)
    assert not is_logged(X, np.log(y) - np.log(y).min() + 0.01)
    assert not is_logged(X, y, robust=True)
    assert not is_logged(X, y, space={"sigma": 2})
    assert hpo.tune(X, y, optimizer="random", budget=1).model.log_target is None


def test_nothing_is_fitted_where_the_logarithm_cannot_matter(monkeypatch):
    monkeypatch.delattr("hpo.validation.target_choice.predict_on_grid")
    X, y = make_prices(100)
    for target in (y > y.median(), y - y.min(), np.log(y) + 100):
        assert not is_logged(X, target)


def test_no_test_target_bears_on_the_model():
    X, y = make_prices(700, noise=0.25)
    result = tune_prices()
    y.iloc[np.setdiff1d(np.arange(700), result.objective.plan.train_index)[:3]] = [0, -5, 1]
    changed = hpo.tune(X, y, test_size=0.25, **QUICK)
    assert_array_equal(changed.model.predict(X), result.model.predict(X))
    assert changed.test["rows"] == 175
    assert hpo.tune(X, y, test_size=0.25, refit_all=True, **QUICK).model.log_target is None


@pytest.mark.parametrize("n_folds", [4, 40])
def test_the_value_and_the_predictions_equal_the_textbooks(n_folds):
    X, y = (table.to_numpy() for table in make_prices(120))
    y = np.c_[y, 1 / y]
    weights = np.random.default_rng(0).uniform(0.5, 2, 120)
    weights /= weights.mean()
    folds = list(KFold(n_folds).split(X))

    def fit_and_predict(train, test):
        machine = hpo.LSSVR(**PARAMS).fit(X[train], np.log(y[train]), weights[train])
        return np.exp(machine.predict(X[test]))

    raw = np.concatenate([fit_and_predict(*fold) for fold in folds])
    held_out = np.concatenate(
        [raw[test] * (weights[t] @ y[t]) / (weights[t] @ raw[t]) for t, test in folds]
    )
    parts = [test for _, test in folds] if n_folds == 4 else [np.arange(120)]
    errors = [np.average(np.abs(held_out - y)[p], 0, weights[p]) for p in parts]

    result = hpo.tune(X, y, sample_weight=weights, cv=folds, scale=None, metric="mae", **FORCED)
    assert result.best_value == pytest.approx(np.mean(errors))
    expected = fit_and_predict(slice(None), slice(None)) * (weights @ y) / (weights @ raw)
    assert_allclose(result.model.predict(X), expected, rtol=1e-7)
    assert_allclose(result.model.margin(0.9), np.sort(np.abs(held_out - y), axis=0)[108])


@pytest.mark.parametrize(
    "splits",
    [
        list(KFold(3).split(range(12))),
        list(KFold(12).split(range(12))),
        list(RepeatedKFold(n_splits=3, n_repeats=2, random_state=0).split(range(12))),
        [(np.arange(6), np.arange(6, 12))],
    ],
)
@pytest.mark.parametrize("wild_output", [0, 50, -50])
def test_a_held_out_target_moves_neither_its_limits_nor_its_correction(splits, wild_output):
    folds = build_folds(splits, 12)
    y = np.random.default_rng(0).uniform(1, 2, (12, 2))
    is_changed = folds.held_out == 7
    logs = np.log(y[folds.held_out]) + wild_output * is_changed[:, None]
    before = HeldOutLogs(Rows(y, y), folds, corrects_bias=True)(logs)
    y[7] = [1e3, 1e-3]
    after = HeldOutLogs(Rows(y, y), folds, corrects_bias=True)(logs)
    assert_allclose(after[is_changed], before[is_changed])


@pytest.mark.parametrize(
    "options",
    [
        {"cv": "loo"},
        {"cv": "loo", "widths": "learned", "space": {"C": 100, "sigma": 1}},
        {"centres": 40},
        {"solver": "cells"},
        {"prune": 0.2},
        {"robust": True},
        {"refit_all": True},
        {"ordered": True},
        {"model": "linear", "space": None},
    ],
)
def test_every_kind_of_run_is_scored_in_the_targets_units(options):
    X, y = make_prices(200, noise=0.1)
    result = hpo.tune(X, y, test_size=0.25, **FORCED | options)
    for rmse in (result.best_value, result.test["rmse"], result.test["untuned"]["rmse"]):
        assert 0.03 * y.std() < rmse < 0.9 * result.test["baseline"]["rmse"]
    assert np.median(np.abs(result.model.predict(X) / y - 1)) < 0.2


def test_the_reported_numbers_follow_from_predict():
    X, y = make_prices(700, noise=0.25)
    result = tune_prices()
    table = result.predictions
    assert_array_equal(table["true"], y[table["row"] - 1])
    assert_allclose(table["prediction"], result.model.predict(X)[table["row"] - 1])
    test = table[table["split"] == "test"]
    assert result.test["rmse"] == pytest.approx(compute_rmse(test["true"], test["prediction"]))
    lower, upper = result.model.predict_interval(X.iloc[test["row"] - 1])
    assert result.test["coverage_90"] == test["true"].between(lower, upper).mean()
    usual_width = np.median(np.ptp(result.model.predict_interval(X), axis=0))
    assert result.facts["interval_widths_90"] == pytest.approx([usual_width], rel=0.1)
    assert_allclose(result.estimator().fit(X, y).predict(X), result.model.predict(X), rtol=0.3)
    assert result.estimator().options["target_transform"] == "log"


def test_the_bias_is_corrected_and_the_intervals_hold():
    X, y = make_prices(20_000, seed=9, noise=0.7)
    biases, shares = [], []
    for seed in range(3):
        model = hpo.tune(*make_prices(500, seed, noise=0.7), **FORCED).model
        predictions = model.predict(X)
        lower, upper = model.predict_interval(X)
        assert ((lower > 0) & (lower < predictions) & (predictions < upper)).all()
        is_held = y.between(lower, upper)
        shares.append([is_held.mean(), is_held[predictions > np.quantile(predictions, 0.9)].mean()])
        biases.append(predictions.mean() / y.mean())
    assert np.mean(biases) == pytest.approx(1, abs=0.06)  # Without the correction it is 0.78.
    overall, dearest = np.mean(shares, axis=0)
    assert 0.86 < overall < 0.94
    assert dearest > 0.82


@pytest.mark.filterwarnings("ignore:.*far")
def test_a_wild_cell_gives_a_finite_prediction_and_interval():
    X, y = make_prices(100)
    model = hpo.tune(X, y, **FORCED | {"kernel": "linear", "space": {"C": 10}}).model
    wild = X[:2].assign(area=[1e6, -1e6])
    assert_allclose(model.predict(wild), [2 * y.max(), y.min() / 2])
    assert_allclose(model.predict_interval(wild), [[y.min() / 10] * 2, [10 * y.max()] * 2])


@pytest.mark.parametrize("n_new", [20, 300])
def test_a_saved_model_learns_more_rows(n_new, tmp_path):
    X, y = make_prices(200 + n_new)
    model = hpo.tune(X[:200], y[:200], scale=None, **FORCED).model
    model.save(tmp_path / "model.hpo")
    loaded = hpo.load(tmp_path / "model.hpo")
    assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))
    updated = loaded.update(X[200:], y[200:])
    factor = updated.log_target.factors
    assert 1 < factor < 1.2
    assert_allclose(
        updated.predict(X), factor * np.exp(hpo.LSSVR(**PARAMS).fit(X, np.log(y)).predict(X))
    )
    new_X, new_y = make_prices(3_000, seed=1)
    assert 0.85 < new_y.between(*updated.predict_interval(new_X)).mean() < 0.95
    assert 0.85 < (abs(new_y - updated.predict(new_X)) < updated.margin(0.9)[0]).mean() < 0.95
    with pytest.raises(hpo.InputError, match="Row 2 has the target 0, but the model is fitted"):
        loaded.update(X[:2], [1.0, 0.0])


def test_the_check_of_an_update_names_the_margin_that_it_counts_by():
    model = tune_prices().model
    X, y = make_prices(200, seed=2, noise=0.25)
    rows = Rows(model.encoded(X), y.to_numpy()[:, None])
    margin = np.quantile(model.abs_residuals, 0.9)
    share = np.mean(np.abs(y - model.predict(X)) > margin)
    sentence = describe_drift(model, rows, model.scores(X))[0]
    assert sentence.startswith(f"{share:.1%} of the new rows were off by more than {margin:,.4g},")


def test_the_estimator_takes_the_option():
    X, y = make_prices(60)
    regressor = hpo.AutoLSSVR(target_transform="log", options=FIXED).fit(X, y)
    assert_array_equal(regressor.predict(X), hpo.tune(X, y, **FORCED).model.predict(X))


@pytest.mark.parametrize("options", [{"target_transform": "log"}, {"metric": "log_loss"}])
def test_the_untuned_model_is_calibrated_beside_a_selection_of_columns(options):
    X, y = make_prices(100)
    y = y > y.median() if "metric" in options else y
    options = FIXED | options | {"test_size": 0.3}
    selected = hpo.tune(X, y, select_features=True, **options)
    assert selected.test["untuned"] == pytest.approx(hpo.tune(X, y, **options).test["untuned"])


def test_each_outer_fold_chooses_for_itself(monkeypatch):
    sizes = []
    monkeypatch.setattr(
        "hpo.validation.planning.validates_better_logged",
        lambda train, *_: sizes.append(len(train)) or True,
    )
    X, y = make_prices(100, noise=0.1)
    result = hpo.tune(X, y, nested=2, **QUICK)
    assert sizes == [100, 50, 50]
    assert 0.03 * y.std() < result.facts["nested"]["value"] < 0.7 * y.std()


def test_a_run_that_began_before_the_choice_goes_on_with_the_target(tmp_path, monkeypatch):
    X, y = make_prices(200, noise=0.1)
    assert is_logged(X, y)
    monkeypatch.setattr("hpo.reports.run.report.write_run_report", lambda *_: None)
    with monkeypatch.context() as patch:
        patch.setattr("hpo.search.journal.CURRENT_METHOD", 2)
        patch.setattr("hpo.validation.planning.validates_better_logged", lambda *_: False)
        old = hpo.tune(X, y, out=tmp_path, **QUICK)
    assert_array_equal(hpo.tune(X, y, out=tmp_path, **QUICK).model.predict(X), old.model.predict(X))


@pytest.mark.filterwarnings("ignore:Forecasting")
def test_a_target_without_a_logarithm_is_refused(tmp_path, capsys):
    X, y = make_prices(60)
    with pytest.raises(hpo.InputError, match="is for regression"):
        hpo.tune(X, y > y.median(), **FORCED)
    with pytest.raises(hpo.InputError, match="does not go with lags"):
        hpo.tune(None, y, lags=2, **FORCED)
    with pytest.raises(hpo.InputError, match="target transform"):
        hpo.tune(X, y, target_transform="sqrt")
    y[3] = 0
    X.assign(price=y).to_csv(tmp_path / "houses.csv", index=False)
    arguments = [tmp_path / "houses.csv", "--target-transform", "log", "--out", tmp_path / "run"]
    assert execute(["tune", *map(str, arguments)])
    assert "In line 5, the target 'price' is 0, which has no logarithm" in capsys.readouterr().err
