"""PSO with Clerc and Kennedy's constriction factor in place of an inertia schedule."""

import math
from dataclasses import dataclass

from hpo.core.errors import InputError
from hpo.optimizers.settings import declare_real
from hpo.optimizers.swarm import Swarm, SwarmOptimizer, VelocityWeights


@dataclass(frozen=True)
class ConstrictionPSO(SwarmOptimizer):
    """A swarm whose whole velocity is scaled by χ = 2 / (φ − 2 + √(φ² − 4φ)), where φ = c1 + c2.

    χ is real and below 1 only if φ exceeds 4.
    """

    name = "pso-constriction"
    c1: float = declare_real(2.05, minimum=0, maximum=10)
    c2: float = declare_real(2.05, minimum=0, maximum=10)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.c1 + self.c2 <= 4:
            raise InputError(
                f"Constriction needs c1 + c2 above 4, not {self.c1 + self.c2:g}. Raise one of them."
            )

    def _compute_weights(self, swarm: Swarm, progress: float) -> VelocityWeights:
        phi = self.c1 + self.c2
        chi = 2 / (phi - 2 + math.sqrt(phi**2 - 4 * phi))
        return VelocityWeights(inertia=chi, c1=chi * self.c1, c2=chi * self.c2)
