"""What dates, many levels, a logged target, intervals by row and spectra gain, and what they cost.

python -m studies.bench_columns [--only time|dates|towns|noise]
"""

import argparse
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import hpo
from studies.harness import print_machine, print_table, timed

N_FRESH = 4_000
Drawn = tuple[pd.DataFrame, np.ndarray]


def draw_plain(rng: np.random.Generator, n_rows: int) -> Drawn:
    X = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=list("abcd"))
    return X, np.asarray(X["a"] + np.sin(2 * X["b"]) + 0.5 * rng.normal(size=n_rows))


def draw_dated(rng: np.random.Generator, n_rows: int) -> Drawn:
    """Draw rows from three years, in no order, whose target follows the season."""
    X, y = draw_plain(rng, n_rows)
    days = rng.integers(3 * 365, size=n_rows)
    dates = pd.Timestamp("2021") + pd.to_timedelta(days, "D")
    return X.assign(date=dates), y + 1.5 * np.sin(2 * np.pi * days / 365.25)


def draw_towns(rng: np.random.Generator, n_rows: int, n_towns: int = 0, effect: float = 1) -> Drawn:
    """Draw rows from towns that each have an effect. By default there is one for every 20 rows."""
    X, y = draw_plain(rng, n_rows)
    n_towns = n_towns or n_rows // 20
    towns = rng.integers(n_towns, size=n_rows)
    names = pd.Categorical([f"town {town}" for town in towns])
    return X.assign(town=names), y + effect * rng.normal(size=n_towns)[towns]


def draw_prices(rng: np.random.Generator, n_rows: int) -> Drawn:
    X, y = draw_plain(rng, n_rows)
    return X, np.exp(0.5 * (y + X["c"].to_numpy()))


def draw_spectra(rng: np.random.Generator, n_rows: int) -> Drawn:
    """Draw 100 wavelengths of three substances, scattered, and the amount of the first."""
    amounts = rng.uniform(size=(n_rows, 3))
    bands = np.exp(-(((np.arange(100) - np.array([[45], [30], [70]])) / 12) ** 2))
    clean = 0.2 * amounts @ bands + np.linspace(1, 2, 100)
    scattered = clean * rng.lognormal(0, 0.3, (n_rows, 1)) + rng.normal(0, 0.5, (n_rows, 1))
    scattered += 0.002 * rng.normal(size=clean.shape)
    return pd.DataFrame(scattered, columns=[f"nm{850 + 2 * j}" for j in range(100)]), amounts[:, 0]


# Each has its data, and the options that switch it on and off.
FEATURES: dict[str, tuple[Any, dict[str, Any], dict[str, Any]]] = {
    "dates": (draw_dated, {}, {"drop": "date"}),
    "many levels": (draw_towns, {}, {"drop": "town"}),
    "logged target": (draw_prices, {}, {"target_transform": None}),
    "spectra": (draw_spectra, {"spectra": "snv"}, {}),
}


def _compute_rmse(predictions: np.ndarray, truth: np.ndarray) -> float:
    return float(np.sqrt(np.mean((predictions - truth) ** 2)))


def _tune_and_score(X: pd.DataFrame, y: np.ndarray, options: dict[str, Any]) -> tuple[float, float]:
    """Return the seconds to tune on all but the last rows, and the RMSE on those."""
    options = dict(options)
    X = X.drop(columns=options.pop("drop", []))
    seconds, result = timed(hpo.tune, X[:-N_FRESH], y[:-N_FRESH], **options)
    return seconds, _compute_rmse(result.model.predict(X[-N_FRESH:]), y[-N_FRESH:])


def _list_costs() -> Iterator[list[Any]]:
    hpo.tune(*draw_plain(np.random.default_rng(0), 200))  # The imports are not timed.
    for name, (draw, switched_on, switched_off) in FEATURES.items():
        for n_rows in (1_000, 10_000):
            X, y = draw(np.random.default_rng(0), n_rows + N_FRESH)
            seconds, rmse = _tune_and_score(X, y, switched_on)
            seconds_without, rmse_without = _tune_and_score(X, y, switched_off)
            yield [name, n_rows, seconds, seconds / seconds_without, rmse, rmse_without]


def _list_interval_costs() -> Iterator[list[Any]]:
    for n_rows in (1_000, 10_000):
        X, y = draw_plain(np.random.default_rng(0), n_rows)
        model = hpo.tune(X, y).model
        point = min(timed(model.predict, X)[0] for _ in range(5))
        interval = min(timed(model.predict_interval, X)[0] for _ in range(5))
        yield [n_rows, 1e3 * interval, interval / point]


def _list_dates() -> Iterator[list[Any]]:
    """Tune on 1,000 rows in date order, from three years, and score the year that follows."""
    dates = pd.date_range("2020", "2024", periods=1_333).floor("h")
    years = np.linspace(0, 4, len(dates))
    ratios: dict[str, list[float]] = {}
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X, y = draw_plain(rng, len(dates))
        additions = {
            "a season and a weekend": 1.5 * np.sin(2 * np.pi * years) + (dates.day_of_week > 4),
            "a trend of 1 a year": years,
            "nothing": 0,
            "a level that wanders": lfilter([0.3], [1, -0.95], rng.normal(size=len(dates))),
        }
        for name, addition in additions.items():
            target = y + addition
            errors = []
            for table in (X.assign(date=dates), X):
                model = hpo.tune(table[:1_000], target[:1_000], ordered=True).model
                errors.append(_compute_rmse(model.predict(table[1_000:]), target[1_000:]))
            ratios.setdefault(name, []).append(errors[0] / errors[1])
    for name, values in ratios.items():
        yield [name, float(np.mean(values)), max(values)]


def _list_towns() -> Iterator[list[Any]]:
    """Compare with group means that are shrunk by the true variances, the rest being known."""
    for seed in range(3):
        X, y = draw_towns(np.random.default_rng(seed), 20_000 + N_FRESH, n_towns=3_000)
        rest = y - X["a"] - np.sin(2 * X["b"])
        by_town = rest[:-N_FRESH].groupby(X["town"][:-N_FRESH], observed=False)
        means = (by_town.sum() / (by_town.count() + 0.5**2))[X["town"][-N_FRESH:]]
        best = _compute_rmse(means.to_numpy(), rest[-N_FRESH:].to_numpy())
        seconds, rmse = _tune_and_score(X, y, {})
        yield [seed, seconds, rmse, best, rmse / best]


def _list_noise() -> Iterator[list[Any]]:
    rng = np.random.default_rng(0)
    n_rows = 10_000
    X, _ = draw_towns(rng, n_rows, n_towns=5_000)
    numbers = rng.normal(size=n_rows)
    folds: dict[str, dict[str, Any]] = {
        "default": {},
        "repeated": {"cv": 3, "cv_repeats": 2},
        "ordered": {"ordered": True},
        "groups": {"groups": np.arange(n_rows) // 10},
        "by town": {"groups": X["town"].cat.codes.to_numpy()},
        "fixed-size": {"centres": 200},
    }
    for name, options in folds.items():
        r2 = hpo.tune(X, numbers, metric="r2", **options).facts["validation"]["score"]
        auc = hpo.tune(X, numbers > 0, metric="auc", **options).facts["validation"]["score"]
        yield [name, f"{r2:.4f}", auc]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["time", "dates", "towns", "noise"])
    only = parser.parse_args().only
    warnings.filterwarnings("ignore", category=UserWarning)
    print_machine()
    if only in (None, "time"):
        header = ["feature", "rows", "seconds", "÷ without", "RMSE", "RMSE without"]
        print_table("Tuning", header, _list_costs())
        header = ["rows", "predict_interval, ms", "÷ predict"]
        print_table("Intervals", header, _list_interval_costs())
    if only in (None, "dates"):
        header = ["added to the target", "RMSE with dates ÷ without", "worst of five"]
        print_table("Later rows", header, _list_dates())
    if only in (None, "towns"):
        header = ["seed", "seconds", "RMSE", "shrunken means", "ratio"]
        print_table("3,000 towns in 20,000 rows", header, _list_towns())
    if only in (None, "noise"):
        header = ["folds", "validation R²", "validation AUC"]
        print_table("Pure noise beside 5,000 towns", header, _list_noise())


if __name__ == "__main__":
    main()
