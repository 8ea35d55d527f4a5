"""The default model's Elo rating among the methods that TabArena has published.

    python -m studies.bench_arena FOLDER

FOLDER holds NAME.parquet for each table, with the columns `target` and `fold`, of which fold 0 is
the test. Its index.json lists each table's `name` and `task`, and its published.csv has the
`metric_error` of each `method` on each `dataset`.
"""

import argparse
import json
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error

import hpo
from studies.harness import print_machine, print_table, timed

# TabArena fixes its scale by giving the default random forest this rating.
ANCHOR = "RF (default)"
ANCHOR_RATING = 1000
PEER = "CAT (default)"
# A lead of this many points means ten wins to one.
POINTS_PER_DECADE = 400


def measure_error(table: pd.DataFrame, task: str) -> float:
    """Return TabArena's error on the test fold: 1 − AUC, the log-loss or the RMSE."""
    is_test = (table["fold"] == 0).to_numpy()
    X = table.drop(columns=["target", "fold"])
    y = table["target"].to_numpy()
    if task == "regression":
        model = hpo.tune(X[~is_test], y[~is_test], task="regression").model
        return float(root_mean_squared_error(y[is_test], model.predict(X[is_test])))
    model = hpo.tune(X[~is_test], y[~is_test], task="classification").model
    probabilities = model.predict_proba(X[is_test])
    if task == "binary":
        return 1 - float(roc_auc_score(y[is_test], probabilities[:, 1]))
    return float(log_loss(y[is_test], probabilities, labels=model.classes))


def compute_ratings(errors: pd.DataFrame) -> pd.Series:
    """Fit Bradley and Terry's model to errors with a row for each table and a column per method.

    On each table every method plays every other. The lower error wins, and a tie is half a win.
    """
    values = errors.to_numpy()
    players, opponents = np.nonzero(~np.eye(values.shape[1], dtype=bool))
    wins = np.nansum((np.sign(values[:, opponents] - values[:, players]) + 1) / 2, axis=0)
    pairings = np.eye(values.shape[1])[players] - np.eye(values.shape[1])[opponents]
    regression = LogisticRegression(C=1e6, fit_intercept=False, tol=1e-8, max_iter=1_000)
    # Each pairing stands once as won and once, turned round, as lost.
    regression.fit(np.vstack([pairings, -pairings]), np.repeat([1, 0], len(wins)), np.tile(wins, 2))
    ratings = pd.Series(regression.coef_[0] * POINTS_PER_DECADE / np.log(10), errors.columns)
    return ratings - ratings[ANCHOR] + ANCHOR_RATING


def _measure_tables(folder: Path, errors: pd.DataFrame) -> Iterator[list[Any]]:
    """Yield a line for each table, and enter hpo's error into `errors`."""
    for entry in json.loads((folder / "index.json").read_text("utf-8")):
        name = entry["name"]
        table = pd.read_parquet(folder / f"{name}.parquet")
        seconds, error = timed(measure_error, table, entry["task"])
        errors.loc[name, "hpo"] = error
        peer_error = float(errors[PEER][name])
        yield [name, len(table), error, peer_error, f"{error / peer_error - 1:+.1%}", seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    warnings.filterwarnings("ignore", category=UserWarning)
    published = pd.read_csv(folder / "published.csv")
    errors = published.pivot(index="dataset", columns="method", values="metric_error")
    print_machine()
    header = ["table", "rows", "hpo's error", PEER, "difference", "seconds"]
    print_table("Errors on the test fold", header, _measure_tables(folder, errors))
    ratings = compute_ratings(errors.dropna(subset="hpo"))
    shown = ratings[["hpo", PEER, "CAT (tuned + ensemble)", ANCHOR]]
    print_table("Elo", ["method", "rating"], ([name, value] for name, value in shown.items()))


if __name__ == "__main__":
    main()
