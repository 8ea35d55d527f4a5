"""`hpo.maximize` shows the user's own values, and a result says which parameters mattered."""

import inspect
import math

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine

import hpo

SPACE = {"a": (0.0, 1.0), "n": (1, 10)}


def hill(params):
    return 100 * math.exp(-9 * (params["a"] - 0.3) ** 2 - (params["n"] - 7) ** 2 / 9)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_takes_the_options_of_minimize():
    options = [
        list(inspect.signature(f).parameters.values())[2:] for f in (hpo.maximize, hpo.minimize)
    ]
    assert options[0] == options[1]


def test_makes_the_trials_of_the_negated_function():
    highest = hpo.maximize(hill, SPACE, budget=20, start={"a": 0.5, "n": 5})
    lowest = hpo.minimize(lambda params: -hill(params), SPACE, budget=20, start={"a": 0.5, "n": 5})
    assert highest.best_params == lowest.best_params
    assert highest.best_value == -lowest.best_value == highest.trials["value"].max()
    assert highest.trials["best_so_far"].equals(highest.trials["value"].cummax())
    assert (highest.direction, lowest.direction) == ("maximize", "minimize")


def test_files_and_figures_show_the_functions_own_values(tmp_path):
    result = hpo.maximize(hill, SPACE, optimizer="gp", budget=25, out=tmp_path)
    assert 99 < result.best_value == hill(result.best_params)
    loaded = hpo.load_result(tmp_path)
    assert (loaded.best_value, loaded.direction) == (result.best_value, "maximize")
    assert loaded.to_optuna().best_value == result.best_value
    assert pd.read_csv(tmp_path / "trials.csv")["value"].max() == pytest.approx(result.best_value)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Maximising" in page and "Higher is better" in page and "Lower is" not in page
    assert "share in the variation" in page
    for ax in (loaded.plot_convergence(), result.plot_slices("a")):
        assert ax.get_yscale() == "linear"
        assert ax.dataLim.y1 == pytest.approx(100, abs=1)
    with pytest.raises(hpo.InputError, match="direction was maximize, now minimize"):
        hpo.minimize(hill, SPACE, optimizer="gp", budget=25, out=tmp_path)


def test_a_failure_is_never_the_highest():
    with pytest.warns(UserWarning, match="1 of 3 trials failed") as warned:
        result = hpo.maximize(lambda p: [-2, math.inf, -1][p["n"]], {"n": (0, 2)}, optimizer="grid")
    assert result.best_value == -1
    assert warned[0].filename == __file__


def test_refuses_a_loss():
    with pytest.raises(hpo.InputError, match=r"use hpo\.minimize"):
        hpo.maximize(hpo.CrossValidation(*load_wine(return_X_y=True)), {})


@pytest.mark.parametrize("optimizer", ["random", "pso"])
def test_importances_are_the_shares_of_the_variance(optimizer):
    def total(params):
        return 3 * params["a"] + math.log10(params["b"]) + (params["kind"] == "x")

    space = {"idle": (1, 9), "a": (0.0, 1.0), "b": hpo.LogUniform(1, 100), "kind": ["x", "y"]}
    result = hpo.minimize(total, space | {"fixed": 1}, optimizer=optimizer, budget=80)
    variances = pd.Series({"a": 9 / 12, "b": 4 / 12, "kind": 1 / 4, "idle": 0})
    expected = (variances / variances.sum()).to_dict()
    assert result.parameter_importances.to_dict() == pytest.approx(expected, abs=0.06)
    bars = result.plot_parameter_importances().patches
    np.testing.assert_allclose(
        [bar.get_width() for bar in bars], 100 * result.parameter_importances
    )


@pytest.mark.parametrize(
    ("function", "space", "budget", "reason"),
    [
        (hill, SPACE, 9, "need 10 different trials"),
        (hill, SPACE | {"n": 7}, 20, "two parameters"),
        (lambda params: 1, SPACE, 20, "same value"),
        (lambda params: params["a"] * 1e9 % 1, SPACE, 60, "no clear pattern"),
    ],
)
def test_no_importances_are_made_up(function, space, budget, reason):
    result = hpo.minimize(function, space, optimizer="random", budget=budget)
    with pytest.raises(hpo.InputError, match=reason):
        result.plot_parameter_importances()
