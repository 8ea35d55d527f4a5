"""Differential evolution (DE/best/1/bin), from pymoo."""

from dataclasses import dataclass

import numpy as np
from pymoo.algorithms.soo.nonconvex import de

from hpo.optimizers.evolution import evolve
from hpo.optimizers.population import choose_population_size, evaluate_first_points
from hpo.optimizers.settings import Settings, declare_integer, declare_real
from hpo.search.optimizer import CubeOptimizer, CubeSteps
from hpo.search.space import Space

# A child comes from its parent, the best member, and the difference of two further members.
_MIN_POPULATION = 4


@dataclass(frozen=True)
class DE(Settings, CubeOptimizer):
    """Differential evolution. `weight` is the literature's F, and `crossover` is its CR."""

    name = "de"
    takes_trials = "best"
    population: int | None = declare_integer(None, minimum=_MIN_POPULATION)
    weight: float = declare_real(0.6, minimum=0.01, maximum=2)
    crossover: float = declare_real(0.7, minimum=0, maximum=1)

    def search(self, space: Space, budget: int, rng: np.random.Generator) -> CubeSteps:
        population_size = choose_population_size(self.population, budget, _MIN_POPULATION)
        points, losses = yield from evaluate_first_points(population_size, space.size, rng)
        algorithm = de.DE(
            population_size, sampling=points, F=self.weight, CR=self.crossover, output=None
        )
        yield from evolve(algorithm, losses, rng)
