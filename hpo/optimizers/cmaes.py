"""CMA-ES from the cmaes library, restarted elsewhere whenever it has converged."""

from dataclasses import dataclass

import numpy as np
from cmaes import CMA

from hpo.optimizers.population import (
    choose_population_size,
    draw_seed,
    evaluate_first_points,
    rank_losses,
)
from hpo.optimizers.settings import Settings, declare_integer, declare_real
from hpo.search.optimizer import CubeOptimizer, CubeSteps
from hpo.search.space import Space

# The method recombines the better half of a generation, which must hold at least two points.
_MIN_POPULATION = 4
# The library redraws a point outside the cube this often, and then clips it. In many dimensions
# most draws fall outside, so more attempts would only cost time.
_MAX_RESAMPLING = 5
# A generation that spans less than this share of every range has converged. A smaller value
# refines the optimum further, and leaves fewer trials for restarts.
_CONVERGED_SPAN = 1e-7


@dataclass(frozen=True)
class CMAES(Settings, CubeOptimizer):
    """The evolution strategy that adapts its covariance matrix.

    `step` is the first standard deviation, as a share of each range.
    """

    name = "cmaes"
    takes_trials = "best"
    keeps_first_budget = True
    population: int | None = declare_integer(None, minimum=_MIN_POPULATION)
    step: float = declare_real(0.2, minimum=0.001, maximum=1)

    def search(self, space: Space, budget: int, rng: np.random.Generator) -> CubeSteps:
        n_first_points = choose_population_size(None, budget)
        textbook_size = 4 + int(3 * np.log(space.size))
        requested_size = self.population or min(textbook_size, n_first_points)
        population_size = choose_population_size(requested_size, budget, _MIN_POPULATION)
        while True:
            points, losses = yield from evaluate_first_points(n_first_points, space.size, rng)
            strategy = CMA(
                mean=points[losses.argmin()],
                sigma=self.step,
                bounds=np.tile([0.0, 1.0], (space.size, 1)),
                n_max_resampling=_MAX_RESAMPLING,
                seed=draw_seed(rng),
                population_size=population_size,
            )
            yield from _run_until_converged(strategy)


def _run_until_converged(strategy: CMA) -> CubeSteps:
    while True:
        points = np.array([strategy.ask() for _ in range(strategy.population_size)])
        losses = yield points
        # The library stops once the losses lie within 1e-12 of each other, so it is given ranks.
        strategy.tell(list(zip(points, rank_losses(losses), strict=True)))
        if np.ptp(points, axis=0).max() < _CONVERGED_SPAN or strategy.should_stop():
            return
