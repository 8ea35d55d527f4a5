"""The Nelder-Mead simplex, with Gao and Han's coefficients, which also suit many dimensions."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from hpo.optimizers.local import LocalOptimizer
from hpo.search.optimizer import CubeSteps
from hpo.search.space import Space


@dataclass(frozen=True)
class Simplex(LocalOptimizer):
    """Nelder-Mead. A descent also ends when all its vertices tie, as it then has no direction."""

    name = "simplex"

    def descend(
        self, space: Space, point: np.ndarray, loss: float, rng: np.random.Generator
    ) -> CubeSteps:
        # The first simplex reaches from the point towards the middle of the cube, along each axis.
        neighbours = point + np.diag(np.where(point < 0.5, self.step, -self.step))
        neighbour_losses = yield neighbours
        vertices = np.vstack([point, neighbours])
        losses = np.append(loss, neighbour_losses)
        while np.ptp(vertices, axis=0).max() > self.tolerance and losses.min() < losses.max():
            order = losses.argsort(kind="stable")
            vertices = vertices[order]
            losses = losses[order]
            yield from _update_simplex(vertices, losses)


def _update_simplex(vertices: np.ndarray, losses: np.ndarray) -> CubeSteps:
    """Replace the worst vertex, or shrink all vertices towards the best.

    `vertices` has shape (n_dims + 1, n_dims), and `losses` has shape (n_dims + 1,). Both are sorted
    from best to worst, and are changed in place.
    """
    # In one dimension the formulas would shrink the simplex to a point. At n = 2 they give the
    # classic coefficients.
    n = max(2, vertices.shape[1])
    reflection = 1
    expansion = 1 + 2 / n
    contraction = 0.75 - 0.5 / n
    shrinkage = 1 - 1 / n
    centroid = vertices[:-1].mean(axis=0)

    def try_vertex(factor: float) -> Generator[np.ndarray, np.ndarray, tuple[np.ndarray, float]]:
        """Return a point on the line from the worst vertex through the centroid, and its loss."""
        # A vertex may lie outside the cube, and is judged by its mirror image. Clipping it
        # instead would flatten the simplex against the wall for good.
        candidate = centroid + factor * (centroid - vertices[-1])
        candidate_losses = yield _mirror_into_cube(candidate[None])
        return candidate, candidate_losses[0]

    vertex, loss = yield from try_vertex(reflection)
    if loss < losses[0]:
        expanded_vertex, expanded_loss = yield from try_vertex(expansion)
        if expanded_loss < loss:
            vertex = expanded_vertex
            loss = expanded_loss
    elif loss >= losses[-2]:
        # Contract on the side of the better one of the reflected and the worst vertex.
        if loss < losses[-1]:
            loss_to_beat = loss
            vertex, loss = yield from try_vertex(contraction)
        else:
            loss_to_beat = losses[-1]
            vertex, loss = yield from try_vertex(-contraction)
        if loss >= loss_to_beat:
            vertices[1:] = vertices[0] + shrinkage * (vertices[1:] - vertices[0])
            losses[1:] = yield _mirror_into_cube(vertices[1:])
            return
    vertices[-1] = vertex
    losses[-1] = loss


def _mirror_into_cube(points: np.ndarray) -> np.ndarray:
    """Return the points, reflected at the walls of the unit cube until they lie inside it."""
    return np.abs(points - 2 * np.round(points / 2))
