"""A data set as numbers, with the preprocessing that is still to be learned from it."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist, squareform

from hpo.data.dataset import Dataset, is_images
from hpo.data.preprocess import Preprocessing, Transform
from hpo.data.schema import Schema
from hpo.errors import InputError
from hpo.lssvm.rows import Rows
from hpo.validation.setup import Setup, names_in


@dataclass(frozen=True)
class Scales:
    """Distances among the preprocessed rows, from a sample. They set the default ranges."""

    typical: float  # the median distance
    nearest: float  # the median distance to the nearest other row
    norm: float  # the root mean square length of a row
    width: int  # columns after preprocessing


@dataclass(frozen=True)
class Problem:
    """`rows.X` may hold gaps and category codes. `encoder` makes such rows from raw ones."""

    rows: Rows
    categorical: np.ndarray
    preprocessing: Preprocessing
    classes: np.ndarray | None
    encoder: Any
    selects: bool  # whether candidates bring a mask over the columns

    @classmethod
    def of(cls, dataset: Dataset, setup: Setup) -> "Problem":
        encoder = _encoder(dataset.X, setup.features)
        X, weights = encoder.encode(dataset.X), dataset.sample_weight
        if dataset.task == "regression":
            classes, rows = None, Rows(X, dataset.y.reshape(len(X), -1), 0, weights)
        else:
            classes, codes = np.unique(dataset.y, return_inverse=True)
            rows = Rows(X, codes, len(classes), weights)
        if not np.ptp(rows.y, axis=0).any():
            raise InputError(
                f"The training rows all have the same {dataset.target!r}, so there is nothing to "
                "learn. Add rows with another value."
            )
        return cls(
            rows, encoder.categorical, setup.preprocessing, classes, encoder, setup.select_features
        )

    def take(self, index: np.ndarray) -> "Problem":
        return replace(self, rows=self.rows.take(index))

    def masked(self, mask: str | None) -> "Problem":
        """The problem on the columns that a mask such as "0110" keeps."""
        if mask is None:
            return self
        keep = np.array(list(mask)) == "1"
        rows = replace(self.rows, X=self.rows.X[:, keep])
        encoder = self.encoder.select(keep)
        return replace(self, rows=rows, categorical=self.categorical[keep], encoder=encoder)

    def learn(self, rows: Rows) -> Transform:
        return self.preprocessing.fit(rows.X, self.categorical)

    @cached_property
    def prepared(self) -> tuple[Transform, Rows]:
        """The preprocessing learned from all the rows, and those rows after it."""
        transform = self.learn(self.rows)
        return transform, replace(self.rows, X=transform(self.rows.X))

    @cached_property
    def scales(self) -> Scales:
        order = np.random.default_rng(0).permutation(len(self.rows))
        sample = self.rows.take(order[:2000])
        Z = self.learn(sample)(sample.X[:160])
        distances = pdist(Z)
        norm = float(np.sqrt((Z**2).sum(axis=1).mean())) or 1.0
        if not distances.any():
            return Scales(1.0, 1.0, norm, Z.shape[1])
        nearest = squareform(distances)
        nearest[nearest == 0] = np.inf
        typical = float(np.median(distances[distances > 0]))
        # To six digits, so that rounding noise, say from a large offset, cannot move the ranges.
        found = (typical, np.median(nearest.min(axis=1)), norm)
        typical, closest, norm = (float(f"{x:.6g}") for x in found)
        return Scales(typical, closest, norm, Z.shape[1])

    def digest(self) -> str:
        digest = hashlib.sha256(
            repr((self.encoder.names, np.asarray(self.classes).tolist())).encode()
        )
        for part in (self.rows.X, self.rows.y, self.rows.weights):
            digest.update(b"" if part is None else np.ascontiguousarray(part).data)
        return digest.hexdigest()[:16]


def _encoder(X: Any, features: Any) -> Any:
    if features is None and not is_images(X):
        return Schema.learn(X)
    if features is None or not is_images(X):
        raise InputError(
            'Images and features go together: pass an (n, h, w) array with features="hog", '
            "or a table without features. A flat table of pixels needs --image-shape."
        )
    from hpo.data.images.features import ImageFeatures

    if not isinstance(features, ImageFeatures):
        features = ImageFeatures(names_in(features))
    return features.learn(X)
