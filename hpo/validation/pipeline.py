"""The one way from encoded rows to what a model sees, for folds, the refit and probes alike."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist, squareform

from hpo.core.errors import InputError
from hpo.core.rows import ClassWeight, Rows
from hpo.core.words import parse_names
from hpo.data.dataset import Dataset, is_images
from hpo.data.images.features import ImageFeatures
from hpo.data.preprocess import FittedPipeline, Preprocessing
from hpo.data.schema import Schema
from hpo.families.family import Scales, Step
from hpo.validation.options import Options


@dataclass(frozen=True)
class Pipeline:
    """`rows.X` may hold gaps and category codes. `encoder` makes such rows from raw ones."""

    rows: Rows
    labels: np.ndarray | None  # by class code
    encoder: Any
    preprocessing: Preprocessing
    class_weight: ClassWeight = None
    steps: tuple[Step, ...] = ()

    @classmethod
    def of(cls, dataset: Dataset, options: Options) -> "Pipeline":
        encoder = _encoder(dataset.X, options.features)
        if dataset.from_python and isinstance(encoder, Schema) and not encoder.named:
            # The last of the caller's columns may have been left out.
            encoder = replace(encoder, width=len(dataset.layout["columns"]))
        X, weights = encoder.encode(dataset.X), dataset.sample_weight
        if dataset.task == "regression":
            labels, rows = None, Rows(X, dataset.y.reshape(len(X), -1), 0, weights)
        else:
            labels, codes = np.unique(dataset.y, return_inverse=True)
            rows = Rows(X, codes, len(labels), weights)
        if not np.ptp(rows.y, axis=0).any():
            raise InputError(
                f"The training rows all have the same {dataset.target!r}, so there is nothing to "
                "learn. Add rows with another value."
            )
        return cls(rows, labels, encoder, options.preprocessing)

    def take(self, index: np.ndarray) -> "Pipeline":
        return replace(self, rows=self.rows.take(index))

    def variant(self, mask: str | None, steps: tuple[Step, ...] = ()) -> "Pipeline":
        """On the columns that a mask such as "0110" keeps, and with these steps."""
        if mask is None:
            return replace(self, steps=steps) if steps else self
        keep = np.array(list(mask)) == "1"
        rows = replace(self.rows, X=self.rows.X[:, keep])
        return replace(self, rows=rows, encoder=self.encoder.select(keep), steps=steps)

    @cached_property
    def fitted(self) -> tuple[FittedPipeline, Rows]:
        """What these rows teach, and the rows as the model gets them."""
        preprocessing = self.preprocessing.fit(self.rows.X, self.encoder.categorical)
        rows, steps = replace(self.rows, X=preprocessing(self.rows.X)), []
        rows = rows.weighted(self.class_weight)
        for step in self.steps:
            steps.append(step.fit(rows.X, rows if step.learns_from_targets else None))
            rows = replace(rows, X=steps[-1](rows.X))
        return FittedPipeline(preprocessing, tuple(steps)), rows

    def seen_through(self, learned: FittedPipeline) -> Rows:
        """These rows as the model gets them, after what they or others have taught."""
        return replace(self.rows, X=learned(self.rows.X)).weighted(self.class_weight)

    @cached_property
    def shared(self) -> Rows:
        """The rows as all folds may share them: without the class weights, which count targets."""
        if not can_share(self.steps):
            raise RuntimeError("A step that learns from targets cannot be shared between folds.")
        return replace(self.rows, X=self.fitted[1].X)

    def is_identity(self) -> bool:
        """One-hot columns count as learned: a fold leaves out the categories that it never saw."""
        return self.preprocessing.is_identity(self.rows.X) and not self.encoder.categorical.any()

    @cached_property
    def scales(self) -> Scales:
        order = np.random.default_rng(0).permutation(len(self.rows))
        sample = self.rows.take(order[:2000])
        Z = self.preprocessing.fit(sample.X, self.encoder.categorical)(sample.X[:160])
        distances = pdist(Z)
        norm = float(np.sqrt((Z**2).sum(axis=1).mean())) or 1.0
        weights = self.rows.weighted(self.class_weight).weights
        total = float(len(order) if weights is None else weights.sum())
        if not distances.any():
            return Scales(1.0, 1.0, norm, Z.shape[1], total)
        nearest = squareform(distances)
        nearest[nearest == 0] = np.inf
        typical = float(np.median(distances[distances > 0]))
        # To six digits, so that rounding noise, say from a large offset, cannot move the ranges.
        found = (typical, np.median(nearest.min(axis=1)), norm)
        typical, closest, norm = (float(f"{x:.6g}") for x in found)
        return Scales(typical, closest, norm, Z.shape[1], total)


def can_share(steps: Iterable[Step]) -> bool:
    return not any(step.learns_from_targets for step in steps)


def _encoder(X: Any, features: Any) -> Any:
    if features is None and not is_images(X):
        return Schema.learn(X)
    if features is None or not is_images(X):
        raise InputError(
            'Images and features go together: pass an (n, h, w) array with features="hog", '
            "or a table without features. A flat table of pixels needs --image-shape."
        )
    if not isinstance(features, ImageFeatures):
        features = ImageFeatures(parse_names(features))
    return features.learn(X)
