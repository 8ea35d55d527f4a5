"""gp against TPE and Optuna's GPSampler, all at their defaults. `studies.bench_optimizers` runs it.

A surface is the LSSVM's cross-validated loss over its default ranges of C and sigma, on a sample of
a table. The target is the median over the seeds of TPE's best value in 50 trials. An optimizer
reaches it at the first trial at which its own median does.

A proposal's time is CPU time on one thread, while the optimizer minimises a shifted Rosenbrock
function. It is the median of the ten proposals that follow 50, or 200, random trials.
"""

import time
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import optuna
import torch
from optuna.distributions import BaseDistribution, FloatDistribution

import hpo
from hpo.core.threads import limit_blas_threads
from hpo.optimizers import make_optimizer
from hpo.optimizers.gp import GP
from hpo.search.dimensions import is_log_scale
from hpo.search.functions import StandardFunction
from hpo.search.objective import Objective
from hpo.search.optimizer import Optimizer, Run, StepRun, Steps
from hpo.search.proposer import KnownTrials
from hpo.search.study import run_study
from hpo.search.workers import Workers
from studies.harness import Table, print_machine, print_table

ROWS = 400
BUDGET = 50
TIMED_PROPOSALS = 10


class OptunaGP:
    """Optuna's GPSampler, for a space of real parameters."""

    def start(self, space: hpo.Space, budget: int, seed: int) -> Run:
        return self.start_from(space, budget, seed, ())

    def start_from(self, space: hpo.Space, budget: int, seed: int, known: KnownTrials) -> Run:
        return StepRun(self._generate_trials(space, seed, known))

    def _generate_trials(self, space: hpo.Space, seed: int, known: KnownTrials) -> Steps:
        ranges: dict[str, BaseDistribution] = {
            name: FloatDistribution(dimension.low, dimension.high, log=is_log_scale(dimension))
            for name, dimension in space.items()
            if isinstance(dimension, hpo.Uniform)
        }
        study = optuna.create_study(sampler=optuna.samplers.GPSampler(seed=seed))
        study.add_trials(
            optuna.trial.create_trial(
                params=proposal.params, distributions=ranges, value=evaluation.selection
            )
            for proposal, evaluation in known
        )
        while True:
            trial = study.ask(ranges)
            [evaluation] = yield [hpo.Proposal(trial.params)]
            study.tell(trial, evaluation.selection)


def compute_median_curve(objective: Objective, optimizer: Optimizer, seeds: int) -> np.ndarray:
    """Return the median over the seeds of the best value after each trial."""
    runs = [run_study(objective, optimizer, BUDGET, seed, Workers(1)) for seed in range(seeds)]
    return np.median([[trial.best_so_far for trial in run.trials] for run in runs], axis=0)


def count_trials_to(target: float, curve: np.ndarray) -> float:
    is_reached = curve <= target * (1 + 1e-9)  # Equal error rates may differ by rounding.
    return float(is_reached.argmax() + 1) if is_reached.any() else np.inf


def format_count(count: float) -> str:
    return f"{count:g}" if count <= BUDGET else f"over {BUDGET}"


def measure_surfaces(paths: Sequence[Path], seeds: int) -> Iterator[list[str]]:
    counts = []
    for table in map(Table.read, paths):
        split = table.split(0, ROWS)
        objective = hpo.CrossValidation(split.X, split.y)
        optimizers = (make_optimizer("tpe"), GP(), OptunaGP())
        tpe, *curves = (compute_median_curve(objective, method, seeds) for method in optimizers)
        counts.append([count_trials_to(tpe[-1], curve) for curve in curves])
        values = [f"{curve[-1]:.5g}" for curve in (tpe, *curves)]
        yield [table.name, *map(format_count, counts[-1]), *values]
    yield ["median", *map(format_count, np.median(counts, axis=0)), "", "", ""]


def time_proposals(dimensions: int, n_trials: int) -> list[object]:
    objective = StandardFunction("rosenbrock", dimensions)
    history = run_study(objective, make_optimizer("random"), n_trials, 0)
    known = [(trial.proposal, trial.evaluation) for trial in history.trials]
    milliseconds = []
    for optimizer in (GP(), OptunaGP()):
        run = optimizer.start_from(objective.space, 2 * n_trials, 0, known)
        seconds = []
        for _ in range(TIMED_PROPOSALS):
            evaluations = objective.evaluate(run.ask(), Workers(1))
            started = time.process_time()
            run.tell(evaluations)  # This computes the next proposal.
            seconds.append(time.process_time() - started)
        milliseconds.append(1000 * float(np.median(seconds)))
    return [dimensions, n_trials, *milliseconds, milliseconds[1] / milliseconds[0]]


def compare_on_tables(paths: Sequence[Path], seeds: int) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore", UserWarning)  # Notes on the tables would break up the output.
    torch.set_num_threads(1)
    print_machine()
    with limit_blas_threads(1):
        print_table(
            "Milliseconds for a proposal",
            ["parameters", "trials", "`gp`", "GPSampler", "ratio"],
            (time_proposals(dimensions, n) for dimensions in (2, 6) for n in (50, 200)),
        )
        print_table(
            f"Trials to reach TPE's value at {BUDGET}, and the values at {BUDGET}; {seeds} seeds",
            ["table", "`gp`", "GPSampler", "TPE's value", "`gp`'s", "GPSampler's"],
            measure_surfaces(paths, seeds),
        )
