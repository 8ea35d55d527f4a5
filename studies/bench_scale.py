"""Large tables: accuracy and speed against the SVC grid, peak memory, and the fixed-size model.

python -m studies.bench_scale [FOLDER of CSV tables] [--rows 100000 1000000] [--parts ...]

The first part takes the folder's classification tables of more than 10,000 rows.
"""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, ParameterGrid
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import hpo
from studies.harness import Table, print_machine, print_table, timed
from studies.peers import FOLDS, JOBS, SVC_GRID, scaled

PARTS = ("tables", "memory", "nystroem", "refusal")


def generated(rows: int) -> Table:
    """Twenty features, of which six decide the class by a smooth rule, with noise."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 20))
    rule = X[:, 0] * X[:, 1] + np.sin(X[:, 2]) + 0.5 * (X[:, 3] ** 2 - X[:, 4] ** 2) + 0.5 * X[:, 5]
    return Table("generated", X, (rule + 0.3 * rng.normal(size=rows) > 0).astype(int))


def against_svc(table: Table) -> list[Any]:
    """The grid's time is estimated from one fold at a random tenth of its points."""
    split = table.split(0)
    seconds, result = timed(hpo.tune, split.X, split.y, n_jobs=JOBS)
    train, test = next(FOLDS.split(split.X, split.y))

    def one_fit(params: dict[str, float]) -> float:
        model = scaled(SVC(cache_size=1000)).set_params(**params)
        return timed(lambda: model.fit(split.X[train], split.y[train]).predict(split.X[test]))[0]

    points = ParameterGrid(SVC_GRID)
    sample = np.random.default_rng(0).choice(len(points), len(points) // 10, replace=False)
    times = Parallel(JOBS)(delayed(one_fit)(points[int(index)]) for index in sample)
    estimate = float(np.mean(times)) * len(points) * FOLDS.n_splits / JOBS
    accuracy = f"{100 - split.loss(result.model.predict(split.X_test)):.2f}%"
    model = f"{result.facts['plan']['solver']}, {result.facts['centres']:,} centres"
    return [table.name, len(split.y), model, accuracy, seconds, estimate, estimate / seconds]


def tune_generated(rows: int, centres: int | None) -> list[Any]:
    """Runs in a process of its own. The workers are its threads, so its peak is the whole peak."""
    table = generated(rows + 20_000)
    X, y = table.X[:rows], table.y[:rows]
    seconds, result = timed(hpo.tune, X, y, memory="4GB", centres=centres, n_jobs=JOBS)
    accuracy = np.mean(result.model.predict(table.X[rows:]) == table.y[rows:])
    # Not ru_maxrss, which a new process inherits from its parent. This needs Linux.
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    return [rows, result.facts["plan"]["centres"], f"{accuracy:.2%}", seconds, peak / 1e9]


def memory(sizes: list[int]) -> None:
    def fresh(rows: int, centres: int | None) -> list[Any]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(tune_generated, rows, centres).result()

    rows = [fresh(size, None) for size in sizes]
    rows.append(fresh(sizes[0], rows[-1][1]))
    header = ["rows", "centres", "test accuracy", "seconds", "peak memory, GB"]
    print_table("Generated data within 4 GB; the last row fixes the centres", header, rows)
    growth = rows[-2][3] / rows[-1][3]
    print(
        f"At equal centres, {sizes[-1] / sizes[0]:g} times the rows take {growth:.1f}x as long.\n"
    )


def against_nystroem(table: Table, centres: int) -> list[Any]:
    split = table.split(0, 16_000)
    Cs, sigmas = np.logspace(-1, 3, 5), np.sqrt(split.X.shape[1]) * np.logspace(-0.5, 0.5, 5)
    space = {"C": Cs.tolist(), "sigma": sigmas.tolist()}
    options = {"optimizer": "grid", "space": space, "cv": FOLDS, "centres": centres, "n_jobs": JOBS}
    ours, result = timed(hpo.tune, split.X, split.y, **options)
    features = Nystroem(n_components=centres, random_state=0)
    steps = [("scale", StandardScaler()), ("features", features), ("ridge", RidgeClassifier())]
    grid = {"ridge__alpha": 1 / Cs, "features__gamma": 0.5 / sigmas**2}
    search = GridSearchCV(Pipeline(steps), grid, cv=FOLDS, n_jobs=JOBS)
    peer, _ = timed(search.fit, split.X, split.y)
    accuracies = [
        f"{100 - split.loss(m.predict(split.X_test)):.2f}%" for m in (result.model, search)
    ]
    return [table.name, centres, ours, peer, peer / ours, *accuracies]


def refusal(rows: int = 120_000) -> None:
    def attempt(table: Table) -> str:
        try:
            hpo.tune(table.X, table.y, solver="exact")
        except hpo.InputError as error:
            return str(error)
        raise SystemExit("The exact fit was not refused: this machine has room for it.")

    print(
        "A forced exact fit is refused after {:.2f} s: {}".format(*timed(attempt, generated(rows)))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--centres", type=int, default=500, help="against Nystroem")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    found = map(Table.read, sorted(arguments.folder.glob("*.csv")) if arguments.folder else [])
    tables = [table for table in found if len(table.y) > 10_000 and not table.is_regression]
    print_machine()
    if "tables" in arguments.parts and tables:
        header = ["table", "rows", "model", "test accuracy", "hpo, s", "SVC grid, s (estimated)"]
        print_table("Default options", [*header, "times faster"], map(against_svc, tables))
    if "memory" in arguments.parts:
        memory(arguments.rows)
    if "nystroem" in arguments.parts:
        header = ["table", "centres", "hpo, s", "Nystroem, s", "times faster", "hpo", "Nystroem"]
        rows = (against_nystroem(t, arguments.centres) for t in [*tables, generated(20_000)])
        print_table("The same 5 x 5 grid over Nystroem and RidgeClassifier", header, rows)
    if "refusal" in arguments.parts:
        refusal()


if __name__ == "__main__":
    main()
