"""The command line, `hpo.tune` and the estimators agree, over random options and messy tables.

Each case follows from its seed. The file is as messy as the reader allows, and Python gets the
same rows as someone would hold them in a DataFrame.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest

import hpo
from hpo.cli.app import execute

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CODE = -999
# Each entry is an option's Python keywords and the same on the command line.
SEARCHES = [
    ({"optimizer": "random", "budget": 4}, "--optimizer random --budget 4"),
    (
        {"optimizer": "pso", "population": 4, "budget": 8},
        "--optimizer pso --population 4 --budget 8",
    ),
    ({"budget": 6}, "--budget 6"),
]
ANY_TASK = [
    ({"kernel": "laplace"}, "--kernel laplace"),
    ({"scale": "minmax"}, "--scale minmax"),
    ({"clip": 0.02}, "--clip 0.02"),
    ({"pca": 2}, "--pca 2"),
    ({"gap_indicators": True}, "--gap-indicators"),
    ({"space": {"C": (0.1, 100.0)}}, "--param C=0.1:100"),
    ({"cv": 3}, "--cv 3"),
    ({"seed": 7}, "--seed 7"),
]
BY_TASK = {
    "classification": [
        ({"metric": "log_loss"}, "--metric log_loss"),
        ({"class_weight": "balanced"}, "--class-weight balanced"),
        ({"multiclass": "ovo"}, "--multiclass ovo"),
    ],
    "regression": [({"metric": "mae"}, "--metric mae"), ({"robust": True}, "--robust")],
}


@dataclass
class Case:
    """The options of one run in both forms, and the way in which its files are written."""

    rng: np.random.Generator
    keywords: dict = field(default_factory=dict)
    flags: str = ""
    csv_style: dict = field(default_factory=dict)

    @classmethod
    def from_seed(cls, seed, task):
        rng = np.random.default_rng(seed)
        case = cls(rng)
        case.add(*SEARCHES[seed % len(SEARCHES)])
        test_size = float(rng.choice([0, 0.25]))
        case.add({"test_size": test_size}, f"--test-size {test_size}")
        for keywords, flags in ANY_TASK + BY_TASK[task]:
            if rng.random() < 0.3:
                case.add(keywords, flags)
        case.csv_style = [{}, {"sep": ";", "decimal": ","}, {"sep": "\t"}][rng.integers(3)]
        return case

    def add(self, keywords, flags):
        self.keywords |= keywords
        self.flags += f" {flags}"

    def write(self, table, path):
        table.to_csv(path, index=False, **self.csv_style)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hpo.reports.run.report.write_run_report", lambda *_: None)


def run(command):
    assert execute(command.split()) == 0, command


def make_table(rng, n_rows, task, n_targets):
    """Return rows with ids, uneven spellings, empty cells and missing-value codes."""
    table = pd.DataFrame({"id": rng.permutation(n_rows) + 1000})
    table["size"] = rng.normal(50, 10, n_rows).round(2)
    table["dose"] = rng.uniform(0, 3, n_rows).round(2)
    table["colour"] = rng.choice(["red", "Red", " blue", "green"], n_rows)
    table["weight"] = rng.choice([0.5, 1, 2.25], n_rows)
    table["site"] = [f"site {number}" for number in rng.integers(15, size=n_rows)]
    signal = table["size"] / 10 + table["dose"] + (table["colour"] == "green")
    signal += rng.normal(0, 0.3, n_rows)
    if task == "classification":
        table["y"] = pd.qcut(signal, 3, labels=["low", "mid", "high"]).astype(str)
    else:
        table["y"] = signal.round(3)
    if n_targets == 2:
        table["z"] = (table["dose"] ** 2 + rng.normal(0, 0.3, n_rows)).round(3)
    table.loc[rng.choice(n_rows, 3, replace=False), "size"] = CODE
    table.loc[rng.choice(n_rows, 3, replace=False), "dose"] = np.nan
    table.loc[rng.choice(n_rows, 2, replace=False), "colour"] = None
    return table


def assert_same_trials(trials, expected):
    untimed = [name for name in expected if name not in ("seconds", "elapsed")]
    pd.testing.assert_frame_equal(trials[untimed], expected[untimed], check_dtype=False)


def assert_same_predictions(written, model, rows):
    """Compare what `hpo predict` wrote with --proba or --interval 0.8 to the model's methods."""
    if model.task == "classification":
        assert written["prediction"].tolist() == model.predict(rows).tolist()
        expected = model.predict_proba(rows)
        written = written.drop(columns="prediction")
    else:
        expected = np.column_stack([model.predict(rows), *model.predict_interval(rows, 0.8)])
    np.testing.assert_allclose(written, expected, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_tuning_predicting_and_updating_agree(task, seed):
    case = Case.from_seed(seed, task)
    rng = case.rng
    n_targets = 2 if task == "regression" and rng.random() < 0.4 else 1
    targets = ["y", "z"] if n_targets == 2 else "y"
    train, new = (make_table(rng, n_rows, task, n_targets) for n_rows in (80, 50))
    new.loc[0, "colour"] = "purple"
    case.write(train, "train.csv")
    case.write(new[rng.permutation(new.columns)].rename(columns=str.upper), "new.csv")

    is_weighted, is_grouped = rng.random(2) < 0.5
    roles = {
        "sample_weight": train["weight"] if is_weighted else None,
        "groups": train["site"] if is_grouped else None,
    }
    case.add({}, "--weights weight" if is_weighted else "--drop weight")
    case.add({}, "--groups site" if is_grouped else "--drop site")
    case.add({}, "--target y --target z" if n_targets == 2 else "--target y")
    run(f"tune train.csv {case.flags} --out run")

    X = train[["id", "size", "dose", "colour"]].replace(CODE, np.nan)
    result = hpo.tune(X, train[targets], **roles, **case.keywords)
    estimator_class = hpo.AutoLSSVC if task == "classification" else hpo.AutoLSSVR
    estimator = estimator_class(options=case.keywords).fit(X, train[targets], **roles)
    assert_same_trials(hpo.load_result("run").trials, result.trials)
    assert_same_trials(estimator.trials_, result.trials)

    # Only the model from the command line knows the code, so the others get NaN in its place.
    masked = new.replace(CODE, np.nan)
    extras = "--proba" if task == "classification" else "--interval 0.8"
    run(f"predict run new.csv {extras} --out predicted.csv")
    written = pd.read_csv("predicted.csv")
    assert_same_predictions(written, hpo.load("run"), new)
    assert_same_predictions(written, hpo.load("run"), new.to_dict("list"))
    assert_same_predictions(written, result.model, masked)
    assert_same_predictions(written, estimator, masked[X.columns])

    window = int(rng.choice([70, 1000]))
    run(f"update run new.csv --window {window} --out updated.hpo")
    run(f"predict updated.hpo new.csv {extras} --out predicted.csv")
    written = pd.read_csv("predicted.csv")
    weights = new["weight"] if is_weighted else None
    for model, rows in [(hpo.load("run"), new), (result.model, masked), (estimator.model_, masked)]:
        assert_same_predictions(written, model.update(rows, new[targets], weights, window), rows)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_plain_array_agrees_with_a_file_without_a_header(task, seed):
    case = Case.from_seed(seed, task)
    X = case.rng.normal(size=(60, 3)).round(3)
    y = (X[:, 0] + X[:, 1] ** 2).round(3)
    if task == "classification":
        y = np.digitize(y, [0, 1])
    case.csv_style["header"] = False
    case.write(pd.DataFrame(X).assign(y=y), "train.csv")
    run(f"tune train.csv --target 4 {case.flags} --out run")
    extras = "--proba" if task == "classification" else "--interval 0.8"
    run(f"predict run train.csv {extras} --out predicted.csv")

    result = hpo.tune(X, y, **case.keywords)
    estimator_class = hpo.AutoLSSVC if task == "classification" else hpo.AutoLSSVR
    estimator = estimator_class(options=case.keywords).fit(X, y)
    assert_same_trials(hpo.load_result("run").trials, result.trials)
    assert_same_trials(estimator.trials_, result.trials)
    for model in (hpo.load("run"), result.model, estimator):
        assert_same_predictions(pd.read_csv("predicted.csv"), model, X)


@pytest.mark.parametrize("seed", range(6))
def test_forecasts_agree(seed):
    case = Case.from_seed(seed, "regression")
    rng = case.rng
    lags, horizon = rng.integers(1, 5, size=2).tolist()
    case.add({"lags": lags, "horizon": horizon}, f"--lags {lags} --horizon {horizon}")
    frequency = str(rng.choice(["D", "h", "W"]))
    series = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=150, freq=frequency)})
    series["heat"] = rng.normal(size=150).round(3)
    series["shift"] = rng.choice(["early", "late"], 150)
    series["y"] = (17 + series["heat"] + np.sin(np.arange(150) / 4)).round(3)
    for column in ("heat", "y"):
        series.loc[rng.choice(range(10, 150), 3, replace=False), column] = CODE
    series = series.drop(index=rng.choice(range(10, 140), 2))
    if rng.random() < 0.5:
        series = series[::-1]
    case.write(series, "train.csv")
    if seed % 2:
        case.add({"known": ["heat"]}, "--known heat")
    run(f"tune train.csv --target y --missing {CODE} {case.flags} --out run")
    masked = series.replace(CODE, np.nan)
    result = hpo.tune(masked.drop(columns="y"), masked["y"], **case.keywords)
    assert_same_trials(hpo.load_result("run").trials, result.trials)

    n_to_come = rng.choice([0, 6])
    for table in (series, masked):
        table.loc[table.index >= 150 - n_to_come, "y"] = np.nan
    case.write(series, "new.csv")
    run("predict run new.csv --interval 0.8 --out predicted.csv")
    written = pd.read_csv("predicted.csv", parse_dates=["time"])
    for model, rows in [(hpo.load("run"), series), (result.model, masked)]:
        forecast = model.forecast(rows, rows["y"], level=0.8)
        pd.testing.assert_frame_equal(written, forecast, check_dtype=False, rtol=1e-7)
