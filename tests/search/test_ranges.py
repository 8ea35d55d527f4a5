"""Integer ranges with a log scale or a step, and pairs of numbers as ranges."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.datasets import load_iris
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import ElasticNet
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import hpo
from hpo.core.describing import describe_setting
from hpo.families.scikit_learn import build_estimator_range
from hpo.optimizers import NAMES
from hpo.optimizers.population import find_bin_edges
from hpo.search.dimensions import Integer, LogUniform, Uniform, When
from hpo.search.space import Space

UNIT = np.linspace(0, 1, 20_001)[:, None]
SPACE = {"units": Integer(1, 1000, log=True), "trees": Integer(50, 500, step=50)}


def test_a_step_gives_each_of_its_values_an_equal_share():
    values, counts = np.unique(Integer(-10, 20, step=10).decode(UNIT), return_counts=True)
    assert values.tolist() == [-10, 0, 10, 20]
    assert np.ptp(counts) <= 1


def test_a_log_scale_gives_each_decade_an_equal_share():
    values = np.array(Integer(10, 10_000, log=True).decode(UNIT))
    assert (values.min(), values.max()) == (10, 10_000)
    shares = np.histogram(values, [10, 100, 1000, 10_000])[0] / len(values)
    assert shares == pytest.approx([1 / 3] * 3, abs=0.01)


def test_the_bins_of_a_short_log_range_are_those_of_its_values():
    dimension = Integer(1, 6, log=True)
    edges = find_bin_edges(Space({"n": dimension}))[0]
    assert dimension.decode(edges[:-1] + 1e-9) == dimension.decode(edges[1:] - 1e-9)
    assert dimension.decode(edges[:-1] + 1e-9) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("name", NAMES)
def test_every_optimizer_keeps_to_the_steps(name):
    result = hpo.minimize(lambda p: p["units"], SPACE, optimizer=name, budget=20, n_jobs=1)
    for trial in result.history.trials:
        assert trial.params["trees"] in range(50, 501, 50)
        assert type(trial.params["units"]) is int and 1 <= trial.params["units"] <= 1000
    assert result.best_value < 30


@pytest.mark.parametrize("budget", [12, 30])
def test_a_grid_repeats_no_value_of_a_log_range(budget):
    space = {"n": Integer(1, 30, log=True)}
    result = hpo.minimize(lambda p: p["n"], space, optimizer="grid", budget=budget, n_jobs=1)
    values = result.trials["n"]
    assert (values.nunique(), values.min(), values.max()) == (budget, 1, 30)


def test_scale_and_step_are_stored_only_where_they_are_set():
    assert describe_setting(Integer(1, 5)) == {"type": "Integer", "low": 1, "high": 5}
    assert Space({"n": (1, 5)}).to_json() == {"n": {"type": "Integer", "low": 1, "high": 5}}
    assert Space.from_json(Space(SPACE).to_json()) == Space(SPACE)


def test_optuna_gets_the_scale_and_the_step():
    study = hpo.minimize(lambda p: p["units"], SPACE, budget=4, n_jobs=1).to_optuna()
    distributions = study.trials[0].distributions
    assert distributions["units"].log and distributions["trees"].step == 50


@pytest.mark.parametrize(
    ("low", "options", "remedy"),
    [
        (0, {"log": True}, "Start it at 1"),
        (1, {"step": 4}, "End the range at 13"),
        (1, {"step": 0}, "step"),
        (1, {"step": 3, "log": True}, "Leave one out"),
    ],
)
def test_refuses_an_impossible_range(low, options, remedy):
    with pytest.raises(hpo.InputError, match=remedy):
        Integer(low, 10, **options)


def test_a_pair_is_a_range_and_a_list_is_not():
    space = Space({"a": (0.0, 1), "n": (1, 10), "k": [1, 10], "m": When("k", [1], (2, 3))})
    assert list(space.values()) == [
        Uniform(0, 1),
        Integer(1, 10),
        hpo.Choice([1, 10]),
        Integer(2, 3),
    ]


class Foreign(BaseEstimator):
    def __init__(self, depth=None, rate=0.1):
        self.depth = depth
        self.rate = rate


@pytest.mark.parametrize(
    ("estimator", "name", "pair", "expected"),
    [
        (DecisionTreeClassifier(), "max_depth", (2, 10), Integer),
        (DecisionTreeClassifier(), "min_samples_leaf", (1, 10), Integer),
        (DecisionTreeClassifier(), "min_samples_leaf", (0.01, 0.2), LogUniform),
        (SVC(C=1), "C", (1, 1000), LogUniform),
        (SVC(), "gamma", (1, 10), LogUniform),
        (KernelRidge(), "alpha", (1, 100), LogUniform),
        (ElasticNet(), "l1_ratio", (0, 1), Uniform),
        (Pipeline([("svc", SVC())]), "svc__degree", (2, 4), Integer),
        (Foreign(), "depth", (2, 10), Integer),
        (Foreign(), "rate", (1, 10), LogUniform),
    ],
)
def test_an_estimator_says_which_parameters_are_whole(estimator, name, pair, expected):
    assert build_estimator_range(estimator, name, pair) == expected(*pair)


def test_tune_and_search_cv_read_a_pair_alike():
    X, y = load_iris(return_X_y=True)
    space = {"degree": (2, 4), "C": (1, 1000)}
    result = hpo.tune(X, y, estimator=SVC(kernel="poly"), space=space, budget=4, cv=2, n_jobs=1)
    assert dict(result.space) == {"degree": Integer(2, 4), "C": LogUniform(1, 1000)}
    pipeline = Pipeline([("model", DecisionTreeClassifier())])
    space = {"model": [SVC(kernel="poly")], "model__degree": (2, 4), "model__C": (1, 1000)}
    best = hpo.SearchCV(pipeline, space, budget=4, cv=2).fit(X, y).best_params_
    assert (type(best["model__degree"]), type(best["model__C"])) == (int, float)
