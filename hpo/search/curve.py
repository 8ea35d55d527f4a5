"""A search's best value so far, and the search of a test function that keeps nothing else.

A test function costs a microsecond a point. Naming, caching and journalling each of its millions
of trials would cost a hundred times that, and gigabytes.
"""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, Self

import numpy as np

from hpo.core.errors import InputError
from hpo.search.functions import BenchmarkFunction
from hpo.search.history import History
from hpo.search.journal import Journal, Record
from hpo.search.optimizer import BoxOptimizer, CubeOptimizer, Optimizer, check_points, start_search
from hpo.search.space import Params
from hpo.search.study import run_study

# Times are rounded to microseconds, which keeps a stored curve short.
_SECONDS_DECIMALS = 6


class Curve(NamedTuple):
    """A convergence curve, as a step function.

    After `trials[i]` trials and `seconds[i]` seconds, the best value was `values[i]`, and it stayed
    so until the next entry. `first_batch` is the size of the first batch, which is the population.
    """

    trials: list[int]
    seconds: list[float]
    values: list[float]
    first_batch: int

    @classmethod
    def from_history(cls, history: History) -> Self:
        """Build the curve that has an entry for every trial of the history."""
        trials = history.trials
        return cls(
            trials=[trial.number + 1 for trial in trials],
            seconds=[trial.elapsed for trial in trials],
            values=[trial.best_so_far for trial in trials],
            first_batch=sum(trial.batch == 0 for trial in trials),
        )

    def keep_gains(self) -> Self:
        """Return the same step function with only the entries that gained, and the last."""
        previous = [math.nan, *self.values]
        last = len(self.values) - 1
        kept = [
            index
            for index, value in enumerate(self.values)
            if index == last or not (math.isnan(value) or value == previous[index])
        ]
        return self._replace(
            trials=[self.trials[index] for index in kept],
            seconds=[self.seconds[index] for index in kept],
            values=[self.values[index] for index in kept],
        )


def minimize_test_function(
    function: BenchmarkFunction,
    optimizer: Optimizer,
    budget: int,
    seed: int,
    earlier_budgets: Sequence[int] = (),
) -> tuple[Curve, Params]:
    """Minimise a test function by the trials of `run_study`, and return its curve and best point.

    An optimizer that works on arrays bypasses the study loop, unless it has its own `start`. A run
    that has ended under `earlier_budgets` needs the loop too: it makes those trials again, and goes
    on from them.
    """
    standard_starts = (CubeOptimizer.start, BoxOptimizer.start)
    if isinstance(optimizer, CubeOptimizer) and type(optimizer).start in standard_starts:
        optimizer = optimizer.for_test_functions()
        if not earlier_budgets:
            return _minimize_on_arrays(function, optimizer, budget, seed)
    budgets = [*earlier_budgets, budget]
    records: list[Record] = []
    journal = Journal(records, records.append) if earlier_budgets else None
    for n_trials in budgets:
        history = run_study(
            function, optimizer, n_trials, seed, journal=journal, first_budget=budgets[0]
        )
        if history.status != "finished":
            raise KeyboardInterrupt
    assert history.best is not None
    return Curve.from_history(history).keep_gains(), history.best.params


def _minimize_on_arrays(
    function: BenchmarkFunction, optimizer: CubeOptimizer, budget: int, seed: int
) -> tuple[Curve, Params]:
    """Search without a history. The curve has an entry for each trial that gained, and the end."""
    space = function.space
    low, high = space.bounds
    yields_unit_points = not isinstance(optimizer, BoxOptimizer)
    trials: list[int] = []
    seconds: list[float] = []
    best_values: list[float] = []
    n_trials = 0
    first_batch = 0
    best_value = math.inf
    best_point = low
    started = time.perf_counter()
    search = start_search(optimizer, space, budget, seed)
    with suppress(StopIteration):
        proposed = next(search)
        while True:
            points = check_points(proposed, space)[: budget - n_trials]
            if not len(points):
                break
            if yields_unit_points:
                unit = points.clip(0, 1)
                points = low * (1 - unit) + high * unit
            points = points.clip(low, high)
            values = function.evaluate_points(points)
            for row in np.flatnonzero(values < best_value).tolist():
                if values[row] < best_value:  # An earlier row may have lowered it.
                    best_value = float(values[row])
                    best_point = points[row]
                    trials.append(n_trials + row + 1)
                    seconds.append(round(time.perf_counter() - started, _SECONDS_DECIMALS))
                    best_values.append(best_value)
            if not n_trials:
                first_batch = len(points)
            n_trials += len(points)
            if n_trials == budget:
                break
            proposed = search.send(values)
    if not n_trials:
        raise InputError("The search ended before its first trial. Have it yield some points.")
    if not best_values:
        raise InputError(
            "No trial gave a finite value. Check the function and its bounds, or use fewer "
            "dimensions."
        )
    curve = Curve(
        trials=[*trials, n_trials],
        seconds=[*seconds, time.perf_counter() - started],
        values=[*best_values, best_value],
        first_batch=first_batch,
    )
    return curve, dict(zip(space, best_point.tolist(), strict=True))
