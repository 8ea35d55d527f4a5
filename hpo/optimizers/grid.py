"""Grid search: the largest complete grid that fits the budget."""

import math
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from hpo.core.errors import InputError
from hpo.optimizers.population import MAX_SHORT_RANGE
from hpo.optimizers.settings import Settings
from hpo.search.dimensions import Choice, Dimension, Integer, Mask, Uniform
from hpo.search.objective import Proposal
from hpo.search.optimizer import Run, StepRun, Steps
from hpo.search.proposer import KnownTrials
from hpo.search.replay import make_cache_key
from hpo.search.space import Params, Space

# A grid's levels say how many values each parameter takes.
Levels = dict[str, int]

# A larger batch keeps more workers busy, and a smaller one reaches the journal sooner. A batch
# holds this many sweeps of a real parameter or, if the space has none, this many points.
_SWEEPS_PER_BATCH = 2
_POINTS_PER_BATCH = 10


@dataclass(frozen=True)
class Grid(Settings):
    """A grid over every option of each choice, and evenly spaced values across each range."""

    name = "grid"

    def start(self, space: Space, budget: int, seed: int) -> Run:
        return self.start_from(space, budget, seed, known=())

    def start_from(self, space: Space, budget: int, seed: int, known: KnownTrials) -> Run:
        """Start on the largest grid whose new points fit into the rest of the budget."""
        for name, dimension in space.items():
            if isinstance(dimension, Mask):
                raise InputError(
                    f"A grid cannot search the subsets of {name}. Use the optimizer ga or pso."
                )
        known_keys = {make_cache_key(proposal) for proposal, _ in known}
        n_coarsest = _count_points(space, _list_coarsest_levels(space))
        max_size = budget
        while True:
            levels = _choose_levels(space, max_size)
            grid = _list_points(space, levels)
            new = [point for point in grid if make_cache_key(Proposal(point)) not in known_keys]
            n_excess = len(known) + len(new) - budget
            if n_excess <= 0 or len(grid) == n_coarsest:
                return StepRun(_generate_batches(space, levels, new))
            max_size = max(len(grid) - n_excess, n_coarsest)


def _list_coarsest_levels(space: Space) -> Levels:
    """Return the levels with every option of each choice, and one value of each range."""
    return {
        name: len(dimension.options) if isinstance(dimension, Choice) else 1
        for name, dimension in space.items()
    }


def _choose_levels(space: Space, budget: int) -> Levels:
    """Return how many values each parameter takes in the largest grid within the budget.

    The choices are completed first, then the short integer ranges. The other ranges share the rest.
    """
    levels = _list_coarsest_levels(space)
    n_needed = _count_points(space, levels)
    if n_needed > budget:
        raise InputError(
            f"A grid over these choices needs {n_needed} trials, and the budget is {budget}. "
            "Raise the budget, or use another optimizer."
        )

    max_levels: Levels = {}
    short_ranges: Levels = {}
    for name, dimension in space.items():
        if isinstance(dimension, Integer):
            max_levels[name] = dimension.n_values
            if max_levels[name] <= MAX_SHORT_RANGE:
                short_ranges[name] = max_levels[name]
        elif isinstance(dimension, Uniform):
            max_levels[name] = budget
    if _count_points(space, levels | short_ranges) <= budget:
        levels |= short_ranges
    return _refine_ranges(space, levels, max_levels, budget)


def _refine_ranges(space: Space, levels: Levels, max_levels: Levels, budget: int) -> Levels:
    """Return `levels` with the ranges in `max_levels` as fine as the budget allows.

    All ranges are raised to a common level. Then each in turn gets one more value, if that fits.
    """

    def raise_to(level: int, names: Iterable[str]) -> Levels:
        return levels | {name: max(levels[name], min(level, max_levels[name])) for name in names}

    def count_points_at(level: int) -> int:
        return _count_points(space, raise_to(level, max_levels))

    common_level = bisect_right(range(1, budget + 1), budget, key=count_points_at)
    levels = raise_to(common_level, max_levels)
    for name in max_levels:
        finer_levels = raise_to(common_level + 1, [name])
        if _count_points(space, finer_levels) <= budget:
            levels = finer_levels
    return levels


def _count_points(space: Space, levels: Levels) -> int:
    """Return the size of a grid. Only the parameters that others depend on are enumerated."""
    parents = {condition.parent for condition in space.conditions.values()}
    parent_levels = {name: levels[name] for name in space if name in parents}
    leaves = [name for name in space if name not in parents]
    return sum(
        math.prod(levels[name] for name in leaves if _is_active(space, name, branch))
        for branch in _list_points(space, parent_levels)
    )


def _list_points(space: Space, levels: Levels) -> list[Params]:
    """Return every combination of the parameters in `levels`. The last one varies fastest."""
    points: list[Params] = [{}]
    for name, n_values in levels.items():
        values = _list_values(space[name], n_values)
        extended_points = []
        for point in points:
            if _is_active(space, name, point):
                extended_points += [point | {name: value} for value in values]
            else:
                extended_points.append(point)
        points = extended_points
    return points


def _is_active(space: Space, name: str, point: Params) -> bool:
    """Return whether the parameter `name` exists, given the values of its parents in `point`."""
    return name not in space.conditions or name in space.drop_inactive(point | {name: None})


def _list_values(dimension: Dimension, n_values: int) -> list[object]:
    """Return evenly spaced values from end to end. A single value lies in the middle."""
    if isinstance(dimension, Choice):
        return list(dimension.options)
    positions = np.linspace(0, 1, n_values) if n_values > 1 else np.array([0.5])
    values = dimension.decode(positions[:, None])
    if isinstance(dimension, Integer) and dimension.log:
        # The low values round to the same numbers, so each moves above the one before it.
        offsets = np.arange(n_values)
        values = (np.maximum.accumulate(np.array(values) - offsets) + offsets).tolist()
    return list(values)


def _generate_batches(space: Space, levels: Levels, points: list[Params]) -> Steps:
    """Yield the points in batches of whole sweeps, since an objective may solve a sweep at once.

    A sweep holds the points that differ only in the first real parameter.
    """
    real_names = (
        name
        for name, dimension in space.items()
        if isinstance(dimension, Uniform) and not isinstance(dimension, Integer)
    )
    swept_name = next(real_names, None)
    sweeps: dict[str, list[Proposal]] = {}
    for point in points:
        held_fixed = [(name, value) for name, value in point.items() if name != swept_name]
        sweeps.setdefault(repr(held_fixed), []).append(Proposal(point))

    batch_size = _POINTS_PER_BATCH if swept_name is None else _SWEEPS_PER_BATCH * levels[swept_name]
    batch: list[Proposal] = []
    for sweep in sweeps.values():
        if len(batch) + len(sweep) > batch_size:
            yield batch
            batch = []
        batch += sweep
    yield batch
