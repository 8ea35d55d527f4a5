"""The factorisations through PyTorch, with all the shifts of a system in one call."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from hpo.core.errors import InputError
from hpo.lssvm.cpu import Array, Combine, Device

try:
    import torch
except ImportError:
    raise InputError(
        'This device needs PyTorch. Run pip install torch, or use device "cpu".'
    ) from None

# Batched Cholesky holds the system once for each shift. Beyond this many shifts, one
# eigendecomposition serves them all.
MAX_BATCHED_SHIFTS = 4


@contextmanager
def _raise_as_memory_error() -> Iterator[None]:
    """Turn PyTorch's own error for a full GPU into a MemoryError."""
    try:
        yield
    except torch.cuda.OutOfMemoryError as error:
        raise MemoryError(
            "The GPU's memory ran out. Give a smaller memory budget, or use fewer rows."
        ) from error


class _Tensor(torch.Tensor):
    """A tensor whose arithmetic raises MemoryError on a full GPU, as does that of its results."""

    @classmethod
    def __torch_function__(cls, *args: object, **kwargs: object) -> object:
        with _raise_as_memory_error():
            return super().__torch_function__(*args, **kwargs)


class TorchDevice(Device):
    """A device that PyTorch drives. `name` is PyTorch's: "cpu", "cuda" or "cuda:N"."""

    xp = torch
    strip = 2048
    # A batch and its factors stand beside the matrix. `eigh` needs four copies or more.
    copies = 2 * MAX_BATCHED_SHIFTS + 1

    def __init__(self, name: str) -> None:
        available = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
        full_name = "cuda:0" if name == "cuda" else name
        if name != "cpu" and full_name not in available:
            raise InputError(
                f"There is no device {name!r}: PyTorch {torch.__version__} sees "
                f'{", ".join(available) or "no GPU"}. Use device "cpu", or install a CUDA build of '
                "PyTorch on a machine with an NVIDIA GPU."
            )
        self.name = name
        self._tensor_options = {"dtype": getattr(torch, self.dtype.name), "device": name}
        # The first call loads the library, and is not safe among threads (PyTorch's #90613).
        torch.linalg.cholesky_ex(torch.ones(1, 1, **self._tensor_options))

    def memory(self) -> int | None:
        if self.name == "cpu":
            return None
        return int(torch.cuda.get_device_properties(self.name).total_memory)

    def put(self, array: np.ndarray) -> Array:
        with _raise_as_memory_error():
            tensor = torch.tensor(np.ascontiguousarray(array), **self._tensor_options)
            return tensor.as_subclass(_Tensor)

    def get(self, array: Array) -> np.ndarray:
        return array.cpu().numpy()

    def empty(self, *shape: int) -> Array:
        with _raise_as_memory_error():
            return torch.empty(shape, **self._tensor_options).as_subclass(_Tensor)

    def zeros(self, *shape: int) -> Array:
        return self.empty(*shape).zero_()

    def solve(
        self, matrix: Array, sides: Array, shifts: np.ndarray, definite: bool, combine: Combine
    ) -> Array:
        return self.solve_batch([(matrix, sides, combine)], shifts, definite)[0]

    def solve_batch(
        self, systems: Sequence[tuple[Array, Array, Combine]], shifts: np.ndarray, definite: bool
    ) -> list[Array]:
        matrices, all_sides, combines = zip(*systems, strict=True)
        largest_trace = float(torch.stack([matrix.trace() for matrix in matrices]).max())
        batching_pays = len(shifts) <= MAX_BATCHED_SHIFTS or len(systems) > 1
        if batching_pays and self.precision.is_safe(largest_trace, shifts, definite):
            all_solutions = self._solve_by_batched_cholesky(
                matrices, torch.stack(all_sides), shifts
            )
        else:
            all_solutions = []
            for matrix, sides in zip(matrices, all_sides, strict=True):
                roots, scales = self.compute_inverse_roots(matrix, shifts, definite)
                all_solutions.append(((sides @ roots) * scales[:, None]) @ roots.T)
        return [
            combine(sides, solutions)
            for combine, sides, solutions in zip(combines, all_sides, all_solutions, strict=True)
        ]

    def compute_inverse_roots(
        self, matrix: Array, shifts: np.ndarray, definite: bool
    ) -> tuple[Array, Array]:
        eigenvalues, vectors = self._decompose(matrix)
        return vectors, self.put(self.precision.invert_spectrum(self.get(eigenvalues), shifts))

    def build_whitener(self, matrix: Array) -> tuple[np.ndarray, Array]:
        # PyTorch has no pivoted Cholesky. Dropping small eigenvalues has the same effect.
        tolerance = self.precision.redundant * float(matrix.diagonal().max())
        eigenvalues, vectors = self._decompose(matrix)
        kept = eigenvalues > tolerance
        all_rows = np.arange(len(matrix))
        if not kept.any():
            return all_rows, self.zeros(1, len(matrix))
        return all_rows, (vectors[:, kept] / eigenvalues[kept].sqrt()).T

    def whiten(self, whitener: Array, block: Array) -> Array:
        return whitener @ block

    def _solve_by_batched_cholesky(
        self, matrices: Sequence[Array], sides: Array, shifts: np.ndarray
    ) -> Array:
        """Return the solutions (systems, shifts, sides, n), from one call."""
        systems = self.empty(len(matrices), len(shifts), *matrices[0].shape)
        for copies, matrix in zip(systems, matrices, strict=True):
            copies[:] = matrix.triu_().T
        systems.diagonal(dim1=2, dim2=3).add_(self.put(shifts)[:, None])
        factors, failed = torch.linalg.cholesky_ex(systems)
        solutions = torch.cholesky_solve(sides.mT[:, None], factors).mT
        return solutions.masked_fill((failed != 0)[..., None, None], np.nan)

    def _decompose(self, matrix: Array) -> tuple[Array, Array]:
        """Return the eigenvalues and the eigenvectors of a symmetric matrix."""
        return torch.linalg.eigh(matrix.triu_(), UPLO="U")
