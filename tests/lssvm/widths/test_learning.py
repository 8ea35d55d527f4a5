"""Learned widths in the estimators."""

import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

from hpo import LSSVC, LSSVR, InputError
from tests import textbook
from tests.textbook import DEVICES, close, some_weights, table

LEARNED = {"widths": "learned", "kernel": "matern"}
QUERIES = np.random.default_rng(9).normal(size=(50, 4))


def shares(model, X):
    """Of each column in the squared distances."""
    found = np.bincount(model.widths_.columns, model.widths_(X).var(axis=0), X.shape[1])
    return found / found.sum()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("weights", [None, some_weights(60, zeros=True)])
def test_it_is_the_textbooks_model_on_the_learned_features(device, weights):
    X, y = table(4)
    for options in ({}, {"multiclass": "ovo", "class_weight": "balanced"}):
        model = LSSVC(7.0, device=device, **LEARNED, **options).fit(X, y, weights)
        Z, queries = model.widths_(X), model.widths_(QUERIES)
        expected = textbook.scores(Z, y, queries, 4, 7, weights, kernel="matern", **options)
        close(model.decision_function(QUERIES), expected)
    X, y = table(0)
    y[3:40:9] += 15
    for robust, targets in [(False, np.column_stack([y, X[:, 2] ** 2])), (True, y)]:
        model = LSSVR(7.0, robust=robust, device=device, **LEARNED).fit(X, targets, weights)
        by_hand = textbook.robust_outputs if robust else textbook.outputs
        Z, queries = model.widths_(X), model.widths_(QUERIES)
        close(model.predict(QUERIES), by_hand(Z, targets, queries, 7, weights, kernel="matern"))


@pytest.mark.parametrize("ramps", [True, False])
@pytest.mark.parametrize("classes", [0, 2, 4])
def test_the_columns_that_matter_get_the_weight(classes, ramps):
    X, y = table(classes, 400, 12)
    model = (LSSVC if classes else LSSVR)(ramps=ramps, **LEARNED).fit(X, y)
    real, noise = np.split(shares(model, X), [1 if classes == 2 else 2])
    assert real.min() > noise.max()
    assert (len(model.widths_.columns) > len(set(model.widths_.columns))) == ramps


def test_each_target_counts_whatever_its_unit():
    X = table(0, 200, 8)[0]
    model = LSSVR(**LEARNED).fit(X, np.sin(2 * X[:, :2]) * [1e-6, 1e6] + [0, 1e9])
    assert shares(model, X)[:2].min() > 0.3


@pytest.mark.parametrize("rows", [150, 900])
def test_heavy_rows_decide_the_widths(rows):
    X, heavy = table(0, rows, 6)[0], np.arange(rows) % 2
    y = np.sin(2 * np.where(heavy, X[:, 0], X[:, 1]))
    for column, weights in enumerate([1 + 99 * heavy, 100 - 99 * heavy]):
        assert shares(LSSVR(**LEARNED).fit(X, y, weights), X)[column] > 0.6


def test_rows_without_weight_teach_nothing():
    (X, y), weights = table(0), some_weights(60, zeros=True)
    kept, model = weights > 0, LSSVR(**LEARNED)
    expected = model.fit(X[kept], y[kept], weights[kept]).predict(QUERIES)
    X[~kept], y[~kept] = 50, 1e3
    close(model.fit(X, y, weights).predict(QUERIES), expected)


def test_outlying_targets_do_not_mislead_the_robust_fit():
    X, y = table(0, 700, 8)
    dirty = y + 100 * (np.arange(700) % 20 == 0)
    model = LSSVR(10.0, robust=True, **LEARNED).fit(X[:300], dirty[:300])
    assert model.score(X[300:], y[300:]) > 0.85


@pytest.mark.parametrize(
    "estimator", [LSSVC(widths="learned"), LSSVR(10.0, widths="learned")], ids=repr
)
def test_passes_scikit_learns_checks(estimator):
    apart = {"check_sample_weight_equivalence_on_dense_data": "quantiles count rows, not weights"}
    check_estimator(estimator, on_skip=None, expected_failed_checks=apart)


def test_unknown_widths_are_refused():
    with pytest.raises(InputError, match="Did you mean 'learned'"):
        LSSVC(widths="learnt").fit(*table(2))


def test_widths_of_one_row_take_no_more_rows():
    X, y = table(0)
    model = LSSVR(**LEARNED).partial_fit(X[:1], y[:1])
    with pytest.raises(InputError, match="fit on more rows"):
        model.partial_fit(X[1:], y[1:])
