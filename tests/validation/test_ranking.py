import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control, spearmanr
from sklearn.feature_selection import f_classif

from hpo import CrossValidation
from hpo.validation.ranking import (
    RANKINGS,
    compute_relevance,
    count_significant_columns,
    mask_best_columns,
)
from tests.textbook import close, some_weights, table


def pipeline(X, y, **options):
    return CrossValidation(X, y, **options).validator.pipeline


def test_on_columns_of_two_values_it_is_the_f_test():
    rng = np.random.default_rng(0)
    y = np.arange(120) % 2
    X = 1.0 * (rng.random((120, 60)) < 0.3 + np.outer(y, np.linspace(0.6, -0.6, 60).clip(0)))
    sizes, chances = f_classif(X, y)
    close(compute_relevance(pipeline(X, y), "linear") + 1 / 120, sizes / (sizes + 118))
    assert (
        count_significant_columns(pipeline(X, y)) == (false_discovery_control(chances) <= 0.1).sum()
    )


def test_on_numbers_it_ranks_like_the_f_test():
    X, y = table(3, 90, 100)
    assert spearmanr(compute_relevance(pipeline(X, y), "linear"), f_classif(X, y)[0])[0] > 0.97


def test_only_widths_see_an_interaction():
    X = table(0, 300, 10)[0]
    own = pipeline(X, X[:, 2] * X[:, 7] > 0)
    assert mask_best_columns(compute_relevance(own, "widths"), 2) == "0010000100"
    assert count_significant_columns(own) == 0


@pytest.mark.filterwarnings("ignore:Far from the rest")
@pytest.mark.parametrize(("ranking", "noise"), [("linear", 2.5), ("widths", 1.0)])
def test_a_wild_cell_a_constant_and_many_categories_do_not_mislead(ranking, noise):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"same": 1.0, "real": rng.normal(size=200), "noise": rng.normal(size=200)})
    X["kind"] = [f"k{code}" for code in rng.integers(0, 50, 200)]
    y = X["real"] + noise * rng.normal(size=200)
    X.loc[5, "real"] = 1e6
    found = compute_relevance(pipeline(X, y), ranking)
    assert (found.argmax(), found.argmin()) == (1, 0)


@pytest.mark.parametrize("ranking", RANKINGS)
def test_rows_without_weight_do_not_count(ranking):
    (X, y), weights = table(0), some_weights(60, zeros=True)
    kept = weights > 0
    expected = compute_relevance(pipeline(X[kept], y[kept], sample_weight=weights[kept]), ranking)
    y[~kept] = 100 * X[~kept, 3]
    close(compute_relevance(pipeline(X, y, sample_weight=weights), ranking), expected, 1e-4)


@pytest.mark.parametrize("ranking", RANKINGS)
def test_outlying_targets_do_not_mislead(ranking):
    X, y = table(0, 200, 30)
    y = y + X[:, 0] + 1e3 * (np.arange(200) % 20 == 0)
    assert compute_relevance(pipeline(X, y), ranking).argmax() in (0, 1)
