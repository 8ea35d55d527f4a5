"""The swarm and the loop that every form of PSO shares. A form only supplies a move's weights."""

import math
from collections.abc import Generator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from hpo.optimizers.population import choose_population_size, sample_latin_hypercube
from hpo.optimizers.settings import Settings, declare_integer, declare_real
from hpo.search.dimensions import Mask
from hpo.search.optimizer import CubeOptimizer, CubeSteps
from hpo.search.space import Space

# The speed limit along a mask is at least this. Whether a column is in or out is one decision,
# which should take a move or two.
_MIN_MASK_SPEED = 0.5
# A shorter mask flips each entry as often as one of this size. Otherwise the random flips would
# change a large share of it in every move.
_MIN_MASK_SIZE = 10


class VelocityWeights(NamedTuple):
    """The weights of a particle's velocity, of its own best point and of the swarm's best point."""

    inertia: float
    c1: float
    c2: float


class Swarm:
    """Particles in the unit cube. Their losses are only ever compared with each other.

    `position`, `velocity` and `best_position` have shape (n_particles, n_dims). `best_loss` has
    shape (n_particles,), and `max_speed` has shape (n_dims,).
    """

    def __init__(
        self, n_particles: int, space: Space, max_speed: float, rng: np.random.Generator
    ) -> None:
        self.rng = rng
        self.masks = [
            (space.columns[name], dimension)
            for name, dimension in space.items()
            if isinstance(dimension, Mask)
        ]
        self.max_speed = np.full(space.size, max_speed)
        for columns, _ in self.masks:
            self.max_speed[columns] = max(max_speed, _MIN_MASK_SPEED)
        self.position = sample_latin_hypercube(n_particles, space.size, rng)
        self.velocity = rng.uniform(-self.max_speed, self.max_speed, self.position.shape)
        self.best_position = self.position.copy()
        self.best_loss = np.full(n_particles, np.inf)

    @property
    def leader(self) -> int:
        """The index of the particle that has found the lowest loss."""
        return int(self.best_loss.argmin())

    def record(self, losses: np.ndarray) -> None:
        """Update each particle's best point, given the losses at the current positions."""
        # A tie moves the best point too, so no particle is held back by a plateau or by a failed
        # start.
        improved = losses <= self.best_loss
        self.best_position[improved] = self.position[improved]
        self.best_loss[improved] = losses[improved]

    def move(self, weights: VelocityWeights) -> None:
        """Update every particle's velocity, and advance it by one step."""
        r1, r2 = self.rng.random((2, *self.position.shape))
        velocity = (
            weights.inertia * self.velocity
            + weights.c1 * r1 * (self.best_position - self.position)
            + weights.c2 * r2 * (self.best_position[self.leader] - self.position)
        ).clip(-self.max_speed, self.max_speed)
        target = self.position + velocity
        self.position = target.clip(0, 1)
        # A wall stops a particle, so that it can be the answer, and turns it back at half speed.
        self.velocity = np.where(self.position == target, velocity, -velocity / 2)

    def flip_mask_entries(self, mean_flips: float) -> None:
        """Switch a few entries of each mask, so that one that all particles dropped can return."""
        for columns, mask in self.masks:
            entries = self.position[:, columns]  # This is a view, so writing moves the particles.
            probability = mean_flips / max(mask.size, _MIN_MASK_SIZE)
            flipped = self.rng.random(entries.shape) < probability
            was_on = entries[flipped] > mask.threshold
            low = np.where(was_on, 0, mask.threshold)
            high = np.where(was_on, mask.threshold, 1)
            entries[flipped] = self.rng.uniform(low, high)


@dataclass(frozen=True)
class SwarmOptimizer(Settings, CubeOptimizer):
    """The base of every form of PSO. The docstring of `PSO` describes these settings."""

    swarm_type: ClassVar[type[Swarm]] = Swarm
    takes_trials = "all"
    particles: int | None = declare_integer(None, minimum=2)
    max_speed: float = declare_real(0.15, minimum=0.001, maximum=1)
    patience: int | None = declare_integer(None, minimum=1)
    flips: float = declare_real(1.0, minimum=0, maximum=1000)

    def search(self, space: Space, budget: int, rng: np.random.Generator) -> CubeSteps:
        """Yield the swarm's positions, one iteration at a time, and receive their losses.

        Parameters
        ----------
        space : Space
            The parameters to search.
        budget : int
            The number of trials, which sets the number of moves and the default size of the swarm.
        rng : numpy.random.Generator
            The source of every random draw.

        Returns
        -------
        generator
            It yields points in the unit cube, of shape (n_particles, space.size), and is sent
            their losses, of shape (n_particles,).
        """
        yield from self._run_swarm(space, budget, rng)

    def _compute_weights(self, swarm: Swarm, progress: float) -> VelocityWeights:
        """Return the weights of the next move. `progress` is 0 on the first and 1 on the last."""
        raise NotImplementedError

    def _run_swarm(
        self, space: Space, budget: int, rng: np.random.Generator
    ) -> Generator[np.ndarray, np.ndarray, Swarm]:
        """Yield positions until the budget or the patience ends, and return the final swarm."""
        n_particles = choose_population_size(self.particles, budget)
        n_moves = math.ceil(budget / n_particles) - 1
        swarm = self.swarm_type(n_particles, space, self.max_speed, rng)
        losses = yield swarm.position
        swarm.record(losses)
        n_stalled = 0
        # The range is built backwards so that a single move counts as the last one.
        for progress in np.linspace(1, 0, n_moves)[::-1]:
            previous_best = swarm.best_loss.min()
            has_succeeded = np.isfinite(previous_best)
            if has_succeeded:
                swarm.move(self._compute_weights(swarm, progress))
                swarm.flip_mask_entries(self.flips)
            else:
                # Every trial has failed so far, so there is nothing to fly towards.
                swarm.position = sample_latin_hypercube(n_particles, space.size, rng)
            losses = yield swarm.position
            swarm.record(losses)
            if has_succeeded and swarm.best_loss.min() == previous_best:
                n_stalled += 1
            else:
                n_stalled = 0
            if n_stalled == self.patience:
                break
        return swarm
