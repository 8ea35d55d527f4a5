import pickle

import numpy as np
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.datasets import load_diabetes, load_iris, load_wine
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import hpo

X, y = load_wine(return_X_y=True)
RANGES = {"C": hpo.LogUniform(0.1, 100), "gamma": hpo.LogUniform(1e-6, 1e-2)}


def assert_same_search(ours, theirs):
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    for key in theirs.cv_results_:
        if "_test_" in key:
            np.testing.assert_array_equal(ours.cv_results_[key], theirs.cv_results_[key])
    for name in ("best_params_", "best_score_", "best_index_"):
        assert getattr(ours, name) == getattr(theirs, name)


@pytest.mark.parametrize(
    "lists",
    [
        {"kernel": ("rbf", "sigmoid"), "gamma": np.logspace(-5, -3, 2), "C": [1, 100]},
        [{"kernel": ["poly"], "degree": range(1, 3)}, {"C": [1, 100]}, {}],
        {"class_weight": [None, {0: 5}, "balanced"], "shrinking": (True, False)},
    ],
)
def test_a_grid_is_grid_search_cv(lists):
    ours = hpo.SearchCV(SVC(), lists, optimizer="grid", cv=3).fit(X, y)
    theirs = GridSearchCV(SVC(), lists, cv=3).fit(X, y)
    assert_same_search(ours, theirs)
    np.testing.assert_array_equal(ours.decision_function(X), theirs.decision_function(X))


def test_groups_weights_and_several_scores():
    rows, target = load_diabetes(return_X_y=True)
    rng = np.random.default_rng(0)
    extras = {"groups": rng.integers(9, size=len(rows)), "sample_weight": rng.random(len(rows))}
    options = {"cv": GroupKFold(3), "scoring": ["r2", "neg_mean_absolute_error"], "refit": "r2"}
    lists = {"alpha": [1e-3, 0.1, 10]}
    ours = hpo.SearchCV(Ridge(), lists, **options).fit(rows, target, **extras)
    assert_same_search(ours, GridSearchCV(Ridge(), lists, **options).fit(rows, target, **extras))
    assert is_regressor(ours)


def test_lists_alone_are_searched_in_full_unless_the_budget_forbids():
    lists, fold = (
        {"var_smoothing": np.logspace(-9, 0, 105)},
        [(np.arange(170), np.arange(170, 178))],
    )
    assert len(hpo.SearchCV(GaussianNB(), lists, cv=fold).fit(X, y).cv_results_["params"]) == 105
    search = hpo.SearchCV(GaussianNB(), lists, cv=iter(fold), budget=8).fit(X, y)
    assert 1 < len(search.cv_results_["params"]) <= 8


@pytest.mark.parametrize("optimizer", [None, "tpe", hpo.PSO(particles=4)])
def test_ranges_give_the_scores_of_cross_val_score(optimizer):
    search = hpo.SearchCV(SVC(), RANGES, optimizer=optimizer, budget=12, cv=3).fit(X, y)
    results = search.cv_results_
    assert search.best_score_ == results["mean_test_score"].max()
    assert results["rank_test_score"][search.best_index_] == 1
    assert search.best_score_ == cross_val_score(SVC(**search.best_params_), X, y, cv=3).mean()
    assert clone(search).fit(X, y).cv_results_["params"] == results["params"]


def test_the_search_climbs_the_score():
    def closeness(estimator, X, y):
        return -abs(np.log10(estimator.var_smoothing) + 3)

    space, options = {"var_smoothing": hpo.LogUniform(1e-9, 1)}, {"cv": 2, "scoring": closeness}
    search = hpo.SearchCV(GaussianNB(), space, optimizer="simplex", budget=30, **options)
    assert search.fit(X, y).best_score_ > -0.01


def test_an_unseeded_splitter_gives_every_batch_the_same_folds():
    def first_row(estimator, X, y):
        return X[:, 0].sum()

    space, cv = {"var_smoothing": hpo.LogUniform(1e-9, 1)}, KFold(2, shuffle=True)
    search = hpo.SearchCV(GaussianNB(), space, budget=20, cv=cv, scoring=first_row).fit(X, y)
    assert len(set(search.cv_results_["split0_test_score"])) == 1


def test_conditions_and_searched_steps():
    pipeline = Pipeline([("scale", "passthrough"), ("model", GaussianNB())])
    space = {
        "scale": ["passthrough", StandardScaler()],
        "model": [SVC()],
        "model__kernel": ["rbf", "poly"],
        "model__degree": hpo.When("model__kernel", ["poly"], [2, 3]),
    }
    search = hpo.SearchCV(pipeline, space, cv=3).fit(X, y)
    tried = search.cv_results_["params"]
    assert len(tried) == 6
    assert all(("model__degree" in p) == (p["model__kernel"] == "poly") for p in tried)
    assert isinstance(search.best_params_["scale"], StandardScaler)


def test_nested_pickled_and_inside_a_pipeline():
    search = hpo.SearchCV(hpo.LSSVC(), {"C": [1, 10], "sigma": [2.0, 4.0]}, cv=2)
    pipeline = make_pipeline(StandardScaler(), search)
    labels = np.array(["a", "b", "c"])[y]
    assert is_classifier(pipeline)
    assert cross_val_score(pipeline, X, labels, cv=2).min() > 0.9
    copy = pickle.loads(pickle.dumps(pipeline.fit(X, labels)))
    np.testing.assert_array_equal(copy.predict(X), pipeline.predict(X))
    assert list(search.classes_) == ["a", "b", "c"]


def test_only_the_estimators_own_methods_are_offered():
    assert not hasattr(hpo.SearchCV(SVC(), RANGES), "predict_proba")
    search = hpo.SearchCV(GaussianNB(), {"var_smoothing": [1e-3]}).fit(X, y)
    expected = GaussianNB(var_smoothing=1e-3).fit(X, y).predict_proba(X)
    np.testing.assert_array_equal(search.predict_proba(X), expected)
    assert not hasattr(clone(search).set_params(refit=False).fit(X, y), "predict")


@pytest.mark.filterwarnings("ignore:One or more", "ignore::sklearn.exceptions.FitFailedWarning")
def test_failed_fits_do_not_end_the_search():
    rows, labels = load_iris(return_X_y=True)
    lists = {"C": [*range(-12, 0), 1]}
    with pytest.warns(FitFailedWarning):
        ours = hpo.SearchCV(SVC(), lists, cv=2).fit(rows, labels)
        assert_same_search(ours, GridSearchCV(SVC(), lists, cv=2).fit(rows, labels))
    search = hpo.SearchCV(SVC(), {"C": hpo.Uniform(-2, 1)}, optimizer="simplex", budget=15, cv=2)
    with pytest.warns(FitFailedWarning, match="All the"):
        assert search.fit(rows, labels).best_params_["C"] > 0
    with pytest.warns(FitFailedWarning), pytest.raises(hpo.InputError, match="'C' parameter"):
        hpo.SearchCV(SVC(), {"C": [-1, -2]}, cv=2).fit(rows, labels)


def test_ctrl_c_is_not_taken_for_a_finished_search():
    calls = []

    def impatient(estimator, X, y):
        calls.append(1)
        if len(calls) > 25:
            raise KeyboardInterrupt
        return 1.0

    with pytest.raises(KeyboardInterrupt):
        hpo.SearchCV(SVC(), RANGES, budget=40, cv=2, scoring=impatient).fit(X, y)


@pytest.mark.parametrize(
    ("space", "options", "message"),
    [
        ({"gama": [1]}, {}, "Did you mean 'gamma'"),
        ({"C": (10, 1)}, {}, "lower end first"),
        ({"C": []}, {}, "list of options"),
        ("C", {}, "is a dict"),
        (RANGES, {"optimizer": "swarm"}, "Unknown optimizer"),
        (RANGES, {"budget": 0}, "budget"),
        ({"C": [1, 2, 3]}, {"optimizer": "grid", "budget": 2}, "needs 3 trials"),
        ({"C": [1]}, {"scoring": ["accuracy", "f1_macro"], "refit": False}, "set refit"),
    ],
)
def test_bad_input_names_the_cause(space, options, message):
    with pytest.raises(hpo.InputError, match=message):
        hpo.SearchCV(SVC(), space, cv=2, **options).fit(X, y)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [RidgeClassifier(), Ridge()])
def test_scikit_learns_checks(estimator):
    def failed(search):
        outcomes = check_estimator(search, on_fail=None)
        assert len(outcomes) > 40
        return {outcome["check_name"] for outcome in outcomes if outcome["status"] == "failed"}

    options = {"cv": 2, "error_score": "raise"}
    ours = failed(hpo.SearchCV(estimator, {"alpha": hpo.Uniform(0.1, 1)}, budget=2, **options))
    assert not ours or ours <= failed(GridSearchCV(estimator, {"alpha": [0.1, 1]}, **options))
