"""A genetic algorithm, from pymoo: tournaments, simulated binary crossover, the fittest survive."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pymoo.algorithms.soo.nonconvex import ga
from pymoo.operators.crossover.sbx import SBX
from pymoo.operators.mutation.pm import PM

from hpo.optimizers.evolution import evolve
from hpo.optimizers.population import cell_edges, first_points, other_cells, population_size
from hpo.optimizers.settings import Settings, real, whole
from hpo.search.optimizer import CubeOptimizer, CubeSteps
from hpo.search.space import Space


@dataclass(frozen=True)
class GA(Settings, CubeOptimizer):
    """`crossover` is the chance that two parents mix; `mutations` is the mean number a child."""

    name = "ga"
    population: int | None = whole(None, 2)
    crossover: float = real(0.9, 0, 1)
    mutations: float = real(1.0, 0, 1000)

    def search(self, space: Space, budget: int, rng: np.random.Generator) -> CubeSteps:
        count = population_size(self.population, budget)
        points, losses = yield from first_points(count, space.size, rng)
        algorithm = ga.GA(
            count,
            sampling=points,
            crossover=SBX(prob=self.crossover, eta=5),
            mutation=_Mutation(space, min(1, self.mutations / space.size)),
            eliminate_duplicates=False,  # the study does not compute a point twice
            output=None,
        )
        yield from evolve(algorithm, losses, rng)


class _Mutation(PM):
    """Polynomial mutation, whose small steps seldom leave a cell: choices jump to another."""

    def __init__(self, space: Space, rate: float) -> None:
        super().__init__(prob=1.0, eta=10, prob_var=rate, at_least_once=True)
        self.edges = cell_edges(space)

    def _do(self, problem: Any, X: np.ndarray, *, random_state: Any, **_: Any) -> np.ndarray:
        children = super()._do(problem, X, random_state=random_state)
        for row, axis in np.argwhere(children != X).tolist():
            if axis in self.edges:
                cells = other_cells(self.edges[axis], X[row, axis])
                children[row, axis] = random_state.choice(cells)
        return children
