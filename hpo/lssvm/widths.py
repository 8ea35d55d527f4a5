"""A width for each feature, learned by following the evidence on random subsets of the rows.

A feature's weight is exp(scale + column + own), with Gaussian priors on the last two. The weights
keep the scale that the evidence chose, so that afterwards sigma = 1 is its Matérn width.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from hpo.core.rows import Rows
from hpo.lssvm.evidence import Slope, evidence
from hpo.lssvm.expansion import Expansion, expand

WIDTHS = ("shared", "learned")
# The deviations of the priors on `column` and `own`, for classes and for quantities.
PRIORS = {True: (0.3, 0.3), False: (0.5, 0.4)}
FIRST_C, HIGHEST_C = 10.0, 1e3  # float32 holds no more
FIRST_RATE, LAST_RATE = 0.6, 0.24
SAMPLE = 20_000  # rows that the quantiles and subsets are taken from
MOST_RAMPED = 300  # with more columns, ramps cost more than they bring
NEGLIGIBLE = 1e-3  # the weakest features are dropped, up to this share of the variance


@dataclass(frozen=True)
class WidthLearning:
    """A step of the fold pipeline. With `robust`, outlying targets count as merely large."""

    learns_from_targets = True
    robust: bool = False

    def fit(self, X: np.ndarray, targets: Rows | None) -> Expansion:
        assert targets is not None
        return learn_widths(targets, self.robust)


def effort(rows: int) -> tuple[int, int, int]:
    """The steps, the rows in each, and the ramps of a column."""
    more = min(max(0.0, math.log(rows / 1_000, 16)), 1.0)
    return round(6 + 10 * more), round(320 + 480 * more), 4 if rows < 3_000 else 8


def learn_widths(rows: Rows, robust: bool = False) -> Expansion:
    rng, classifies = np.random.default_rng(0), bool(rows.classes)
    outputs = rows.classes - 1 if classifies else rows.outputs
    rows = rows if rows.weights is None else rows.take(rows.weights > 0)
    steps, size, ramps = effort(len(rows))
    rows = _drawn(rows, min(SAMPLE, steps * size), rng)
    expansion = expand(rows.X, ramps if rows.X.shape[1] <= MOST_RAMPED else 0)
    features = expansion(rows.X)
    features -= features.mean(axis=0)
    variances = np.einsum("ij,ij->j", features, features) / len(rows)
    if not variances.any():
        return expansion
    rows = Rows(features.astype(np.float32), _targets(rows, robust), 0, rows.weights)
    owner = np.unique(expansion.columns, return_inverse=True)[1]
    climb = _Climb(owner, -math.log(2 * variances.sum()) / 2, *PRIORS[classifies])
    for rate in np.linspace(FIRST_RATE, LAST_RATE, steps):
        subset = _drawn(rows, size, rng)
        noise = np.full(len(subset), 1 / climb.C)
        if subset.weights is not None:
            noise = (noise * subset.weights.mean() / subset.weights).clip(1 / HIGHEST_C, 1e6)
        centred = subset.y - np.average(subset.y, 0, subset.weights).astype(np.float32)
        if slope := evidence(subset.X * climb.weights.astype(np.float32), centred, noise):
            climb.step(slope, outputs, rate)
    shares = variances * climb.weights**2
    order = np.argsort(shares, kind="stable")
    keep = np.empty(len(order), bool)
    keep[order] = shares[order].cumsum() > NEGLIGIBLE * shares.sum()
    return replace(expansion, weights=expansion.weights * climb.weights).take(keep)


class _Climb:
    """Steps of about `rate` in each logarithm, as in RMSprop, but smaller where the gradient is
    smaller than its kind's: that keeps useless columns from drifting."""

    def __init__(self, owner: np.ndarray, scale: float, column: float, own: float) -> None:
        self.owner, self.origin = owner, scale
        sizes = (1, 1, owner.max() + 1, len(owner))  # the scale, C, the columns, the features
        self.logs = [np.zeros(size) for size in sizes]
        self.squares = [np.zeros(size) for size in sizes]
        self.deviations, self.paces, self.total = (2.0, 3.0, column, own), (1, 1, 1, 0.5), 0.0

    @property
    def weights(self) -> np.ndarray:
        scale, _, column, own = self.logs
        return np.exp(self.origin + scale + column[self.owner] + own)

    @property
    def C(self) -> float:
        return FIRST_C * math.exp(self.logs[1][0])

    def step(self, slope: Slope, outputs: int, rate: float) -> None:
        slopes = slope.weights.sum(), slope.C, np.bincount(self.owner, slope.weights), slope.weights
        self.total = 0.9 * self.total + 1
        for kind, logs in enumerate(self.logs):
            gradient = outputs * slopes[kind] + logs / self.deviations[kind] ** 2
            squares = self.squares[kind] = 0.9 * self.squares[kind] + gradient**2
            usual = (squares + 0.3 * squares.mean() * (kind > 1)) / self.total
            logs -= rate * self.paces[kind] * gradient / np.sqrt(usual + 1e-12)
        self.logs[1].clip(max=math.log(HIGHEST_C / FIRST_C), out=self.logs[1])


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
