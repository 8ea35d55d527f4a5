"""Columns of many levels: the shrunken effects, and that no target leaks through them."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import hpo
from hpo.core.rows import Rows
from hpo.data.reading.load import load_dataset
from hpo.validation.level_fitting import fit_level_effects
from tests.textbook import close, held_out

PARAMS = {"C": 1.0, "sigma": 2.0}


def make_towns(n_rows, n_towns, effect=1.0, seed=0):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, n_towns, n_rows)
    x = rng.normal(size=n_rows)
    y = effect * (rng.normal(size=n_towns)[codes] + np.sin(2 * x)) + rng.normal(0, 1, n_rows)
    return pd.DataFrame({"town": pd.Categorical([f"town {c}" for c in codes]), "x": x}), y


def fit(codes, y, others=None, weights=None, n_classes=0):
    rows = Rows(codes[:, None].astype(float), y if n_classes else y[:, None], n_classes, weights)
    others = np.zeros((len(y), 1)) if others is None else others
    return fit_level_effects(rows, np.array([0]), np.array([codes.max() + 2]), others)


def test_balanced_levels_get_the_textbook_best_linear_predictions():
    rng = np.random.default_rng(0)
    y = rng.normal(size=(60, 1)) + rng.normal(size=(60, 5))
    between, within = 5 * y.mean(axis=1).var(ddof=1), y.var(axis=1, ddof=1).mean()
    expected = (1 - within / between) * (y.mean(axis=1) - y.mean()) / y.std()
    effects = fit(np.repeat(np.arange(60), 5), y.ravel())
    close(effects(np.arange(60.0)[:, None])[:, 0], expected)
    # A level that is unseen, missing, or known but without a training row gets the mean.
    assert not effects(np.array([[-1.0], [np.nan], [60.0]])).any()


@pytest.mark.parametrize("n_classes", [0, 2, 14])
def test_a_rows_own_target_never_reaches_its_own_feature(n_classes):
    rng = np.random.default_rng(0)
    codes, others = rng.integers(0, 60, 300), rng.normal(size=(300, 3))
    y = codes % n_classes if n_classes else codes % 7 + others[:, 0]
    changed = y.copy()
    changed[5] = (y[5] + 1) % n_classes if n_classes else 99.0
    before, after = (fit(codes, t, others, n_classes=n_classes).cross_fitted for t in (y, changed))
    np.testing.assert_array_equal(after[5], before[5])
    assert np.abs(after - before).max() > 0.01


def test_a_row_without_weight_teaches_nothing():
    codes, weights = np.arange(300) % 60, (np.arange(300) >= 10).astype(float)
    y = codes % 7 + np.random.default_rng(0).normal(size=300)
    close(fit(codes, y + 50 * (1 - weights), weights=weights).table, fit(codes[10:], y[10:]).table)


FOLDS = {
    "k-fold": {},
    "repeated": {"cv": 3, "cv_repeats": 2},
    "ordered": {"ordered": True},
    "groups": {"groups": np.arange(900) // 9},
    "leave-one-out": {"cv": "loo"},
    "ten folds": {"cv": 10, "scale": None},
    "fixed-size": {"centres": 50},
    "cells": {"solver": "cells"},
    "linear": {"model": "linear"},
}


@pytest.mark.parametrize("folds", FOLDS)
def test_noise_validates_at_chance(folds):
    X, y = make_towns(900, 400, effect=0)
    objective = hpo.CrossValidation(X, y, **{"groups": False} | FOLDS[folds])
    assert objective({"C": 1.0} if folds == "linear" else PARAMS) > 0.97 * y.std()
    assert objective.validator.list_shared(PARAMS) == ()


@pytest.mark.parametrize("folds", ["k-fold", "leave-one-out", "fixed-size"])
def test_a_held_out_target_does_not_change_its_own_score(folds):
    X, y = make_towns(240, 60)
    options = {"groups": False} | FOLDS[folds]
    objective = hpo.CrossValidation(X, y, **options)
    changed = y.copy()
    changed[objective.folds.held_out[0]] += 3
    before, after = (
        held_out(objective, PARAMS),
        held_out(hpo.CrossValidation(X, changed, **options), PARAMS),
    )
    close(after[0], before[0], 1e-9)
    assert np.abs(after - before).max() > 0.01


def test_a_cached_transform_gives_the_training_rows_the_same_features():
    objective = hpo.CrossValidation(*make_towns(300, 80), groups=False, solver="cells")
    close(held_out(objective, PARAMS), held_out(objective, PARAMS), 1e-12)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_towns_come_close_to_their_shrunken_means_and_survive_the_file(tmp_path):
    X, y = make_towns(2_400, 300)
    train, test = slice(0, 1_800), slice(1_800, None)
    result = hpo.tune(X[train], y[train], groups=False)
    # This oracle knows the other column's effect and both variances.
    residuals = pd.Series(y - np.sin(2 * X["x"]))
    by_town = residuals[train].groupby(X["town"][train], observed=False)
    effects = (by_town.sum() / (by_town.count() + 1))[X["town"][test]].to_numpy()
    oracle = np.sqrt(np.mean((residuals[test] - effects) ** 2))
    predictions = result.model.predict(X[test])
    assert np.sqrt(np.mean((predictions - y[test]) ** 2)) < 1.05 * oracle
    assert result.importances.index[0] == "town"

    result.model.save(tmp_path / "model.hpo")
    loaded = hpo.load(tmp_path / "model.hpo")
    np.testing.assert_array_equal(loaded.predict(X[test]), predictions)
    assert loaded.update(X[test], y[test]).score(X[test], y[test]) > loaded.score(X[test], y[test])
    elsewhere = loaded.predict(X[test].assign(town="elsewhere"))
    assert abs(elsewhere.mean() - y.mean()) < 0.25 * residuals.std()


def test_memory_grows_with_the_rows_and_not_with_rows_times_levels():
    codes = np.arange(60_000) // 2
    tracemalloc.start()
    try:
        fit(codes, np.random.default_rng(0).normal(size=len(codes)))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 300 * len(codes)


def test_a_file_keeps_1200_town_names(tmp_path):
    X, y = make_towns(3_000, 1_200)
    X.assign(town=X["town"].astype(str), y=y).to_csv(tmp_path / "towns.csv", index=False)
    dataset = load_dataset(str(tmp_path / "towns.csv"))
    assert list(dataset.X) == list(X)
    assert dataset.X["town"].nunique() == X["town"].nunique() > 1_000


def test_more_categories_than_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr("hpo.data.limits.MAX_CATEGORIES", 60)
    with pytest.raises(hpo.InputError, match="categories, and the limit is 60"):
        hpo.CrossValidation(*make_towns(400, 80))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("groups", [None, np.arange(600) // 2], ids=["copies", "given"])
def test_a_target_does_not_reach_its_own_feature_by_way_of_its_group(groups):
    X, y = make_towns(300, 150, effect=0)
    twice = np.arange(600) // 2
    X, y = X.iloc[twice], y[twice]
    if groups is not None:
        X = X.assign(x=np.random.default_rng(1).normal(size=600))
    pipeline = hpo.CrossValidation(X, y, groups=groups).validator.pipeline
    for part in (pipeline, pipeline.take(np.arange(100, 600))):
        rows = part.fitted[1]
        assert np.corrcoef(rows.X[:, -1], rows.y[:, 0])[0, 1] < 0.15


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_levels_that_are_the_groups_do_not_move_a_prediction():
    X, y = make_towns(400, 80)
    model = hpo.tune(X, y, groups=X["town"]).model
    close(model.predict(X), model.predict(X.assign(town="elsewhere")))


@pytest.mark.parametrize(("n_towns", "is_used"), [(1_200, True), (1_700, False)])
def test_towns_are_categories_if_half_of_the_rows_share_theirs(n_towns, is_used, tmp_path):
    X, y = make_towns(2_000, 2)
    X["town"] = [f"Upper Town {row % n_towns}" for row in range(len(X))]
    X.assign(y=y).to_csv(tmp_path / "towns.csv", index=False)
    assert ("town" in load_dataset(tmp_path / "towns.csv").X) == is_used
