"""The Bayes classifiers: their default spaces, and what a fold keeps between trials."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from hpo.bayes.gaussian import Gaussian, Moments
from hpo.bayes.parzen import Parzen
from hpo.bayes.posterior import scores_from
from hpo.core.errors import check_whole
from hpo.core.rows import Rows
from hpo.core.threads import MapFn
from hpo.families.family import Family, FoldScorer, Scales
from hpo.search.space import Integer, LogUniform, Params

# The folds' distances take 8 · rows² bytes together: up to here, half a gigabyte.
CACHED_ROWS = 8_000


class Lda(Family):
    name = "lda"
    parameters = ("components", "shrinkage")
    regresses = False
    stored = (Gaussian,)
    pooled = True  # one covariance for all classes
    most_components = 1_000  # in the default space

    def default_space(self, scales: Scales) -> dict[str, Any]:
        most = min(scales.width, self.most_components)
        return {"components": Integer(1, most) if most > 1 else 1, "shrinkage": LogUniform(1e-4, 1)}

    def untuned(self, rows: Rows) -> Params:
        return {"components": min(rows.X.shape[1], self.most_components), "shrinkage": 0.0}

    def fit(self, rows: Rows, params: Params, map_fn: MapFn = map) -> Gaussian:
        components = check_whole("components", params["components"])
        return Moments.of(rows, components, self.pooled).fit(components, params["shrinkage"])

    def fold(
        self, train: Rows, held_out: np.ndarray, cache: bool, map_fn: MapFn = map
    ) -> FoldScorer:
        @lru_cache(maxsize=4)
        def prepared(size: int) -> tuple[Moments, np.ndarray]:
            moments = Moments.of(train, size, self.pooled)
            return moments, (held_out - moments.centre) @ moments.axes

        def scores(params: Params) -> np.ndarray:
            # One set of moments serves the whole default space. Its size follows from the trial
            # alone, so that not even rounding depends on the cache or on earlier trials.
            components, step = check_whole("components", params["components"]), self.most_components
            moments, projected = prepared(step * math.ceil(components / step))
            model = moments.fit(components, params["shrinkage"])
            return scores_from(model.projected_log_joint(projected[:, :components])).T[None]

        return scores


class Qda(Lda):
    name = "qda"
    pooled = False
    most_components = 150  # its cost is that squared, for each class


class ParzenWindows(Family):
    name = "parzen"
    parameters = ("bandwidth",)
    regresses = False
    stored = (Parzen,)

    def default_space(self, scales: Scales) -> dict[str, Any]:
        narrowest = float(np.clip(scales.nearest / 10, scales.typical / 500, scales.typical / 30))
        return {"bandwidth": LogUniform(narrowest, scales.typical)}

    def untuned(self, rows: Rows) -> Params:
        count, width = rows.X.shape
        scale = math.sqrt(rows.X.var(axis=0).mean()) or 1.0
        return {"bandwidth": scale * count ** (-1 / (width + 4))}  # Scott's rule

    def fit(self, rows: Rows, params: Params, map_fn: MapFn = map) -> Parzen:
        return Parzen.of(rows, params["bandwidth"])

    def fold(
        self, train: Rows, held_out: np.ndarray, cache: bool, map_fn: MapFn = map
    ) -> FoldScorer:
        model, count = Parzen.of(train, 1.0), len(held_out)
        kept = list(model.blocks(held_out)) if cache and len(train) + count <= CACHED_ROWS else None

        def scores(params: Params) -> np.ndarray:
            fitted = replace(model, bandwidth=params["bandwidth"])
            return scores_from(fitted.summed(kept or model.blocks(held_out), count)).T[None]

        return scores
