"""A Cholesky factor that grows by rows, and the exact fit from it.

If S K S + I/C = L Lᵀ, and new rows border it with B and D, the factor gains the rows
[(L⁻¹B)ᵀ, chol(D − (L⁻¹B)ᵀ L⁻¹B)]. That costs n² for each row, where a new factor costs n³ / 3.

SciPy is imported inside the functions, since a saved model predicts without it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hpo.core.rows import Rows
from hpo.lssvm.devices import get_device
from hpo.lssvm.exact import scale_by_weights
from hpo.lssvm.kernels import Kernel, Pairwise

# Every solve loops over the panels, and merging them copies them. This limit trades the two off.
MAX_PANELS = 32


class Panel(NamedTuple):
    """The rows of L from `start` to `stop`."""

    left: np.ndarray  # Their columns before `start`.
    triangle: np.ndarray  # Their columns from `start` to `stop`.

    @property
    def start(self) -> int:
        return self.left.shape[1]

    @property
    def stop(self) -> int:
        return self.left.shape[1] + len(self.left)


@dataclass(frozen=True)
class Factor:
    """The factor L, on the CPU and in its precision.

    Its panels are never changed, so a longer factor shares them and copies nothing.
    """

    panels: tuple[Panel, ...] = ()

    def __len__(self) -> int:
        return sum(len(panel.triangle) for panel in self.panels)

    def fit(
        self, kernel: Kernel, C: float, rows: Rows, root_weights: np.ndarray
    ) -> tuple["Factor", np.ndarray, np.ndarray]:
        """Return the factor of all the rows, α (outputs, rows) and b (outputs,), as in `exact`.

        The first of `rows` are those that this factor already has. `root_weights` is √w.
        """
        device = get_device("cpu")
        root_weights = device.put(root_weights)
        targets = device.put(rows.encode_targets())
        target_means = targets.mean(axis=1)
        sides = np.column_stack([root_weights, (targets.T - target_means) * root_weights[:, None]])
        factor, half_solved = self._extend(kernel, C, rows.X, root_weights, sides)
        half_ones = half_solved[:, :1]
        half_targets = half_solved[:, 1:]
        bias = half_ones[:, 0] @ half_targets / (half_ones**2).sum()
        alpha = factor._solve_backward(half_targets - half_ones * bias).T * root_weights
        return factor, alpha, bias + target_means

    def _extend(
        self, kernel: Kernel, C: float, X: np.ndarray, root_weights: np.ndarray, sides: np.ndarray
    ) -> tuple["Factor", np.ndarray]:
        """Return the factor L of all the rows of X, and L⁻¹ sides.

        The time goes into reading L, so one pass serves both the border and the sides.
        """
        from scipy.linalg import cholesky, solve_triangular

        old = slice(0, len(self))
        new = slice(len(self), len(X))
        if new.start == new.stop:
            return self, self._solve_forward(sides)
        blocks = Pairwise(X, X, kernel.radial, get_device("cpu"))
        border = (
            blocks.compute_block(kernel, new, old) * root_weights[old] * root_weights[new, None]
        )
        solved = self._solve_forward(np.hstack([border.T, sides[old]]))
        left = solved[:, : len(border)].T.copy()
        old_half_solved = solved[:, len(border) :]

        corner = blocks.compute_triangle(kernel, new)
        scale_by_weights(corner, root_weights[new])
        corner.flat[:: len(corner) + 1] += 1 / C
        if left.size:
            corner = np.triu(corner) - left @ left.T
        triangle = cholesky(corner.T, lower=True, overwrite_a=True, check_finite=False)
        new_half_solved = solve_triangular(
            triangle, sides[new] - left @ old_half_solved, lower=True, check_finite=False
        )

        panels = (*self.panels, Panel(left, triangle))
        if len(panels) > MAX_PANELS:
            panels = (panels[0], _merge_panels(panels[1:]))
        return Factor(panels), np.vstack([old_half_solved, new_half_solved])

    def _solve_forward(self, sides: np.ndarray) -> np.ndarray:
        """Return L⁻¹ sides, for sides of shape (rows, columns)."""
        from scipy.linalg import solve_triangular

        solved = np.array(sides)
        for panel in self.panels:
            span = slice(panel.start, panel.stop)
            remainder = solved[span] - panel.left @ solved[: span.start]
            solved[span] = solve_triangular(
                panel.triangle, remainder, lower=True, check_finite=False
            )
        return solved

    def _solve_backward(self, sides: np.ndarray) -> np.ndarray:
        """Return L⁻ᵀ sides, for sides of shape (rows, columns)."""
        from scipy.linalg import solve_triangular

        solved = np.array(sides)
        for panel in reversed(self.panels):
            span = slice(panel.start, panel.stop)
            solved[span] = solve_triangular(
                panel.triangle, solved[span], trans="T", lower=True, check_finite=False
            )
            solved[: span.start] -= panel.left.T @ solved[span]
        return solved


def _merge_panels(panels: tuple[Panel, ...]) -> Panel:
    """Return consecutive panels as one."""
    start = panels[0].start
    stop = panels[-1].stop
    padded = [np.pad(np.hstack(panel), ((0, 0), (0, stop - panel.stop))) for panel in panels]
    rows = np.vstack(padded)
    return Panel(left=rows[:, :start].copy(), triangle=np.asfortranarray(rows[:, start:]))
