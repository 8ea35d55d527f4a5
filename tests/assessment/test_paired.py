from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import hpo
from hpo.assessment.held_out import HeldOut
from hpo.assessment.paired import compute_paired_p_value
from hpo.reports.run.summary import format_headline
from hpo.validation.metrics import METRICS


def with_errors(errors):
    n_rows = len(errors)
    return HeldOut(np.zeros((n_rows, 1)), errors[None], np.ones(n_rows), np.arange(n_rows))


@pytest.mark.parametrize(("wins", "losses"), [(4, 0), (9, 3), (5, 7), (0, 0)])
def test_for_accuracy_it_is_mcnemars_exact_test(wins, losses):
    rows = np.arange(40)
    model = HeldOut(np.ones(40, int), np.where(rows < losses, -1.0, 1)[None], np.ones(40), rows)
    baseline = replace(model, scores=np.where(rows[::-1] < wins, -1.0, 1)[None])
    expected = stats.binom.sf(wins - 1, wins + losses, 0.5)
    found = compute_paired_p_value(model, baseline, METRICS["error"])
    assert found == pytest.approx(expected, abs=0.015)


def test_for_a_few_groups_it_is_the_paired_t_test_of_their_sums():
    errors = np.random.default_rng(0).random((2, 4, 10)) * [[[1]], [[1.5]]]
    model, baseline = (with_errors(one.ravel()) for one in errors)
    expected = stats.ttest_rel(*errors.sum(axis=2), alternative="less").pvalue
    found = compute_paired_p_value(model, baseline, METRICS["mae"], np.arange(40) // 10)
    assert found == pytest.approx(expected)
    assert np.isnan(compute_paired_p_value(model, baseline, METRICS["mae"], np.zeros(40)))


@pytest.mark.parametrize("size", [1, 5, 20])
def test_an_equal_model_is_seldom_called_better_though_its_groups_err_alike(size):
    rng, groups = np.random.default_rng(0), np.arange(80) // size
    pairs = rng.normal(size=(100, 2, 80))[..., groups] + 0.3 * rng.normal(size=(100, 2, 80))
    found = [compute_paired_p_value(*map(with_errors, p), METRICS["rmse"], groups) for p in pairs]
    assert np.mean(np.array(found) < 0.05) <= 0.1


def test_a_clear_gain_on_a_skewed_target_is_not_doubted():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 2))
    y = np.exp(1.2 * X[:, 0] + 0.1 * rng.normal(size=150))
    facts = hpo.tune(X, y, test_size=0.2).facts
    assert "better" not in format_headline(facts)
    assert facts["test"]["baseline"]["p_value"] < 0.05
