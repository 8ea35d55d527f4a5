"""The pyswarms library's global-best PSO, driven through its backend, without its side effects."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType, SimpleNamespace
from typing import ClassVar

import numpy as np

from hpo.optimizers.pso import PSO
from hpo.optimizers.swarm import Pull, Swarm
from hpo.search.optimizer import CubeSteps
from hpo.search.space import Space


@contextmanager
def _logging_untouched() -> Iterator[None]:
    """Unless LOG_CFG names a file, pyswarms replaces the log handlers and writes report.log."""
    before = os.environ.get("LOG_CFG")
    os.environ["LOG_CFG"] = str(Path(__file__).with_name("quiet_logging.yaml"))
    try:
        yield
    finally:
        del os.environ["LOG_CFG"]
        if before is not None:
            os.environ["LOG_CFG"] = before


with _logging_untouched():
    from pyswarms import backend

    # Making a handler configures logging as well. These two keep no state, so runs share them.
    _CLAMP = backend.VelocityHandler("unmodified")
    _WALLS = backend.BoundaryHandler("nearest")


class _LibrarySwarm(Swarm):
    """A swarm whose memory, velocities and positions are all updated by pyswarms."""

    def record(self, losses: np.ndarray) -> None:
        self.best_position, self.best_loss = backend.compute_pbest(self._view(current_cost=losses))

    def move(self, pull: Pull) -> None:
        # The library draws from `np.random`. This copy of its function finds the run's generator
        # under that name, which leaves the global one alone even when runs share a process.
        velocity = FunctionType(
            backend.compute_velocity.__code__,
            backend.compute_velocity.__globals__ | {"np": SimpleNamespace(random=self.rng)},
        )
        view = self._view(options={"w": pull.inertia, "c1": pull.c1, "c2": pull.c2})
        self.velocity = velocity(view, (-self.max_speed, self.max_speed), _CLAMP, None)
        cube = np.zeros(view.dimensions), np.ones(view.dimensions)
        self.position = backend.compute_position(self._view(), cube, _WALLS)

    def _view(self, **more: object) -> backend.Swarm:
        return backend.Swarm(
            self.position,
            self.velocity,
            pbest_pos=self.best_position,
            pbest_cost=self.best_loss,
            best_pos=self.best_position[self.leader],
            **more,
        )


@dataclass(frozen=True)
class PySwarms(PSO):
    """The settings and inertia schedule of `pso`, with the library's steps."""

    name = "pyswarms"
    swarm_type: ClassVar[type[Swarm]] = _LibrarySwarm

    def search(self, space: Space, budget: int, rng: np.random.Generator) -> CubeSteps:
        # Random numbers of its own: with those of `pso`, it would repeat that run step for step.
        yield from self.fly(space, budget, rng.spawn(1)[0])
