"""The factorisations through PyTorch, with all the shifts of a system in one call."""

import numpy as np

from hpo.core.errors import InputError
from hpo.lssvm.devices import REDUNDANT, Array, Device, Mix, inverse_spectrum, is_safe

# Batched Cholesky holds the system once for each shift. Beyond this, one eigh serves them all.
BATCH = 4


class Torch(Device):
    strip = 2048

    def __init__(self, name: str) -> None:
        try:
            import torch
        except ImportError:
            raise InputError(
                'This device needs PyTorch. Run pip install torch, or use device "cpu".'
            ) from None
        found = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
        if name != "cpu" and ("cuda:0" if name == "cuda" else name) not in found:
            raise InputError(
                f"There is no device {name!r}: PyTorch {torch.__version__} sees "
                f'{", ".join(found) or "no GPU"}. Use device "cpu", or install a CUDA build of '
                "PyTorch on a machine with an NVIDIA GPU."
            )
        self.xp = torch
        self.name = name
        self._like = {"dtype": torch.float64, "device": name}

    def memory(self) -> int | None:
        if self.name == "cpu":
            return None
        return int(self.xp.cuda.get_device_properties(self.name).total_memory)

    def put(self, array: np.ndarray) -> Array:
        return self.xp.tensor(np.ascontiguousarray(array), **self._like)

    def get(self, array: Array) -> np.ndarray:
        return array.cpu().numpy()

    def empty(self, *shape: int) -> Array:
        return self.xp.empty(shape, **self._like)

    def zeros(self, *shape: int) -> Array:
        return self.xp.zeros(shape, **self._like)

    def solve(
        self, matrix: Array, sides: Array, shifts: np.ndarray, definite: bool, mix: Mix
    ) -> Array:
        return mix(sides, self._solutions(matrix, sides, shifts, definite))

    def _solutions(self, matrix: Array, sides: Array, shifts: np.ndarray, definite: bool) -> Array:
        if len(shifts) > BATCH or not is_safe(float(matrix.trace()), shifts, definite):
            roots, scales = self.inverse_roots(matrix, shifts, definite)
            return ((sides @ roots) * scales[:, None]) @ roots.T
        systems = matrix.triu_().T.repeat(len(shifts), 1, 1)
        systems.diagonal(dim1=1, dim2=2).add_(self.put(shifts)[:, None])
        factors, failed = self.xp.linalg.cholesky_ex(systems)
        solutions = self.xp.cholesky_solve(sides.T.expand(len(shifts), -1, -1), factors).mT
        return solutions.masked_fill((failed != 0)[:, None, None], np.nan)

    def inverse_roots(
        self, matrix: Array, shifts: np.ndarray, definite: bool
    ) -> tuple[Array, Array]:
        eigenvalues, vectors = self.xp.linalg.eigh(matrix.triu_(), UPLO="U")
        return vectors, self.put(inverse_spectrum(self.get(eigenvalues), shifts))

    def whitener(self, matrix: Array) -> tuple[np.ndarray, Array]:
        # PyTorch has no pivoted Cholesky; dropping small eigenvalues has the same effect.
        floor = REDUNDANT * float(matrix.diagonal().max())
        eigenvalues, vectors = self.xp.linalg.eigh(matrix.triu_(), UPLO="U")
        kept = eigenvalues > floor
        if not kept.any():
            return np.arange(len(matrix)), self.zeros(1, len(matrix))
        return np.arange(len(matrix)), (vectors[:, kept] / eigenvalues[kept].sqrt()).T

    def whiten(self, whitener: Array, block: Array) -> Array:
        return whitener @ block
