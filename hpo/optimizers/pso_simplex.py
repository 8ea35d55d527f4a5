"""A swarm finds the basin, and Nelder-Mead descends into it."""

from dataclasses import dataclass

import numpy as np

from hpo.optimizers.pso import PSO
from hpo.optimizers.settings import real
from hpo.optimizers.simplex import Simplex
from hpo.search.optimizer import CubeSteps
from hpo.search.space import Space


@dataclass(frozen=True)
class SimplexPSO(PSO):
    """The swarm gets `swarm_share` of the budget, or less if its patience ends."""

    name = "pso-simplex"
    swarm_share: float = real(0.6, 0.01, 1)
    step: float = real(0.05, 0.001, 0.5)

    def search(self, space: Space, budget: int, rng: np.random.Generator) -> CubeSteps:
        swarm = yield from self.fly(space, max(1, round(budget * self.swarm_share)), rng)
        simplex = Simplex(step=self.step)
        for particle in swarm.best_loss.argsort(kind="stable"):
            yield from simplex.descend(
                space, swarm.best_position[particle], swarm.best_loss[particle], rng
            )
        yield from simplex.search(space, budget, rng)
