"""Imputation, clipping, scaling, one-hot encoding and PCA, learned from training rows alone."""

from dataclasses import dataclass, field, replace
from functools import reduce
from numbers import Real
from typing import Any

import numpy as np

from hpo.core.errors import InputError, unknown_name_error

SCALINGS = ("standard", "minmax", "robust")
_EPSILON = np.finfo(float).eps
_MISSING = -2.0  # the category of an empty cell; -1 is a category that training never saw


@dataclass(frozen=True)
class FittedPreprocessor:
    """What was learned. An array that a step does not need is empty."""

    numeric: np.ndarray  # positions of the numeric columns that are kept
    limits: np.ndarray  # (2, numeric): clip to these
    fill: np.ndarray
    shift: np.ndarray
    scale: np.ndarray
    levels: np.ndarray  # (2, one-hot columns): the position and the category code of each
    centre: np.ndarray
    components: np.ndarray
    # Positions of the numeric columns that had gaps: each gets a feature that is 1 for a gap.
    gaps: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))

    @property
    def sources(self) -> np.ndarray | None:
        """The input column of each feature: numbers, then categories, then gaps. None with PCA."""
        if self.components.size:
            return None
        found = np.concatenate([self.numeric, self.levels[0], self.gaps])
        return found if found.size else np.zeros(1, np.int64)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        Z = X if len(self.numeric) == X.shape[1] else X[:, self.numeric]
        if _has_gaps(Z):
            Z = np.where(np.isnan(Z), self.fill, Z)
        if self.limits.size:
            Z = Z.clip(*self.limits)
        if self.scale.size:
            Z = Z - self.shift
            Z /= self.scale
        if self.levels.size:
            positions, codes = self.levels
            Z = np.hstack([Z, np.nan_to_num(X[:, positions], nan=_MISSING) == codes])
        if self.gaps.size:
            Z = np.hstack([Z, np.isnan(X[:, self.gaps])])
        if not Z.shape[1]:  # every column was left out, and a model needs one
            Z = np.zeros((len(X), 1))
        return (Z - self.centre) @ self.components if self.components.size else Z


@dataclass(frozen=True)
class FittedPipeline:
    """The preprocessing, and the steps of a model family that follow it."""

    preprocessing: FittedPreprocessor
    steps: tuple[Any, ...] = ()

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return reduce(lambda Z, step: step(Z), self.steps, self.preprocessing(X))


@dataclass(frozen=True)
class Preprocessing:
    """`clip` is the share cut off each tail; `pca` a count of components or share of variance."""

    scale: str | None = "standard"
    clip: float | None = None
    pca: float | None = None
    gap_indicators: bool = True

    def __post_init__(self) -> None:
        if self.scale is not None and self.scale not in SCALINGS:
            raise unknown_name_error("scaling", self.scale, [*SCALINGS, "none"])
        if self.clip is not None and not (isinstance(self.clip, Real) and 0 < self.clip < 0.5):
            raise InputError(f"clip is {self.clip!r}. Give the share of each tail, such as 0.01.")
        pca = self.pca
        number = isinstance(pca, Real) and not isinstance(pca, bool)
        if pca is not None and not (number and pca > 0 and (pca < 1 or not pca % 1)):
            raise InputError(
                f"pca is {pca!r}. Give a number of components, or a share of variance such as 0.95."
            )

    def is_identity(self, X: np.ndarray) -> bool:
        """Whether nothing that moves a kernel value is learned from these rows."""
        return not (self.scale or self.clip or self.pca or _has_gaps(X))

    def fit(self, X: np.ndarray, categorical: np.ndarray) -> FittedPreprocessor:
        numeric, none = np.flatnonzero(~categorical), np.empty(0)
        Z = X[:, numeric] if categorical.any() else X
        fill, gaps = _medians(Z), numeric[:0]
        if _has_gaps(Z):
            empty = np.isnan(Z)
            Z = np.where(empty, fill, Z)
            if self.gap_indicators:
                gaps = numeric[empty.any(axis=0) & ~empty.all(axis=0)]
        limits = np.quantile(Z, [self.clip, 1 - self.clip], axis=0) if self.clip else none
        if self.clip:
            Z = Z.clip(*limits)
        # A column that does not vary has no scale, and would enter new rows' distances unscaled.
        if self.scale and not (kept := _varies(Z)).all():
            Z, numeric, fill = Z[:, kept], numeric[kept], fill[kept]
            limits = limits[:, kept] if self.clip else none
        shift, scale = _scaling(Z, self.scale) if self.scale else (none, none)
        levels = _levels(X, categorical)
        transform = FittedPreprocessor(
            numeric, limits, fill, shift, scale, levels, none, none, gaps
        )
        if self.pca is None:
            return transform
        centre, components = _principal_components(transform(X), self.pca)
        return replace(transform, centre=centre, components=components)


def _has_gaps(X: np.ndarray) -> bool:
    return bool(X.size and np.isnan(X.min()))


def _medians(X: np.ndarray) -> np.ndarray:
    """The median of each column's known values, or 0 where it has none."""
    ordered = np.sort(X, axis=0)  # NaN sorts last
    known, columns = len(X) - np.isnan(ordered).sum(axis=0), np.arange(X.shape[1])
    medians = (ordered[(known - 1) // 2, columns] + ordered[known // 2, columns]) / 2
    return np.where(known > 0, medians, 0.0)


def _varies(Z: np.ndarray) -> np.ndarray:
    """Which columns differ from row to row by more than the rounding of a computation."""
    low, high = Z.min(axis=0), Z.max(axis=0)
    size = np.maximum(-low, high)
    varies = high / 2 - low / 2 > 4 * _EPSILON * size
    # What is left of a difference that should be 0 has only a few significant bits, or scatters
    # around 0 below the precision of the other columns. A quantity in tiny units does neither.
    for j in np.flatnonzero(varies & (size < 1e-9)):
        few_bits = not (np.frexp(Z[:, j])[0] * 2**16 % 1).any()
        lost = low[j] <= 0 <= high[j] and size[j] < min(1e-15, 4 * _EPSILON * size.max())
        varies[j] = not (few_bits or lost)
    return varies


def _scaling(Z: np.ndarray, method: str) -> tuple[np.ndarray, np.ndarray]:
    if method == "standard":
        moved = Z - Z[0]  # so that a large offset costs no precision
        shift, scale = Z[0] + moved.mean(axis=0), moved.std(axis=0)
    elif method == "minmax":
        shift, scale = Z.min(axis=0), np.ptp(Z, axis=0)
    else:
        low, shift, high = np.quantile(Z, [0.25, 0.5, 0.75], axis=0)
        scale = high - low
        tied = scale <= 4 * _EPSILON * np.abs(shift)  # most rows have one value
        scale[tied] = Z[:, tied].std(axis=0)
    if not np.isfinite(scale).all():
        raise InputError("A column holds numbers too large to scale. Correct or rescale it.")
    return shift, np.where(scale > 0, scale, 1.0)


def _levels(X: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    found = [
        (position, code)
        for position in np.flatnonzero(categorical)
        if len(codes := np.unique(np.nan_to_num(X[:, position], nan=_MISSING))) > 1
        for code in codes
    ]
    return np.array(found, dtype=np.int64).reshape(-1, 2).T


def _principal_components(Z: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
    centre = Z.mean(axis=0)
    Z = Z - centre
    wide = Z.shape[1] > len(Z)
    variances, vectors = np.linalg.eigh(Z @ Z.T if wide else Z.T @ Z)
    variances, vectors = variances[::-1], vectors[:, ::-1]
    rank = int((variances > 1e-12 * variances[0]).sum())
    if not rank:
        return centre, np.eye(Z.shape[1], 1)
    if size < 1:
        size = int(np.searchsorted(variances[:rank].cumsum(), size * variances[:rank].sum())) + 1
    kept = slice(0, min(int(size), rank))
    if wide:
        return centre, Z.T @ vectors[:, kept] / np.sqrt(variances[kept])
    return centre, vectors[:, kept].copy()
