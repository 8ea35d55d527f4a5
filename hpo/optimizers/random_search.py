"""Random search: the yardstick for every other optimizer."""

from dataclasses import dataclass

import numpy as np

from hpo.optimizers.settings import Settings, whole
from hpo.search.optimizer import CubeOptimizer, CubeSteps
from hpo.search.space import Space


@dataclass(frozen=True)
class RandomSearch(Settings, CubeOptimizer):
    """Independent uniform points. `batch` changes how they are grouped, not where they lie."""

    name = "random"
    batch: int = whole(10, 1)

    def search(self, space: Space, budget: int, rng: np.random.Generator) -> CubeSteps:
        while True:
            yield rng.random((min(self.batch, budget), space.size))
