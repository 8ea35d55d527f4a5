"""A width for each feature, learned by following the evidence on small subsets of the rows.

A feature's weight is exp(scale + column + own), with Gaussian priors on the last two. The weights
keep the scale that the evidence chose, so that afterwards sigma = 1 is its Matérn width.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hpo.core.rows import Rows
from hpo.core.threads import blas_threads
from hpo.lssvm.widths.evidence import compute_evidence
from hpo.lssvm.widths.expansion import Expansion, expand

WIDTHS = ("shared", "learned")
FIRST_C, HIGHEST_C = 10.0, 1e3  # float32 holds no more
MOST_RAMPS = 24  # of one column
POOL = 20_000  # the rows that subsets are taken from
NEGLIGIBLE = 1e-3  # the weakest features are dropped, while they add less to a squared distance


class Effort(NamedTuple):
    steps: int
    rows: int  # in each step
    ramps: int  # of each column
    column: float  # the deviations of the priors
    own: float
    worth: float  # of one step's evidence, against the priors

    @classmethod
    def of(cls, rows: Rows, ramps: bool) -> "Effort":
        """Quantities tell more than classes do, and so bear more freedom. So do more rows."""
        least = (9, 200, 4, 0.3, 0.3) if rows.n_classes else (14, 240, 8, 1.0, 0.4)
        more = min(max(0.0, math.log(len(rows) / 1_000, 12)), 1.0)
        steps, size, count, column, own = (
            low * (high / low) ** more
            for low, high in zip(least, (80, 300, MOST_RAMPS, 1.0, 1.0), strict=True)
        )
        steps *= min(1, 0.5 + len(rows) / (4 * size))  # no step on a small table sees new rows
        if not ramps:
            return cls(round(steps), round(size), 0, 0.3, 0.15, 1.0)
        outputs = rows.n_classes - 1 if rows.n_classes else rows.outputs
        worth = outputs * min(max(1, len(rows) / size), 10)
        return cls(round(steps), round(size), round(count), column, own, worth)


@dataclass(frozen=True)
class WidthLearning:
    """A step of the fold pipeline. With `robust`, outlying targets count as merely large."""

    learns_from_targets = True
    ramps: bool = True
    robust: bool = False

    @blas_threads(1)  # in such small steps, NumPy's threads and SciPy's would fight
    def fit(self, X: np.ndarray, targets: Rows | None) -> Expansion:
        assert targets is not None
        rows = targets if targets.weights is None else targets.take(targets.weights > 0)
        rng, effort = np.random.default_rng(0), Effort.of(rows, self.ramps)
        rows, room = _drawn(rows, POOL, rng), most_ramps(len(rows))
        expansion = expand(_drawn(replace(rows, weights=None), 4_000, rng).X, effort.ramps, room)
        features = expansion(rows.X)
        features -= features.mean(axis=0)
        variances = np.einsum("ij,ij->j", features, features) / len(rows)
        if not variances.any():
            return expansion
        first = 1 / math.sqrt(2 * variances.sum())  # rows then lie about 1 apart
        features = np.multiply(features, first, dtype=np.float32)
        pool = Rows(features, _targets(rows, self.robust), 0, rows.weights)
        weights = first * _followed(pool, _Climb(expansion.columns, effort), effort, rng)
        shares = variances * weights**2
        order, keep = np.argsort(shares, kind="stable"), np.empty(len(shares), bool)
        keep[order] = shares[order].cumsum() > NEGLIGIBLE * min(shares.sum(), 1.0)
        return replace(expansion, weights=expansion.weights * weights).take(keep)


def most_ramps(rows: int) -> int:
    """Of all columns together. Each costs time in every distance, and memory in every row."""
    return min(400, 8 * 10**7 // rows)


def _followed(pool: Rows, climb: "_Climb", effort: Effort, rng: np.random.Generator) -> np.ndarray:
    """The first steps see random rows. The others each see a neighbourhood that has had the fewest
    visits: it shows the fine detail that the whole table resolves, and a random subset does not."""
    visits, squares = rng.random(len(pool)) / 2, pool.X**2
    need = 1.0 if pool.weights is None else pool.weights / pool.weights.mean()
    path, wide = [climb.logs_of_weights()], 2 + effort.steps // 16
    for step in range(effort.steps):
        if step < wide or len(pool) <= effort.rows:
            subset = _drawn(pool, effort.rows, rng)
        else:
            metric = np.exp(2 * path[-1], dtype=np.float32)
            for _ in range(5):  # within one class there is nothing to learn
                middle = pool.X[np.argmin(visits / need)]
                far = squares @ metric - 2 * (pool.X @ (middle * metric))
                visits[near := np.argpartition(far, effort.rows)[: effort.rows]] += 1
                if np.ptp(pool.y[near], axis=0).any():
                    break
            subset = replace(subset := pool.take(near), X=subset.X - middle)
        climb.step(subset, 0.5 * (1 + step / 4) ** -0.5)
        path.append(climb.logs_of_weights())
    return np.exp(np.mean(path[-(effort.steps // 2) :], axis=0))


class _Climb:
    """Steps of about `rate` in each logarithm, as in RMSprop, but smaller where the gradient is
    smaller than its kind's: that keeps useless columns from drifting."""

    def __init__(self, columns: np.ndarray, effort: Effort) -> None:
        self.owner, self.worth = np.unique(columns, return_inverse=True)[1], effort.worth
        sizes = (1, 1, self.owner.max() + 1, len(columns))  # scale, C, columns, features
        self.logs, self.squares = ([np.zeros(size) for size in sizes] for _ in range(2))
        self.deviations, self.paces = (2.0, 3.0, effort.column, effort.own), (1, 1, 1, 0.5)
        self.steps = 0.0  # counted like the squares, the recent ones most

    def step(self, rows: Rows, rate: float) -> None:
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights / rows.weights.mean()
        noise = 1 / (FIRST_C * np.exp(self.logs[1]) * weights).clip(1e-6, HIGHEST_C)
        centred = rows.y - (weights @ rows.y / len(rows)).astype(np.float32)
        E = rows.X * np.exp(self.logs_of_weights(), dtype=np.float32)
        if np.ptp(rows.y, axis=0).any() and (slope := compute_evidence(E, centred, noise)):
            own, self.steps = slope.weight_gradient, 0.9 * self.steps + 1
            for kind, part in enumerate(
                (own.sum(), slope.c_gradient, np.bincount(self.owner, own), own)
            ):
                gradient = self.worth * part + self.logs[kind] / self.deviations[kind] ** 2
                squares = self.squares[kind] = 0.9 * self.squares[kind] + gradient**2
                usual = (squares + 0.2 * squares.mean() * (kind > 1)) / self.steps
                self.logs[kind] -= rate * self.paces[kind] * gradient / np.sqrt(usual + 1e-12)

    def logs_of_weights(self) -> np.ndarray:
        scale, _, column, own = self.logs
        return scale + column[self.owner] + own


def _drawn(rows: Rows, count: int, rng: np.random.Generator) -> Rows:
    """At most `count` rows. Heavy rows are drawn more often, and then weigh less."""
    if len(rows) <= count:
        return rows
    if rows.weights is None:
        return rows.take(rng.choice(len(rows), count, replace=False))
    # Priority sampling: a row that is drawn weighs at least the first priority that is not.
    priorities = rows.weights / (1 - rng.random(len(rows)))
    order = np.argpartition(-priorities, count)
    drawn = rows.take(order[:count])
    return replace(drawn, weights=np.maximum(rows.weights[order[:count]], priorities[order[count]]))


def _targets(rows: Rows, robust: bool) -> np.ndarray:
    """A column an output. Quantities are brought to one size."""
    Y = rows.targets().T
    if not rows.n_classes:
        if robust:
            low, high = np.quantile(Y, [0.25, 0.75], axis=0)
            Y = np.where(high > low, Y.clip(2 * low - high, 2 * high - low), Y)
        Y = Y - Y.mean(axis=0)
        Y /= np.where(Y.any(axis=0), Y.std(axis=0), 1)
    return np.ascontiguousarray(Y, np.float32)
