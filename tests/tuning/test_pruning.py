import numpy as np
import pytest
from sklearn.datasets import make_moons

from hpo import InputError
from tests import textbook
from tests.textbook import close, fitted, table


def alphas(X, y, C):
    """α is C times the training residual."""
    return C * np.abs(y - textbook.outputs(X, y, X, C, sigma=1.5))


def pruned_by_hand(X, y, queries, params):
    kept = np.argsort(-alphas(X, y, 3.0))[: int(params["keep"] * len(X))]
    return textbook.outputs(X, y, queries, params["C"], centres=X[kept], sigma=1.5)


def test_the_pruned_model_and_its_validation_equal_ranking_inside_each_fold():
    X, y = table(0, 100)
    result = fitted(X, y, sigma=1.5, scale=None, prune=0.2)
    params, folds, losses = result.model.params, result.objective.folds, []
    close(result.model.predict(X), pruned_by_hand(X, y, X, params))
    for fold, test in enumerate(folds.tests):
        found = pruned_by_hand(X[folds.get_train(fold)], y[folds.get_train(fold)], X[test], params)
        losses.append(np.sqrt(np.mean((found - y[test]) ** 2)))
    close(result.facts["pruning"]["after"]["validation"], np.mean(losses))
    assert np.mean(losses) <= 1.2 * result.best_value
    close(result.influence, alphas(X, y, 3.0))
    assert result.facts["influential_rows"][0]["row"] == alphas(X, y, 3.0).argmax() + 1


def test_one_vs_one_influence_is_in_the_order_of_the_rows():
    X, y = table(3)
    expected = np.zeros(60)
    for absent in range(3):
        pair = y != absent
        signs = np.where(y[pair] == y[pair][0], 1.0, -1.0)
        expected[pair] = np.maximum(expected[pair], alphas(X[pair], signs, 3.0))
    close(fitted(X, y, sigma=1.5, scale=None, multiclass="ovo").influence, expected)


def test_most_rows_go_and_the_accuracy_stays():
    X, y = make_moons(2400, noise=0.3, random_state=0)
    result = fitted(X, y, space={"C": (1, 100), "sigma": 0.7}, budget=3, test_size=0.85, prune=True)
    before, after = (result.facts["pruning"][when] for when in ("before", "after"))
    assert after["centres"] <= 0.3 * before["centres"]
    assert after["test"] == result.test["accuracy"] >= before["test"] - 0.015


def test_the_whole_model_stays_where_no_step_is_good_enough():
    X = np.random.default_rng(0).normal(size=(60, 3))
    options = {"C": 1e6, "sigma": 1.5}
    result = fitted(X, np.sin(X[:, 0]), prune=0.0, **options)
    assert result.facts["pruning"]["after"] == result.facts["pruning"]["before"]
    close(result.model.predict(X + 1), fitted(X, np.sin(X[:, 0]), **options).model.predict(X + 1))


@pytest.mark.parametrize(
    "options", [{"centres": 9}, {"model": "svc"}, {"cv": "loo"}, {"prune": -1}]
)
def test_what_cannot_be_pruned_is_refused(options):
    with pytest.raises(InputError, match=r"(?i)pruning"):
        fitted(*table(2), **{"prune": True} | options)
