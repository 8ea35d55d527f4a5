"""CMA-ES, from the cmaes library, started again elsewhere whenever it has converged."""

from dataclasses import dataclass

import numpy as np
from cmaes import CMA

from hpo.optimizers.population import first_points, population_size, ranks
from hpo.optimizers.settings import Settings, real, whole
from hpo.search.optimizer import CubeOptimizer, CubeSteps
from hpo.search.space import Space


@dataclass(frozen=True)
class CMAES(Settings, CubeOptimizer):
    """`step` is the first standard deviation, as a share of each range."""

    name = "cmaes"
    population: int | None = whole(None, 4)
    step: float = real(0.2, 0.001, 1)

    def search(self, space: Space, budget: int, rng: np.random.Generator) -> CubeSteps:
        usual = min(4 + int(3 * np.log(space.size)), population_size(None, budget))
        count = population_size(self.population or usual, budget, least=4)
        while True:
            points, losses = yield from first_points(population_size(None, budget), space.size, rng)
            strategy = CMA(
                points[losses.argmin()],
                self.step,
                bounds=np.tile([0.0, 1.0], (space.size, 1)),
                n_max_resampling=5,  # then it clips; in many dimensions most draws fall outside
                seed=int(rng.integers(2**32)),
                population_size=count,
            )
            yield from _converge(strategy)


def _converge(strategy: CMA) -> CubeSteps:
    while True:
        points = np.array([strategy.ask() for _ in range(strategy.population_size)])
        losses = yield points
        # The library takes losses within 1e-12 of each other for a reason to stop: give it ranks.
        strategy.tell(list(zip(points, ranks(losses), strict=True)))
        if np.ptp(points, axis=0).max() < 1e-7 or strategy.should_stop():
            return
