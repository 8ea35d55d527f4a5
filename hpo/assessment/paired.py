"""Whether a model is better than a baseline on the same rows, by more than chance.

Rows that are hard for one are mostly hard for the other, so the difference of two losses is known
far better than either loss. The test splits that difference into the contributions of independent
blocks of rows. If neither is better, each contribution is as likely to have the other sign.
"""

import math

import numpy as np
from scipy.special import stdtr

from hpo.assessment.held_out import HeldOut
from hpo.validation.metrics import Metric

# Each block costs two evaluations of the metric, and more blocks add next to no power.
_MAX_BLOCKS = 50
_N_FLIPS = 9_999  # The smallest p-value is then 0.0001.
# The signs of fewer groups have too few patterns to show any gain, however large.
_MIN_GROUPS_TO_FLIP = 8
# A metric that averages over classes rests on the rarer one, whose spread fewer rows do not show.
_MIN_CLASS_ROWS = 10
_ROUNDING = 1e-9  # A smaller relative difference is only rounding.


def compute_paired_p_value(
    model: HeldOut, baseline: HeldOut, metric: Metric, groups: np.ndarray | None = None
) -> float:
    """Return the one-sided p-value of the model's gain over the baseline, or NaN if there is none.

    Both hold the same rows. `groups`, which `model.rows` indexes, names each row's group or stretch
    of time. For accuracy on up to 50 independent rows, this is McNemar's exact test.
    """
    is_counted = model.weights > 0
    model = model.take(is_counted)
    baseline = baseline.take(is_counted)
    blocks = model.number_units(groups) % _MAX_BLOCKS
    if not blocks.any() or _has_too_rare_class(model, metric):
        return math.nan
    gains = _split_gain(model, baseline, metric, blocks)
    if not np.isfinite(gains).all():
        return math.nan
    if len(gains) < min(_MIN_GROUPS_TO_FLIP, len(blocks)) and gains.any():
        # No test of this many rows can be surer than their signs are.
        return max(_run_t_test(gains), 0.5 ** len(blocks))
    return _run_sign_flip_test(gains)


def _has_too_rare_class(model: HeldOut, metric: Metric) -> bool:
    if metric.task != "classification" or not metric.by_class:
        return False
    return bool((np.bincount(model.truth) >= _MIN_CLASS_ROWS).sum() < 2)


def _split_gain(
    model: HeldOut, baseline: HeldOut, metric: Metric, blocks: np.ndarray
) -> np.ndarray:
    """Return each block's part of the baseline's loss minus the model's, by the jackknife.

    For a mean over rows, such as the error rate, that is exactly the block's part of the sum.
    """

    def compute_gain(rows: np.ndarray) -> float:
        return baseline.take(rows).loss(metric) - model.take(rows).loss(metric)

    shares = np.bincount(blocks, model.weights) / model.weights.sum()
    gains_without = np.array([compute_gain(blocks != block) for block in range(len(shares))])
    baseline_loss = baseline.loss(metric)
    gains = baseline_loss - model.loss(metric) - (1 - shares) * gains_without
    return np.where(np.abs(gains) <= _ROUNDING * abs(baseline_loss), 0, gains)


def _run_sign_flip_test(gains: np.ndarray) -> float:
    """Return how often random signs give the gains a sum as large as theirs."""
    is_flipped = np.random.default_rng(0).random((_N_FLIPS, len(gains))) < 0.5
    n_as_large = int((is_flipped @ gains <= _ROUNDING * np.abs(gains).sum()).sum())
    return (n_as_large + 1) / (_N_FLIPS + 1)


def _run_t_test(gains: np.ndarray) -> float:
    """Return the p-value of Student's test, which suits sums over a few groups of rows."""
    with np.errstate(divide="ignore"):
        statistic = gains.mean() / gains.std(ddof=1) * math.sqrt(len(gains))
    return float(stdtr(len(gains) - 1, -statistic))
