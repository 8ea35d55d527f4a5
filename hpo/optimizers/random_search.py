"""Random search: the yardstick for every other optimizer."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from hpo.optimizers.settings import Settings, whole
from hpo.search.optimizer import CubeOptimizer, Search
from hpo.search.space import Space


@dataclass(frozen=True)
class RandomSearch(Settings, CubeOptimizer):
    """Independent uniform points. `batch` changes how they are grouped, not where they lie."""

    name: ClassVar[str] = "random"
    batch: int = whole(10, 1)

    def search(self, space: Space, budget: int, rng: np.random.Generator) -> Search:
        while True:
            yield rng.random((min(self.batch, budget), space.size))
