"""A comparison says what was run, and claims no more and no less than its tests show."""

import math

import numpy as np
import pytest
from scipy import stats

import hpo
from hpo.assessment.statistics import count_repeats_needed, run_rank_test
from hpo.comparing import problems
from hpo.reports import style
from hpo.reports.comparison import tables
from hpo.results.comparison_statistics import _choose_tolerance
from hpo.results.comparison_types import Context
from hpo.search.curve import Curve

pytestmark = pytest.mark.filterwarnings("ignore:With . repeat")


def test_an_exact_p_of_0_041_has_an_interval_that_excludes_0():
    found, _ = run_rank_test(np.array([0, 1, 2, 3, 4, 10.0]), np.arange(5.5, 11))
    assert found.p == pytest.approx(0.041, abs=5e-4)
    assert found.high < 0


@pytest.mark.parametrize("n", [4, 6, 8, 9, 30])
def test_the_interval_is_every_shift_that_the_rank_test_accepts(n):
    a, b = np.random.default_rng(n).normal(size=(2, n))
    found, _ = run_rank_test(a, b)
    for end, outwards in ((found.low, -1e-9), (found.high, 1e-9)):
        assert stats.mannwhitneyu(a - end - outwards, b).pvalue < 0.05
        assert stats.mannwhitneyu(a - end + outwards, b).pvalue >= 0.05


def test_ties_never_set_an_interval_against_its_p_value():
    for a, b in np.random.default_rng(0).integers(0, 3, (100, 2, 7)).astype(float):
        found, _ = run_rank_test(a, b + 1)
        assert math.isnan(found.low) or (found.low <= 0 <= found.high) == (found.p >= 0.05)


@pytest.mark.parametrize(("n_optimizers", "repeats"), [(1, 1), (2, 4), (3, 5), (6, 6), (8, 7)])
def test_the_repeats_needed_follow_from_the_least_p_value(n_optimizers, repeats):
    assert count_repeats_needed(n_optimizers) == repeats


def test_too_few_repeats_are_not_reported_as_a_tie():
    found = hpo.compare("function:sphere:2", optimizers="pso,random", budget=20, repeats=3)
    assert found.summary.startswith("No winner can be named: there are too few repeats")
    assert "run at least 4" in found.summary


def test_a_run_far_above_the_best_did_not_get_there():
    found = hpo.compare("function:sphere:10", optimizers="pso,gwo,random", budget=2000, repeats=5)
    best = found.runs.groupby("repeat")["best_value"].transform("min")
    reached = found.runs["trials_to_best"].notna()
    assert reached.equals(found.runs["best_value"] <= 1.01 * best)


@pytest.mark.parametrize(
    ("minimum", "first", "best", "tolerance"),
    [(2700, 9000, 2710, 0.1), (0, 9000, 1e-30, 1e-8), (None, 1002, 1000, 0.02)],
)
def test_an_offset_does_not_widen_the_tolerance(minimum, first, best, tolerance):
    curves = [Curve([1], [0.0], [first], 1)]
    context = Context(False, minimum=minimum)
    assert _choose_tolerance(context, best, curves) == pytest.approx(tolerance)


def test_an_iteration_is_the_same_number_of_trials_for_all():
    optimizers = ["random", hpo.PSO(particles=4)]
    found = hpo.compare("function:sphere:2", optimizers=optimizers, budget=40, repeats=2)
    ax = found.plot_convergence(x="iterations", ax=style.create_axes())
    assert [line.get_xdata()[-1] for line in ax.lines] == [10, 10]
    assert ax.get_xlabel() == "iterations (trials / 4)"


def test_a_loser_on_both_of_two_problems_is_in_the_headline(tmp_path, no_figures):
    optimizers = {"one": "pso", "two": "pso", "random": "random"}
    functions = ["function:sphere:5", "function:rosenbrock:5"]
    found = hpo.compare(functions, optimizers=optimizers, budget=1000, repeats=6, out=tmp_path)
    headline = found.summary.splitlines()[0]
    assert headline.endswith("Beaten by none: one and two. Beaten: random.")
    assert "p (Holm)" in (tmp_path / "signs.tex").read_text()


def test_too_few_repeats_are_announced_before_the_runs():
    def stop(done, total):
        raise KeyboardInterrupt

    optimizers = "pso,gwo,woa,ssa,de,random"
    with pytest.warns(UserWarning, match="With 5 repeats, no two of 6 .* repeats=6"):
        found = hpo.compare("function:sphere:2", optimizers=optimizers, repeats=5, progress=stop)
    assert set(found.runs["state"]) == {"pending"}


def test_a_shift_is_named_also_in_a_study_that_was_stored_without(
    tmp_path, no_figures, monkeypatch
):
    def compare(repeats):
        study = {"optimizers": "pso,random", "budget": 20, "repeats": repeats, "out": tmp_path}
        return hpo.compare(["function:sphere:3", "function:branin"], **study)

    with monkeypatch.context() as patch:
        patch.setattr(problems, "SHIFTED", "")
        before = compare(2)
    grown = compare(4)
    assert grown.runs["seconds"][:4].equals(before.runs["seconds"][:4])
    assert grown.runs.equals(compare(4).runs)
    assert list(grown.contexts) == ["sphere:3 shifted", "branin"]
    assert grown.plot_held_out("sphere:3", ax=style.create_axes()).get_title() == "sphere:3 shifted"
    for name in ("summary.tex", "signs.tex", "pairs.md", "runs.csv", "report.html"):
        assert "sphere:3 shifted" in (tmp_path / name).read_text()


def test_values_near_an_offset_keep_the_digits_that_differ():
    found = hpo.compare("function:goldstein-price", optimizers="pso,random", budget=50, repeats=2)
    assert str(tables.format_results(found)["best"][0]) == f"{found.table['best'][0]:#.5g}"
