"""A width for each feature, learned by following the evidence on random subsets of the rows.

A feature's weight is exp(scale + column + own), with Gaussian priors on the last two. The weights
keep the scale that the evidence chose, so that afterwards sigma = 1 is its Matérn width.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hpo.core.rows import Rows
from hpo.lssvm.evidence import evidence
from hpo.lssvm.expansion import Expansion, expand

WIDTHS = ("shared", "learned")
FIRST_C, HIGHEST_C = 10.0, 1e3  # float32 holds no more
MOST_RAMPED = 300  # with more columns, ramps cost more than they bring
NEGLIGIBLE = 1e-3  # the weakest features are dropped, up to this share of the variance


class Effort(NamedTuple):
    steps: int
    rows: int  # in each step
    ramps: int  # of each column
    rate: float  # of the first step; it falls to 0.4 of that
    column: float  # the deviations of the priors
    own: float

    @classmethod
    def for_rows(cls, rows: Rows) -> "Effort":
        """Quantities tell more than classes do, and so bear more freedom. So do more rows."""
        least = cls(5, 320, 4, 0.55, 0.3, 0.3) if rows.classes else cls(8, 360, 8, 0.6, 1.0, 0.4)
        more = min(max(0.0, math.log(len(rows) / 1_000, 16)), 1.0)
        return least._replace(
            steps=round(least.steps + 6 * more), rows=round(least.rows + 440 * more)
        )


@dataclass(frozen=True)
class WidthLearning:
    """A step of the fold pipeline. With `robust`, outlying targets count as merely large."""

    learns_from_targets = True
    robust: bool = False

    def fit(self, X: np.ndarray, targets: Rows | None) -> Expansion:
        assert targets is not None
        return learn_widths(targets, self.robust)


def learn_widths(rows: Rows, robust: bool = False) -> Expansion:
    rows = rows if rows.weights is None else rows.take(rows.weights > 0)
    rng, effort = np.random.default_rng(0), Effort.for_rows(rows)
    rows = _drawn(rows, effort.steps * effort.rows, rng)
    expansion = expand(rows.X, effort.ramps if rows.X.shape[1] <= MOST_RAMPED else 0)
    features = expansion(rows.X)
    features -= features.mean(axis=0)
    variances = np.einsum("ij,ij->j", features, features) / len(rows)
    if not variances.any():
        return expansion
    first = 1 / math.sqrt(2 * variances.sum())  # rows then lie about 1 apart
    pool = Rows((features * first).astype(np.float32), _targets(rows, robust), 0, rows.weights)
    # A step sees a share of the rows, and the priors must weigh against all of them.
    outputs = rows.classes - 1 if rows.classes else rows.outputs
    climb = _Climb(expansion.columns, effort, outputs * max(1, len(rows) / effort.rows))
    path = [
        climb.step(_drawn(pool, effort.rows, rng), rate)
        for rate in effort.rate * np.linspace(1, 0.4, effort.steps)
    ]
    weights = first * np.exp(np.mean(path[-round(0.4 * effort.steps) :], axis=0))
    shares = variances * weights**2
    order, keep = np.argsort(shares, kind="stable"), np.empty(len(shares), bool)
    keep[order] = shares[order].cumsum() > NEGLIGIBLE * shares.sum()
    return replace(expansion, weights=expansion.weights * weights).take(keep)


class _Climb:
    """Steps of about `rate` in each logarithm, as in RMSprop, but smaller where the gradient is
    smaller than its kind's: that keeps useless columns from drifting."""

    def __init__(self, columns: np.ndarray, effort: Effort, worth: float) -> None:
        self.owner, self.worth = np.unique(columns, return_inverse=True)[1], worth
        sizes = (1, 1, self.owner.max() + 1, len(columns))  # scale, C, columns, features
        self.logs, self.squares = ([np.zeros(size) for size in sizes] for _ in range(2))
        self.deviations, self.paces = (2.0, 3.0, effort.column, effort.own), (1, 1, 1, 0.5)
        self.steps = 0.0  # counted like the squares, the recent ones most

    def step(self, rows: Rows, rate: float) -> np.ndarray:
        """The logarithms of the features' weights, after a step on these rows."""
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights / rows.weights.mean()
        noise = 1 / (FIRST_C * np.exp(self.logs[1]) * weights).clip(1e-6, HIGHEST_C)
        centred = rows.y - (weights @ rows.y / len(rows)).astype(np.float32)
        if slope := evidence(rows.X * np.exp(self._weights()).astype(np.float32), centred, noise):
            own, self.steps = slope.weights, 0.9 * self.steps + 1
            for kind, part in enumerate((own.sum(), slope.C, np.bincount(self.owner, own), own)):
                gradient = self.worth * part + self.logs[kind] / self.deviations[kind] ** 2
                squares = self.squares[kind] = 0.9 * self.squares[kind] + gradient**2
                usual = (squares + 0.2 * squares.mean() * (kind > 1)) / self.steps
                self.logs[kind] -= rate * self.paces[kind] * gradient / np.sqrt(usual + 1e-12)
        return self._weights()

    def _weights(self) -> np.ndarray:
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
    if not rows.classes:
        if robust:
            low, high = np.quantile(Y, [0.25, 0.75], axis=0)
            Y = np.where(high > low, Y.clip(2 * low - high, 2 * high - low), Y)
        Y = Y - Y.mean(axis=0)
        Y /= np.where(Y.any(axis=0), Y.std(axis=0), 1)
    return np.ascontiguousarray(Y, np.float32)
