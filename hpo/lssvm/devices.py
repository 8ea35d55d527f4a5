"""Where the arithmetic runs. Everything else in this package is written against `Device`.

A symmetric matrix is a C-contiguous array of which only the upper triangle is read. LAPACK
reads it as its column-major lower one, hence "L" throughout.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from hpo.core.errors import unknown_name_error
from hpo.lssvm.lapack import blas, lapack

Array = Any  # a NumPy array or a PyTorch tensor
Mix = Callable[[Array, Array], Array]

# A system whose eigenvalues span more than 1 / SINGULAR has lost all but three digits.
SINGULAR = 1e-13
# A centre that the others explain to within this share of the largest variance adds only noise.
REDUNDANT = 1e-12
# One reduction to tridiagonal form costs about as much as this many Cholesky factorisations.
REDUCTION_COST = 5


class Device:
    """The CPU. Another device overrides every method."""

    xp: Any = np  # or torch; only functions that both spell alike are used
    strip = 256  # the most kernel rows to compute in one step
    copies = 2  # of a matrix, while it is solved

    def memory(self) -> int | None:
        """Its bytes, where it has memory of its own."""
        return None

    def put(self, array: np.ndarray) -> Array:
        return array

    def get(self, array: Array) -> np.ndarray:
        return array

    def empty(self, *shape: int) -> Array:
        return np.empty(shape)

    def zeros(self, *shape: int) -> Array:
        return np.zeros(shape)

    def solve(
        self, matrix: Array, sides: Array, shifts: np.ndarray, definite: bool, mix: Mix
    ) -> Array:
        """Solve (matrix + shift·I) x = side for each shift and each row of `sides`.

        Destroys `matrix`. Gives `mix(sides, solutions)`, where the solutions have the shape
        (shifts, sides, n), with NaN at a singular shift. `mix` may see both in a rotated basis, so
        it must only take dot products and linear combinations; what it drops is never rotated back.
        """
        safe = is_safe(matrix.trace(), shifts, definite)
        if safe and len(shifts) < REDUCTION_COST:
            return mix(sides, _by_cholesky(matrix, sides, shifts))
        return _by_reduction(matrix, sides, shifts, safe, mix)

    def solve_each(
        self, systems: Sequence[tuple[Array, Array, Mix]], shifts: np.ndarray, definite: bool
    ) -> list[Array]:
        """`solve` for each (matrix, sides, mix). They are all of one size."""
        return [self.solve(matrix, sides, shifts, definite, mix) for matrix, sides, mix in systems]

    def inverse_roots(
        self, matrix: Array, shifts: np.ndarray, definite: bool
    ) -> tuple[Array, Array]:
        """R and d with (matrix + shifts[i]·I)⁻¹ = R diag(d[i]) Rᵀ. Destroys `matrix`."""
        n = len(matrix)
        if len(shifts) == 1 and is_safe(matrix.trace(), shifts, definite):
            matrix.flat[:: n + 1] += shifts[0]
            failed = lapack("dpotrf", b"L", n, matrix, n) or lapack(
                "dtrtri", b"L", b"N", n, matrix, n
            )
            return np.triu(matrix), np.full((1, n), np.nan if failed else 1.0)
        eigenvalues, vectors = np.linalg.eigh(np.triu(matrix), UPLO="U")
        return vectors, inverse_spectrum(eigenvalues, shifts)

    def whitener(self, matrix: Array) -> tuple[np.ndarray, Array]:
        """Indices `keep` and a map T with T matrix[keep, keep] Tᵀ = I, without redundant rows."""
        m = len(matrix)
        pivots, rank = np.empty(m, np.intc), np.zeros(1, np.intc)
        tolerance = float(REDUNDANT * matrix.diagonal().max())
        lapack("dpstrf", b"L", m, matrix, m, pivots, rank, tolerance, np.empty(2 * m))
        kept = int(rank[0])
        if not kept:  # a kernel that is zero throughout
            return np.zeros(1, int), np.zeros((1, 1))
        lapack("dtrtri", b"L", b"N", kept, matrix, m)
        return pivots[:kept] - 1, np.tril(matrix[:kept, :kept].T).copy()

    def whiten(self, whitener: Array, block: Array) -> Array:
        """whitener @ block. May overwrite `block`."""
        m, q = block.shape
        blas("dtrmm", b"R", b"U", b"N", b"N", q, m, 1.0, whitener, m, block, q)
        return block


@cache
def get_device(name: str) -> Device:
    """The device called "cpu", "cuda", "cuda:N", or "torch" for PyTorch on the CPU."""
    if name == "cpu":
        return Device()
    if name == "torch" or str(name).partition(":")[0] == "cuda":
        from hpo.lssvm.gpu import Torch

        return Torch("cpu" if name == "torch" else name)
    raise unknown_name_error("device", name, ["cpu", "cuda", "cuda:N", "torch"])


def is_safe(trace: float, shifts: np.ndarray, definite: bool) -> bool:
    """Whether every shifted matrix is surely positive definite and far from singular."""
    return definite and bool(shifts.min() > SINGULAR * trace)


def inverse_spectrum(eigenvalues: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """1 / (eigenvalue + shift), a row a shift; NaN throughout where that system is singular."""
    shifted = eigenvalues + shifts[:, None]
    shifted[np.abs(shifted).min(axis=1) <= SINGULAR * np.abs(eigenvalues).max()] = np.nan
    return 1 / shifted


def _by_cholesky(matrix: np.ndarray, sides: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    n = len(matrix)
    solutions = np.empty((len(shifts), *sides.shape))
    for index, shift in enumerate(shifts):
        system = matrix if index == len(shifts) - 1 else matrix.copy()
        system.reshape(-1)[:: n + 1] += shift
        solutions[index] = sides
        if lapack("dpotrf", b"L", n, system, n):
            solutions[index] = np.nan
        elif len(sides) > 2:
            lapack("dpotrs", b"L", n, len(sides), system, n, solutions[index], n)
        else:  # for so few sides, dpotrs spends its time repacking the factor
            for side in solutions[index]:
                blas("dtrsv", b"L", b"N", b"N", n, system, n, side, 1)
                blas("dtrsv", b"L", b"T", b"N", n, system, n, side, 1)
    return solutions


def _by_reduction(
    matrix: np.ndarray, sides: np.ndarray, shifts: np.ndarray, safe: bool, mix: Mix
) -> np.ndarray:
    """With matrix = Q T Qᵀ and T tridiagonal, x = Q (T + shift·I)⁻¹ Qᵀ side: O(n²) a shift."""
    n, count = len(matrix), len(sides)
    diagonal, beside, reflectors = np.zeros((3, n))
    work = np.empty(64 * (n + count * len(shifts) + 66))

    def rotate(how: bytes, rows: np.ndarray) -> None:
        columns = rows.size // n
        # LAPACK picks its block size by the work space. For few columns, no blocking is fastest.
        space = columns if columns < 20 else work.size
        lapack("dormtr", b"L", b"L", how, n, columns, matrix, n, reflectors, rows, n, work, space)

    lapack("dsytrd", b"L", n, matrix, n, diagonal, beside, reflectors, work, 16 * n)
    rotated = sides.copy()
    rotate(b"T", rotated)
    # The tridiagonal systems of all shifts, end to end, are one long tridiagonal system.
    main = diagonal + shifts[:, None]
    off = np.empty_like(main)
    off[:] = beside
    solutions = np.empty((count, len(shifts), n))
    solutions[:] = rotated[:, None]
    if safe:
        failed = lapack("dptsv", main.size, count, main, off, solutions, main.size)
    else:
        from scipy.linalg import eigvalsh_tridiagonal

        spectrum = eigvalsh_tridiagonal(diagonal, beside[:-1], lapack_driver="sterf")
        singular = np.isnan(inverse_spectrum(spectrum, shifts)[:, 0])
        main[singular], off[singular] = 1.0, 0.0
        failed = lapack("dgtsv", main.size, count, off, main, off.copy(), solutions, main.size)
        solutions[:, singular] = np.nan
    if failed:
        solutions[:] = np.nan
    mixed = np.ascontiguousarray(mix(rotated, solutions.swapaxes(0, 1)))
    rotate(b"N", mixed)
    return mixed
