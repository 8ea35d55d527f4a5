import math
from itertools import permutations, product

import numpy as np
import pytest
from scipy import stats

from hpo.assessment.statistics import (
    adjust_by_holm,
    compute_ranks,
    run_friedman_test,
    run_paired_test,
    run_rank_sum_tests,
)

A, B = np.random.default_rng(0).random((2, 10))


def test_independent_runs_get_the_plain_paired_test():
    found, textbook = run_paired_test(A, B), stats.ttest_rel(A, B)
    assert found.p == pytest.approx(textbook.pvalue)
    assert (found.low, found.high) == pytest.approx(tuple(textbook.confidence_interval()))


def test_overlap_widens_the_error_as_nadeau_and_bengio_say():
    t = (A - B).mean() / math.sqrt((1 / 10 + 20 / 80) * (A - B).var(ddof=1))
    assert run_paired_test(A, B, overlap=0.25).p == pytest.approx(2 * stats.t.sf(abs(t), 9))


def test_the_correction_removes_the_winners_that_overlapping_splits_invent():
    """Two nearest-mean rules on two equally useful columns: neither is better."""
    rng, plain, corrected, tables = np.random.default_rng(0), 0, 0, 200
    y = np.arange(200) % 2
    for _ in range(tables):
        X, errors = rng.normal(y[:, None], 1.0, (200, 2)), []
        for _ in range(10):
            test, train = np.split(rng.permutation(200), [40])
            errors.append(((X[test] > X[train].mean(axis=0)) != y[test, None]).mean(axis=0))
        a, b = np.transpose(errors)
        plain += run_paired_test(a, b).p < 0.05
        corrected += run_paired_test(a, b, overlap=0.25, step=1 / 40).p < 0.05
    assert corrected <= stats.binom.ppf(0.99, tables, 0.05) < plain


def test_what_has_no_spread_or_no_repeats():
    assert run_paired_test(A, A).p == run_paired_test(A, A * (1 + 1e-15)).p == 1
    assert math.isnan(run_paired_test(A[:1], B[:1]).p)
    assert math.isnan(run_paired_test(A, B, overlap=math.inf).p)
    assert run_paired_test(A[:3], A[:3] + 0.1).p == pytest.approx(stats.binomtest(3, 3).pvalue)
    assert run_paired_test(A, A + 0.1, overlap=0.25).p > 0.05
    # One test row in every repeat is luck; fifteen are not.
    assert run_paired_test(A, A + 1 / 40, overlap=0.25, step=1 / 40).p > 0.05
    assert run_paired_test(A, A + 15 / 40, overlap=0.25, step=1 / 40).p < 0.001


def test_holm():
    adjusted = adjust_by_holm([0.01, math.nan, 0.04, 0.03, 0.9])
    np.testing.assert_allclose(adjusted, [0.04, math.nan, 0.09, 0.09, 0.9])


def test_rounding_does_not_break_a_tie():
    np.testing.assert_equal(
        compute_ranks(np.array([0.1 + 0.2, 0.3, math.nan, 0.0])), [2.5, 2.5, math.nan, 1]
    )


def test_rank_tests_equal_enumeration():
    table = np.array([[1, 2, 3], [1.5, 1.5, 3], [1, 3, 2], [1, 2, 3]])
    sums = np.array([np.sum(rows, axis=0) for rows in product(*map(permutations, table))])
    seen = table.sum(axis=0)
    assert run_friedman_test(table) == pytest.approx(
        ((sums**2).sum(1) >= (seen**2).sum()).mean(), abs=0.01
    )
    for (i, j), p in run_rank_sum_tests(table).items():
        assert p == pytest.approx((abs(sums[:, i] - sums[:, j]) >= abs(seen[i] - seen[j])).mean())


def test_friedman_nears_the_chi_square_form_and_needs_three_data_sets():
    losses = np.random.default_rng(1).random((60, 4))
    table = stats.rankdata(losses, axis=1)
    assert run_friedman_test(table) == pytest.approx(
        stats.friedmanchisquare(*losses.T).pvalue, abs=0.03
    )
    assert math.isnan(run_friedman_test(table[:2]))
    assert run_friedman_test(np.full((5, 3), 2.0)) == 1
