"""The loop that runs one of pymoo's algorithms by ask and tell."""

import numpy as np
from pymoo.core.algorithm import Algorithm
from pymoo.core.problem import Problem
from pymoo.core.termination import NoTermination

from hpo.optimizers.population import draw_seed
from hpo.search.optimizer import CubeSteps


def evolve(algorithm: Algorithm, first_losses: np.ndarray, rng: np.random.Generator) -> CubeSteps:
    """Yield one generation after another, each of shape (population size, n_dims).

    The first generation is the algorithm's `sampling`. It has already been evaluated, with
    `first_losses` as the result, so it is not yielded.
    """
    n_dims = algorithm.initialization.sampling.shape[1]
    unit_cube = Problem(n_var=n_dims, n_obj=1, xl=0.0, xu=1.0)
    algorithm.setup(unit_cube, termination=NoTermination(), seed=draw_seed(rng))
    generation = algorithm.ask()
    losses = first_losses
    while True:
        algorithm.tell(generation.set("F", losses[:, None]))
        generation = algorithm.ask()
        losses = yield generation.get("X")
