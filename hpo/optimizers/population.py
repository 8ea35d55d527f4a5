"""What population methods share: their size, their first points, and ranks in place of losses."""

import math
from collections.abc import Generator

import numpy as np

from hpo.search.space import Choice, Integer, Mask, Space

FEW = 10  # an integer range with at most this many values is searched like a choice


def population_size(chosen: int | None, budget: int, least: int = 2) -> int:
    """By default about √budget, at most 50, leaving ten generations where `least` allows."""
    return max(least, min(chosen or min(math.isqrt(budget), budget // 10, 50), budget))


def scatter(count: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """A Latin hypercube: along every coordinate, one point in each of `count` equal slices."""
    slices = rng.permuted(np.tile(np.arange(count)[:, None], size), axis=0)
    return (slices + rng.random((count, size))) / count


def first_points(
    count: int,
    size: int,
    rng: np.random.Generator,
    low: np.ndarray | float = 0.0,
    high: np.ndarray | float = 1.0,
) -> Generator[np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """Scatter points until a batch holds a success. Return that batch and its losses."""
    while True:
        points = low + (high - low) * scatter(count, size, rng)
        losses = yield points
        if np.isfinite(losses).any():
            return points, losses


def ranks(losses: np.ndarray) -> np.ndarray:
    """0 for the lowest loss, 1 for the next and so on: finite, and equal where the losses are."""
    return np.unique(losses, return_inverse=True)[1].astype(float)


def cell_edges(space: Space) -> dict[int, np.ndarray]:
    """For each coordinate that stands for a few values, the edges of those values' cells."""
    edges: dict[int, np.ndarray] = {}
    for name, dimension in space.items():
        columns = space.columns[name]
        if isinstance(dimension, Mask):
            off_and_on = np.array([0, dimension.threshold, 1])
            edges |= dict.fromkeys(range(columns.start, columns.stop), off_and_on)
        elif isinstance(dimension, Choice) and len(dimension.options) > 1:
            edges[columns.start] = np.linspace(0, 1, len(dimension.options) + 1)
        elif isinstance(dimension, Integer) and dimension.high - dimension.low < FEW:
            edges[columns.start] = np.linspace(0, 1, int(dimension.high - dimension.low) + 2)
    return edges


def other_cells(edges: np.ndarray, position: float) -> np.ndarray:
    """The centres of the cells that `position` is not in."""
    return np.delete((edges[:-1] + edges[1:]) / 2, np.searchsorted(edges[1:-1], position))
