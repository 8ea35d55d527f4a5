"""Particle swarm optimization with an inertia that falls linearly over the run."""

from dataclasses import dataclass

from hpo.optimizers.settings import declare_real
from hpo.optimizers.swarm import Swarm, SwarmOptimizer, VelocityWeights


@dataclass(frozen=True)
class PSO(SwarmOptimizer):
    """Particle swarm optimization, with an inertia that falls linearly over the run.

    In each move, a particle at x with velocity v takes the velocity
    ``inertia * v + c1 * r1 * (its own best - x) + c2 * r2 * (the swarm's best - x)``, where r1 and
    r2 are uniform from 0 to 1. Pass the object as `optimizer` to `hpo.tune`, `hpo.minimize` or
    `hpo.SearchCV`, or among the `optimizers` of `hpo.compare`.

    Parameters
    ----------
    particles : int or None, default=None
        The size of the swarm, at least 2. By default it is the square root of the budget, but at
        most 50 and at most a tenth of the budget.
    max_speed : float, default=0.15
        The longest move along a range, as a share of that range. Along a feature mask it is at
        least 0.5.
    patience : int or None, default=None
        End the search after this many iterations without a better loss. By default the whole
        budget is used.
    flips : float, default=1.0
        The mean number of columns that a particle switches at random in each move, in a feature
        mask of ten or more columns.
    inertia_start : float, default=0.9
        The share of its velocity that a particle keeps on the first move.
    inertia_end : float, default=0.4
        The share of its velocity that a particle keeps on the last move.
    c1 : float, default=1.8
        How strongly a particle is pulled towards its own best point.
    c2 : float, default=1.8
        How strongly a particle is pulled towards the swarm's best point.

    Attributes
    ----------
    name : str
        "pso", by which results and reports call the optimizer.

    Examples
    --------
    >>> import hpo
    >>> def loss(params):
    ...     return (params["x"] - 0.3) ** 2
    >>> space = {"x": hpo.Uniform(0, 1)}
    >>> result = hpo.minimize(loss, space, optimizer=hpo.PSO(particles=10), budget=100)
    >>> round(result.best_params["x"], 1)
    0.3
    """

    name = "pso"
    inertia_start: float = declare_real(0.9, minimum=0, maximum=2)
    inertia_end: float = declare_real(0.4, minimum=0, maximum=2)
    c1: float = declare_real(1.8, minimum=0, maximum=10)
    c2: float = declare_real(1.8, minimum=0, maximum=10)

    def _compute_weights(self, swarm: Swarm, progress: float) -> VelocityWeights:
        inertia = self.inertia_start * (1 - progress) + self.inertia_end * progress
        return VelocityWeights(inertia=inertia, c1=self.c1, c2=self.c2)
