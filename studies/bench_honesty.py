"""Is what a default run reports true? Its test score and intervals, against fresh rows.

    python -m studies.bench_honesty [--quick]

Each table is drawn anew for each seed, and nothing tells hpo how its rows depend on each other.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

import hpo
from hpo.assessment.held_out import HeldOut
from hpo.validation.metrics import METRICS
from studies.harness import print_machine, print_table

ROWS, FRESH = 250, 4_000
Drawn = tuple[pd.DataFrame, np.ndarray]
Draw = Callable[[np.random.Generator, bool], Drawn]  # True asks for the fresh rows


def _signal(X: np.ndarray) -> np.ndarray:
    return X[:, 0] + np.sin(2 * X[:, 1]) + 0.5 * X[:, 2] * X[:, 3]


def _frame(X: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(X, columns=list("abcde"))


def clean(rng: np.random.Generator, fresh: bool) -> Drawn:
    X = rng.normal(size=(FRESH if fresh else ROWS, 5))
    return _frame(X), _signal(X) + 0.6 * rng.normal(size=len(X))


def repeated(rng: np.random.Generator, fresh: bool) -> Drawn:
    """150 rows, each present twice."""
    X, y = clean(rng, fresh)
    index = np.arange(FRESH) if fresh else rng.permutation(300) // 2
    return X.iloc[index].reset_index(drop=True), y[index]


def grouped(rng: np.random.Generator, fresh: bool) -> Drawn:
    """60 subjects of five similar rows, each subject with an effect of its own on the target."""
    subject = np.arange(FRESH if fresh else 300) // 5
    X = rng.normal(size=(len(subject), 5))[subject] + 0.2 * rng.normal(size=(len(subject), 5))
    noise = 0.6 * rng.normal(size=len(X))[subject] + 0.3 * rng.normal(size=len(X))
    return _frame(X).assign(subject=subject), _signal(X) + noise


def dated(rng: np.random.Generator, fresh: bool) -> Drawn:
    """Daily rows, whose features and noise each keep 80% of the day before."""
    series = rng.normal(size=(FRESH if fresh else ROWS, 6))
    for day in range(1, len(series)):
        series[day] = 0.8 * series[day - 1] + 0.6 * series[day]
    days = pd.date_range("2021" if fresh else "2020", periods=len(series))
    return _frame(series[:, :5]).assign(date=days), _signal(series) + 0.6 * series[:, 5]


def skewed(rng: np.random.Generator, fresh: bool) -> Drawn:
    """Like prices: log-normal."""
    X, y = clean(rng, fresh)
    return X, 1e5 * np.exp(0.45 * y)


def heavy_tailed(rng: np.random.Generator, fresh: bool) -> Drawn:
    """Like insurance claims: log-normal, and a few rows are a hundred times the median."""
    X, y = clean(rng, fresh)
    return X, np.exp(y)


def rare(rng: np.random.Generator, fresh: bool) -> Drawn:
    """One row in 25 is positive."""
    y = rng.permutation(FRESH if fresh else 400) % 25 == 0
    return _frame(rng.normal(size=(len(y), 5)) + np.outer(y, [1.2, 1.2, 0, 0, 0])), y


def classes(draw: Draw) -> Draw:
    def labelled(rng: np.random.Generator, fresh: bool) -> Drawn:
        X, y = draw(rng, fresh)
        return X, np.where(y > 0, "high", "low")

    return labelled


CASES: list[tuple[str, Draw, str]] = [
    ("clean", clean, "rmse"),
    ("clean", clean, "r2"),
    ("clean", classes(clean), "error"),
    ("clean", classes(clean), "log_loss"),
    ("repeated", repeated, "rmse"),
    ("repeated", classes(repeated), "error"),
    ("grouped", grouped, "rmse"),
    ("grouped", classes(grouped), "error"),
    ("dated", dated, "rmse"),
    ("dated", classes(dated), "error"),
    ("skewed", skewed, "rmse"),
    ("heavy-tailed", heavy_tailed, "rmse"),
    ("rare class", rare, "balanced_error"),
    ("rare class", rare, "auc"),
]


def measured(draw: Draw, metric: str, seed: int) -> list[float]:
    """The reported and the true score, the interval's hit and width, and the rows' coverage."""
    rng = np.random.default_rng(seed)
    (X, y), (new, truth) = draw(rng, False), draw(rng, True)
    result = hpo.tune(X, y, metric=metric, test_size=0.2, seed=seed, n_jobs=1)
    assert result.test is not None
    model, judge = result.model, result.objective.metric
    fresh = HeldOut.from_scores(model, model.scores(new), truth)
    true = judge.quote(fresh.loss(judge))
    score, low, high = np.array([result.test["score"], *(result.test["interval"] or ())], float)
    covered = np.nan
    if model.classes is None:
        lower, upper = model.predict_interval(new, 0.9)
        covered = float(np.mean((lower <= truth) & (truth <= upper)))
    return [score, true, low <= true <= high, high - low, covered]


def _rows(seeds: int, only: str | None) -> Iterator[list[Any]]:
    for name, draw, metric in CASES:
        if only in (None, name):
            runs = [measured(draw, metric, seed) for seed in range(seeds)]
            reported, true, held, _, covered = np.mean(runs, axis=0).tolist()
            widths = np.quantile(np.array(runs)[:, 3], [0.5, 1]).tolist()
            rows_held = "" if np.isnan(covered) else f"{covered:.1%}"
            yield [name, METRICS[metric].label, reported, true, f"{held:.0%}", *widths, rows_held]


# Each gives the noise's standard deviation, from the features and the signal.
NOISES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "even": lambda X, signal: np.full(len(X), 0.6),
    "grows with an idle column": lambda X, signal: 0.5 * np.exp(0.5 * X[:, 4]),
    "least in a column's middle": lambda X, signal: 0.1 + 0.6 * np.abs(X[:, 0]),
    "three times as large in one corner": lambda X, signal: np.where(X[:, 1] > 1, 1.2, 0.4),
    "in proportion to a price": lambda X, signal: 0.25 * np.exp(0.45 * signal),
}


def measure_row_intervals(noise: str, n_rows: int, seed: int) -> list[float]:
    """Return the shares of fresh rows that the intervals hold, and their width beside one for all.

    The shares are those of all rows, of the tenth with the highest predictions and of the noisiest
    tenth. Each of the tenths is followed by the share that an interval of one width holds.
    """
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows + FRESH, 5))
    signal = _signal(X)
    sizes = NOISES[noise](X, signal)
    mean = np.exp(0.45 * signal) if "price" in noise else signal
    y = mean + sizes * rng.normal(size=len(X))
    model = hpo.tune(X[:n_rows], y[:n_rows], seed=seed, n_jobs=1).model

    truth = y[n_rows:]
    predictions = model.predict(X[n_rows:])
    lower, upper = model.predict_interval(X[n_rows:], 0.9)
    margin = model.margin(0.9)[0]
    is_held = (lower <= truth) & (truth <= upper)
    is_held_by_one_width = np.abs(truth - predictions) <= margin
    shares = [is_held.mean()]
    for ranked in (predictions, sizes[n_rows:]):
        tenth = np.argsort(ranked, kind="stable")[-FRESH // 10 :]
        shares += [is_held[tenth].mean(), is_held_by_one_width[tenth].mean()]
    return [*shares, np.mean(upper - lower) / (2 * margin)]


def _list_row_intervals(seeds: int) -> Iterator[list[Any]]:
    for noise in NOISES:
        for n_rows in (500, 2_000):
            runs = [measure_row_intervals(noise, n_rows, seed) for seed in range(seeds)]
            *shares, width = np.mean(runs, axis=0).tolist()
            yield [noise, f"{n_rows:,}", *(f"{share:.1%}" for share in shares), width]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="10 tables of each kind, not 80")
    parser.add_argument("--only", choices=sorted({"rows"} | {name for name, _, _ in CASES}))
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", category=UserWarning)  # of what hpo infers about the rows
    seeds = 10 if arguments.quick else 80
    print_machine()
    header = ["table", "score", "reported", "true", "95% interval holds"]
    header += ["median width", "largest width", "90% intervals hold"]
    print_table(f"Means over {seeds} tables", header, _rows(seeds, arguments.only))
    if arguments.only in (None, "rows"):
        header = ["noise", "rows", "all", "highest tenth", "(one width)", "noisiest tenth"]
        header += ["(one width)", "mean width ÷ one width"]
        tables = 3 if arguments.quick else 10
        print_table(f"90% intervals, over {tables} tables", header, _list_row_intervals(tables))
    print(f"{time.process_time():.0f} s of processor time")


if __name__ == "__main__":
    main()
