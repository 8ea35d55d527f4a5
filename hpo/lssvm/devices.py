"""Where the arithmetic runs. Everything else in this package is written against `Device`.

A symmetric matrix is a C-contiguous array of which only the upper triangle is read.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, Protocol

import numpy as np

from hpo.errors import unknown

Array = Any  # a NumPy array or a PyTorch tensor
Mix = Callable[[Array, Array], Array]

# A system whose eigenvalues span more than 1 / SINGULAR has lost all but three digits.
SINGULAR = 1e-13
# A centre that the others explain to within this share of the largest variance adds only noise.
REDUNDANT = 1e-12


class Device(Protocol):
    xp: Any  # numpy or torch; only functions that both spell alike are used
    strip: int  # the most kernel rows to compute in one step

    def put(self, array: np.ndarray) -> Array: ...

    def get(self, array: Array) -> np.ndarray: ...

    def empty(self, *shape: int) -> Array: ...

    def zeros(self, *shape: int) -> Array: ...

    def solve(
        self, matrix: Array, sides: Array, shifts: np.ndarray, definite: bool, mix: Mix
    ) -> Array:
        """Solve (matrix + shift·I) x = side for each shift and each row of `sides`.

        Destroys `matrix`. Gives `mix(sides, solutions)`, where the solutions have the shape
        (shifts, sides, n), with NaN at a singular shift. `mix` may see both in a rotated basis, so
        it must only take dot products and linear combinations; what it drops is never rotated back.
        """
        ...

    def inverse_roots(
        self, matrix: Array, shifts: np.ndarray, definite: bool
    ) -> tuple[Array, Array]:
        """R and d with (matrix + shifts[i]·I)⁻¹ = R diag(d[i]) Rᵀ. Destroys `matrix`."""
        ...

    def whitener(self, matrix: Array) -> tuple[np.ndarray, Array]:
        """Indices `keep` and a map T with T matrix[keep, keep] Tᵀ = I, without redundant rows."""
        ...

    def whiten(self, whitener: Array, block: Array) -> Array:
        """whitener @ block. May overwrite `block`."""
        ...


@cache
def get_device(name: str) -> Device:
    """The device called "cpu", "cuda", "cuda:N", or "torch" for PyTorch on the CPU."""
    if name == "cpu":
        from hpo.lssvm.cpu import Cpu

        return Cpu()
    if name == "torch" or str(name).partition(":")[0] == "cuda":
        from hpo.lssvm.gpu import Torch

        return Torch("cpu" if name == "torch" else name)
    raise unknown("device", name, ["cpu", "cuda", "cuda:N", "torch"])


def is_safe(trace: float, shifts: np.ndarray, definite: bool) -> bool:
    """Whether every shifted matrix is surely positive definite and far from singular."""
    return definite and bool(shifts.min() > SINGULAR * trace)


def inverse_spectrum(eigenvalues: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """1 / (eigenvalue + shift), a row a shift; NaN throughout where that system is singular."""
    shifted = eigenvalues + shifts[:, None]
    shifted[np.abs(shifted).min(axis=1) <= SINGULAR * np.abs(eigenvalues).max()] = np.nan
    return 1 / shifted
