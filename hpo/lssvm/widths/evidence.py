"""The Bayesian evidence of a Matérn kernel on weighted features, and its gradient.

With A = K + diag(1 / (C·w)) and the size of the targets integrated out, the evidence of each of
the m columns of Y costs L = ½ log det A + (n/2) log tr(Yᵀα), where α = A⁻¹Y. So dL = ½ tr(G dA)
with G = A⁻¹ − n·ααᵀ / tr(Yᵀα). Let H = G ∘ ∂K/∂D for the squared distances D of the rows E. Scaling
feature j by exp(t) moves D_ab by 2t·(E_aj − E_bj)², so that
∂L/∂t = Σ_ab H_ab (E_aj − E_bj)² = 2·[(H·1)ᵀE_j² − E_jᵀ H E_j]: one inverse and one product.

With r = √(3D), the kernel is (1 + r)·exp(−r) and ∂K/∂D = −1.5·exp(−r).
"""

import math
from typing import NamedTuple

import numpy as np

from hpo.lssvm.lapack import blas, lapack


class Slope(NamedTuple):
    """L, and its gradient by the logarithm of each feature's weight and of C."""

    loss: float
    weights: np.ndarray
    C: float


def evidence(E: np.ndarray, Y: np.ndarray, noise: np.ndarray) -> Slope | None:
    """`noise` is 1 / (C·w). It computes in the precision of E, and gives None where that fails."""
    n, kind, one = len(E), "s" if E.dtype == np.float32 else "d", E.dtype.type(1)
    r = E @ E.T
    squares = r.diagonal() / 2
    r -= squares
    r -= squares[:, None]
    r *= -6
    # Further apart, products would fall among the denormal numbers, which are very slow.
    np.sqrt(r.clip(0, 200, out=r), out=r)
    fall = np.exp(-r)
    A = np.multiply(np.add(r, 1, out=r), fall, out=r)
    A.flat[:: n + 1] = 1 + noise
    if lapack(f"{kind}potrf", b"L", n, A, n):
        return None
    half_log_det = float(np.log(A.diagonal()).sum())
    lapack(f"{kind}potri", b"L", n, A, n)  # from here on, only the upper triangle counts
    alpha = _times(A, Y, kind)
    fit = float(np.vdot(Y, alpha))
    if not fit > 0:
        return None
    G, m = A, Y.shape[1]
    blas(f"{kind}syrk", b"L", b"T", n, m, one * (-n / fit), alpha, m, one, G, n)
    by_c = -float(G.diagonal() @ noise) / 2
    G *= fall
    G.flat[:: n + 1] = 0  # it would cancel, at the cost of digits
    both = _times(G, np.column_stack([E, np.ones(n, E.dtype)]), kind)
    by_weight = -3 * np.einsum("ij,ij->j", E, both[:, -1:] * E - both[:, :-1])
    return Slope(half_log_det + n / 2 * math.log(fit), by_weight.astype(float), by_c)


def _times(symmetric: np.ndarray, other: np.ndarray, kind: str) -> np.ndarray:
    (n, m), product, number = other.shape, np.empty_like(other), other.dtype.type
    blas(f"{kind}symm", b"R", b"L", m, n, number(1), symmetric, n, other, m, number(0), product, m)
    return product
