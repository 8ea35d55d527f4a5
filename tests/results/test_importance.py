import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits
from sklearn.inspection import permutation_importance

import hpo
from hpo.model.model import Model
from hpo.results.importance import PermutationImportance

NOISE = ["noise 1", "noise 2"]
LINEAR = {"kernel": "linear", "optimizer": "random", "budget": 1, "space": {"C": 1e4}}


def table(rows, seed=0, noise=0.3):
    rng = np.random.default_rng(seed)
    names = ["large", "small", "a", "b", "gap", *NOISE]
    X = pd.DataFrame(rng.uniform(-1, 1, (rows, len(names))), columns=names)
    X["kind"] = rng.choice(["Low", "Middle", "High"], rows)
    X.loc[rng.random(rows) < 0.3, "gap"] = np.nan
    y = 3 * X["large"] + X["small"] + 3 * X["a"] * X["b"] + 1.5 * X["gap"].isna()
    y += X["kind"].map({"Low": -1.0, "Middle": 0.0, "High": 1.0}) + rng.normal(0, noise, rows)
    return X, y.to_numpy(float)


def permuted(model, X, y):
    """scikit-learn's importances on new rows, by squared error or Brier score, as shares."""

    def score(model, X, y):
        if model.classes is None:
            return -np.mean((model.predict(X) - y) ** 2)
        return -np.mean((model.predict_proba(X) - (y[:, None] == model.classes)) ** 2)

    found = permutation_importance(model, X, y, scoring=score, n_repeats=1, random_state=0)
    return pd.Series(found.importances_mean / found.importances_mean.sum(), X.columns)


@pytest.fixture
def unreported(monkeypatch):
    monkeypatch.setattr("hpo.reports.run.report.write_run_report", lambda *_: None)


@pytest.mark.parametrize(
    ("cuts", "options"),
    [
        (None, {"widths": "learned"}),
        (None, {"widths": "shared"}),
        (None, {"solver": "cells"}),
        ([0.4], {"widths": "learned"}),
        ([-0.7, 1.5], {"multiclass": "ovo"}),
        (None, {"model": "svc", "budget": 8}),
    ],
)
def test_importances_agree_with_permutation_importance(cuts, options):
    def rows(count, seed):
        X, y = table(count, seed)
        return X, y if cuts is None else np.digitize(y, cuts)

    result = hpo.tune(*rows(700 if "solver" in options else 400, 0), **options)
    found, expected = result.importances, permuted(result.model, *rows(2_000, 1))
    assert found.is_monotonic_decreasing and found.sum() == pytest.approx(1)
    assert found.index[0] == "large" and set(found.index[-2:]) == set(NOISE)
    assert (found - expected).abs().max(skipna=False) < 0.07


def test_importances_are_the_total_effects_of_the_true_function():
    variances = pd.Series({"large": 3, "small": 1 / 3, "a": 1, "b": 1, "kind": 2 / 3})
    variances["gap"] = 1.5**2 * 0.3 * 0.7
    found = hpo.tune(*table(500)).importances
    assert np.allclose(found[variances.index], variances / variances.sum(), atol=0.035)
    assert found[NOISE].sum() < 0.005


def test_memorised_noise_does_not_make_useless_columns_important():
    spiky = {"widths": "shared", "kernel": "laplace", "space": {"C": 1e3}}
    result = hpo.tune(*table(400, noise=1), **spiky)
    at_rows = PermutationImportance(result.model, result.objective)
    at_rows._nearest_neighbours = np.arange(400)
    assert result.importances[NOISE].sum() < 0.7 * pd.Series(at_rows.compute_shares())[NOISE].sum()


def test_targets_count_alike_whatever_their_units():
    X = np.random.default_rng(0).uniform(size=(300, 3))
    result = hpo.tune(X, (X[:, :2] + 0.1 * X[::-1, :2]) * [1e4, 1e-3], **LINEAR)
    assert np.allclose(result.importances[["x1", "x2", "x3"]], [0.5, 0.5, 0], atol=0.05)
    assert result.permutation_importance.compute_shares(1)["x2"] > 0.99


def test_rows_count_by_their_weights():
    X = np.random.default_rng(0).uniform(-1, 1, (400, 2))
    X[200:, 0] *= 3
    weights = np.repeat([7.0, 1.0], 200)  # the first column then has twice the variance
    found = hpo.tune(X, X.sum(axis=1), sample_weight=weights, **LINEAR).importances
    assert found["x1"] == pytest.approx(2 / 3, abs=0.05)


def test_a_rare_class_is_drawn_more_often_and_weighed_back():
    X = np.random.default_rng(0).normal(size=(6_000, 3))
    y = X[:, 0] + 0.6 * X[:, 1] > 2.7
    result = hpo.tune(X, y, model="lda", space={"components": 3}, budget=2)
    (effect,) = result.permutation_importance.compute_effects(["x3"])
    assert y.mean() / 2 < effect.means[:, 1].mean() < 2 * y.mean()
    expected = permuted(result.model, pd.DataFrame(X, columns=["x1", "x2", "x3"]), y)
    assert (result.importances - expected).abs().max() < 0.1


def test_a_wide_table_is_screened_and_the_rest_keep_their_share():
    rng = np.random.default_rng(0)
    X, slopes = rng.normal(size=(400, 150)), np.ones(150)
    slopes[[149, 70]] = 8, 5
    X[:, 3], slopes[3] = 1, 0
    result = hpo.tune(X, X @ slopes, **LINEAR)
    found = result.importances
    assert list(found.index[:2]) == ["x150", "x71"] and len(found) == 150 and found["x4"] == 0
    assert np.allclose(found[:2], np.array([64, 25]) / (slopes @ slopes), rtol=0.25)


def test_with_more_columns_than_rows_the_estimated_ones_do_not_lead():
    X = np.random.default_rng(0).normal(size=(60, 3_000))
    found = hpo.tune(X, 3 * X[:, 7] + X[:, 1], **LINEAR).importances
    assert found.index[0] == "x8" and found.iloc[0] > 2 * found.iloc[1]


def test_screening_keeps_an_interaction_that_no_correlation_shows():
    X = np.random.default_rng(0).uniform(-1, 1, (400, 100))
    result = hpo.tune(X, X[:, 98] * X[:, 99], **LINEAR)
    assert {98, 99} <= set(result.permutation_importance._screen_columns()[0])


def test_effects_are_the_partial_dependence_in_original_units():
    X, y = table(400)
    X["large"] = 1_000 + 50 * X["large"]
    result = hpo.tune(X, y)
    large, kind, gap = result.permutation_importance.compute_effects(["large", "kind", "gap"])
    assert kind.categories == ["High", "Low", "Middle"] and np.isnan(gap.values[-1])
    X = X[:200]
    for effect, values in ((large, large.values), (kind, kind.categories), (gap, gap.values)):
        expected = [result.model.predict(X.assign(**{effect.column: v})).mean() for v in values]
        assert np.ptp(effect.means[:, 0] - expected) < 0.1
        assert np.allclose(effect.means[:, 0], expected, atol=0.4)
    assert np.polyfit(large.values, large.means[:, 0], 1)[0] == pytest.approx(3 / 50, rel=0.1)


def test_they_are_lazy_and_stored_with_a_folder(tmp_path, unreported):
    X, y = table(80)
    bare = hpo.tune(X, y, budget=2)
    assert "importances" not in bare.facts and "reliance" not in vars(bare)
    assert "relies most on large" in bare._repr_html_()
    hpo.tune(X, y, budget=2, out=tmp_path)
    pd.testing.assert_series_equal(hpo.load_result(tmp_path).importances, bare.importances)
    with pytest.raises(hpo.InputError, match="Repeat the call"):
        hpo.Result(bare.history, bare.facts, bare.model).importances  # noqa: B018


def test_without_columns_there_are_none():
    digits = load_digits()
    images = hpo.tune(digits.images[:100], digits.target[:100], features="pixels", budget=1)
    function = hpo.minimize(lambda p: p["a"], {"a": hpo.Uniform(0, 1)}, budget=2)
    assert images.importances is None and function.importances is None


def test_a_model_that_fails_on_shuffled_rows_loses_nothing(tmp_path, monkeypatch):
    scores = Model.score_encoded

    def fussy(model, matrix):
        if len(matrix) > 80:
            raise ValueError("unheard of")
        return scores(model, matrix)

    monkeypatch.setattr(Model, "score_encoded", fussy)
    hpo.tune(*table(80), budget=1, out=tmp_path)
    assert "importances" not in json.loads((tmp_path / "result.json").read_text("utf-8"))
    assert "unheard of" in (tmp_path / "report.html").read_text("utf-8")


def test_after_a_refit_on_all_rows_the_columns_are_the_final_model_s():
    X = np.random.default_rng(0).normal(size=(80, 6))
    y = np.r_[X[:40, 0] + 0.3 * X[40:, 5], 10 * X[40:, 1]]  # the test rows favour another column
    result = hpo.tune(X, y, select_features=True, ordered=True, test_size=0.5, refit_all=True)
    assert result.facts["features"] == list(result.model.features) == ["x2"]
    assert result.importances.to_dict() == {f"x{j}": float(j == 2) for j in range(1, 7)}
