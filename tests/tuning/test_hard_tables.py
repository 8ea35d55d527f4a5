"""Tables on which the default tuner must still give a good model."""

import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.metrics import r2_score

import hpo


@pytest.mark.parametrize("weight", [None, 1e6, 1e9])
@pytest.mark.parametrize("seed", range(3))
def test_a_target_without_noise_gives_a_model(seed, weight):
    X, new = np.random.default_rng(seed).normal(size=(2, 120, 3))
    weights = weight and np.linspace(1, weight, 120)
    model = hpo.tune(X, X[:, 0] ** 2, sample_weight=weights, n_jobs=1).model
    assert r2_score(new[:, 0] ** 2, model.predict(new)) > 0.99


@pytest.mark.parametrize("column", [0, 3])
def test_one_wild_cell_is_shrugged_off(column):
    X, y = make_friedman1(700, 6, noise=1, random_state=0)
    clean = hpo.tune(X[:200], y[:200], n_jobs=1).model
    X[5, column] = 99999
    with pytest.warns(UserWarning, match="99999 in row 6"):
        spoilt = hpo.tune(X[:200], y[:200], n_jobs=1).model
    before, after = (r2_score(y[200:], model.predict(X[200:])) for model in (clean, spoilt))
    assert after > before - 0.03 > 0.8
