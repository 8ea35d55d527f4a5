"""The tuned model among scikit-learn's tools."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import FixedThresholdClassifier, cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import hpo

rng = np.random.default_rng(0)
X = pd.DataFrame({"a": rng.normal(size=150), "noise": rng.normal(size=150)})
X["kind"] = rng.choice(["red", "blue"], 150)
VALUE = 3 * X["a"] + (X["kind"] == "red") + rng.normal(0, 0.8, 150)
LABEL = np.where(VALUE > 1.5, "yes", "no")
X.loc[::10, "noise"] = np.nan


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [hpo.AutoLSSVC, hpo.AutoLSSVR])
def test_scikit_learns_checks(kind):
    differs = {"check_sample_weight_equivalence_on_dense_data": "Repeated rows change the folds."}
    check_estimator(kind(cv=2, n_jobs=1), expected_failed_checks=differs, on_skip=None)


def test_they_are_what_tune_gives():
    auto, result = hpo.AutoLSSVC(options={"pca": 3}).fit(X, LABEL), hpo.tune(X, LABEL, pca=3)
    np.testing.assert_array_equal(auto.predict_proba(X), result.model.predict_proba(X))
    assert auto.best_params_ == result.best_params
    low, high = hpo.AutoLSSVR().fit(X[:100], VALUE[:100]).predict_interval(X[100:])
    assert 0.75 < VALUE[100:].between(low, high).mean() <= 1
    assert cross_val_score(hpo.AutoLSSVC(), X, LABEL, cv=2).min() > 0.8


def test_sample_weights_reach_the_search():
    weights, y = np.arange(150) % 2.0, VALUE.mask(X.index % 2 == 0, -VALUE)
    auto = hpo.AutoLSSVR(options={"groups": False}, random_state=np.random.RandomState(0))
    assert auto.fit(X, y, sample_weight=weights).score(X, VALUE) > 0.8
    with config_context(enable_metadata_routing=True):
        auto.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        assert cross_val_score(auto, X, y, cv=2, params={"sample_weight": weights}).min() > 0.7


def test_meta_estimators_pass_the_weights_on():
    weights, y = np.arange(150) % 2.0, VALUE.mask(X.index % 2 == 0, -VALUE)
    voting = VotingRegressor([("auto", hpo.AutoLSSVR())]).fit(X, y, sample_weight=weights)
    assert voting.score(X, VALUE) > 0.8
    calibrated = CalibratedClassifierCV(hpo.AutoLSSVC(), cv=2)
    assert calibrated.fit(X, y > 0, sample_weight=weights).score(X, VALUE > 0) > 0.85


def test_they_take_a_list_of_dicts():
    rows = X.to_dict("records")
    expected = hpo.AutoLSSVR().fit(X, VALUE).predict(X)
    np.testing.assert_array_equal(hpo.AutoLSSVR().fit(rows, VALUE).predict(rows), expected)


def test_a_dataframe_without_names_may_end_in_a_column_that_is_left_out():
    rows = pd.DataFrame(np.c_[X["a"], np.arange(150)])
    with pytest.warns(UserWarning, match="row numbers"):
        assert hpo.AutoLSSVR().fit(rows, VALUE).score(rows, VALUE) > 0.8


@pytest.mark.parametrize("y", [LABEL, VALUE], ids=["classes", "quantity"])
def test_a_model_can_be_inspected(y):
    model = hpo.tune(X, y).model
    falls = permutation_importance(model, X, y, n_repeats=2, random_state=0).importances_mean
    assert falls[0] > 0.2 > falls[1]
    found = partial_dependence(model, X, ["a"], grid_resolution=3)
    answer = model.predict if y is VALUE else lambda rows: model.predict_proba(rows)[:, 1]
    means = [answer(X.assign(a=a)).mean() for a in found["grid_values"][0]]
    np.testing.assert_allclose(found["average"][0], means)
    assert model.predict(X.iloc[10].to_dict() | {"noise": None}) == model.predict(X[10:11])


def test_a_frozen_model_takes_a_threshold():
    model = hpo.tune(X, LABEL).model
    eager = FixedThresholdClassifier(FrozenEstimator(model), threshold=0.1, pos_label="yes")
    found = eager.fit(X, LABEL).predict(X)
    assert (found == np.where(model.predict_proba(X)[:, 1] >= 0.1, "yes", "no")).all()
    assert (found != model.predict(X)).any()


@pytest.mark.parametrize("kind", [hpo.AutoLSSVC, hpo.AutoLSSVR])
@pytest.mark.parametrize("start", [0, 20240101], ids=["like row numbers", "like dates"])
def test_every_column_of_a_plain_array_is_a_feature(kind, start):
    steps = np.arange(28.0)
    array = np.column_stack([start + steps, np.random.default_rng(0).normal(size=28)])
    y = np.sin(steps / 5) if kind is hpo.AutoLSSVR else steps // 14
    options = {"ordered": False, "optimizer": "random", "budget": 5}
    auto = kind(options=options).fit(array, y)
    assert auto.model_.features == ("x1", "x2")
    expected = hpo.tune(array, y, task=kind.task, **options).model
    np.testing.assert_array_equal(auto.predict(array), expected.predict(array))
    array[3, 1] = np.nan  # The fit saw no missing value, but a new row may have one.
    assert np.isfinite(auto.predict(array)).all()


def test_missing_values_in_a_plain_array_are_imputed():
    array = X[["a", "noise"]].to_numpy()
    expected = hpo.tune(pd.DataFrame(array), VALUE).model.predict(pd.DataFrame(array))
    np.testing.assert_array_equal(hpo.AutoLSSVR().fit(array, VALUE).predict(array), expected)
