"""What local methods share: they start again elsewhere until the budget is spent."""

from dataclasses import dataclass

import numpy as np

from hpo.optimizers.population import first_points, population_size
from hpo.optimizers.settings import Settings, real
from hpo.search.optimizer import CubeOptimizer, CubeSteps
from hpo.search.space import Space


@dataclass(frozen=True)
class LocalOptimizer(Settings, CubeOptimizer):
    """A descent's steps shrink from `step` to `tolerance`, both as shares of each range."""

    step: float = real(0.25, 0.001, 0.5)
    tolerance: float = real(1e-4, 1e-12, 0.1)

    def descend(
        self, space: Space, point: np.ndarray, loss: float, rng: np.random.Generator
    ) -> CubeSteps:
        raise NotImplementedError

    def search(self, space: Space, budget: int, rng: np.random.Generator) -> CubeSteps:
        while True:  # starting from the best of a few points keeps a descent off the plateaus
            points, losses = yield from first_points(population_size(None, budget), space.size, rng)
            yield from self.descend(space, points[losses.argmin()], losses.min(), rng)
