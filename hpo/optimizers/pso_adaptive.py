"""PSO whose inertia and learning factors follow how the swarm is spread around its leader."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from hpo.optimizers.settings import declare_real
from hpo.optimizers.swarm import Swarm, SwarmOptimizer, VelocityWeights

# With these coefficients, the logistic curve of the inertia runs from 0.4 at a spread of 0 to 0.9
# at a spread of 1. That is the range which plain PSO covers over a run.
_INERTIA_SCALE = 1.5
_INERTIA_SLOPE = 2.6


@dataclass(frozen=True)
class AdaptivePSO(SwarmOptimizer):
    """A swarm that slows down and follows its leader when gathered, and explores when scattered.

    With the spread f from 0 to 1, the inertia is 1 / (1 + 1.5 exp(−2.6 f)), from 0.4 to 0.9.
    c1 rises with f from `c_low` to `c_high`, and c2 falls from `c_high` to `c_low`.
    """

    name = "pso-adaptive"
    c_low: float = declare_real(1.5, minimum=0, maximum=10)
    c_high: float = declare_real(2.0, minimum=0, maximum=10)

    def _compute_weights(self, swarm: Swarm, progress: float) -> VelocityWeights:
        spread = _measure_spread(swarm)
        shift = (self.c_high - self.c_low) * spread
        inertia = 1 / (1 + _INERTIA_SCALE * math.exp(-_INERTIA_SLOPE * spread))
        return VelocityWeights(inertia=inertia, c1=self.c_low + shift, c2=self.c_high - shift)


def _measure_spread(swarm: Swarm) -> float:
    """Return a number from 0, if the leader is the most central particle, to 1, if the least."""
    total_distances = cdist(swarm.position, swarm.position).sum(axis=1)
    span = np.ptp(total_distances)
    if not span:
        return 0.0
    return float((total_distances[swarm.leader] - total_distances.min()) / span)
