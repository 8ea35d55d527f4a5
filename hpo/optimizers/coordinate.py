"""Coordinate search: one parameter at a time, with the others held at their best so far."""

from dataclasses import dataclass

import numpy as np

from hpo.optimizers.local import LocalOptimizer
from hpo.optimizers.population import find_bin_edges, list_other_bins
from hpo.search.optimizer import CubeSteps
from hpo.search.space import Space

# A step grows after a gain, to follow a long slope, and shrinks otherwise. The product of the two
# factors is below 1, so the step still shrinks where gains and failures alternate.
_STEP_GROWTH = 1.5
_STEP_SHRINKAGE = 0.5


@dataclass(frozen=True)
class Coordinate(LocalOptimizer):
    """A search that tries a range one step to either side, and a choice at every other option.

    Each coordinate has its own step, which grows by half after a gain and otherwise halves.
    """

    name = "coordinate"

    def descend(
        self, space: Space, point: np.ndarray, loss: float, rng: np.random.Generator
    ) -> CubeSteps:
        bin_edges = find_bin_edges(space)
        steps = np.full(space.size, self.step)
        steps[list(bin_edges)] = 0  # A discrete coordinate has no step that needs to shrink.
        improved = True
        while improved or steps.max() > self.tolerance:
            improved = False
            for axis in rng.permutation(space.size).tolist():
                position = point[axis]
                if axis in bin_edges:
                    positions = list_other_bins(bin_edges[axis], position)
                else:
                    positions = np.clip([position - steps[axis], position + steps[axis]], 0, 1)
                candidates = np.tile(point, (len(positions), 1))
                candidates[:, axis] = positions
                losses = yield candidates
                if losses.min() < loss:
                    point = candidates[losses.argmin()]
                    loss = losses.min()
                    improved = True
                    steps[axis] = min(self.step, _STEP_GROWTH * steps[axis])
                else:
                    steps[axis] *= _STEP_SHRINKAGE
