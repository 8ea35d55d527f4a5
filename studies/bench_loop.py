"""What the study loop costs a trial: pso on a free objective, with the journal on.

python -m studies.bench_loop [--budgets 10000 100000] [--repeats 3]
"""

import argparse
import tempfile
import time
from pathlib import Path

from hpo.optimizers import make_optimizer
from hpo.search.dimensions import LogUniform
from hpo.search.identity import Identity
from hpo.search.journal import open_journal
from hpo.search.objective import FunctionObjective
from hpo.search.study import run_study

SPACE = {"C": LogUniform(1e-2, 1e6), "sigma": LogUniform(1e-2, 1e2)}


def measure(budget: int) -> tuple[float, float]:
    """Milliseconds a trial, and the share of trials that were repeats and so cost less."""
    # A loss without any trend keeps the swarm from settling on one point that the cache answers.
    objective = FunctionObjective(lambda params: (params["C"] + params["sigma"]) * 1e6 % 1, SPACE)
    optimizer = make_optimizer("pso")
    with (
        tempfile.TemporaryDirectory() as folder,
        open_journal(Path(folder, "journal.jsonl"), Identity({})) as journal,
    ):
        started = time.perf_counter()
        trials = run_study(objective, optimizer, budget, 0, journal=journal).trials
        seconds = time.perf_counter() - started
    return 1000 * seconds / len(trials), sum(trial.cached for trial in trials) / len(trials)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--budgets", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print("| trials | ms a trial, best run | against the first row | repeated points |")
    print("|---:|---:|---:|---:|")
    first = None
    for budget in arguments.budgets:
        cost, cached = min(measure(budget) for _ in range(arguments.repeats))
        first = first or cost
        print(f"| {budget:,} | {cost:.4f} | {cost / first:.2f} | {cached:.0%} |")


if __name__ == "__main__":
    main()
