"""The whale optimization algorithm (Mirjalili and Lewis, 2016), in the space's own coordinates."""

import math
from dataclasses import dataclass

import numpy as np

from hpo.optimizers.population import first_points, population_size
from hpo.optimizers.settings import Settings, real, whole
from hpo.search.optimizer import BoxOptimizer, CubeSteps
from hpo.search.space import Space


@dataclass(frozen=True)
class Whale(Settings, BoxOptimizer):
    """Half of the whales spiral to the best point: `|best − x| exp(spiral·l) cos(2πl) + best`.

    The others go to `prey − A |C prey − x|`, where the prey is the best point if |A| < 1. Else it
    takes each coordinate from another random whale, as in the author's MATLAB demo. Each whale
    draws A within ±a, C from 0 to 2 and l from a/2 − 2 to 1. Over the run, a falls from 2 to 0.
    """

    name = "woa"
    population: int | None = whole(None, 2)
    spiral: float = real(1.0, 0, 10)

    def search(self, space: Space, budget: int, rng: np.random.Generator) -> CubeSteps:
        count, (low, high) = population_size(self.population, budget), space.bounds
        whales, losses = yield from first_points(count, space.size, rng, low, high)
        best, lowest = whales[losses.argmin()], losses.min()
        for a in np.linspace(2, 0, math.ceil(budget / count), endpoint=False):
            r1, r2, r3, p = rng.random((4, count, 1))
            A, C, turn = a * (2 * r1 - 1), 2 * r2, 1 - (3 - a / 2) * r3
            others = np.take_along_axis(whales, rng.integers(count, size=whales.shape), axis=0)
            prey = np.where(np.abs(A) < 1, best, others)
            encircling = prey - A * np.abs(C * prey - whales)
            spiral = np.abs(best - whales) * np.exp(self.spiral * turn) * np.cos(2 * np.pi * turn)
            whales = np.where(p < 0.5, encircling, best + spiral).clip(low, high)
            losses = yield whales
            if losses.min() < lowest:
                best, lowest = whales[losses.argmin()], losses.min()
