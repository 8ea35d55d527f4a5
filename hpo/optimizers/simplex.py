"""The Nelder-Mead simplex, with Gao and Han's coefficients, which also suit many dimensions."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from hpo.optimizers.local import LocalOptimizer
from hpo.search.optimizer import CubeSteps
from hpo.search.space import Space


@dataclass(frozen=True)
class Simplex(LocalOptimizer):
    """A descent also ends when all its vertices tie, since it then has no direction."""

    name = "simplex"

    def descend(
        self, space: Space, point: np.ndarray, loss: float, rng: np.random.Generator
    ) -> CubeSteps:
        corners = point + np.diag(np.where(point < 0.5, self.step, -self.step))
        vertices, losses = np.vstack([point, corners]), np.append(loss, (yield corners))
        while np.ptp(vertices, axis=0).max() > self.tolerance and losses.min() < losses.max():
            order = losses.argsort(kind="stable")
            vertices, losses = vertices[order], losses[order]
            yield from _step(vertices, losses)


def _step(vertices: np.ndarray, losses: np.ndarray) -> CubeSteps:
    """Replace the worst of the sorted vertices, in place, or shrink all towards the best."""
    n = max(2, vertices.shape[1])
    centre = vertices[:-1].mean(axis=0)

    def probe(factor: float) -> Generator[np.ndarray, np.ndarray, tuple[np.ndarray, float]]:
        # A vertex may lie outside the cube, and is judged by its mirror image. Clipping it
        # instead would flatten the simplex against the wall for good.
        vertex = centre + factor * (centre - vertices[-1])
        return vertex, (yield _mirrored(vertex[None]))[0]

    vertex, loss = yield from probe(1)
    if loss < losses[0]:
        further = yield from probe(1 + 2 / n)
        vertex, loss = further if further[1] < loss else (vertex, loss)
    elif loss >= losses[-2]:
        to_beat, side = (loss, 1) if loss < losses[-1] else (losses[-1], -1)
        vertex, loss = yield from probe(side * (0.75 - 0.5 / n))
        if loss >= to_beat:
            vertices[1:] = vertices[0] + (1 - 1 / n) * (vertices[1:] - vertices[0])
            losses[1:] = yield _mirrored(vertices[1:])
            return
    vertices[-1], losses[-1] = vertex, loss


def _mirrored(points: np.ndarray) -> np.ndarray:
    return np.abs(points - 2 * np.round(points / 2))
