"""The Gaussian process equals the textbook's, and its search is economical and repeatable."""

import math
import sys

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import norm
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from hpo.optimizers import gp
from hpo.optimizers.gp import GP, Posterior, Scales, build_features
from hpo.search.dimensions import When
from hpo.search.objective import Evaluation, FunctionObjective, Proposal
from hpo.search.space import Space
from hpo.search.study import run_study

pytestmark = pytest.mark.filterwarnings("error")

PLANE = {"x": (-5.0, 10.0), "y": (0.0, 15.0)}


def branin(params):
    """Return Branin's function less its minimum."""
    x, y = params["x"], params["y"]
    valley = y - 5.1 / (4 * math.pi**2) * x**2 + 5 / math.pi * x - 6
    return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * (math.cos(x) + 1)


def run(function=branin, space=PLANE, budget=30, seed=0, **settings):
    return run_study(FunctionObjective(function, space), GP(**settings), budget, seed)


def proposed(history):
    return [trial.params for trial in history.trials]


def test_the_posterior_is_the_textbooks():
    rng = np.random.default_rng(0)
    X, new = rng.random((2, 15, 2))
    y, weights, noise = np.sin(5 * X[:, 0]) + X[:, 1], np.array([3.0, 0.5]), 1e-2
    kernel = Matern(1 / weights, nu=1.5)
    textbook = GaussianProcessRegressor(kernel, alpha=noise, optimizer=None)
    left_out = [
        y[i] - textbook.fit(np.delete(X, i, 0), np.delete(y, i)).predict(X[[i]])[0]
        for i in range(len(y))
    ]
    mean, std = textbook.fit(X, y).predict(new, return_std=True)
    std *= math.sqrt(y @ np.linalg.solve(kernel(X) + noise * np.eye(len(y)), y) / len(y))
    best = textbook.predict(X).min()
    improvements = [
        s * quad(norm.cdf, -np.inf, (best - m) / s, epsabs=0)[0]
        for m, s in zip(mean[:5], std[:5], strict=True)
    ]

    posterior = Posterior(X, y, weights, noise)
    np.testing.assert_allclose(posterior.predict(new), [mean, std], atol=1e-9)
    np.testing.assert_allclose(posterior.compute_loo_residuals(), left_out, atol=1e-9)
    np.testing.assert_allclose(posterior.compute_log_improvement(new[:5]), np.log(improvements))


def test_the_scales_find_the_noise_and_an_idle_parameter():
    rng = np.random.default_rng(0)
    X = rng.random((80, 2))
    exact, noisy = Scales(Space(PLANE)), Scales(Space(PLANE))
    exact.fit(X, np.sin(6 * X[:, 0]))
    noisy.fit(X, np.sin(6 * X[:, 0]) + 0.3 * rng.normal(size=80))
    assert exact.weights[0] > 10 * exact.weights[1]
    assert exact.noise < 1e-4 < 1e-3 < noisy.noise


def test_equal_parameters_have_equal_features():
    space = Space({"kind": ["a", "b"], "n": When("kind", ["b"], (1, 3)), "x": When("n", [3], 1.0)})
    points = np.random.default_rng(0).random((50, 2))
    features = map(tuple, build_features(space, points))
    pairs = set(zip(map(repr, space.decode(points)), features, strict=True))
    assert len(pairs) == len(dict(pairs)) == len(set(dict(pairs).values())) == 4


@pytest.mark.parametrize(("batch", "most"), [(1, 1e-3), (4, 1e-2)])
def test_finds_branins_minimum_in_fifty_trials(batch, most):
    histories = [run(budget=50, seed=seed, batch=batch) for seed in range(3)]
    assert np.median([history.best.value for history in histories]) < most
    assert sum(trial.batch == 1 for trial in histories[0].trials) == batch


def test_beats_random_search_in_six_dimensions():
    space = dict.fromkeys("abcdef", (0.0, 1.0))
    history = run(lambda params: sum((x - 0.3) ** 2 for x in params.values()), space, budget=50)
    assert history.best.value < 1e-3  # Fifty random points reach about 0.1.


def test_tries_every_point_of_a_small_space_before_it_repeats_one():
    history = run(lambda p: p["n"] + len(p["k"]), {"n": (1, 5), "k": ["a", "bb", "ccc"]}, 15)
    assert not any(trial.cached for trial in history.trials)


@pytest.mark.parametrize("penalty", [math.nan, 1e10, sys.float_info.max])
def test_leaves_a_region_that_fails(penalty):
    history = run(lambda params: branin(params) if params["x"] > 2 else penalty, budget=40)
    assert sum(params["x"] <= 2 for params in proposed(history)) < 10  # By chance, 19 would be.
    assert history.best.value < 0.1


def test_goes_on_beyond_its_memory():
    assert run(budget=60, memory=20).best.value < 0.01


def test_the_unit_and_origin_of_the_losses_do_not_count():
    assert proposed(run(lambda params: 1e-14 * (branin(params) - 7))) == proposed(run())


def test_rounding_errors_change_no_digit_of_a_proposal(monkeypatch):
    expected = proposed(run(budget=60))
    rng = np.random.default_rng(0)

    def perturb(function):
        def perturbed(*arguments, **options):
            values = function(*arguments, **options)
            return values * (1 + 1e-15 * rng.normal(size=values.shape))

        return perturbed

    for name in ("cholesky", "cho_solve", "solve_triangular", "erfcx"):
        monkeypatch.setattr(gp, name, perturb(getattr(gp, name)))
    assert proposed(run(budget=60)) == expected


def test_known_trials_take_the_place_of_the_first_points():
    space = Space({"x": (0.0, 1.0)})
    known = [
        (Proposal({"x": x}), Evaluation.from_loss((x - 0.7) ** 2))
        for x in (0.0, 0.2, 0.4, 0.6, 0.6, 0.8, 1.0)
    ]
    [proposal] = GP().start_from(space, 20, 0, known).ask()
    assert proposal.params["x"] == pytest.approx(0.7, abs=0.05)
