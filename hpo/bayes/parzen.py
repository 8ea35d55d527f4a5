"""Parzen windows: prior · density of a class is the sum of wᵢ·exp(-‖x−xᵢ‖² / (2h²)) over its rows.

The nearest row of each class is taken out of its sum, which then cannot underflow however narrow
the window or far the query: log Σ wᵢ·exp(-dᵢ/(2h²)) = -d₀/(2h²) + log Σ wᵢ·exp(-(dᵢ−d₀)/(2h²)).
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple

import numpy as np

from hpo.bayes.posterior import BayesClassifier, weighted_rows
from hpo.core.errors import check_positive
from hpo.core.rows import Rows, split_slice
from hpo.lssvm.devices import get_device
from hpo.lssvm.kernels import Kernel, Pairwise

_BLOCK = 2**17  # distances in one block


class Distances(NamedTuple):
    """Squared distances from the rows of one class to some queries. No bandwidth enters them."""

    code: int
    queries: slice
    nearest: np.ndarray  # (queries,)
    beyond: np.ndarray  # (the class's rows, queries): by how much each exceeds the nearest


@dataclass(frozen=True)
class Parzen(BayesClassifier):
    """`centres` are sorted by class, and class c has those from `bounds[c]` to `bounds[c + 1]`."""

    kind: ClassVar[str] = "parzen"
    centres: np.ndarray
    weights: np.ndarray
    bounds: tuple[int, ...]
    bandwidth: float

    def __post_init__(self) -> None:
        check_positive("bandwidth", self.bandwidth)

    @classmethod
    def of(cls, rows: Rows, bandwidth: float) -> "Parzen":
        X, y, weights = weighted_rows(rows.X, rows.y, rows.weights)
        bounds = np.searchsorted(y, np.arange(rows.n_classes + 1))
        return cls(X, weights, tuple(bounds.tolist()), bandwidth)

    def log_joint(self, X: np.ndarray) -> np.ndarray:
        return self.summed(self.blocks(X), len(X))

    def blocks(self, X: np.ndarray) -> Iterator[Distances]:
        pairs = Pairwise(self.centres, X, True, get_device("cpu"))
        for code, (start, stop) in enumerate(pairwise(self.bounds)):
            if start == stop:
                continue
            for queries in split_slice(slice(0, len(X)), max(32, _BLOCK // (stop - start))):
                distances = pairs.compute_base(slice(start, stop), queries)
                nearest = distances.min(axis=0)
                distances -= nearest
                yield Distances(code, queries, nearest, distances)

    def summed(self, blocks: Iterable[Distances], rows: int) -> np.ndarray:
        joint = np.full((rows, len(self.bounds) - 1), -np.inf)
        window = Kernel("rbf", self.bandwidth)
        for code, queries, nearest, beyond in blocks:
            weights = self.weights[self.bounds[code] : self.bounds[code + 1]]
            sums = weights @ window.evaluate(beyond, np.empty_like(beyond), get_device("cpu"))
            joint[queries, code] = np.log(sums) - nearest / (2 * self.bandwidth**2)
        return joint

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        settings = {"bounds": list(self.bounds), "bandwidth": float(self.bandwidth)}
        return settings, {"centres": self.centres, "weights": self.weights}

    @classmethod
    def from_state(cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> "Parzen":
        bounds = tuple(settings["bounds"])
        return cls(arrays["centres"], arrays["weights"], bounds, settings["bandwidth"])
