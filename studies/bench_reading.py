"""Reading a clean CSV file against pandas.read_csv, and the memory that reading to predict takes.

python -m studies.bench_reading [--megabytes 100] [--repeats 3] [--predict-rows 1000000]
"""

import argparse
import multiprocessing
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from hpo.data.reading.load import load_dataset
from hpo.data.reading.new_rows import read_rows
from hpo.data.schema import Schema

FEATURES = 20
BYTES_A_ROW = 192


def write_table(path: Path, rows: int) -> None:
    """Normal numbers with six decimals, and a class."""
    rng = np.random.default_rng(0)
    with path.open("w") as file:
        print(*(f"f{j}" for j in range(FEATURES)), "label", sep=",", file=file)
        for start in range(0, rows, 50_000):
            X = rng.normal(size=(min(50_000, rows - start), FEATURES))
            np.savetxt(file, np.c_[X, X[:, 0] > 0], ["%.6f"] * FEATURES + ["%d"], ",")


def write_wide_table(path: Path) -> None:
    """100 rows of 20,000 such numbers, as from a microarray."""
    X = np.random.default_rng(0).normal(size=(100, 20_000)).round(6)
    pd.DataFrame(X).add_prefix("g").assign(label=np.arange(100) % 2).to_csv(path, index=False)


def seconds(read: Callable[[Path], object], path: Path) -> float:
    started = time.perf_counter()
    read(path)
    return time.perf_counter() - started


def print_times(name: str, path: Path, repeats: int) -> None:
    pairs = [(seconds(load_dataset, path), seconds(pd.read_csv, path)) for _ in range(repeats)]
    ours, theirs = np.min(pairs, axis=0)
    size = path.stat().st_size / 1e6
    print(f"| {name} | {size:.0f} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} |")


def encode_all(training: Path, path: Path) -> None:
    dataset = load_dataset(training)
    schema = Schema.learn(dataset.X)
    for rows in read_rows(path, schema, dataset.layout):
        schema.encode(rows.X)


def peak_megabytes(training: Path, path: Path) -> float:
    """The largest resident size of a fresh process that encodes the file, sampled every 5 ms."""
    child = multiprocessing.get_context("spawn").Process(target=encode_all, args=(training, path))
    child.start()
    process, peak = psutil.Process(child.pid), 0
    while child.is_alive():
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.005)
    if child.exitcode:
        raise SystemExit("Reading the rows failed.")
    return peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=float, default=100)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--predict-rows", type=int, default=1_000_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path, training = Path(folder, "table.csv"), Path(folder, "training.csv")
        write_table(path, int(arguments.megabytes * 1e6 / BYTES_A_ROW))
        print("| table | MB | hpo, s | pandas.read_csv, s | ratio |\n|---|---:|---:|---:|---:|")
        print_times(f"{FEATURES} columns", path, arguments.repeats)
        write_wide_table(path)
        print_times("100 x 20,000", path, arguments.repeats)
        write_table(training, 200)
        write_table(path, arguments.predict_rows)
        peak = peak_megabytes(training, path)
        print(f"\nReading {arguments.predict_rows:,} rows to predict: {peak:.0f} MB at the peak.")


if __name__ == "__main__":
    main()
