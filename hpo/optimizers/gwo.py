"""The grey wolf optimizer: the pack closes in on the three best points so far."""

import math
from dataclasses import dataclass

import numpy as np

from hpo.optimizers.population import first_points, population_size
from hpo.optimizers.settings import Settings, whole
from hpo.search.optimizer import BoxOptimizer, CubeOptimizer, CubeSteps
from hpo.search.space import Space


@dataclass(frozen=True)
class GreyWolf(Settings, CubeOptimizer):
    """A wolf at x goes to the mean over the leaders of `leader − A |C leader − x|`.

    A is uniform within ±a, where a falls from 2 towards 0 over the run, and C from 0 to 2.
    """

    name = "gwo"
    population: int | None = whole(None, 3)

    def for_test_functions(self) -> CubeOptimizer:
        return _RealGreyWolf(self.population)

    def search(self, space: Space, budget: int, rng: np.random.Generator) -> CubeSteps:
        low, high = space.bounds if isinstance(self, BoxOptimizer) else (0.0, 1.0)
        count, centre = population_size(self.population, budget, least=3), (low + high) / 2
        wolves, losses = yield from first_points(count, space.size, rng, low, high)
        known = wolves
        for a in np.linspace(2, 0, math.ceil(budget / count), endpoint=False):
            best = losses.argsort(kind="stable")[:3]
            known, losses = known[best], losses[best]
            # The rule depends on the origin. At the centre, it favours neither end.
            leaders = known[np.isfinite(losses), None] - centre
            A, C = rng.random((2, len(leaders), *wolves.shape))
            reach = a * (2 * A - 1) * np.abs(2 * C * leaders - (wolves - centre))
            wolves = (centre + (leaders - reach).mean(axis=0)).clip(low, high)
            known, losses = np.vstack([known, wolves]), np.append(losses, (yield wolves))


class _RealGreyWolf(GreyWolf, BoxOptimizer):
    """The same moves with every digit: the cube would round the pack onto a centred optimum."""
