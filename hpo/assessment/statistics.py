"""Tests of whether optimizers differ: within one data set, and across several."""

import math
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np
from scipy import stats

# The significance level of every test.
LEVEL = 0.05
# On fewer data sets than this, optimizers are not compared by their ranks.
FEWEST_DATASETS = 3
# A relative difference this small is rounding.
_ROUNDING = 1e-12
# With the observed table these make 20,000, which gives a p-value near 0.05 to about ±0.003.
_PERMUTATIONS = 19_999
# Up to this many runs without ties, SciPy's rank-sum test is exact.
_MAX_EXACT_RUNS = 8


@dataclass(frozen=True)
class Difference:
    """A mean difference, its 95% interval and its p-value. What the repeats cannot tell is NaN."""

    mean: float
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan
    statistic: float = math.nan  # Only the test of forecasts gives it, since papers quote that one.


def run_paired_test(
    a: np.ndarray, b: np.ndarray, overlap: float = 0.0, step: float = 0.0
) -> Difference:
    """Test a − b over repeats, by Nadeau and Bengio's corrected t-test.

    Splits of one table share rows, so the variance of the mean is (1/n + `overlap`)·s², where
    `overlap` is test rows / training rows. With 0 this is the plain paired test, for independent
    runs; infinity means that every repeat scored the same rows, which allows no test.

    A loss that counts rows moves in steps, and a few repeats often agree by luck. Their standard
    deviation is therefore taken to be at least one `step`.
    """
    n = len(a)
    rounding = _ROUNDING * np.maximum(np.abs(a), np.abs(b))
    differences = np.where(np.abs(a - b) <= rounding, 0.0, a - b)
    mean = float(differences.mean()) if n else math.nan
    if n < 2 or math.isinf(overlap):
        return Difference(mean)
    variance_factor = 1 / n + overlap
    deviation = max(float(differences.std(ddof=1)), step)
    if deviation <= _ROUNDING * abs(mean):
        # Without spread there is no t. A sign test stands in, on as many independent repeats as
        # these are worth.
        n_effective = 1 / variance_factor
        return Difference(mean, p=min(1.0, 2 ** (1 - n_effective)) if mean else 1.0)
    standard_error = deviation * math.sqrt(variance_factor)
    half_width = float(stats.t.isf(LEVEL / 2, n - 1)) * standard_error
    p = float(2 * stats.t.sf(abs(mean) / standard_error, n - 1))
    return Difference(mean, low=mean - half_width, high=mean + half_width, p=p)


def run_rank_test(a: np.ndarray, b: np.ndarray) -> tuple[Difference, bool]:
    """Return Wilcoxon's rank-sum test of independent runs, and whether those of `a` rank lower.

    Best values span many powers of ten, where a t-test sees only the worst run. The difference is
    the median of every a − b (Hodges and Lehmann), with the interval that belongs to the test.
    `a` and `b` have the same length.
    """
    n = len(a)
    differences = np.sort(np.subtract.outer(a, b), axis=None)
    median = float(np.median(differences)) if n else math.nan
    if n < 2:
        return Difference(median), median < 0
    pooled_ranks = compute_ranks(np.append(a, b))
    test = stats.mannwhitneyu(pooled_ranks[:n], pooled_ranks[n:])
    p = 1.0
    if np.ptp(pooled_ranks):
        # With ties the p-value is an approximation, which must not go below what n runs can show.
        p = max(float(test.pvalue), 2 / math.comb(2 * n, n))
    a_is_lower = bool(test.statistic < n * n / 2)
    k = _count_rejected_statistics(n)
    if k == 0:
        return Difference(median, p=p), a_is_lower
    low = float(differences[k - 1])
    high = float(differences[-k])
    if (low <= 0 <= high) == (p < LEVEL):
        # The interval holds for runs without ties. Where ties set it against the test, it is void.
        return Difference(median, p=p), a_is_lower
    return Difference(median, low=low, high=high, p=p), a_is_lower


@cache
def _count_rejected_statistics(n: int) -> int:
    """Return how many values of U, from 0 up, are significant for two samples of `n` without ties.

    The interval of the difference ends at that many differences from either end.
    """
    if n > _MAX_EXACT_RUNS:
        deviation = n * math.sqrt((2 * n + 1) / 12)
        return math.ceil(n * n / 2 - 0.5 - stats.norm.isf(LEVEL / 2) * deviation)
    counts = np.bincount([sum(ranks) - math.comb(n, 2) for ranks in combinations(range(2 * n), n)])
    return int((2 * counts.cumsum() < LEVEL * counts.sum()).sum())


def count_repeats_needed(n_optimizers: int, at_least: int = 1) -> int:
    """Return the fewest repeats, from `at_least` up, with which the rank test can separate a pair.

    The least p-value is that of runs that do not overlap, and Holm's method multiplies it by the
    number of pairs.
    """
    n_pairs = math.comb(n_optimizers, 2)
    n = at_least
    while n_pairs and not n_pairs * run_rank_test(*np.arange(2.0 * n).reshape(2, n))[0].p < LEVEL:
        n += 1
    return n


def adjust_by_holm(p: np.ndarray) -> np.ndarray:
    """Return Holm's adjusted p-values. A NaN is no test: it stays, and does not count."""
    p = np.asarray(p, float)
    n_tests = np.count_nonzero(~np.isnan(p))
    order = np.argsort(p)[:n_tests]
    adjusted = p.copy()
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(n_tests, 0, -1)).clip(max=1)
    return adjusted


def compute_ranks(losses: np.ndarray) -> np.ndarray:
    """Return each loss's rank, with 1 for the lowest and NaN for NaN.

    Losses that agree to twelve digits differ only by rounding, and share their mean rank.
    """
    rounded = np.array([float(f"{loss:.11e}") for loss in losses])
    return stats.rankdata(rounded, nan_policy="omit")


def run_friedman_test(rank_table: np.ndarray) -> float:
    """Return the p-value of Friedman's test on ranks of shape (data sets, optimizers).

    It comes from shuffling each row, since the chi-square form is off for few rows or many ties.
    """
    if len(rank_table) < FEWEST_DATASETS or rank_table.shape[1] < 2:
        return math.nan
    rng = np.random.default_rng(0)
    shuffled_sums = np.zeros((_PERMUTATIONS, rank_table.shape[1]))
    for row in np.sort(rank_table, axis=1):
        shuffled_sums += rng.permuted(np.broadcast_to(row, shuffled_sums.shape), axis=1)
    observed = (rank_table.sum(axis=0) ** 2).sum()
    as_extreme = (shuffled_sums**2).sum(axis=1) >= observed
    return float((1 + as_extreme.sum()) / (1 + _PERMUTATIONS))


def run_rank_sum_tests(rank_table: np.ndarray) -> dict[tuple[int, int], float]:
    """Return an exact p-value for each pair of columns of ranks (data sets, optimizers).

    It is the chance of two rank sums as far apart as theirs, if all the optimizers were alike.
    """
    n_optimizers = rank_table.shape[1]
    doubled = np.rint(2 * rank_table).astype(int)  # Tied ranks are halves, and these are whole.
    is_pair = ~np.eye(n_optimizers, dtype=bool)
    # The distribution of the difference of two rank sums is the convolution of those of the rows.
    chances = np.ones(1)
    for row in doubled:
        differences = (row[:, None] - row)[is_pair]
        counts = np.bincount(differences + 2 * n_optimizers, minlength=4 * n_optimizers + 1)
        chances = np.convolve(chances, counts / len(differences))
    distances = np.abs(np.arange(len(chances)) - len(chances) // 2)
    sums = doubled.sum(axis=0)
    return {
        (i, j): min(1.0, float(chances[distances >= abs(sums[i] - sums[j])].sum()))
        for i, j in combinations(range(n_optimizers), 2)
    }
