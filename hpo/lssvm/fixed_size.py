"""The fixed-size (Nyström) LSSVM: ridge regression with a bias on m kernel features.

The features are φ(x) = T k(centres, x), where T whitens the centres' kernel matrix. Whitening each
block before it is squared keeps the normal equations positive definite; squaring first would
square the condition number too. The equations need only sums over rows, so memory is O(m²).
"""

from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from operator import add

import numpy as np

from hpo.core.errors import InputError
from hpo.core.rows import Rows, split_slice
from hpo.core.threads import MapFn
from hpo.lssvm.devices import Array, get_device
from hpo.lssvm.kernels import Kernel, Pairwise
from hpo.lssvm.machine import Machine

BLOCK = 2048


@dataclass(frozen=True)
class Sums:
    """Weighted sums over rows, of φφᵀ, φ, yφᵀ, y and 1."""

    squares: Array
    features: Array
    products: Array
    targets: Array
    weight: float

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def times(self, factor: float) -> "Sums":
        return Sums(*(part * factor for part in vars(self).values()))


class Basis:
    """The features that one kernel has on a set of centres. `level` is taken off the targets."""

    def __init__(self, centres: np.ndarray, kernel: Kernel, device: str, level: np.ndarray) -> None:
        self.level = level
        if not kernel.definite:
            raise InputError(
                f"The fixed-size model needs a positive-definite kernel, and this {kernel.name} "
                "kernel is not one. Choose another kernel, or the exact model."
            )
        self.kernel, self.device_name, self.device = kernel, device, get_device(device)
        among = Pairwise(centres, centres, kernel.radial, self.device)
        keep, self.whitener = self.device.whitener(among.triangle(kernel, slice(0, len(centres))))
        self.centres = centres[keep]

    def sums(self, rows: Rows) -> Sums:
        device, m = self.device, len(self.whitener)
        squares, products = device.zeros(m, m), device.zeros(rows.outputs + 1, m)
        totals = np.zeros(rows.outputs + 1)
        for span in split_slice(slice(0, len(rows)), BLOCK):
            block = rows.take(span)
            across = Pairwise(self.centres, block.X, self.kernel.radial, device)
            values = across.block(self.kernel, *(slice(0, size) for size in across.shape))
            features = device.whiten(self.whitener, values)
            sides = np.vstack([np.ones(len(block)), block.targets() - self.level[:, None]])
            if block.weights is not None:
                features *= device.put(np.sqrt(block.weights))
                sides *= np.sqrt(block.weights)
            squares += features @ features.T
            products += device.put(sides) @ features.T
            totals += sides @ sides[0]
        return Sums(squares, products[0], products[1:], device.put(totals[1:]), float(totals[0]))

    def sums_by_class(self, rows: Rows, map_fn: MapFn = map) -> list[Sums]:
        return list(
            map_fn(lambda code: self.sums(rows.take(rows.y == code)), range(rows.n_classes))
        )

    def fit(self, sums: Sums, Cs: np.ndarray) -> Machine:
        """One-vs-rest, or regression. Destroys `sums`."""
        coef, bias = self._solve(sums, Cs)
        bias += self.device.put(self.level)
        return Machine(self.kernel, self.centres, coef, bias, device=self.device_name)

    def fit_pairs(self, by_class: list[Sums], Cs: np.ndarray) -> Machine:
        """One-vs-one, from the sums of each class."""
        fits = []
        for first, second in combinations(by_class, 2):
            both = first + second
            products = (first.features - second.features)[None]
            targets = self.device.put(np.array([first.weight - second.weight]))
            fits.append(
                self._solve(Sums(both.squares, both.features, products, targets, both.weight), Cs)
            )
        coef, bias = (self.device.xp.concatenate(parts, 1) for parts in zip(*fits, strict=True))
        return Machine(self.kernel, self.centres, coef, bias, len(by_class), (), self.device_name)

    def _solve(self, sums: Sums, Cs: np.ndarray) -> tuple[Array, Array]:
        weight = sums.weight or 1.0
        mean, level = sums.features / weight, sums.targets / weight
        matrix = sums.squares
        for strip in split_slice(slice(0, len(mean)), self.device.strip):
            matrix[strip] -= sums.features[strip, None] * mean
        sides = sums.products - sums.targets[:, None] * mean
        slopes = self.device.solve(matrix, sides, 1 / Cs, True, lambda _, solutions: solutions)
        coef = slopes.reshape(-1, len(mean)) @ self.whitener
        return coef.reshape(*slopes.shape[:2], -1), level - slopes @ mean


class FixedSize:
    """Fits on one set of rows, like `Exact`."""

    def __init__(
        self, rows: Rows, n_ovo_classes: int, centres: np.ndarray, device: str, map_fn: MapFn = map
    ) -> None:
        self.rows, self.n_ovo_classes, self.device = rows, n_ovo_classes, device
        self.centres, self.map_fn = centres, map_fn

    def basis(self, kernel: Kernel) -> Basis:
        return Basis(self.centres, kernel, self.device, offset_of(self.rows))

    def fit(self, kernel: Kernel, Cs: np.ndarray, weights: np.ndarray | None = None) -> Machine:
        basis, rows = self.basis(kernel), self.rows
        if weights is not None:
            rows = Rows(rows.X, rows.y, rows.n_classes, weights)
        if self.n_ovo_classes:
            return basis.fit_pairs(basis.sums_by_class(rows, self.map_fn), Cs)
        pieces = list(split_slice(slice(0, len(rows)), max(BLOCK, len(rows) // 16 + 1)))
        return basis.fit(reduce(add, self.map_fn(lambda s: basis.sums(rows.take(s)), pieces)), Cs)


def offset_of(rows: Rows) -> np.ndarray:
    """An offset so large that it would cost the sums their digits, or 0. It moves no fit."""
    if rows.n_classes:
        return np.zeros(rows.outputs)
    lowest = rows.y.min(axis=0)
    return np.where(np.abs(lowest) > 100 * np.ptp(rows.y, axis=0), lowest, 0.0)


def choose_centres(X: np.ndarray, count: int, rounds: int = 3) -> np.ndarray:
    """Random rows, moved by a few rounds of k-means on a sample. No label is looked at."""
    if count >= len(X):
        return X
    sample = X[np.random.default_rng(0).permutation(len(X))[: 12 * count]]
    centres, every = sample[:count].copy(), slice(0, count)
    for _ in range(rounds):
        distances = Pairwise(sample, centres, True, get_device("cpu"))
        strips = split_slice(slice(0, len(sample)), 128)
        nearest = np.concatenate([distances.base(strip, every).argmin(axis=1) for strip in strips])
        totals, sizes = np.zeros_like(centres), np.bincount(nearest, minlength=count)
        np.add.at(totals, nearest, sample)
        centres[sizes > 0] = totals[sizes > 0] / sizes[sizes > 0, None]
    return centres
