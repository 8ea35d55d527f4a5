"""The sparrow search algorithm (Xue and Shen, 2020), in the space's own coordinates."""

import math
from dataclasses import dataclass

import numpy as np

from hpo.optimizers.population import first_points, population_size
from hpo.optimizers.settings import Settings, real, whole
from hpo.search.optimizer import BoxOptimizer, CubeSteps
from hpo.search.space import Space


@dataclass(frozen=True)
class Sparrow(Settings, BoxOptimizer):
    """The best share `producers` forages, the rest follow, and a random share `sentinels` flees.

    Each sparrow makes one move in an iteration, and keeps it if it is better. `safety` is ST.
    """

    name = "ssa"
    population: int | None = whole(None, 2)
    producers: float = real(0.2, 0, 1)
    sentinels: float = real(0.1, 0, 1)
    safety: float = real(0.8, 0, 1)

    def search(self, space: Space, budget: int, rng: np.random.Generator) -> CubeSteps:
        count, (low, high) = population_size(self.population, budget), space.bounds
        x, f = yield from first_points(count, space.size, rng, low, high)
        lead = min(max(1, round(self.producers * count)), count - 1)
        rank, iterations = np.arange(1, count + 1)[:, None], math.ceil(budget / count)
        while True:
            order = f.argsort(kind="stable")
            x, f = x[order], f[order]
            aware = rng.permutation(count)[:, None] < round(self.sentinels * count)
            fled, Q = _fled(x, f, rng), rng.normal(size=(count, 1))

            shrunk = x * np.exp(-rank / ((1 - rng.random((count, 1))) * iterations))
            foraged = shrunk if rng.random() < self.safety else x + Q
            producers = np.where(aware, fled, foraged).clip(low, high)[:lead]
            found = yield producers

            # A⁺ = Aᵀ(AAᵀ)⁻¹ is A / d for a row A of d random signs.
            food, signs = producers[found.argmin()], rng.choice([-1, 1], x.shape)
            near = food + (np.abs(x - food) * signs).mean(axis=1, keepdims=True)
            starving = Q * np.exp(((x[-1] - x) / rank**2).clip(max=700))
            followed = np.where(rank > count / 2, starving, near)
            scroungers = np.where(aware, fled, followed).clip(low, high)[lead:]
            found = np.append(found, (yield scroungers))

            x = np.where((found < f)[:, None], np.vstack([producers, scroungers]), x)
            f = np.minimum(found, f)


def _fled(x: np.ndarray, f: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Of sparrows sorted by loss, the best step aside and the others fly to the best."""
    aside = x + rng.uniform(-1, 1, (len(x), 1)) * np.abs(x - x[-1]) / (f[0] - f[-1] - 1e-50)
    return np.where((f > f[0])[:, None], x[0] + rng.normal(size=x.shape) * np.abs(x - x[0]), aside)
