"""Random search: the yardstick for every other optimizer."""

from dataclasses import dataclass

import numpy as np

from hpo.optimizers.settings import Settings, declare_integer
from hpo.search.optimizer import CubeOptimizer, CubeSteps
from hpo.search.space import Space


@dataclass(frozen=True)
class RandomSearch(Settings, CubeOptimizer):
    """A search by independent uniform points. `batch` changes only how they are grouped."""

    name = "random"
    batch: int = declare_integer(10, minimum=1)

    def search(self, space: Space, budget: int, rng: np.random.Generator) -> CubeSteps:
        while True:
            yield rng.random((min(self.batch, budget), space.size))
