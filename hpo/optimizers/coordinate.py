"""Coordinate search: one parameter at a time, with the others held at their best so far."""

from dataclasses import dataclass

import numpy as np

from hpo.optimizers.local import LocalOptimizer
from hpo.optimizers.population import cell_edges, other_cells
from hpo.search.optimizer import CubeSteps
from hpo.search.space import Space


@dataclass(frozen=True)
class Coordinate(LocalOptimizer):
    """A range is tried a step to either side, and a choice at every other option.

    Each coordinate has its own step, which grows by half after a gain and otherwise halves.
    """

    name = "coordinate"

    def descend(
        self, space: Space, point: np.ndarray, loss: float, rng: np.random.Generator
    ) -> CubeSteps:
        edges = cell_edges(space)
        steps = np.full(space.size, self.step)
        steps[list(edges)] = 0
        moved = True
        while moved or steps.max() > self.tolerance:
            moved = False
            for axis in rng.permutation(space.size).tolist():
                if axis in edges:
                    line = other_cells(edges[axis], point[axis])
                else:
                    line = np.clip([point[axis] - steps[axis], point[axis] + steps[axis]], 0, 1)
                points = np.tile(point, (len(line), 1))
                points[:, axis] = line
                losses = yield points
                if losses.min() < loss:
                    point, loss, moved = points[losses.argmin()], losses.min(), True
                    steps[axis] = min(self.step, 1.5 * steps[axis])
                else:
                    steps[axis] /= 2
