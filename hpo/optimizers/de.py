"""Differential evolution (DE/best/1/bin), from pymoo."""

from dataclasses import dataclass

import numpy as np
from pymoo.algorithms.soo.nonconvex import de

from hpo.optimizers.evolution import evolve
from hpo.optimizers.population import first_points, population_size
from hpo.optimizers.settings import Settings, real, whole
from hpo.search.optimizer import CubeOptimizer, CubeSteps
from hpo.search.space import Space


@dataclass(frozen=True)
class DE(Settings, CubeOptimizer):
    """`weight` is the literature's F, and `crossover` its CR."""

    name = "de"
    population: int | None = whole(None, 4)
    weight: float = real(0.6, 0.01, 2)
    crossover: float = real(0.7, 0, 1)

    def search(self, space: Space, budget: int, rng: np.random.Generator) -> CubeSteps:
        count = population_size(self.population, budget, least=4)
        points, losses = yield from first_points(count, space.size, rng)
        algorithm = de.DE(count, sampling=points, F=self.weight, CR=self.crossover, output=None)
        yield from evolve(algorithm, losses, rng)
