"""Tests of whether optimizers differ: within one data set, and across several."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import stats

LEVEL = 0.05
FEWEST_DATASETS = 3
_NOISE = 1e-12  # a relative difference this small is rounding
_PERMUTATIONS = 19_999


@dataclass(frozen=True)
class Difference:
    """A mean difference with its 95% interval. What the repeats cannot tell is NaN."""

    mean: float
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan


def paired_test(
    a: np.ndarray, b: np.ndarray, overlap: float = 0.0, step: float = 0.0
) -> Difference:
    """Nadeau and Bengio's corrected t-test of a − b, over repeats.

    Splits of one table share rows, so the variance of the mean is (1/n + `overlap`)·s², where
    `overlap` is test rows / training rows. With 0 this is the plain paired test, for independent
    runs; infinity means that every repeat scored the same rows, which allows no test.

    A loss that counts rows moves in steps, and a few repeats often agree by luck. Their standard
    deviation is therefore taken to be at least one `step`.
    """
    noise = _NOISE * np.maximum(np.abs(a), np.abs(b))
    differences = np.where(np.abs(a - b) <= noise, 0.0, a - b)
    n, mean = len(a), float(differences.mean()) if len(a) else math.nan
    if n < 2 or math.isinf(overlap):
        return Difference(mean)
    share, spread = 1 / n + overlap, max(float(differences.std(ddof=1)), step)
    if spread <= _NOISE * abs(mean):
        # No spread, so no t: a sign test on the number of independent repeats that these are worth.
        return Difference(mean, p=min(1.0, 2 ** (1 - 1 / share)) if mean else 1.0)
    error = spread * math.sqrt(share)
    reach = float(stats.t.isf(LEVEL / 2, n - 1)) * error
    p = float(2 * stats.t.sf(abs(mean) / error, n - 1))
    return Difference(mean, mean - reach, mean + reach, p)


def rank_test(a: np.ndarray, b: np.ndarray) -> tuple[Difference, bool]:
    """Wilcoxon's rank-sum test of independent runs, and whether those of `a` rank lower.

    Best values span many powers of ten, where a t-test sees only the worst run. The difference is
    the median of every a − b (Hodges and Lehmann), with the interval that belongs to the test.
    """
    n, gaps = len(a), np.sort(np.subtract.outer(a, b), axis=None)
    shift = float(np.median(gaps)) if n else math.nan
    if n < 2:
        return Difference(shift), shift < 0
    both = ranks(np.append(a, b))
    found = stats.mannwhitneyu(both[:n], both[n:])
    # With ties the p-value is an approximation, which must not go below what n runs can show.
    p = max(float(found.pvalue), 2 / math.comb(2 * n, n)) if np.ptp(both) else 1.0
    skipped = math.floor(n * n / 2 - stats.norm.isf(LEVEL / 2) * n * math.sqrt((2 * n + 1) / 12))
    low, high = (gaps[skipped - 1], gaps[-skipped]) if skipped > 0 else (math.nan, math.nan)
    return Difference(shift, float(low), float(high), p), bool(found.statistic < n * n / 2)


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's adjusted p-values. A NaN is no test: it stays, and does not count."""
    p = np.asarray(p, float)
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = p.copy()
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


def ranks(losses: np.ndarray) -> np.ndarray:
    """1 for the lowest. Losses equal but for rounding share their mean rank; NaN stays NaN."""
    rounded = np.array([float(f"{loss:.11e}") for loss in losses])
    return stats.rankdata(rounded, nan_policy="omit")


def friedman(table: np.ndarray) -> float:
    """The p-value of Friedman's test on ranks of shape (data sets, optimizers).

    It comes from shuffling each row, since the chi-square form is off for few rows or many ties.
    """
    if len(table) < FEWEST_DATASETS or table.shape[1] < 2:
        return math.nan
    rng, sums = np.random.default_rng(0), np.zeros((_PERMUTATIONS, table.shape[1]))
    for row in np.sort(table, axis=1):
        sums += rng.permuted(np.broadcast_to(row, sums.shape), axis=1)
    as_extreme = (sums**2).sum(axis=1) >= (table.sum(axis=0) ** 2).sum()
    return float((1 + as_extreme.sum()) / (1 + _PERMUTATIONS))


def rank_sum_tests(table: np.ndarray) -> dict[tuple[int, int], float]:
    """For each pair of columns, the exact chance of rank sums as far apart, were all alike."""
    doubled, count = np.rint(2 * table).astype(int), table.shape[1]
    chances = np.ones(1)
    for row in doubled:
        gaps = (row[:, None] - row)[~np.eye(count, dtype=bool)]
        one = np.bincount(gaps + 2 * count, minlength=4 * count + 1) / len(gaps)
        chances = np.convolve(chances, one)
    distance, sums = np.abs(np.arange(len(chances)) - len(chances) // 2), doubled.sum(axis=0)
    return {
        (i, j): min(1.0, float(chances[distance >= abs(sums[i] - sums[j])].sum()))
        for i, j in combinations(range(count), 2)
    }
