"""Each optimizer against random search on test functions, and gp against its rivals on real tables.

    python -m studies.bench_optimizers --tables FILE.csv ... [--seeds 5]
    python -m studies.bench_optimizers [--seeds 10] [--case 2:100] [--case 10:300]

With tables, studies/gp_rivals.py says what is measured, and PyTorch is needed.

Without, a cell is the median best value over the seeds. It is bold where the optimizer beats
random search by a one-sided Mann-Whitney test at 5%, and in brackets where the median is worse.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.stats import mannwhitneyu

from hpo.optimizers import NAMES, make_optimizer
from hpo.search.functions import StandardFunction
from hpo.search.objective import Objective
from hpo.search.study import run_study

FUNCTIONS = ("sphere", "rosenbrock", "rastrigin", "ackley")


def best_values(name: str, objective: Objective, budget: int, seeds: int) -> list[float]:
    runs = (run_study(objective, make_optimizer(name), budget, seed) for seed in range(seeds))
    return [run.trials[-1].best_so_far for run in runs]


def cell(values: list[float], random: list[float]) -> str:
    text = f"{np.median(values):.3g}"
    if np.median(values) > np.median(random):
        return f"({text})"
    if len(set(values)) == 1:  # the seeds of a grid are one run, which is no sample to test
        return text
    return f"**{text}**" if mannwhitneyu(values, random, alternative="less").pvalue < 0.05 else text


def print_table(dimensions: int, budget: int, seeds: int, names: list[str]) -> None:
    objectives = [StandardFunction(name, dimensions) for name in FUNCTIONS]
    random = [best_values("random", objective, budget, seeds) for objective in objectives]
    print(f"{dimensions} dimensions, {budget} trials, {seeds} seeds:\n")
    print(f"| optimizer | {' | '.join(FUNCTIONS)} |\n|---|{'---:|' * len(FUNCTIONS)}")
    for name in sorted(names, key=lambda name: name != "random"):
        found = [best_values(name, objective, budget, seeds) for objective in objectives]
        print(f"| `{name}` | {' | '.join(map(cell, found, random))} |", flush=True)
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, help="10 by default, or 5 with tables")
    parser.add_argument("--tables", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--case", action="append", metavar="DIMENSIONS:BUDGET")
    parser.add_argument("--optimizers", nargs="+", default=list(NAMES))
    arguments = parser.parse_args()
    if arguments.tables:
        from studies.gp_rivals import compare_on_tables  # This loads PyTorch.

        compare_on_tables(arguments.tables, arguments.seeds or 5)
        return
    for case in arguments.case or ["2:100", "10:300"]:
        dimensions, budget = map(int, case.split(":"))
        print_table(dimensions, budget, arguments.seeds or 10, arguments.optimizers)


if __name__ == "__main__":
    main()
