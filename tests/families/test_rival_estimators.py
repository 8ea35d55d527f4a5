import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import load_wine

import hpo
from hpo.families.rival_estimators import ElmRegressor, PlsClassifier, PlsRegressor

X = np.random.default_rng(0).normal(size=(80, 4))
Y = X[:, 0] * X[:, 1] + X[:, 2]


def test_an_elm_is_ridge_regression_on_random_sigmoids():
    elm = ElmRegressor(units=20, C=10, random_state=0).fit(X, Y)
    hidden = 1 / (1 + np.exp(-X @ elm.weights_ - elm.biases_))
    hidden -= hidden.mean(axis=0)
    output = np.linalg.solve(hidden.T @ hidden + np.eye(20) / 10, hidden.T @ Y)
    np.testing.assert_allclose(elm.predict(X), Y.mean() + hidden @ output, atol=1e-9)


def test_pls_with_too_many_components_is_least_squares():
    repeated = np.column_stack([X, X[:, 0] + X[:, 1]])
    design = np.column_stack([np.ones(80), X])
    expected = design @ np.linalg.lstsq(design, Y, rcond=None)[0]
    np.testing.assert_allclose(PlsRegressor(9).fit(repeated, Y).predict(repeated), expected)


def test_pls_classifies_by_the_highest_indicator():
    y = np.digitize(Y, [-0.5, 0.5])
    expected = PLSRegression(2, scale=False).fit(X, np.eye(3)[y]).predict(X).argmax(axis=1)
    np.testing.assert_equal(PlsClassifier(2).fit(X, y).predict(X), expected)


@pytest.mark.parametrize("model", ["elm", "pls"])
def test_each_is_tuned_for_classes_and_for_two_targets(model):
    search = {"model": model, "optimizer": "random", "budget": 4, "cv": 2}
    wine, classes = load_wine(return_X_y=True)
    assert hpo.tune(wine, classes, **search).best_value < 0.1
    assert hpo.tune(wine, classes == 0, metric="auc", **search).best_value < 0.05
    targets = np.column_stack([X[:, 1] - X[:, 2], 500 * (X[:, 0] + X[:, 3])])
    predicted = hpo.tune(X, targets, **search).model.predict(X)
    assert ((predicted - targets).std(axis=0) < 0.3 * targets.std(axis=0)).all()
