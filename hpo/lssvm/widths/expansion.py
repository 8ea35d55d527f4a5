"""Columns as features whose weights can bend them: a softened value, and ramps between quantiles.

Weights on a column's ramps amount to a monotone warp of it. Nothing here looks at a target.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from hpo.core.rows import split_slice

TAIL = 0.01  # the share of rows at each end that does not count for a column's spread
SOFT = 3.0  # a value never gets further than this many deviations from the mean
_BLOCK = 2**17  # numbers that are computed in one step


@dataclass(frozen=True)
class Expansion:
    """With z = (X[:, columns] − shifts) / spans, each feature is its weight times
    z / √(1 + (z/3)²) for the first `values` of them, and z clipped to [0, 1] for the others."""

    kind: ClassVar[str] = "widths"
    columns: np.ndarray
    shifts: np.ndarray
    spans: np.ndarray
    weights: np.ndarray
    values: int

    def __call__(self, X: np.ndarray) -> np.ndarray:
        features = np.empty((len(X), len(self.columns)))
        for block in split_slice(slice(0, len(X)), max(1, _BLOCK // len(self.columns))):
            z = features[block]
            np.subtract(X[block].take(self.columns, axis=1), self.shifts, out=z)
            z /= self.spans
            values, ramps = z[:, : self.values], z[:, self.values :]
            values /= np.sqrt(1 + np.square(values.clip(-1e100, 1e100, out=values) / SOFT))
            ramps.clip(0, 1, out=ramps)
            z *= self.weights
        return features

    def take(self, keep: np.ndarray) -> "Expansion":
        """The features that a mask marks."""
        arrays = {name: array[keep] for name, array in self.state()[1].items()}
        return Expansion(**arrays, values=int(keep[: self.values].sum()))

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays = dict(vars(self))
        return {"values": arrays.pop("values")}, arrays

    @classmethod
    def from_state(cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> "Expansion":
        return cls(**arrays, values=settings["values"])


def expand(X: np.ndarray, ramps: int, room: int) -> Expansion:
    """The value and the ramps each get half of a column's variance. A column of two values is one
    step, as long as the usual distance along any other. A constant column is left out. A
    column gets up to `ramps`, and all together up to `room`."""
    ordered = np.sort(X, axis=0)
    rises = (ordered[1:] > ordered[:-1]).sum(axis=0)
    many, two = np.flatnonzero(rises > 1), np.flatnonzero(rises == 1)
    if not len(many) + len(two):
        return Expansion(np.zeros(1, int), np.zeros(1), np.ones(1), np.zeros(1), 0)
    ramps = min(ramps, room // max(1, len(many)))
    ramps *= ramps > 1
    inner = _without_tails(ordered[:, many])
    knots = _knots(inner, ramps)
    step, owner = np.nonzero(np.diff(knots, axis=0) > 0)
    low, span = knots[step, owner], np.diff(knots, axis=0)[step, owner]
    heights = ((inner[:: len(X) // 256 + 1, owner] - low) / span).clip(0, 1)
    variances = np.bincount(owner, heights.var(axis=0), len(many)).clip(0.02)
    halves = np.full(len(many), 0.5 if ramps else 1.0)
    return Expansion(
        np.r_[many, many[owner], two],
        np.r_[inner.mean(axis=0), low, ordered[0, two]],
        np.r_[inner.std(axis=0), span, ordered[-1, two] - ordered[0, two]],
        np.sqrt(np.r_[halves, (halves / variances)[owner], np.full(len(two), 2.0)]),
        len(many),
    )


def _without_tails(ordered: np.ndarray) -> np.ndarray:
    """At least one row at each end is clipped, unless that would leave the column constant."""
    cut = math.ceil(TAIL * len(ordered))
    low, high = ordered[cut], ordered[-1 - cut]
    return np.where(high > low, ordered.clip(low, high), ordered)


def _knots(ordered: np.ndarray, ramps: int) -> np.ndarray:
    """Even quantiles of each column or, where those tie, of its distinct values."""
    shares = np.linspace(0, 1, ramps + 1)
    knots = ordered[np.rint(shares * (len(ordered) - 1)).astype(int)]
    tied = np.flatnonzero((np.diff(knots, axis=0) == 0).any(axis=0))
    columns = ordered[:, tied]
    ranks = np.cumsum(np.diff(columns, axis=0, prepend=columns[:1]) > 0, axis=0)
    for knot, share in zip(knots, shares, strict=True):
        knot[tied] = ordered[(ranks >= np.rint(share * ranks[-1])).argmax(axis=0), tied]
    return knots
