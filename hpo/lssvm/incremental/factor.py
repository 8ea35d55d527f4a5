"""A Cholesky factor that grows by rows, and the exact fit from it.

If S K S + I/C = L Lᵀ, and new rows border it with B and D, the factor gains the rows
[(L⁻¹B)ᵀ, chol(D − (L⁻¹B)ᵀ L⁻¹B)]. That costs n² a row, where a new factor costs n³ / 3.
"""

from dataclasses import dataclass

import numpy as np

from hpo.core.rows import Rows
from hpo.lssvm.devices import get_device
from hpo.lssvm.exact import weigh
from hpo.lssvm.kernels import Kernel, Pairwise

MOST_PANELS = 32
Panel = tuple[np.ndarray, np.ndarray]  # some rows of L: left of their triangle, and the triangle


@dataclass(frozen=True)
class Factor:
    """Its panels are never changed, so a longer factor shares them and copies nothing."""

    panels: tuple[Panel, ...] = ()

    def __len__(self) -> int:
        return sum(len(triangle) for _, triangle in self.panels)

    def fit(
        self, kernel: Kernel, C: float, rows: Rows, root: np.ndarray
    ) -> tuple["Factor", np.ndarray, np.ndarray]:
        """The factor of all the rows, of which the first are its own; α (outputs, rows) and b, as
        in `exact`. `root` is √w."""
        targets = rows.targets()
        level = targets.mean(axis=1)
        sides = np.column_stack([root, (targets.T - level) * root[:, None]])
        factor, half = self._extended(kernel, C, rows.X, root, sides)
        ones, rest = half[:, :1], half[:, 1:]
        bias = ones[:, 0] @ rest / (ones**2).sum()
        return factor, factor._backward(rest - ones * bias).T * root, bias + level

    def _extended(
        self, kernel: Kernel, C: float, X: np.ndarray, root: np.ndarray, sides: np.ndarray
    ) -> tuple["Factor", np.ndarray]:
        """With L⁻¹ sides. The time goes into reading L, so one pass serves the border and them."""
        from scipy.linalg import cholesky, solve_triangular  # a saved model predicts without it

        old, new = slice(0, len(self)), slice(len(self), len(X))
        if new.start == new.stop:
            return self, self._forward(sides)
        pairs = Pairwise(X, X, kernel.radial, get_device("cpu"))
        border = pairs.block(kernel, new, old) * root[old] * root[new, None]
        both = self._forward(np.hstack([border.T, sides[old]]))
        left, half = both[:, : len(border)].T.copy(), both[:, len(border) :]
        corner = pairs.triangle(kernel, new)
        weigh(corner, root[new])
        corner.flat[:: len(corner) + 1] += 1 / C
        if left.size:
            corner = np.triu(corner) - left @ left.T
        triangle = cholesky(corner.T, lower=True, overwrite_a=True, check_finite=False)
        more = solve_triangular(triangle, sides[new] - left @ half, lower=True, check_finite=False)
        panels = (*self.panels, (left, triangle))
        panels = panels if len(panels) <= MOST_PANELS else _merged(panels)
        return Factor(panels), np.vstack([half, more])

    def _forward(self, sides: np.ndarray) -> np.ndarray:
        from scipy.linalg import solve_triangular  # a saved model predicts without it

        solved = np.array(sides)
        for left, triangle in self.panels:
            start, stop = left.shape[1], sum(left.shape)
            known = solved[start:stop] - left @ solved[:start]
            solved[start:stop] = solve_triangular(triangle, known, lower=True, check_finite=False)
        return solved

    def _backward(self, sides: np.ndarray) -> np.ndarray:
        from scipy.linalg import solve_triangular  # a saved model predicts without it

        solved = np.array(sides)
        for left, triangle in reversed(self.panels):
            own = solved[left.shape[1] : sum(left.shape)]
            own[:] = solve_triangular(triangle, own, "T", lower=True, check_finite=False)
            solved[: left.shape[1]] -= left.T @ own
        return solved


def _merged(panels: tuple[Panel, ...]) -> tuple[Panel, ...]:
    """All but the first as one."""
    start, stop = len(panels[0][1]), sum(panels[-1][0].shape)
    rows = np.vstack(
        [np.pad(np.hstack(p), ((0, 0), (0, stop - sum(p[0].shape)))) for p in panels[1:]]
    )
    return panels[0], (rows[:, :start].copy(), np.asfortranarray(rows[:, start:]))
