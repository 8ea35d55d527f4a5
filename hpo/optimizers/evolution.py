"""Running one of pymoo's algorithms by ask and tell."""

import numpy as np
from pymoo.core.algorithm import Algorithm
from pymoo.core.problem import Problem
from pymoo.core.termination import NoTermination

from hpo.search.optimizer import CubeSteps


def evolve(algorithm: Algorithm, first_losses: np.ndarray, rng: np.random.Generator) -> CubeSteps:
    """Breed from the points that are the algorithm's `sampling`, which have `first_losses`."""
    problem = Problem(n_var=algorithm.initialization.sampling.shape[1], n_obj=1, xl=0.0, xu=1.0)
    algorithm.setup(problem, termination=NoTermination(), seed=int(rng.integers(2**32)))
    generation, losses = algorithm.ask(), first_losses
    while True:
        algorithm.tell(generation.set("F", losses[:, None]))
        generation = algorithm.ask()
        losses = yield generation.get("X")
