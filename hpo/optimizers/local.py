"""The base of the local methods, which restart elsewhere until the budget is spent."""

from dataclasses import dataclass

import numpy as np

from hpo.optimizers.population import choose_population_size, evaluate_first_points
from hpo.optimizers.settings import Settings, declare_real
from hpo.search.optimizer import CubeOptimizer, CubeSteps
from hpo.search.space import Space


@dataclass(frozen=True)
class LocalOptimizer(Settings, CubeOptimizer):
    """A series of descents, whose steps shrink from `step` to `tolerance`.

    Both settings are shares of each range.
    """

    takes_trials = "best"
    keeps_first_budget = True
    step: float = declare_real(0.25, minimum=0.001, maximum=0.5)
    tolerance: float = declare_real(1e-4, minimum=1e-12, maximum=0.1)

    def descend(
        self, space: Space, point: np.ndarray, loss: float, rng: np.random.Generator
    ) -> CubeSteps:
        """Yield the batches of one descent from `point`, of shape (n_dims,), which has `loss`."""
        raise NotImplementedError

    def search(self, space: Space, budget: int, rng: np.random.Generator) -> CubeSteps:
        n_first_points = choose_population_size(None, budget)
        while True:
            # Starting from the best of a few points keeps a descent off the plateaus.
            points, losses = yield from evaluate_first_points(n_first_points, space.size, rng)
            yield from self.descend(space, points[losses.argmin()], losses.min(), rng)
