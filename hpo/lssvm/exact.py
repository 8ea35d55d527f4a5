"""The exact LSSVM.

With A = K + diag(1 / (C·w)), the bordered system [[0, 1ᵀ], [1, A]] [b; α] = [0; y] gives
b = 1ᵀA⁻¹y / 1ᵀA⁻¹1 and α = A⁻¹(y − b). With S = diag(√w), A⁻¹ = S (S K S + I/C)⁻¹ S, so C is only
a shift of the diagonal, and one reduction of S K S serves every C.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from hpo.core.rows import Rows
from hpo.lssvm.devices import Array, Device, get_device
from hpo.lssvm.kernels import Kernel, Pairwise
from hpo.lssvm.machine import Machine


class Exact:
    """Fits on one set of rows. `order` gives, for each centre, the row that it is."""

    def __init__(
        self, rows: Rows, n_ovo_classes: int, device: str = "cpu", cache: bool = False
    ) -> None:
        self.n_ovo_classes = n_ovo_classes
        self.order = (
            np.argsort(rows.y, kind="stable") if self.n_ovo_classes else np.arange(len(rows))
        )
        self.rows = rows.take(self.order) if self.n_ovo_classes else rows
        self.bounds: tuple[int, ...] = ()
        if self.n_ovo_classes:
            self.bounds = (0, *np.bincount(rows.y, minlength=self.n_ovo_classes).cumsum().tolist())
        self.device, self.cache = device, cache
        self._pairwise: dict[bool, Pairwise] = {}

    def fit(self, kernel: Kernel, Cs: np.ndarray, weights: np.ndarray | None = None) -> Machine:
        """A fit for each C. `weights` replace those of the rows."""
        device = get_device(self.device)
        weights = self.rows.weights if weights is None else weights
        if self.n_ovo_classes:
            root = None if weights is None else device.put(np.sqrt(weights))
            coef, bias = self._fit_pairs(kernel, 1 / Cs, root, device)
        else:
            coef, bias = solve([self.system(kernel, weights)], 1 / Cs, kernel.definite, device)[0]
        return Machine(
            kernel, self.rows.X, coef, bias, self.n_ovo_classes, self.bounds, self.device
        )

    def system(self, kernel: Kernel, weights: np.ndarray | None) -> "System":
        device = get_device(self.device)
        root = None if weights is None else device.put(np.sqrt(weights))
        return System(self.matrix(kernel), device.put(self.rows.targets()), root, device)

    def pairwise(self, kernel: Kernel) -> Pairwise:
        if kernel.radial not in self._pairwise:
            X, device = self.rows.X, get_device(self.device)
            self._pairwise[kernel.radial] = Pairwise(X, X, kernel.radial, device, self.cache)
        return self._pairwise[kernel.radial]

    def matrix(self, kernel: Kernel) -> Array:
        return self.pairwise(kernel).triangle(kernel, slice(0, len(self.rows)))

    def pair_systems(self, kernel: Kernel) -> Iterator[tuple[int, int, np.ndarray, Array, Array]]:
        """Each pair's classes, rows, kernel matrix and targets. No block is computed twice."""
        blocks, n = self.pairwise(kernel), len(self.rows)
        classes = [slice(*ends) for ends in pairwise(self.bounds)]
        own = [blocks.triangle(kernel, span) for span in classes]
        every = np.arange(n)
        for a, first in enumerate(classes[:-1]):
            across, size = blocks.block(kernel, first, slice(first.stop, n)), len(own[a])
            for b, second in enumerate(classes[a + 1 :], a + 1):
                index = np.concatenate([every[first], every[second]])
                matrix = blocks.device.empty(len(index), len(index))
                matrix[:size, :size], matrix[size:, size:] = own[a], own[b]
                matrix[:size, size:] = across[
                    :, second.start - first.stop : second.stop - first.stop
                ]
                targets = blocks.device.empty(1, len(index))
                targets[:, :size], targets[:, size:] = 1.0, -1.0
                yield a, b, index, matrix, targets

    def _fit_pairs(
        self, kernel: Kernel, shifts: np.ndarray, root: Array, device: Device
    ) -> tuple[Array, Array]:
        k, ends = self.n_ovo_classes, self.bounds
        coef = device.zeros(len(shifts), k, len(self.rows))
        bias = device.zeros(len(shifts), k * (k - 1) // 2)
        for pair, (a, b, index, matrix, targets) in enumerate(self.pair_systems(kernel)):
            part = None if root is None else root[index]
            if not len(index) or (part is not None and not part.any()):
                continue
            system = System(matrix, targets, part, device)
            alpha, offset = solve([system], shifts, kernel.definite, device)[0]
            size = ends[a + 1] - ends[a]
            coef[:, b, ends[a] : ends[a + 1]] = alpha[:, 0, :size]
            coef[:, a, ends[b] : ends[b + 1]] = -alpha[:, 0, size:]
            bias[:, pair] = offset[:, 0]
        return coef, bias


class System:
    """`root` is √w, or None. Solving it destroys `matrix`."""

    def __init__(self, matrix: Array, targets: Array, root: Array, device: Device) -> None:
        self.matrix, self.root = matrix, root
        self.sides = device.empty(len(targets) + 1, len(matrix))
        self.level = targets.sum(1) / len(matrix)  # solved apart, so that an offset costs no digits
        self.sides[0], self.sides[1:] = 1.0, targets - self.level[:, None]
        if root is not None:
            self.sides *= root
            weigh(matrix, root)

    def mix(self, sides: Array, solutions: Array) -> Array:
        """Takes the bias out."""
        totals = solutions @ sides[0]
        self.bias = totals[:, 1:] / totals[:, :1]
        return solutions[:, 1:] - self.bias[..., None] * solutions[:, :1]


def solve(
    systems: Sequence[System], shifts: np.ndarray, definite: bool, device: Device
) -> list[tuple[Array, Array]]:
    """For systems of one size: α (shifts, outputs, n) and b (shifts, outputs)."""
    parts = [(system.matrix, system.sides, system.mix) for system in systems]
    return [
        (alpha if own.root is None else alpha * own.root, own.bias + own.level)
        for own, alpha in zip(systems, device.solve_each(parts, shifts, definite), strict=True)
    ]


def fit_together(solvers: Sequence[Exact], kernel: Kernel, Cs: np.ndarray) -> list[Machine]:
    """The fits on sets of rows of one size, which a GPU factorises in one call."""
    if solvers[0].n_ovo_classes:
        return [solver.fit(kernel, Cs) for solver in solvers]
    device = get_device(solvers[0].device)
    systems = [solver.system(kernel, solver.rows.weights) for solver in solvers]
    fits = zip(solvers, solve(systems, 1 / Cs, kernel.definite, device), strict=True)
    return [Machine(kernel, own.rows.X, *fit, device=own.device) for own, fit in fits]


def weigh(matrix: Array, root: Array) -> None:
    """K becomes S K S, in place."""
    with np.errstate(all="ignore"):  # the junk below the diagonal may overflow
        matrix *= root
        matrix *= root[:, None]


def exact_bytes(rows: int, class_sizes: np.ndarray | None) -> int:
    """The kernel matrices of one exact fit. Give `class_sizes` for one-vs-one."""
    if class_sizes is None:
        return 8 * rows**2
    sizes = np.sort(class_sizes).astype(float)
    return int(8 * ((sizes**2).sum() + 2 * sizes[-1] * rows + sizes[-2:].sum() ** 2))
