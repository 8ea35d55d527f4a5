"""The peak memory and the time of `hpo predict` on a large generated CSV file.

python -m studies.bench_predict [--rows 1000000] [--training-rows 2000]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from studies.bench_reading import FEATURES, write_table


def measured(*command: object) -> tuple[float, float]:
    """A Python process's seconds, and its largest resident size in MB as the system recorded it."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"Failed: {command}")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - started, usage.ru_maxrss * unit / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--training-rows", type=int, default=2_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        training, new, run, out = (Path(folder, name) for name in ("a.csv", "b.csv", "run", "out"))
        write_table(training, arguments.training_rows)
        write_table(new, arguments.rows)
        fixed = ("--param", "C=10", "--param", "sigma=5", "--test-size", 0)
        measured("-m", "hpo", "tune", training, *fixed, "--out", run)
        read = "import sys, pandas; pandas.read_csv(sys.argv[1])"
        peer = measured("-c", read, new)
        ours = measured("-m", "hpo", "predict", run, new, "--out", out)
        if out.read_bytes().count(b"\n") != arguments.rows + 1:
            raise SystemExit("The output lacks rows.")
        print(f"{arguments.rows:,} rows of {FEATURES} features, {new.stat().st_size / 1e6:.0f} MB")
    print("\n| | seconds | peak MB | peak, to pandas' |\n|---|---:|---:|---:|")
    for name, (seconds, peak) in {"hpo predict": ours, "pandas.read_csv alone": peer}.items():
        print(f"| {name} | {seconds:.1f} | {peak:.0f} | {peak / peer[1]:.2f} |")


if __name__ == "__main__":
    main()
