"""How well the recipes work on real tables: imbalance, feature selection, pruning and regression.

python -m studies.bench_recipes FOLDER [--parts ...]

FOLDER holds magic.csv, banana.csv and ccpp.csv. Nothing here is timed.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import hpo
from studies.harness import Table, print_table
from studies.peers import FOLDS, JOBS, SVC_GRID, scaled


def with_mean(rows: list[list[Any]]) -> list[list[Any]]:
    return [*rows, ["mean", *np.mean([row[1:] for row in rows], axis=0).tolist()]]


def imbalance(folder: Path) -> None:
    table = Table.read(folder / "magic.csv")

    def row(seed: int) -> list[Any]:
        rng = np.random.default_rng(seed)
        common, rare = (rng.permutation(np.flatnonzero(table.y == code)) for code in (0, 1))
        thinned = np.concatenate([common[:2910], rare[:90]])
        split = Table("", table.X[thinned], table.y[thinned]).split(seed)
        # The other rows of the table make a far steadier test than the 18 rare rows set aside.
        rest = np.concatenate([common[2910:], rare[90:]])
        peer = scaled(SVC(class_weight="balanced"))
        models = [
            hpo.tune(split.X, split.y, metric="balanced_error").model,
            GridSearchCV(peer, SVC_GRID, scoring="balanced_accuracy", cv=FOLDS, n_jobs=JOBS).fit(
                split.X, split.y
            ),
        ]
        tests = [(split.X_test, split.y_test), (table.X[rest], table.y[rest])]
        return [seed, *(balanced_accuracy_score(y, m.predict(X)) for X, y in tests for m in models)]

    header = ["split", "hpo, held-out 20%", "SVC grid", "hpo, rest of the table", "SVC grid"]
    title = "Balanced accuracy on 3,000 rows of magic, one class thinned to 3%"
    print_table(title, header, with_mean([row(seed) for seed in range(5)]))


def selection(folder: Path) -> None:
    table = Table.read(folder / "banana.csv")

    def row(optimizer: str) -> list[Any]:
        both, close, noise, gaps = 0, 0, [], []
        for seed in range(10):
            extra = np.random.default_rng(seed).normal(size=(len(table.y), 30))
            clean, noisy = (
                table.split(seed, 480),
                replace(table, X=np.c_[table.X, extra]).split(seed, 480),
            )
            reference = clean.loss(hpo.tune(clean.X, clean.y).model.predict(clean.X_test))
            options: dict[str, Any] = {
                "optimizer": optimizer,
                "budget": 1500,
                "seed": seed,
                "select_features": True,
            }
            model = hpo.tune(noisy.X, noisy.y, **options).model
            gaps.append(noisy.loss(model.predict(noisy.X_test)) - reference)
            found = {"x1", "x2"} <= set(model.features)
            both, close = both + found, close + (found and gaps[-1] <= 3)
            noise.append(len(set(model.features) - {"x1", "x2"}))
        return [optimizer, both, close, float(np.median(gaps)), max(noise)]

    header = [
        "optimizer",
        "both kept",
        "and within 3 points",
        "median points lost",
        "most noise kept",
    ]
    title = "Banana (480 training rows) with 30 noise columns, 1,500 trials, 10 seeds"
    print_table(title, header, map(row, ("ga", "pso")))


def pruning(folder: Path) -> None:
    table = Table.read(folder / "banana.csv")

    def row(seed: int) -> list[Any]:
        split = table.split(seed, 2000)
        whole, pruned = (hpo.tune(split.X, split.y, prune=prune) for prune in (False, True))
        errors = [split.loss(result.model.predict(split.X_test)) for result in (whole, pruned)]
        return [seed, 100 * (pruned.facts["centres"] or 0) / len(split.y), *errors]

    header = ["split", "rows kept, %", "test error before, %", "after, %"]
    print_table("Pruning 2,000 rows of banana", header, with_mean([row(seed) for seed in range(5)]))


def regression(folder: Path) -> None:
    table = Table.read(folder / "ccpp.csv")

    def row(seed: int) -> list[Any]:
        split, rng = table.split(seed, 2000), np.random.default_rng(seed)
        clean = hpo.tune(split.X, split.y).model
        low, high = clean.predict_interval(split.X_test, 0.9)
        spoilt, rows = split.y.copy(), rng.choice(2000, 100, replace=False)
        spoilt[rows] += rng.choice([-1, 1], 100) * rng.uniform(3, 10, 100) * split.y.std()
        models = [clean, *(hpo.tune(split.X, spoilt, robust=on).model for on in (True, False))]
        covered = 100 * np.mean((low <= split.y_test) & (split.y_test <= high))
        return [seed, float(covered), *(split.loss(m.predict(split.X_test)) for m in models)]

    header = ["split", "90% intervals cover, %", "RMSE, clean", "5% outliers, robust", "not robust"]
    print_table("2,000 rows of ccpp", header, with_mean([row(seed) for seed in range(3)]))


PARTS = {part.__name__: part for part in (imbalance, selection, pruning, regression)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", choices=list(PARTS), default=list(PARTS))
    arguments = parser.parse_args()
    for name in arguments.parts:
        PARTS[name](arguments.folder)


if __name__ == "__main__":
    main()
