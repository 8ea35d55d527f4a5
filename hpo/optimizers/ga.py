"""A genetic algorithm from pymoo, with tournaments, simulated binary crossover and elitism."""

from dataclasses import dataclass

import numpy as np
from pymoo.algorithms.soo.nonconvex import ga
from pymoo.core.problem import Problem
from pymoo.operators.crossover.sbx import SBX
from pymoo.operators.mutation.pm import PM

from hpo.optimizers.evolution import evolve
from hpo.optimizers.population import (
    choose_population_size,
    evaluate_first_points,
    find_bin_edges,
    list_other_bins,
)
from hpo.optimizers.settings import Settings, declare_integer, declare_real
from hpo.search.optimizer import CubeOptimizer, CubeSteps
from hpo.search.space import Space

# These are the distribution indices of the two operators. A larger index keeps a child nearer to
# its parents, which refines more and explores less.
_CROSSOVER_ETA = 5
_MUTATION_ETA = 10


@dataclass(frozen=True)
class GA(Settings, CubeOptimizer):
    """A genetic algorithm.

    `crossover` is the probability that two parents mix, and `mutations` is the mean number of
    mutated coordinates in a child.
    """

    name = "ga"
    takes_trials = "best"
    population: int | None = declare_integer(None, minimum=2)
    crossover: float = declare_real(0.9, minimum=0, maximum=1)
    mutations: float = declare_real(1.0, minimum=0, maximum=1000)

    def search(self, space: Space, budget: int, rng: np.random.Generator) -> CubeSteps:
        population_size = choose_population_size(self.population, budget)
        points, losses = yield from evaluate_first_points(population_size, space.size, rng)
        algorithm = ga.GA(
            population_size,
            sampling=points,
            crossover=SBX(prob=self.crossover, eta=_CROSSOVER_ETA),
            mutation=_Mutation(space, rate=min(1, self.mutations / space.size)),
            eliminate_duplicates=False,  # The study never computes a point twice anyway.
            output=None,
        )
        yield from evolve(algorithm, losses, rng)


class _Mutation(PM):
    """Polynomial mutation, in which a discrete coordinate jumps to another of its values.

    The small steps of plain polynomial mutation would seldom leave a value's bin.
    """

    def __init__(self, space: Space, rate: float) -> None:
        super().__init__(prob=1.0, eta=_MUTATION_ETA, prob_var=rate, at_least_once=True)
        self.bin_edges = find_bin_edges(space)

    def _do(
        self, problem: Problem, X: np.ndarray, *, random_state: np.random.Generator, **_: object
    ) -> np.ndarray:
        """Return a mutated copy of `X`, which has shape (n_children, n_dims)."""
        children = super()._do(problem, X, random_state=random_state)
        for row, axis in np.argwhere(children != X).tolist():
            if axis in self.bin_edges:
                other_bins = list_other_bins(self.bin_edges[axis], X[row, axis])
                children[row, axis] = random_state.choice(other_bins)
        return children
