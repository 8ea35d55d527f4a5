"""The default tuner against its peers: seconds and test error, on the same splits and cores.

python -m studies.bench_peers [FOLDER of CSV tables] [--quick] [--parts ...] [--plot FILE]

Without a folder it uses scikit-learn's tables. Tables of more than 10,000 rows are left to
bench_scale. Imports and the start of worker processes are not timed, except in the last part.
"""

import argparse
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hpo.reports.style import COLOURS, save_figure
from studies import peers
from studies.harness import Split, Table, best_times, print_machine, print_table, timed

OURS, GRID, SCRIPT = "hpo", "SVC grid", "PSO-LSSVM script"
TUNERS = {
    OURS: peers.ours,
    GRID: peers.svc_grid,
    "SVC halving": peers.svc_halving,
    "SVC Optuna": peers.svc_optuna,
    "himalaya": peers.himalaya,
    SCRIPT: peers.pso_script,
}
UNTUNED = {"untuned SVC": peers.svc_untuned, "boosting": peers.boosting}
METHODS = TUNERS | UNTUNED
BUILT_IN = [f"sklearn:{name}" for name in ("breast_cancer", "wine", "digits", "diabetes")]
PARTS = ("speed", "accuracy", "regression", "process")

GRID_SCRIPT = """
import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
X, y = load_breast_cancer(return_X_y=True)
X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, stratify=y, random_state=0)
grid = {"svc__C": 2.0 ** np.arange(-5, 16, 2), "svc__gamma": 2.0 ** np.arange(-15, 4, 2)}
search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid, n_jobs=2).fit(X, y)
print(search.score(X_test, y_test))
"""


def run(method: Callable[..., peers.Predict], split: Split) -> tuple[float, float]:
    """Seconds to tune and refit, and the test loss. Under a second, the median of three runs."""
    seconds, predict = timed(method, split.X, split.y)
    if seconds < 1:
        seconds = float(np.median([seconds, *(timed(method, split.X, split.y)[0] for _ in "12")]))
    return seconds, split.loss(predict(split.X_test))


def speed(tables: list[Table], sizes: list[int], plot: Path | None) -> None:
    records: list[tuple[Any, ...]] = []

    def rows() -> Iterator[list[Any]]:
        for size in sizes:
            for table in (t for t in tables if size == sizes[0] or 0.8 * len(t.y) >= size):
                split = table.split(0, size)
                names = [name for name in METHODS if name != SCRIPT or size <= 1000]
                found = {name: run(METHODS[name], split) for name in names}
                records.extend((table.name, size, name, *found[name]) for name in names)
                cells = [
                    "{:.3g} s, {:.1f}%".format(*found[n]) if n in found else "" for n in METHODS
                ]
                yield [table.name, len(split.y), *cells]

    print_table("Seconds and test error, one split", ["table", "rows", *METHODS], rows())
    frame = pd.DataFrame(records, columns=["table", "size", "method", "seconds", "error"])
    seconds = frame.pivot_table("seconds", ["table", "size"], "method")
    ratios = {name: (seconds[name] / seconds[OURS]).dropna() for name in TUNERS if name != OURS}
    summary = [[n, float(np.exp(np.log(r).mean())), r.min(), r.max()] for n, r in ratios.items()]
    print_table("Times faster than", ["peer", "geometric mean", "least", "most"], summary)
    if plot:
        draw(frame[frame["size"] <= 1000], plot)


def draw(frame: pd.DataFrame, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    ax = figure.subplots()
    points = {
        str(name): (float(np.exp(np.log(own["seconds"]).mean())), own["error"].mean())
        for name, own in frame.groupby("method")
    }
    for place, (name, point) in enumerate(sorted(points.items(), key=lambda item: item[1][1])):
        colour = COLOURS[1] if name == OURS else "0.55" if name in UNTUNED else COLOURS[0]
        ax.plot(*point, "o", color=colour, markersize=10 if name == OURS else 7)
        offset = (0, 8 if place % 2 else -15)  # neighbours in error take opposite sides
        ax.annotate(name, point, offset, textcoords="offset points", ha="center", fontsize=9)
    cases = len(frame) // len(METHODS)
    ax.set(xscale="log", xlabel="seconds (geometric mean)", ylabel="mean test error (%)")
    ax.set_title(f"{cases} cases of up to 1,000 training rows; lower left is better", fontsize=10)
    ax.margins(0.12)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.spines[["top", "right"]].set_visible(False)
    save_figure(figure, path)


def accuracy(tables: list[Table], splits: int) -> None:
    names, gaps = [OURS, GRID, *UNTUNED], []

    def rows() -> Iterator[list[Any]]:
        means = []
        for table in tables:
            cases = [table.split(seed, 500) for seed in range(splits)]
            errors = np.array(
                [[s.loss(METHODS[n](s.X, s.y)(s.X_test)) for n in names] for s in cases]
            )
            gaps.append(errors[:, 0] - errors[:, 1])
            means.append([*errors.mean(axis=0), gaps[-1].mean()])
            yield [table.name, *(f"{mean:.2f}" for mean in means[-1])]
        yield ["mean", *(f"{mean:.2f}" for mean in np.mean(means, axis=0))]

    title = f"Test error in percent, mean of {splits} splits of up to 500 training rows"
    print_table(title, ["table", *names, f"{OURS} − {GRID}"], rows())


def regression(tables: list[Table], size: int) -> None:
    def row(table: Table) -> list[Any]:
        split = table.split(0, size)
        ours, peer = run(peers.ours, split), run(peers.kernel_ridge_grid, split)
        rmse = [f"{ours[1]:.3f}", f"{peer[1]:.3f}", f"{ours[1] / peer[1] - 1:+.1%}"]
        return [table.name, len(split.y), ours[0], peer[0], peer[0] / ours[0], *rmse]

    header = [
        "table",
        "rows",
        "hpo, s",
        "grid, s",
        "times faster",
        "hpo RMSE",
        "grid RMSE",
        "change",
    ]
    print_table("Regression, against a 10 x 10 grid over KernelRidge", header, map(row, tables))


def process() -> None:
    def launched(*arguments: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(
                [sys.executable, *arguments], cwd=folder, check=True, capture_output=True
            )

    ours, peer = best_times(
        [
            lambda: launched("-m", "hpo", "tune", "sklearn:breast_cancer"),
            lambda: launched("-c", GRID_SCRIPT),
        ],
        3,
    )
    header = ["table", "hpo tune with its report, s", "SVC grid script, s", "times faster"]
    print_table(
        "Whole processes, best of three", header, [["breast_cancer", ours, peer, peer / ours]]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--quick", action="store_true", help="up to 500 rows, and two splits")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--splits", type=int, help="for the accuracy part; 10 by default")
    parser.add_argument("--plot", type=Path, help="where to save test error against seconds")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    sources = sorted(arguments.folder.glob("*.csv")) if arguments.folder else BUILT_IN
    tables = [table for table in map(Table.read, sources) if len(table.y) <= 10_000]
    classes = [table for table in tables if not table.is_regression]
    print_machine()
    warm = Table.read("sklearn:iris").split(0)
    for name in METHODS.keys() - {SCRIPT}:
        METHODS[name](warm.X, warm.y)
    sizes = [500] if arguments.quick else [500, 1000, 3000]
    if "speed" in arguments.parts and classes:
        speed(classes, sizes, arguments.plot)
    if "accuracy" in arguments.parts and classes:
        accuracy(classes, arguments.splits or (2 if arguments.quick else 10))
    if "regression" in arguments.parts:
        regression([table for table in tables if table.is_regression], sizes[-1])
    if "process" in arguments.parts:
        process()


if __name__ == "__main__":
    main()
