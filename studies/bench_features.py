"""Every feature's time on a small input and on one ten times larger.

python -m studies.bench_features [--quick] [--release FOLDER] [--only WORD]

FOLDER holds an earlier release's `hpo` package, which is timed beside this one on the figures that
compare releases. All data is generated.
"""

import argparse
import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import hpo
from studies import feature_cases as cases
from studies.harness import best_times, print_machine, print_table, timed

# These run in a process of their own, under either release, and print their seconds.
ONE_ROW = """
import sys, timeit, hpo, pandas
table = pandas.read_csv(sys.argv[1])
model, row = hpo.tune(table.iloc[:, :-1], table.iloc[:, -1]).model, table.iloc[:1, :-1]
print(min(timeit.repeat(lambda: model.predict(row), number=20, repeat=10)) / 20)
"""
CLASSES = """
import sys, time, hpo, numpy
rng, classes = numpy.random.default_rng(0), int(sys.argv[1])
y = numpy.arange(int(sys.argv[2])) % classes
X = rng.normal(size=(classes, 20))[y] + 0.7 * rng.normal(size=(len(y), 20))
hpo.tune(X[y < 3], y[y < 3], task="classification")
started = time.perf_counter()
hpo.tune(X, y, task="classification")
print(time.perf_counter() - started)
"""


class Release:
    """A copy of a package, compiled as an installation would be."""

    def __init__(self, package: Path, folder: Path) -> None:
        shutil.copytree(package, folder / "hpo")
        compileall.compile_dir(folder, quiet=1)
        self.folder = folder

    def python(self, *arguments: object) -> str:
        done = subprocess.run(
            [sys.executable, *map(str, arguments)],
            capture_output=True,
            text=True,
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": str(self.folder)},
        )
        if done.returncode:
            raise SystemExit(f"Failed: {arguments}\n{done.stderr}")
        return done.stdout

    def hpo(self, *arguments: object) -> str:
        return self.python("-m", "hpo", *arguments)


def headline(releases: list[Release], folder: Path, quick: bool) -> Iterator[list[Any]]:
    """Each figure for this release, then for the earlier one with the ratio of the two."""

    def row(name: str, values: list[float]) -> list[Any]:
        return [name, *values, *(values[0] / value for value in values[1:])]

    def printed(code: str, *arguments: object) -> list[float]:
        return [float(release.python("-c", code, *arguments)) for release in releases]

    small, wide, rounds = folder / "small.csv", folder / "wide.csv", 2 if quick else 5
    cases.table(200).to_csv(small, index=False)
    cases.table(300, numbers=40, categories=40).to_csv(wide, index=False)
    for release in releases:
        release.hpo("tune", small, "--out", "run")
    tunes = [lambda r=r: r.hpo("tune", small) for r in releases]
    yield row("`hpo tune`, 200 rows, seconds", best_times(tunes, rounds))
    predicts = [lambda r=r: r.hpo("predict", "run", small) for r in releases]
    floor = [lambda: releases[0].python("-c", "import pandas")]
    *seconds, pandas = best_times(predicts + floor, 2 * rounds)
    yield row("`hpo predict`, 200 rows, seconds", seconds)
    yield row("the same, to `import pandas`", [own / pandas for own in seconds])
    yield row("one row of 80 mixed columns, ms", [1e3 * own for own in printed(ONE_ROW, wide)])
    few, rows = (10, 500) if quick else (50, 2_500)
    before, after = (printed(CLASSES, count, rows) for count in (few, 10 * few))
    yield row(f"{few} classes in {rows:,} rows, seconds", before)
    yield row(f"{10 * few} classes, seconds", after)
    yield row("ten times the classes", [a / b for a, b in zip(after, before, strict=True)])


def growth(
    chosen: dict[str, cases.Case], release: Release, folder: Path, rows: int
) -> Iterator[list[Any]]:
    """A first, untimed call takes the imports out of the figures of Python's features."""
    for name, case in chosen.items():
        sizes = (rows, 10 * rows) if name.startswith("hpo ") else (rows + 1, rows, 10 * rows)
        seconds = []
        for size in sizes:
            work = case(cases.Bench(size, Path(tempfile.mkdtemp(dir=folder)), release.hpo))
            seconds.append(timed(work)[0])
        small, large = seconds[-2:]
        yield [name, 1e3 * small, 1e3 * large, large / small]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="smaller inputs and fewer rounds")
    parser.add_argument("--release", type=Path, metavar="FOLDER")
    parser.add_argument("--only", metavar="WORD", help="only the features with WORD in their name")
    arguments = parser.parse_args()
    packages = [Path(hpo.__file__).parent]
    if arguments.release:
        packages.append(arguments.release / "hpo")
        if not packages[1].is_dir():
            parser.error(f"{arguments.release} holds no folder hpo.")
    chosen = {name: case for name, case in cases.CASES.items() if (arguments.only or "") in name}
    rows, started = 60 if arguments.quick else 120, time.perf_counter()
    warnings.simplefilter("ignore")
    print_machine()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        releases = [Release(package, folder / str(i)) for i, package in enumerate(packages)]
        if arguments.release or not arguments.only:
            header = ["", "now", *(["earlier", "ratio"] if arguments.release else [])]
            print_table("Small jobs", header, headline(releases, folder, arguments.quick))
        header = ["feature", f"ms at size {rows}", f"at {10 * rows:,}", "ratio"]
        print_table("Ten times the input", header, growth(chosen, releases[0], folder, rows))
    print(f"{time.perf_counter() - started:.0f} s in all")


if __name__ == "__main__":
    main()
