"""The factorisations through PyTorch, with all the shifts of a system in one call."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from hpo.core.errors import InputError
from hpo.lssvm.devices import REDUNDANT, Array, Device, Mix, inverse_spectrum, is_safe

try:
    import torch
except ImportError:
    raise InputError(
        'This device needs PyTorch. Run pip install torch, or use device "cpu".'
    ) from None

# Batched Cholesky holds the system once for each shift. Beyond this, one eigh serves them all.
BATCH = 4


@contextmanager
def _room() -> Iterator[None]:
    """PyTorch's own error for a full GPU is no MemoryError."""
    try:
        yield
    except torch.cuda.OutOfMemoryError as error:
        raise MemoryError(
            "The GPU's memory ran out. Give a smaller memory budget, or use fewer rows."
        ) from error


class _Tensor(torch.Tensor):
    """Any arithmetic may find the GPU full, and its results are of this class again."""

    @classmethod
    def __torch_function__(cls, *call: Any, **named: Any) -> Any:
        with _room():
            return super().__torch_function__(*call, **named)


class Torch(Device):
    xp = torch
    strip = 2048
    copies = 2 * BATCH + 1  # a batch and its factors; `eigh` needs four or more

    def __init__(self, name: str) -> None:
        found = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
        if name != "cpu" and ("cuda:0" if name == "cuda" else name) not in found:
            raise InputError(
                f"There is no device {name!r}: PyTorch {torch.__version__} sees "
                f'{", ".join(found) or "no GPU"}. Use device "cpu", or install a CUDA build of '
                "PyTorch on a machine with an NVIDIA GPU."
            )
        self.name = name
        self._like = {"dtype": torch.float64, "device": name}
        # The first call loads the library, and is not safe among threads (PyTorch's #90613).
        torch.linalg.cholesky_ex(torch.ones(1, 1, **self._like))

    def memory(self) -> int | None:
        if self.name == "cpu":
            return None
        return int(torch.cuda.get_device_properties(self.name).total_memory)

    def put(self, array: np.ndarray) -> Array:
        with _room():
            return torch.tensor(np.ascontiguousarray(array), **self._like).as_subclass(_Tensor)

    def get(self, array: Array) -> np.ndarray:
        return array.cpu().numpy()

    def empty(self, *shape: int) -> Array:
        with _room():
            return torch.empty(shape, **self._like).as_subclass(_Tensor)

    def zeros(self, *shape: int) -> Array:
        return self.empty(*shape).zero_()

    def solve(
        self, matrix: Array, sides: Array, shifts: np.ndarray, definite: bool, mix: Mix
    ) -> Array:
        return self.solve_each([(matrix, sides, mix)], shifts, definite)[0]

    def solve_each(
        self, systems: Sequence[tuple[Array, Array, Mix]], shifts: np.ndarray, definite: bool
    ) -> list[Array]:
        matrices, sides, mixes = zip(*systems, strict=True)
        trace = float(torch.stack([matrix.trace() for matrix in matrices]).max())
        small = len(shifts) <= BATCH or len(systems) > 1
        if small and is_safe(trace, shifts, definite):
            solutions = self._by_cholesky(matrices, torch.stack(sides), shifts)
        else:
            spectra = (self.inverse_roots(matrix, shifts, definite) for matrix in matrices)
            solutions = [
                ((own @ roots) * scales[:, None]) @ roots.T
                for own, (roots, scales) in zip(sides, spectra, strict=True)
            ]
        return [mix(*own) for mix, *own in zip(mixes, sides, solutions, strict=True)]

    def _by_cholesky(self, matrices: Sequence[Array], sides: Array, shifts: np.ndarray) -> Array:
        """Solutions (systems, shifts, sides, n), from one call."""
        systems = self.empty(len(matrices), len(shifts), *matrices[0].shape)
        for copies, matrix in zip(systems, matrices, strict=True):
            copies[:] = matrix.triu_().T
        systems.diagonal(dim1=2, dim2=3).add_(self.put(shifts)[:, None])
        factors, failed = torch.linalg.cholesky_ex(systems)
        solutions = torch.cholesky_solve(sides.mT[:, None], factors).mT
        return solutions.masked_fill((failed != 0)[..., None, None], np.nan)

    def inverse_roots(
        self, matrix: Array, shifts: np.ndarray, definite: bool
    ) -> tuple[Array, Array]:
        eigenvalues, vectors = self._eigh(matrix)
        return vectors, self.put(inverse_spectrum(self.get(eigenvalues), shifts))

    def whitener(self, matrix: Array) -> tuple[np.ndarray, Array]:
        # PyTorch has no pivoted Cholesky; dropping small eigenvalues has the same effect.
        floor = REDUNDANT * float(matrix.diagonal().max())
        eigenvalues, vectors = self._eigh(matrix)
        kept = eigenvalues > floor
        if not kept.any():
            return np.arange(len(matrix)), self.zeros(1, len(matrix))
        return np.arange(len(matrix)), (vectors[:, kept] / eigenvalues[kept].sqrt()).T

    def _eigh(self, matrix: Array) -> tuple[Array, Array]:
        return torch.linalg.eigh(matrix.triu_(), UPLO="U")

    def whiten(self, whitener: Array, block: Array) -> Array:
        return whitener @ block
