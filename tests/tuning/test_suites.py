"""The suites of test functions, and a user's own."""

import sys

import ioh
import numpy as np
import pytest
from scipy.optimize import minimize

import hpo
from hpo.comparing.study_file import read_study
from hpo.tuning.suites import parse_test_functions

# The published minimisers, and the minima to the digits that are usually printed.
PUBLISHED = {
    "foxholes": ([-31.97833, -31.97833], 0.998004),
    "kowalik": ([0.192833, 0.190836, 0.123117, 0.135766], 0.000307486),
    "six-hump-camel": ([0.08984, -0.71266], -1.0316285),
    "branin": ([np.pi, 2.275], 0.397887),
    "goldstein-price": ([0, -1], 3),
    "hartmann-3": ([0.114614, 0.555649, 0.852547], -3.86278),
    "hartmann-6": ([0.20169, 0.150011, 0.476874, 0.275332, 0.311652, 0.6573], -3.32237),
    "shekel-5": ([4.00004, 4.00013, 4.00004, 4.00013], -10.1532),
    "shekel-7": ([4.00057, 4.00069, 3.99949, 3.99961], -10.40294),
    "shekel-10": ([4.00075, 4.00059, 3.99966, 3.99951], -10.53641),
}
# F1 to F12 at the origin, by the organisers' C code (github.com/P-N-Suganthan/2022-SO-BO).
CEC_AT_ORIGIN = {
    10: "15908044999.5 11097.37289048 741.7754941 911.92348841 3843.93828009 9850054875.05 "
    "2929.25497104 87756.64612737 4768.75271949 6852.88628973 5291.30026004 4978.88844252",
    20: "9558730232304.6 7508.67771095 760.31324075 1077.35862172 10492.48511539 8859205369.32 "
    "2691.87864158 225283.57615173 6618.13814322 10921.29035366 10695.51062101 9228.00939621",
}
MINE = """
import numpy as np

def bowl(x):
    x -= [3, 200]  # This must not move the optimizer's points.
    return np.nan if x[0] < -0.5 else x @ x
bowl.bounds = [(2, 4), (100, 500)]
bowl.minimum = 0

def slope(x):
    return x.sum()
slope.bounds = [(-1, 1)] * 3

def helper(x):
    return x
"""


@pytest.fixture
def mine(tmp_path):
    file = tmp_path / "Mine.py"
    file.write_text(MINE)
    return file


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_fixed_function_has_its_published_minimum(name):
    (function,) = parse_test_functions(f"function:{name}")
    point, value = PUBLISHED[name]

    def evaluate(x):
        return function.evaluate_points(np.array([x], float))[0]

    assert evaluate(point) == pytest.approx(value, rel=2e-6)
    polished = minimize(evaluate, point, method="Nelder-Mead", tol=1e-12)
    assert polished.fun == pytest.approx(function.minimum, abs=1e-11)
    low, high = function.space.bounds
    assert ((low < point) & (point < high)).all()
    points = np.random.default_rng(0).uniform(low, high, (2000, len(low)))
    assert function.evaluate_points(points).min() > function.minimum


def test_classic23_is_in_the_order_of_the_papers_and_only_thirteen_scale():
    functions = parse_test_functions("function:classic23:7")
    assert [function.name for function in functions[13:]] == list(PUBLISHED)
    sizes = [function.space.size for function in functions]
    assert sizes == [7] * 13 + [2, 4, 2, 2, 2, 3, 6, 4, 4, 4]


@pytest.mark.parametrize("dimensions", CEC_AT_ORIGIN)
def test_cec2022_equals_the_organisers_code(dimensions):
    functions = parse_test_functions(f"function:cec2022:{dimensions}")
    values = [function.evaluate_points(np.zeros((1, dimensions)))[0] for function in functions]
    assert values == pytest.approx(list(map(float, CEC_AT_ORIGIN[dimensions].split())), rel=1e-10)
    for number, function in enumerate(functions, 1001):
        optimum = ioh.get_problem(number, 1, dimensions, ioh.ProblemClass.CEC2022).optimum.x
        assert function.evaluate_points(optimum[None]) == pytest.approx([function.minimum])
        assert function.bounds == [(-100, 100)] * dimensions


def test_bbob_is_the_first_instance():
    functions = parse_test_functions("function:bbob:3")
    point = np.array([1.0, -2.0, 4.0])
    expected = [ioh.get_problem(number, 1, 3)(point) for number in range(1, 25)]
    assert [function.evaluate_points(point[None])[0] for function in functions] == expected


def test_every_kind_runs_in_workers_and_resumes(mine, tmp_path, monkeypatch):
    monkeypatch.setattr(hpo.Comparison, "write", lambda *arguments: None)
    sources = ["function:branin", "function:cec2022-f9:10", "function:bbob-f8:2", str(mine)]
    options = {"optimizers": ["pso"], "budget": 300, "repeats": 1}
    runs = hpo.compare(sources, n_jobs=2, out=tmp_path / "out", **options).runs
    assert list(runs["dataset"]) == ["branin", "cec2022-f9:10", "bbob-f8:2", "bowl", "slope"]
    assert list(runs["best_value"]) == list(hpo.compare(sources, **options).runs["best_value"])
    assert runs["best_value"].iloc[3:].tolist() == pytest.approx([0, -3], abs=0.1)
    assert hpo.compare(sources, out=tmp_path / "out", **options).runs.equals(runs)
    mine.write_text(MINE.replace("x.sum()", "x.max()"))
    with pytest.raises(hpo.InputError, match="your code was edited"):
        hpo.compare(sources, out=tmp_path / "out", **options)


@pytest.mark.parametrize("prefix", ["", "function:"])
def test_an_own_function_serves_in_minimize_and_beside_a_study_file(mine, prefix):
    result = hpo.minimize(f"{prefix}{mine}:bowl", optimizer="simplex", budget=200)
    assert result.best_params == pytest.approx({"x0": 3, "x1": 200}, abs=0.1)
    file = mine.with_name("study.toml")
    file.write_text(f'data = "{prefix}Mine.py:slope"')
    assert [problem.name for problem in read_study(file)[0].problems] == ["slope"]


@pytest.mark.parametrize(
    ("source", "added", "message"),
    [
        ("function:cec2022:30", "", "10 or 20 dimensions"),
        ("function:bbob:1", "", "2 to 100 dimensions"),
        ("function:bbob-f25", "", "bbob-f1 to bbob-f24"),
        ("function:branin:30", "", "branin has 2 dimensions"),
        ("function:cec2020", "", "Did you mean 'cec2022'"),
        ("absent.py:f", "", "There is no file"),
        ("{}:bwl", "", "Did you mean 'bowl'"),
        ("{}:helper", "", r"helper.bounds = \["),
        ("{}", "slope.bounds = (-1, 1)", "pair .* for each coordinate"),
        ("{}", "slope.bounds = [(1, -1)]", "pair .* for each coordinate"),
        ("{}", "slope.minimum = 'low'", "Give the lowest value"),
        ("{}:helper", "helper.bounds = [(0, 1)] * 2", "must return one number"),
        ("{}:f", "f = lambda x: x[5]; f.bounds = [(0, 1)]", "Mine.py, line 16: IndexError"),
    ],
)
def test_bad_input_is_explained(mine, source, added, message):
    mine.write_text(MINE + added)
    with pytest.raises(hpo.InputError, match=message):
        hpo.minimize(source.format(mine))


def test_a_suite_with_its_own_optimum_is_not_called_centred():
    with pytest.raises(hpo.InputError, match="cannot centre"):
        hpo.compare("function:bbob:2", centred=True)


def test_a_missing_extra_is_named_before_any_run(monkeypatch):
    monkeypatch.setitem(sys.modules, "ioh", None)
    with pytest.raises(hpo.InputError, match=r"pip install .ioh"):
        hpo.compare("function:cec2022:10")
