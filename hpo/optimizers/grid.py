"""Grid search: the largest complete grid that fits the budget."""

import math
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpo.core.errors import InputError
from hpo.optimizers.population import FEW
from hpo.optimizers.settings import Settings
from hpo.search.objective import Proposal
from hpo.search.optimizer import Run, StepRun, Steps
from hpo.search.space import Choice, Dimension, Integer, Mask, Params, Space, Uniform

Levels = dict[str, int]  # how many values each parameter takes


@dataclass(frozen=True)
class Grid(Settings):
    """Every option of a choice, and evenly spaced values from end to end of each range."""

    name = "grid"

    def start(self, space: Space, budget: int, seed: int) -> Run:
        for name, dimension in space.items():
            if isinstance(dimension, Mask):
                raise InputError(
                    f"A grid cannot search the subsets of {name}. Use the optimizer ga or pso."
                )
        return StepRun(_batches(space, _levels(space, budget)))


def _levels(space: Space, budget: int) -> Levels:
    """Complete the choices, then the short integer ranges; the other ranges share the rest."""
    levels = {name: len(d.options) if isinstance(d, Choice) else 1 for name, d in space.items()}
    if (needed := _count(space, levels)) > budget:
        raise InputError(
            f"A grid over these choices needs {needed} trials, and the budget is {budget}. "
            "Raise the budget, or use another optimizer."
        )
    most = {
        name: int(d.high - d.low) + 1 if isinstance(d, Integer) else budget
        for name, d in space.items()
        if isinstance(d, Uniform)
    }
    short = {name: n for name, n in most.items() if isinstance(space[name], Integer) and n <= FEW}
    if _count(space, levels | short) <= budget:
        levels |= short

    def raised(level: int, names: Iterable[str]) -> Levels:
        return levels | {name: max(levels[name], min(level, most[name])) for name in names}

    even = bisect_right(range(1, budget + 1), budget, key=lambda n: _count(space, raised(n, most)))
    levels = raised(even, most)
    for name in most:
        if _count(space, finer := raised(even + 1, [name])) <= budget:
            levels = finer
    return levels


def _count(space: Space, levels: Levels) -> int:
    """The size of a grid. Only the parameters that others depend on are spelled out."""
    parents = {when.parent for when in space.conditions.values()}
    others = [name for name in space if name not in parents]
    return sum(
        math.prod(levels[name] for name in others if _exists(space, name, branch))
        for branch in _points(space, {name: levels[name] for name in space if name in parents})
    )


def _points(space: Space, levels: Levels) -> list[Params]:
    points: list[Params] = [{}]
    for name, count in levels.items():
        entries = [{name: value} for value in _values(space[name], count)]
        points = [
            point | entry
            for point in points
            for entry in (entries if _exists(space, name, point) else [{}])
        ]
    return points


def _exists(space: Space, name: str, point: Params) -> bool:
    return name not in space.conditions or name in space.active(point | {name: None})


def _values(dimension: Dimension, count: int) -> list[Any]:
    if isinstance(dimension, Choice):
        return list(dimension.options)
    unit = np.linspace(0, 1, count) if count > 1 else np.array([0.5])
    return dimension.decode(unit[:, None])


def _batches(space: Space, levels: Levels) -> Steps:
    """Two whole runs of the first real parameter a batch: an objective may solve a run at once."""
    reals = (n for n, d in space.items() if isinstance(d, Uniform) and not isinstance(d, Integer))
    first = next(reals, None)
    runs: dict[str, list[Proposal]] = {}
    for point in _points(space, levels):
        rest = repr([item for item in point.items() if item[0] != first])
        runs.setdefault(rest, []).append(Proposal(point))
    size = FEW if first is None else 2 * levels[first]
    batch: list[Proposal] = []
    for run in runs.values():
        if len(batch) + len(run) > size:
            yield batch
            batch = []
        batch += run
    yield batch
