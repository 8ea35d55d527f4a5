"""Held-out outputs for many folds from one factorisation.

Let H = A⁻¹ − uuᵀ / 1ᵀu with u = A⁻¹1, the lower block of the bordered system's inverse, so that
α = Hy. By block elimination, the model trained without the rows f misses them by
y_f − ŷ_f = H_ff⁻¹ α_f. For a single row that is αᵢ / Hᵢᵢ. All weights must be positive.
"""

from collections.abc import Sequence

import numpy as np

from hpo.lssvm.devices import Array, Device, get_device
from hpo.lssvm.exact import Exact, weigh
from hpo.lssvm.kernels import Kernel, Pairwise
from hpo.lssvm.one_vs_one import class_scores, pairs


def held_out_scores(
    exact: Exact, kernel: Kernel, Cs: np.ndarray, fold_of: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """Scores (Cs, outputs, rows), each row's from the fit that leaves out the row's whole fold.

    `weights` go with `exact.rows`; the folds and the scores go with the rows as they were given.
    """
    device, rows, fold_of = get_device(exact.device), exact.rows, fold_of[exact.order]
    weights = np.ones(len(rows)) if weights is None else weights
    if exact.n_ovo_classes:
        scores = _one_vs_one(exact, kernel, 1 / Cs, fold_of, weights, device)
    else:
        system = _System(exact.matrix(kernel), weights, 1 / Cs, kernel.definite, device)
        targets = rows.targets()
        scores = targets - system.misses(targets, _members(fold_of))
    return scores[..., np.argsort(exact.order)]


class _System:
    def __init__(
        self, matrix: Array, weights: np.ndarray, shifts: np.ndarray, definite: bool, device: Device
    ) -> None:
        self.device, root = device, device.put(np.sqrt(weights))
        weigh(matrix, root)
        self.roots, self.scales = device.inverse_roots(matrix, shifts, definite)
        self.roots *= root[:, None]
        self.u = (self.roots.sum(0) * self.scales) @ self.roots.T
        self.total = self.u.sum(1)

    def solve(self, targets: np.ndarray) -> tuple[Array, Array]:
        """α (shifts, outputs, n) and b (shifts, outputs)."""
        level = self.device.put(targets.mean(axis=1))
        centred = self.device.put(targets) - level[:, None]
        solved = ((centred @ self.roots) * self.scales[:, None]) @ self.roots.T
        bias = solved.sum(2) / self.total[:, None]
        return solved - bias[..., None] * self.u[:, None], bias + level

    def misses(self, targets: np.ndarray, folds: Sequence[np.ndarray]) -> np.ndarray:
        """y − ŷ for every row, (shifts, outputs, n)."""
        alpha, get = self.solve(targets)[0], self.device.get
        if len(folds) == len(self.roots):
            diagonal = self.scales @ (self.roots**2).T - self.u**2 / self.total[:, None]
            return get(alpha / diagonal[:, None])
        misses = get(alpha).copy()
        for fold in folds:
            for fit, scales in enumerate(self.scales):
                roots, u = self.roots[fold], self.u[fit, fold]
                block = get((roots * scales) @ roots.T - u[:, None] * u / self.total[fit])
                misses[fit][:, fold] = np.linalg.solve(block, misses[fit][:, fold].T).T
        return misses


def _members(fold_of: np.ndarray) -> list[np.ndarray]:
    order = np.argsort(fold_of, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(fold_of[order])) + 1)


def _one_vs_one(
    exact: Exact,
    kernel: Kernel,
    shifts: np.ndarray,
    fold_of: np.ndarray,
    weights: np.ndarray,
    device: Device,
) -> np.ndarray:
    """Leave-one-out only: leaving out a row changes no duel but those of its own class."""
    X, n = exact.rows.X, len(fold_of)
    outputs = np.empty((len(shifts), len(pairs(exact.n_ovo_classes)[0]), n))
    for pair, (_, _, index, matrix, signs) in enumerate(exact.pair_systems(kernel)):
        if len(index) < 2:  # no row is left to learn from
            outputs[:, pair] = float(signs.sum())
            outputs[:, pair, index] = 0.0
            continue
        system, targets = (
            _System(matrix, weights[index], shifts, kernel.definite, device),
            device.get(signs),
        )
        alpha, bias = system.solve(targets)
        across = Pairwise(X[index], X, kernel.radial, device)
        values = across.block(kernel, slice(0, len(index)), slice(0, n))
        outputs[:, pair] = device.get(alpha[:, 0] @ values + bias)
        outputs[:, pair, index] = (targets - system.misses(targets, _members(index)))[:, 0]
    return np.concatenate([class_scores(fit[None], exact.n_ovo_classes) for fit in outputs])
