import numpy as np
import pytest
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import hpo
from hpo import CrossValidation, InputError
from tests.textbook import close, fitted, held_out, table

FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("estimator", "params"),
    [
        (SVC(), {"C": 3.0}),
        (SVC(class_weight={1: 9.0}), {"C": 0.3}),
        (SVC(class_weight="balanced"), {"C": 0.3}),
        (KNeighborsClassifier(), {"n_neighbors": 4}),
        (make_pipeline(LogisticRegression(class_weight={2: 9})), {"logisticregression__C": 0.1}),
    ],
)
def test_the_value_is_cross_val_score_with_the_users_own_labels(classes, estimator, params):
    X, y = table(classes, 90)
    options = {"estimator": estimator, "space": params, "metric": "balanced_error", "cv": FOLDS}
    if getattr(estimator, "class_weight", 1) is None:
        estimator = clone(estimator).set_params(class_weight="balanced")
    peer = make_pipeline(StandardScaler(), clone(estimator).set_params(**params))
    expected = cross_val_score(peer, X, y + 1, cv=FOLDS, scoring="balanced_accuracy").mean()
    close(CrossValidation(X, y + 1, **options)(params), 1 - expected)


def test_pairwise_decision_values_are_not_taken_for_class_scores():
    ovo, ovr = (
        CrossValidation(*table(3), estimator=SVC(decision_function_shape=shape), space={"C": 1})
        for shape in ("ovo", "ovr")
    )
    close(held_out(ovo, {"C": 1}), held_out(ovr, {"C": 1}))


def test_the_ready_svc_is_scikit_learns_on_the_lssvms_folds():
    X, y = table(3)
    result = fitted(X, y, C=2.0, sigma=2.0, model="svc")
    peer = make_pipeline(StandardScaler(), SVC(C=2.0, gamma=1 / 8)).fit(X, y)
    close(result.model.decision_function(X), peer.decision_function(X))
    assert result.objective.folds.compute_digest() == CrossValidation(X, y).folds.compute_digest()


def test_a_regressor_is_tuned_and_says_why_it_has_no_model_file(tmp_path):
    X, y = table(0)
    result = fitted(X, y, estimator=Ridge(), space={"alpha": hpo.LogUniform(0.1, 9)}, budget=3)
    peer = make_pipeline(StandardScaler(), Ridge(**result.best_params)).fit(X, y)
    close(result.model.predict(X), peer.predict(X))
    assert result.facts["model_file"] is False
    with pytest.raises(InputError, match="not written for a scikit-learn estimator"):
        result.model.save(tmp_path / "model.hpo")


def test_a_fold_that_trains_on_one_class_names_that_class():
    X, y = table(2)[0], np.arange(60) == 7
    close(CrossValidation(X, y, model="svc")({"C": 1.0, "sigma": 2.0}), 1 / 60)


def test_a_random_estimator_repeats():
    options = {"estimator": ExtraTreesClassifier(3), "space": {"max_depth": 2}, "cv": 2}
    first, again = (held_out(CrossValidation(*table(3), **options), {"max_depth": 2}) for _ in "ab")
    assert np.array_equal(first, again)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": SVC()}, "needs a space"),
        ({"estimator": SVC, "space": {"C": 1}}, r"such as SVC\(\)"),
        ({"estimator": Ridge(), "space": {"alpha": 1}}, "cannot do classification"),
        ({"estimator": SVC(), "space": {"sigma": 1}}, "Unknown parameter"),
        ({"model": "svc", "multiclass": "ovo"}, "for the LSSVM"),
        ({"estimator": KNeighborsClassifier(), "space": {}, "class_weight": "balanced"}, "weights"),
    ],
)
def test_a_mismatch_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        CrossValidation(*table(2), **options)
