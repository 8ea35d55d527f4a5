"""A search's best value so far, and the search of a test function that keeps nothing else.

A test function costs a microsecond a point. Naming, caching and journalling each of its millions
of trials would cost a hundred times that, and gigabytes.
"""

import math
import time
from contextlib import suppress
from typing import NamedTuple, Self

from hpo.core.errors import InputError
from hpo.search.functions import StandardFunction
from hpo.search.history import History
from hpo.search.optimizer import BoxOptimizer, CubeOptimizer, Optimizer, begin, checked_points
from hpo.search.space import Params
from hpo.search.study import run_study


class Curve(NamedTuple):
    """After `trials[i]` trials and `seconds[i]`, the best value was `values[i]` until the next."""

    trials: list[int]
    seconds: list[float]
    values: list[float]
    first_batch: int  # its size, which is that of the population

    @classmethod
    def of(cls, history: History) -> Self:
        trials = history.trials
        return cls(
            [trial.number + 1 for trial in trials],
            [trial.elapsed for trial in trials],
            [trial.best_so_far for trial in trials],
            sum(trial.batch == 0 for trial in trials),
        )


def descend(
    function: StandardFunction, optimizer: Optimizer, budget: int, seed: int
) -> tuple[Curve, Params]:
    """The trials of `run_study`, kept only as the best of each batch that gained, and the last."""
    space, kind = function.space, type(optimizer)
    if not isinstance(optimizer, CubeOptimizer) or kind.start not in (
        CubeOptimizer.start,
        BoxOptimizer.start,
    ):
        history = run_study(function, optimizer, budget, seed)
        if history.status != "finished" or history.best is None:
            raise KeyboardInterrupt
        return Curve.of(history), history.best.params
    optimizer = optimizer.for_test_functions()
    (low, high), in_cube = space.bounds, not isinstance(optimizer, BoxOptimizer)
    started, steps = time.perf_counter(), []
    search = begin(optimizer, space, budget, seed)
    done, first, lowest, best = 0, 0, math.inf, low
    with suppress(StopIteration):
        proposed = next(search)
        while len(points := checked_points(proposed, space)[: budget - done]):
            if in_cube:
                unit = points.clip(0, 1)
                points = low * (1 - unit) + high * unit
            points = points.clip(low, high)
            values = function.values(points)
            if values[row := int(values.argmin())] < lowest:
                lowest, best = float(values[row]), points[row]
                steps.append((done + row + 1, round(time.perf_counter() - started, 6), lowest))
            done, first = done + len(points), first or len(points)
            if done == budget:
                break
            proposed = search.send(values)
    if not done:
        raise InputError("The search ended before its first trial. Have it yield some points.")
    if not steps:
        raise InputError("No trial gave a finite value. Use fewer dimensions, or more trials.")
    steps.append((done, time.perf_counter() - started, lowest))
    trials, seconds, bests = map(list, zip(*steps, strict=True))
    return Curve(trials, seconds, bests, first), dict(zip(space, best.tolist(), strict=True))
