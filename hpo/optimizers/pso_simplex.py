"""A hybrid in which a swarm finds the basin, and Nelder-Mead descends into it."""

from dataclasses import dataclass

import numpy as np

from hpo.optimizers.pso import PSO
from hpo.optimizers.settings import declare_real
from hpo.optimizers.simplex import Simplex
from hpo.search.optimizer import CubeSteps
from hpo.search.space import Space


@dataclass(frozen=True)
class SimplexPSO(PSO):
    """PSO, followed by a descent from each particle's best point, the best first.

    The swarm gets `swarm_share` of the budget, or less if its patience ends. `step` is the size of
    each first simplex, as a share of each range.
    """

    name = "pso-simplex"
    takes_trials = "best"
    keeps_first_budget = True
    swarm_share: float = declare_real(0.6, minimum=0.01, maximum=1)
    step: float = declare_real(0.05, minimum=0.001, maximum=0.5)

    def search(self, space: Space, budget: int, rng: np.random.Generator) -> CubeSteps:
        swarm_budget = max(1, round(budget * self.swarm_share))
        swarm = yield from self._run_swarm(space, swarm_budget, rng)
        simplex = Simplex(step=self.step)
        for particle in swarm.best_loss.argsort(kind="stable"):
            start = swarm.best_position[particle]
            yield from simplex.descend(space, start, swarm.best_loss[particle], rng)
        # Whatever budget is left goes to descents from new points.
        yield from simplex.search(space, budget, rng)
