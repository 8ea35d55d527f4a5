import numpy as np
import pytest
from scipy.stats import multivariate_normal

from hpo.lssvm.widths.evidence import compute_evidence
from tests.textbook import close, gram, some_weights, table

ROWS, STEP = 50, 1e-5
CASES = pytest.mark.parametrize(
    ("outputs", "weights"), [(1, np.ones(ROWS)), (1, some_weights(ROWS)), (3, some_weights(ROWS))]
)


def problem(outputs, weights):
    X, y = table(0, ROWS)
    Y = np.column_stack([y, X[:, 2] ** 2, X[:, 0] * X[:, 1]])[:, :outputs]
    X[7] = X[3]  # at distance 0 the root has no slope
    return X * [0.9, 0.5, 0.2, 0.05], Y - Y.mean(axis=0), 1 / (8 * weights)


def dense(E, Y, noise):
    """Minus the log density of an output, at the likeliest size of all, less what is constant."""
    A = gram(E, E, "matern") + np.diag(noise)
    size = np.trace(Y.T @ np.linalg.solve(A, Y)) / Y.size
    density = np.mean(multivariate_normal(cov=size * A).logpdf(Y.T))
    return -density - len(E) / 2 * np.log(2 * np.pi * np.e / Y.size)


@CASES
def test_it_is_the_gaussian_density_of_the_targets(outputs, weights):
    parts = problem(outputs, weights)
    close(compute_evidence(*parts).loss, dense(*parts))


@CASES
def test_the_gradient_equals_finite_differences(outputs, weights):
    E, Y, noise = problem(outputs, weights)

    def moved(logs):
        return dense(E * np.exp(logs[:-1]), Y, noise / np.exp(logs[-1]))

    expected = [(moved(step) - moved(-step)) / (2 * STEP) for step in STEP * np.eye(5)]
    found = compute_evidence(E, Y, noise)
    close([*found.weight_gradient, found.c_gradient], expected, 1e-6)


@CASES
def test_float32_comes_close(outputs, weights):
    E, Y, noise = problem(outputs, weights)
    exact, rough = (
        compute_evidence(E, Y, noise),
        compute_evidence(np.float32(E), np.float32(Y), noise),
    )
    close(np.hstack(rough), np.hstack(exact), 2e-3)


def test_it_gives_nothing_for_a_singular_system_or_targets_of_zero():
    E, Y, noise = problem(1, np.ones(ROWS))
    assert compute_evidence(0 * E, Y, 0 * noise) is None
    assert compute_evidence(E, 0 * Y, noise) is None
