"""A batch study with --jobs 2 against one worker on one thread, each as a whole process.

python -m studies.bench_batch [STUDY.toml] [--jobs 2]

The times hold start-up and the report, so a study of a few seconds gains nothing.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

STUDY = """
data = ["sklearn:breast_cancer", "sklearn:digits"]
optimizers = ["pso", "tpe", "grid", "random"]
budget = 100
repeats = 20
max_rows = 600
"""
ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def measure(study: Path, jobs: int, out: Path) -> tuple[float, pd.DataFrame]:
    command = [sys.executable, "-c", "from hpo.cli.app import main; main()", "run", str(study)]
    command += ["--jobs", str(jobs), "--out", str(out)]
    environment = dict(os.environ) | (ONE_THREAD if jobs == 1 else {})
    started = time.perf_counter()
    subprocess.run(command, check=True, env=environment, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started, pd.read_csv(out / "runs.csv", dtype=str)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", type=Path, nargs="?")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "study.toml").write_text(STUDY)
        study = options.study or Path(folder, "study.toml")
        serial = measure(study, 1, Path(folder, "serial"))
        parallel = measure(study, options.jobs, Path(folder, "parallel"))
    print("| jobs | seconds | seconds inside the runs, summed | speed-up |\n|---:|---:|---:|---:|")
    for jobs, (seconds, runs) in ((1, serial), (options.jobs, parallel)):
        inside = runs["seconds"].astype(float).sum()
        print(f"| {jobs} | {seconds:.1f} | {inside:.1f} | {serial[0] / seconds:.2f} |")
    same = serial[1].drop(columns="seconds").equals(parallel[1].drop(columns="seconds"))
    print(
        f"\nruns.csv, {len(runs)} runs, apart from seconds: {'the same' if same else 'DIFFERENT'}"
    )
    return int(not same)


if __name__ == "__main__":
    sys.exit(main())
