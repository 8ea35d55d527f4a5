"""PSO whose inertia and learning factors follow how the swarm is spread around its leader."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from hpo.optimizers.settings import real
from hpo.optimizers.swarm import Pull, Swarm, SwarmOptimizer


@dataclass(frozen=True)
class AdaptivePSO(SwarmOptimizer):
    """A swarm gathered round its leader slows down and follows it; a scattered one explores.

    With the spread f from 0 to 1, the inertia is 1 / (1 + 1.5 exp(−2.6 f)), from 0.4 to 0.9.
    c1 rises with f from `c_low` to `c_high`, and c2 falls from `c_high` to `c_low`.
    """

    name = "pso-adaptive"
    c_low: float = real(1.5, 0, 10)
    c_high: float = real(2.0, 0, 10)

    def pull(self, swarm: Swarm, progress: float) -> Pull:
        spread = _spread(swarm)
        shift = (self.c_high - self.c_low) * spread
        inertia = 1 / (1 + 1.5 * math.exp(-2.6 * spread))
        return Pull(inertia, self.c_low + shift, self.c_high - shift)


def _spread(swarm: Swarm) -> float:
    """0 where the leader is the most central particle, and 1 where it is the most remote."""
    remoteness = cdist(swarm.position, swarm.position).sum(axis=1)
    span = np.ptp(remoteness)
    return float((remoteness[swarm.leader] - remoteness.min()) / span) if span else 0.0
