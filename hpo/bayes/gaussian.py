"""LDA and QDA: a normal density for each class, on the leading principal components.

With v the mean within-class variance of the kept components, a covariance S is shrunk to
(1 − shrinkage)·S + shrinkage·v·I. LDA has one S for all classes, and QDA one for each.
"""

from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from hpo.bayes.posterior import BayesClassifier, weighted_rows
from hpo.core.errors import InputError
from hpo.core.rows import Rows
from hpo.data.preprocess import Preprocessing
from hpo.lssvm.devices import get_device

# The least that is added to a covariance, as a share of its trace or of the total variance.
_RIDGE = 1e-12


@dataclass(frozen=True)
class Gaussian(BayesClassifier):
    """`roots` holds upper triangles R with R Rᵀ = covariance⁻¹: one for LDA, else one a class."""

    kind: ClassVar[str] = "gaussian"
    centre: np.ndarray
    axes: np.ndarray
    priors: np.ndarray
    means: np.ndarray
    roots: np.ndarray

    def log_joint(self, X: np.ndarray) -> np.ndarray:
        return self.projected_log_joint((X - self.centre) @ self.axes)

    def projected_log_joint(self, Z: np.ndarray) -> np.ndarray:
        present = np.flatnonzero(self.priors)
        joint = np.full((len(Z), len(self.priors)), -np.inf)
        if len(self.roots) == 1:  # the term that is quadratic in Z is the same for all classes
            whitened = self.means[present] @ self.roots[0]
            joint[:, present] = Z @ (self.roots[0] @ whitened.T) - (whitened**2).sum(axis=1) / 2
        else:
            for code in present:
                root = self.roots[code]
                whitened = (Z - self.means[code]) @ root
                squares = np.einsum("ij,ij->i", whitened, whitened)
                joint[:, code] = np.log(root.diagonal()).sum() - squares / 2
        joint[:, present] += np.log(self.priors[present])
        return joint

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {}, dict(vars(self))

    @classmethod
    def from_state(cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> "Gaussian":
        return cls(**arrays)


@dataclass(frozen=True)
class Moments:
    """The classes on the principal axes. A fit on fewer axes reads the leading block of each."""

    centre: np.ndarray
    axes: np.ndarray
    priors: np.ndarray
    means: np.ndarray
    covariances: np.ndarray  # one for all classes, or one for each
    within: np.ndarray  # the within-class variance along each axis

    @classmethod
    def of(cls, rows: Rows, components: int, pooled: bool) -> "Moments":
        X, y, weights = weighted_rows(rows.X, rows.y, rows.weights)
        pca = Preprocessing(None, pca=components).fit(X, np.zeros(X.shape[1], bool))
        Z, priors = pca(X), np.bincount(y, weights, rows.n_classes)
        means = np.zeros((rows.n_classes, Z.shape[1]))
        covariances = np.zeros((1 if pooled else rows.n_classes, Z.shape[1], Z.shape[1]))
        for code in np.flatnonzero(priors):
            own = slice(*np.searchsorted(y, [code, code + 1]))
            means[code] = weights[own] @ Z[own] / priors[code]
            Z[own] = (Z[own] - means[code]) * np.sqrt(weights[own, None])
            if not pooled:
                covariances[code] = Z[own].T @ Z[own] / priors[code]
        if pooled:
            covariances[0] = Z.T @ Z
        return cls(pca.centre, pca.components, priors, means, covariances, (Z**2).sum(axis=0))

    def fit(self, components: int, shrinkage: float) -> Gaussian:
        """On at most `components` axes: there are no more than the training rows span."""
        if not isinstance(shrinkage, Real) or not 0 <= shrinkage <= 1:
            raise InputError(f"shrinkage is {shrinkage!r}. Give a number from 0 to 1.")
        kept = slice(0, components)
        means, within = self.means[:, kept], self.within[kept]
        total = float(within.sum() + self.priors @ (means**2).sum(axis=1)) or 1.0
        roots = np.multiply(self.covariances[:, kept, kept], 1 - shrinkage, order="C")
        for matrix in roots:
            shift = max(shrinkage * within.mean(), _RIDGE * max(total, matrix.trace()))
            matrix[...] = get_device("cpu").inverse_roots(matrix, np.array([shift]), True)[0]
        return Gaussian(self.centre, self.axes[:, kept].copy(), self.priors, means.copy(), roots)
