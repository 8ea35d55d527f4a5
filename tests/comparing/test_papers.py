"""What a paper needs of a comparison."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.model_selection import TimeSeriesSplit

import hpo
from hpo.assessment.statistics import run_rank_test
from hpo.cli.app import execute
from hpo.reports import style
from hpo.reports.comparison import tables
from hpo.reports.tables import Best

SIZE = {"population": 10, "iterations": 40, "repeats": 8}


@pytest.mark.parametrize("order", [{"cv": TimeSeriesSplit(3)}, {"ordered": True}])
def test_the_same_rows_in_every_repeat_prove_nothing(table, order):
    X, optimizers = table[0], ["random", {"optimizer": "random", "kernel": "linear"}]
    found = hpo.compare(X, X[:, 0] ** 2, optimizers=optimizers, budget=4, repeats=4, **order)
    assert found.pairs["p"].isna().all()
    assert found.summary.startswith("No winner can be named")


def test_so_does_an_order_that_is_inferred_from_dates(table):
    X = pd.DataFrame(table[0], columns=list("abc")).assign(day=pd.date_range("2020", periods=80))
    found = hpo.compare(X, X["a"] ** 2, optimizers="random", budget=4, repeats=4)
    assert found.summary.startswith("No winner can be named")


def test_the_same_rows_are_noticed_whatever_the_cause(table, monkeypatch):
    rows = np.arange(60), np.arange(60, 80)
    monkeypatch.setattr("hpo.validation.planning.split_dataset", lambda *arguments, **more: rows)
    assert hpo.compare(*table, optimizers="random", budget=2, repeats=3).pairs["p"].isna().all()


def test_the_rank_test_sees_runs_that_do_not_overlap():
    small, large = 8e-9 * np.arange(1, 9), np.array([1e-3, 0.01, 0.1, 0.2, 0.5, 1, 30, 150])
    found, lower = run_rank_test(small, large)
    assert stats.ttest_rel(small, large).pvalue > 0.1
    assert (found.p, lower) == (pytest.approx(2 / 12870), True)
    assert found.low <= found.mean <= found.high < 0
    assert run_rank_test(np.zeros(3), np.ones(3))[0].p == 0.1
    assert run_rank_test(np.zeros(9), np.zeros(9))[0].p == 1
    assert run_rank_test(np.append(np.zeros(9), 1e9), np.ones(10))[1]  # although its mean is higher


def test_functions_get_signs_a_table_and_a_small_journal(tmp_path, no_figures):
    def compare(**more):
        sources = ["function:sphere:5", "function:schwefel-2.22:5"]
        return hpo.compare(
            sources, optimizers="random,woa", centred=True, out=tmp_path, **SIZE, **more
        )

    found = compare()
    assert list(found.signs["sign"]) == ["-", "-"]
    assert found.summary.startswith("woa wins")
    losses, row = found.losses("sphere:5 centred")["woa"], found.table.iloc[1]
    assert list(row[["best", "worst", "median"]]) == [losses.min(), losses.max(), losses.median()]
    assert tables.format_results(found)["mean"][1] == Best(
        f"{losses.mean():.2e} ± {losses.std():.2e}"
    )
    line = found.plot_convergence("sphere:5 centred", x="iterations", ax=style.create_axes()).lines[
        1
    ]
    assert list(line.get_xdata()) == list(range(1, 41))
    assert line.get_ydata()[-1] == pytest.approx(losses.median())
    journal = (tmp_path / "journal.jsonl").read_bytes()
    assert len(journal) < 10 * found.runs["evaluations"].sum()
    again = compare(reference="woa")
    assert (tmp_path / "journal.jsonl").read_bytes() == journal
    assert again.runs.equals(found.runs)
    assert tables.format_sign_counts(again, "random") == "2/0/0"


@pytest.mark.parametrize("regresses", [False, True])
def test_every_usual_score_is_scikit_learns(table, regresses):
    X, y = table[0], 9 + table[0][:, 0] ** 2 if regresses else table[1]
    run = hpo.compare(X, y, optimizers="random", budget=3, repeats=1).runs.iloc[0]
    tuned = hpo.tune(X, y, optimizer="random", budget=3, seed=run["seed"], test_size=0.2)
    for part, rows in (("test", tuned.test_rows), ("train", tuned.objective.dataset)):
        pair = rows.y, tuned.model.predict(rows.X)
        if regresses:
            expected = {
                "mae": metrics.mean_absolute_error(*pair),
                "rmse": metrics.root_mean_squared_error(*pair),
                "mape_percent": 100 * metrics.mean_absolute_percentage_error(*pair),
                "r2": metrics.r2_score(*pair),
            }
        else:
            expected = {
                name: getattr(metrics, f"{name}_score")(*pair, average="macro")
                for name in ("precision", "recall", "f1")
            } | {"accuracy": metrics.accuracy_score(*pair)}
        assert {name: run[f"{part}_{name}"] for name in expected} == pytest.approx(expected)


def test_the_report_says_who_searched_what(table):
    found = hpo.compare(
        *table, optimizers="auto,random", rivals="linear,svc:grid", budget=9, repeats=1
    )
    searched = tables.format_searched_spaces(found).set_index("optimizer")
    assert "laplace" in searched.loc["auto", "parameters"]
    assert "laplace" not in searched.loc["random", "parameters"]
    assert searched.loc["untuned (linear)", "parameters"] == "C = 1"
    assert searched.loc["grid (svc)", "model"] == "svc"
    assert "auto searched another space" in found.summary
    assert json.loads(found.runs["best_params"][2]) == {"C": 1}


def test_a_study_file_forecasts_beside_the_naive_forecasts(tmp_path, no_figures):
    days = pd.date_range("2024-01-01", periods=108, name="date")
    sales = pd.Series(50 + np.random.default_rng(0).normal(size=108).cumsum(), days, name="sales")
    sales.to_csv(tmp_path / "sales.csv")
    study = 'lags = 3\ndata = [{path = "sales.csv", horizon = 2}]\noptimizers = "pso"\nbudget = 4'
    (file := tmp_path / "study.toml").write_text(f"{study}\nrepeats = 1")
    assert execute(["run", str(file), "--out", str(tmp_path / "out")]) == 0
    scores = pd.read_csv(tmp_path / "out/scores.csv", index_col="optimizer")["test_mae_mean"]
    for name, back in {"persistence": 2, "seasonal naive (week)": 7}.items():
        assert scores[name] == pytest.approx(sales.diff(back).abs().tail(20).mean())
    assert "persistence" not in (tmp_path / "out/scores-training.md").read_text()
    seed = int(pd.read_csv(tmp_path / "out/runs.csv")["seed"][0])
    options = {"optimizer": "pso", "budget": 4, "seed": seed, "test_size": 0.2}
    with pytest.warns(UserWarning, match="Forecasting"):
        assert hpo.tune(None, sales, lags=3, horizon=2, **options).test["mae"] == pytest.approx(
            scores["pso"]
        )


@pytest.mark.parametrize(("budget", "workers"), [(5, 1), (5_000, 2)])
def test_every_core_means_no_workers_for_a_tiny_study(table, monkeypatch, budget, workers):
    counts = []
    monkeypatch.setattr("hpo.comparing.engine.Workers", lambda _: SimpleNamespace(count=2))
    monkeypatch.setattr("hpo.comparing.engine._compute", lambda _, own, *more: counts.append(own))
    hpo.compare(*table, optimizers="pso", budget=budget, repeats=2, n_jobs=-1)
    assert counts == [{"data": workers}]
