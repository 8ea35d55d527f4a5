import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier

import hpo
from tests.textbook import close, fitted, some_weights, table


def raw(classes):
    X, y = table(classes, 90)
    X[::7, 0] = np.nan
    frame = pd.DataFrame(X * [1, 10, 100, 1000], columns=[*"abcd"]).assign(kind=[*"uvw"] * 30)
    return frame, np.array([*"xyz"])[y] if classes else y


@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (3, {}),
        (2, {"metric": "balanced_error", "scale": "robust", "clip": 0.05}),
        (2, {"class_weight": {"y": 9}, "pca": 3, "cv": 3, "seed": 4}),
        (0, {"robust": True, "kernel": "poly"}),
        (0, {"centres": 20, "scale": None}),
        (2, {"select_features": True}),
        (0, {"select_features": "ranked", "widths": "learned"}),
        (3, {"widths": "learned"}),
        (0, {"widths": "learned"}),
        (2, {"prune": 0.2}),
        (3, {"model": "qda"}),
        (2, {"model": "svc", "metric": "g_mean"}),
        (2, {"estimator": DecisionTreeClassifier(max_features=2), "space": {"max_depth": [2, 3]}}),
    ],
    ids=str,
)
def test_fitted_on_the_same_rows_it_is_the_tuned_model(classes, options):
    (X, y), weights = raw(classes), some_weights(70)
    result = hpo.tune(X[:70], y[:70], budget=4, sample_weight=weights, **options)
    assert ("keep" in result.model.params) == ("prune" in options)
    result = pickle.loads(pickle.dumps(result))
    estimator = clone(result.estimator()).fit(X[:70], y[:70], sample_weight=weights)
    assert is_classifier(estimator) == bool(classes)
    if classes:
        assert (estimator.predict(X) == result.model.predict(X)).all()
        close(estimator.decision_function(X), result.model.decision_function(X))
        close(estimator.predict_proba(X), result.model.predict_proba(X), 1e-5)
    else:
        close(estimator.predict_interval(X), result.model.predict_interval(X), 1e-6)


def test_it_cuts_the_same_cells():
    X, y = table(0, 1500)
    result = hpo.tune(X, y, solver="cells", budget=2, cv=2)
    assert result.facts["plan"]["cells"]
    close(result.estimator().fit(X, y).predict(X + 0.1), result.model.predict(X + 0.1))


def test_a_stored_run_of_images_gives_it_too(tmp_path):
    images, y = load_digits().images[:40], np.arange(40) % 2
    model = fitted(images, y, features="hog", class_weight={1: 3}, out=tmp_path).model
    estimator = hpo.load_result(tmp_path).estimator()
    close(estimator.fit(images, y).decision_function(images), model.decision_function(images))


def test_it_cross_validates_to_the_objectives_value():
    X, y = raw(2)
    result = fitted(X, y, metric="balanced_error")
    folds = result.objective.folds
    cv = [(folds.get_train(fold), test) for fold, test in enumerate(folds.tests)]
    scores = cross_val_score(result.estimator(), X, y, cv=cv, scoring="balanced_accuracy")
    close(scores.mean(), 1 - result.best_value)
