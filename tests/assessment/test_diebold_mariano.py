import math

import numpy as np
import pytest
from scipy import stats

from hpo.assessment.diebold_mariano import run_diebold_mariano


def textbook(d, h):
    """Return the statistic of Harvey, Leybourne and Newbold (1997), term by term."""
    n, mean = len(d), sum(d) / len(d)
    gamma = [sum((d[t] - mean) * (d[t - k] - mean) for t in range(k, n)) / n for k in range(h)]
    original = mean / math.sqrt((gamma[0] + 2 * sum(gamma[1:])) / n)
    return math.sqrt((n + 1 - 2 * h + h * (h - 1) / n) / n) * original


def overlapping_errors(rng, n, horizon):
    return np.convolve(rng.normal(size=n + horizon - 1), np.ones(horizon), "valid")


@pytest.mark.parametrize("horizon", [1, 2, 6])
def test_it_is_the_textbook_formula(horizon):
    rng = np.random.default_rng(0)
    d = overlapping_errors(rng, 60, horizon) ** 2 - overlapping_errors(rng, 60, horizon) ** 2
    found = run_diebold_mariano(d[None], horizon)
    assert found.statistic == pytest.approx(textbook(d, horizon))
    assert found.p == pytest.approx(2 * stats.t.sf(abs(textbook(d, horizon)), 59))
    assert run_diebold_mariano((d - found.high)[None], horizon).p == pytest.approx(0.05)
    assert run_diebold_mariano(np.tile(d, (5, 1)), horizon).p == pytest.approx(found.p)


def test_equally_good_forecasts_seldom_differ():
    rng = np.random.default_rng(0)
    errors = np.reshape([overlapping_errors(rng, 200, 6) for _ in range(600)], (300, 2, 1, 200))
    rejections = sum(run_diebold_mariano(a**2 - b**2, 6).p < 0.05 for a, b in errors)
    assert rejections <= stats.binom.ppf(0.99, 300, 0.05)


def test_a_lucky_seed_is_no_better_forecast():
    d = np.random.default_rng(0).normal(0, 0.1, 200) + np.array([[1.0], [-0.5], [0.1]])
    assert run_diebold_mariano(d.mean(axis=0)[None], 1).p < 1e-9
    assert run_diebold_mariano(d, 1).p > 0.5


def test_what_has_no_usual_variance():
    assert run_diebold_mariano(np.zeros((1, 9)), 1).p == 1
    assert math.isnan(run_diebold_mariano(np.arange(4.0)[None], 4).p)
    alternating = np.tile([1.0, -1.0], 10)[None]  # Its plain sum of covariances is negative.
    assert run_diebold_mariano(alternating, 2).p == pytest.approx(1)
