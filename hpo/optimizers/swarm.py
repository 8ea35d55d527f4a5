"""The swarm and the loop that every form of PSO shares. A form only says what pulls the swarm."""

import math
from collections.abc import Generator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from hpo.optimizers.population import population_size, scatter
from hpo.optimizers.settings import Settings, real, whole
from hpo.search.optimizer import CubeOptimizer, CubeSteps
from hpo.search.space import Mask, Space


class Pull(NamedTuple):
    """The weights of a particle's velocity, of its own best point and of the swarm's."""

    inertia: float
    c1: float
    c2: float


class Swarm:
    """Particles in the unit cube. Losses are only ever compared."""

    def __init__(
        self, count: int, space: Space, max_speed: float, rng: np.random.Generator
    ) -> None:
        self.rng = rng
        self.masks = [(space.columns[n], d) for n, d in space.items() if isinstance(d, Mask)]
        self.max_speed = np.full(space.size, max_speed)
        for columns, _ in self.masks:  # in or out is one decision, and should take a move or two
            self.max_speed[columns] = max(max_speed, 0.5)
        self.position = scatter(count, space.size, rng)
        self.velocity = rng.uniform(-self.max_speed, self.max_speed, self.position.shape)
        self.best_position = self.position.copy()
        self.best_loss = np.full(count, np.inf)

    @property
    def leader(self) -> int:
        return int(self.best_loss.argmin())

    def record(self, losses: np.ndarray) -> None:
        # A tie moves the memory too: no particle is held back by a plateau or by a failed start.
        better = losses <= self.best_loss
        self.best_position[better] = self.position[better]
        self.best_loss[better] = losses[better]

    def move(self, pull: Pull) -> None:
        own, social = self.rng.random((2, *self.position.shape))
        velocity = (
            pull.inertia * self.velocity
            + pull.c1 * own * (self.best_position - self.position)
            + pull.c2 * social * (self.best_position[self.leader] - self.position)
        ).clip(-self.max_speed, self.max_speed)
        target = self.position + velocity
        self.position = target.clip(0, 1)
        # A wall stops a particle, so that it can be the answer, and turns it back at half speed.
        self.velocity = np.where(self.position == target, velocity, -velocity / 2)

    def flip(self, flips: float) -> None:
        """Switch a few things of each mask: one that every particle has dropped can come back."""
        for columns, mask in self.masks:
            unit = self.position[:, columns]
            chosen = self.rng.random(unit.shape) < flips / max(mask.size, 10)
            on = unit[chosen] > mask.threshold
            unit[chosen] = self.rng.uniform(
                np.where(on, 0, mask.threshold), np.where(on, mask.threshold, 1)
            )


@dataclass(frozen=True)
class SwarmOptimizer(Settings, CubeOptimizer):
    """`max_speed` is a share of each range. `patience` iterations without gain end the flight."""

    swarm_type: ClassVar[type[Swarm]] = Swarm
    particles: int | None = whole(None, 2)
    max_speed: float = real(0.15, 0.001, 1)
    patience: int | None = whole(None, 1)
    flips: float = real(1.0, 0, 1000)

    def pull(self, swarm: Swarm, progress: float) -> Pull:
        """The weights of the next move. `progress` is 0 on the first move and 1 on the last."""
        raise NotImplementedError

    def search(self, space: Space, budget: int, rng: np.random.Generator) -> CubeSteps:
        yield from self.fly(space, budget, rng)

    def fly(
        self, space: Space, budget: int, rng: np.random.Generator
    ) -> Generator[np.ndarray, np.ndarray, Swarm]:
        count = population_size(self.particles, budget)
        moves = math.ceil(budget / count) - 1
        swarm = self.swarm_type(count, space, self.max_speed, rng)
        swarm.record((yield swarm.position))
        stalled = 0
        for progress in np.linspace(1, 0, moves)[::-1]:
            lowest = swarm.best_loss.min()
            if np.isfinite(lowest):
                swarm.move(self.pull(swarm, progress))
                swarm.flip(self.flips)
            else:  # every trial has failed so far, so there is nothing to fly towards
                swarm.position = scatter(count, space.size, rng)
            swarm.record((yield swarm.position))
            stalled = stalled + 1 if np.isfinite(lowest) and swarm.best_loss.min() == lowest else 0
            if stalled == self.patience:
                break
        return swarm
