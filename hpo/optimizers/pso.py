"""Particle swarm optimization with an inertia that falls linearly over the run."""

from dataclasses import dataclass

from hpo.optimizers.settings import real
from hpo.optimizers.swarm import Pull, Swarm, SwarmOptimizer


@dataclass(frozen=True)
class PSO(SwarmOptimizer):
    """`c1` pulls a particle to its own best point, and `c2` to the swarm's."""

    name = "pso"
    inertia_start: float = real(0.9, 0, 2)
    inertia_end: float = real(0.4, 0, 2)
    c1: float = real(1.8, 0, 10)
    c2: float = real(1.8, 0, 10)

    def pull(self, swarm: Swarm, progress: float) -> Pull:
        inertia = self.inertia_start * (1 - progress) + self.inertia_end * progress
        return Pull(inertia, self.c1, self.c2)
