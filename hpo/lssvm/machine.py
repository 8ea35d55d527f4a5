"""A fitted model: f(x) = Σ coefᵢ k(x, centreᵢ) + bias."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from hpo.core.errors import InputError
from hpo.core.rows import split_slice
from hpo.lssvm.devices import Array, Device, get_device
from hpo.lssvm.kernels import Kernel, Pairwise
from hpo.lssvm.one_vs_one import class_scores, pairs


@dataclass(frozen=True)
class Machine:
    """Fits that differ in C: `coef` is (fits, outputs, centres), `bias` (fits, outputs).

    One-vs-one sets `duels` to the number of classes, and has an output a pair. The exact model also
    sorts its centres by class and gives each class's start in `bounds`. A centre then takes part
    only in its own class's duels, so `coef` has a row an opponent, signed for the centre's class.
    """

    kind: ClassVar[str] = "lssvm"
    kernel: Kernel
    centres: np.ndarray
    coef: Array
    bias: Array
    n_ovo_classes: int = 0
    bounds: tuple[int, ...] = ()
    device: str = "cpu"

    def scores(self, X: np.ndarray) -> np.ndarray:
        """Scores of the first fit, a row for each row of X."""
        return self.path_scores(X)[0].T

    def queries(self, X: np.ndarray, cache: bool = False) -> Iterator[Pairwise]:
        """X against the centres, in blocks of a size that does not grow with X."""
        device = get_device(self.device)
        for block in split_slice(slice(0, len(X)), query_rows(self.n_ovo_classes, device.strip)):
            yield Pairwise(self.centres, X[block], self.kernel.radial, device, cache)

    def path_scores(self, X: np.ndarray, queries: Any = None) -> np.ndarray:
        """Scores (fits, classes or targets, rows). `queries` are those of X, if they were kept."""
        scores, start = (
            np.empty((len(self.coef), self.n_ovo_classes or self.bias.shape[1], len(X))),
            0,
        )
        for block in queries or self.queries(X):
            outputs = self.outputs(block)
            stop = start + block.shape[1]
            scores[..., start:stop] = (
                class_scores(outputs, self.n_ovo_classes) if self.n_ovo_classes else outputs
            )
            start = stop
        return scores

    def outputs(self, block: Pairwise) -> np.ndarray:
        device = block.device
        if not self.bounds:
            sums = self._sum(block, slice(0, len(self.centres)), device)
        else:
            parts = [self._sum(block, slice(*ends), device) for ends in pairwise(self.bounds)]
            by_class, (first, second) = device.xp.stack(parts), pairs(self.n_ovo_classes)
            sums = (by_class[first, :, second] - by_class[second, :, first]).swapaxes(0, 1)
        return device.get(sums + self.bias[..., None])

    def _sum(self, block: Pairwise, centres: slice, device: Device) -> Array:
        coef, rows = self.coef.reshape(-1, len(self.centres)), slice(0, block.shape[1])
        total = device.zeros(len(coef), rows.stop)
        for strip in split_slice(centres, device.strip):
            total += coef[:, strip] @ block.block(self.kernel, strip, rows)
        return total.reshape(*self.coef.shape[:2], -1)

    def on(self, device: str) -> "Machine":
        """This fit on `device`. On the CPU it needs nothing but NumPy. Refused if singular."""
        get, put = get_device(self.device).get, get_device(device).put
        coef, bias = get(self.coef), get(self.bias)
        if not np.isfinite(coef).all():
            raise InputError(SINGULAR_SYSTEM)
        return replace(self, coef=put(coef), bias=put(bias), device=device)

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        settings = {
            "kernel": asdict(self.kernel),
            "duels": self.n_ovo_classes,
            "bounds": list(self.bounds),
        }
        return settings, {"centres": self.centres, "coef": self.coef[0], "bias": self.bias[0]}

    @classmethod
    def from_state(cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> "Machine":
        fit = arrays["centres"], arrays["coef"][None], arrays["bias"][None]
        return cls(Kernel(**settings["kernel"]), *fit, settings["duels"], tuple(settings["bounds"]))


def query_rows(n_ovo_classes: int, strip: int) -> int:
    """The rows that are scored at once: fewer where there are many pairs of classes."""
    return min(8 * strip, max(16, 2**18 // max(1, n_ovo_classes**2)))


SINGULAR_SYSTEM = "The linear system is singular at these parameters. Lower C, or change sigma."
