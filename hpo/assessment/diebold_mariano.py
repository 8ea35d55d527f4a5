"""Whether two forecasts of the same steps differ in accuracy.

The test is that of Diebold and Mariano (1995), with the correction for short series of Harvey,
Leybourne and Newbold (1997).
"""

import math

import numpy as np
from scipy import stats

from hpo.assessment.statistics import LEVEL, Difference

# A difference in loss of no more than this share of the losses is rounding.
_ROUNDING = 1e-9


def compute_loss_differences(
    metric: str, truth: np.ndarray, a: np.ndarray, b: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the loss of `a` minus that of `b`. Those three have the shape (n_repeats, n_steps).

    The metric is "rmse", "mse" or "mae". Each repeat is scaled so that its mean is the difference
    in the metric, which puts the test's interval in the metric's unit.
    """
    losses = np.abs(np.stack([a, b]) - truth)  # The shape is (2, n_repeats, n_steps).
    if metric != "mae":
        losses **= 2
    losses *= weights / weights.mean()
    differences = losses[0] - losses[1]
    differences[np.abs(differences) <= _ROUNDING * losses.mean()] = 0
    if metric == "rmse":
        # The difference of two roots is the difference of their squares over their sum.
        root_sums = np.sqrt(losses.mean(axis=2, keepdims=True)).sum(axis=0)
        return differences / np.where(root_sums > 0, root_sums, 1)
    return differences


def run_diebold_mariano(differences: np.ndarray, horizon: int) -> Difference:
    """Test the mean of loss differences of shape (n_repeats, n_steps), `horizon` steps ahead.

    The test is on the mean over the repeats. They differ by their seeds, and a lucky seed is no
    better forecast, so the variance between them is added. With one repeat this is the usual test.
    """
    n_repeats, n = differences.shape
    mean = float(differences.mean())
    if n <= horizon or not math.isfinite(mean):
        return Difference(mean)
    if not differences.any():
        return Difference(0.0, p=1.0)

    centred = differences.mean(axis=0) - mean
    covariances = np.array([centred[lag:] @ centred[: n - lag] for lag in range(horizon)]) / n
    long_run_variance = covariances[0] + 2 * covariances[1:].sum()
    if long_run_variance <= 0:
        # Bartlett's falling weights keep the sum positive.
        tapers = 1 - np.arange(1, horizon) / horizon
        long_run_variance = covariances[0] + 2 * tapers @ covariances[1:]
    variance = long_run_variance / (n + 1 - 2 * horizon + horizon * (horizon - 1) / n)
    if n_repeats > 1:
        variance += differences.mean(axis=1).var(ddof=1) / n_repeats
    standard_error = math.sqrt(variance)
    if standard_error <= _ROUNDING * abs(mean):
        return Difference(mean)
    half_width = float(stats.t.isf(LEVEL / 2, n - 1)) * standard_error
    statistic = mean / standard_error
    p = float(2 * stats.t.sf(abs(statistic), n - 1))
    return Difference(mean, mean - half_width, mean + half_width, p, statistic)
