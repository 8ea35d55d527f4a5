"""What population methods share: their size, their first points, and ranks in place of losses."""

import math
from collections.abc import Generator

import numpy as np

from hpo.search.dimensions import Choice, Integer, Mask
from hpo.search.space import Space

# An integer range with at most this many values is searched like a choice. Trying each value then
# takes few trials, and a small step would seldom reach the next one.
MAX_SHORT_RANGE = 10
# A larger population explores more, and leaves fewer generations in which to converge. The default
# size leaves at least this many generations, and never exceeds this size.
MIN_GENERATIONS = 10
MAX_DEFAULT_POPULATION = 50


def choose_population_size(requested: int | None, budget: int, minimum: int = 2) -> int:
    """Return the `requested` size, or by default about √budget.

    The size never exceeds the budget, unless the method's own `minimum` does.
    """
    default = min(math.isqrt(budget), budget // MIN_GENERATIONS, MAX_DEFAULT_POPULATION)
    return max(minimum, min(requested or default, budget))


def sample_latin_hypercube(n_points: int, n_dims: int, rng: np.random.Generator) -> np.ndarray:
    """Return points in the unit cube, of shape (n_points, n_dims).

    Along every coordinate, one point lies in each of `n_points` equal slices.
    """
    slices = rng.permuted(np.tile(np.arange(n_points)[:, None], n_dims), axis=0)
    return (slices + rng.random((n_points, n_dims))) / n_points


def evaluate_first_points(
    n_points: int,
    n_dims: int,
    rng: np.random.Generator,
    low: np.ndarray | float = 0.0,
    high: np.ndarray | float = 1.0,
) -> Generator[np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """Yield Latin hypercubes between `low` and `high` until one holds a successful trial.

    Return that batch, of shape (n_points, n_dims), and its losses, of shape (n_points,).
    """
    while True:
        points = low + (high - low) * sample_latin_hypercube(n_points, n_dims, rng)
        losses = yield points
        if np.isfinite(losses).any():
            return points, losses


def draw_seed(rng: np.random.Generator) -> int:
    """Return a 32-bit seed for a library that keeps its own generator."""
    return int(rng.integers(2**32))


def rank_losses(losses: np.ndarray) -> np.ndarray:
    """Return 0 for the lowest loss, 1 for the next, and so on.

    The ranks are always finite, and equal losses share a rank.
    """
    _, ranks = np.unique(losses, return_inverse=True)
    return ranks.astype(float)


def find_bin_edges(space: Space) -> dict[int, np.ndarray]:
    """Return the edges of the bins along each discrete coordinate of the unit cube.

    A coordinate is discrete if it stands for a choice, a short integer range or an entry of a mask.
    Each of its values has one bin.
    """
    edges: dict[int, np.ndarray] = {}
    for name, dimension in space.items():
        columns = space.columns[name]
        if isinstance(dimension, Mask):
            off_and_on = np.array([0, dimension.threshold, 1])
            edges |= dict.fromkeys(range(columns.start, columns.stop), off_and_on)
        elif isinstance(dimension, Choice) and len(dimension.options) > 1:
            edges[columns.start] = np.linspace(0, 1, len(dimension.options) + 1)
        elif isinstance(dimension, Integer) and dimension.n_values <= MAX_SHORT_RANGE:
            edges[columns.start] = _find_integer_edges(dimension)
    return edges


def _find_integer_edges(dimension: Integer) -> np.ndarray:
    if not dimension.log:
        return np.linspace(0, 1, dimension.n_values + 1)
    extent = dimension.extent
    return np.array([extent.position(extent.low + i) for i in range(dimension.n_values + 1)])


def list_other_bins(edges: np.ndarray, position: float) -> np.ndarray:
    """Return the centres of the bins that `position` is not in."""
    centres = (edges[:-1] + edges[1:]) / 2
    current_bin = np.searchsorted(edges[1:-1], position)
    return np.delete(centres, current_bin)
