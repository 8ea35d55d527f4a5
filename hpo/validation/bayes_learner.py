"""The Bayes classifiers as learners: their default spaces, and what a fold keeps between trials."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

from hpo.bayes.gaussian import Gaussian, Moments
from hpo.bayes.parzen import Parzen
from hpo.bayes.posterior import scores_from
from hpo.errors import InputError
from hpo.lssvm.rows import Rows
from hpo.search.space import Integer, LogUniform, Params
from hpo.validation.learner import FoldScorer
from hpo.validation.problem import Scales

# The most principal components in the default space. QDA's cost is that squared, for each class.
MOST_COMPONENTS = {"lda": 1_000, "qda": 150}
# The folds' distances take 8 · rows² bytes together: up to here, half a gigabyte.
CACHED_ROWS = 8_000


@dataclass(frozen=True)
class BayesLearner:
    name: str  # lda, qda or parzen

    def space(self, scales: Scales) -> dict[str, Any]:
        if self.name == "parzen":
            narrowest = float(
                np.clip(scales.nearest / 10, scales.typical / 500, scales.typical / 30)
            )
            return {"bandwidth": LogUniform(narrowest, scales.typical)}
        most = min(scales.width, MOST_COMPONENTS[self.name])
        return {"components": Integer(1, most) if most > 1 else 1, "shrinkage": LogUniform(1e-4, 1)}

    def untuned(self, rows: Rows) -> Params:
        count, width = rows.X.shape
        if self.name != "parzen":
            return {"components": min(width, MOST_COMPONENTS[self.name]), "shrinkage": 0.0}
        spread = math.sqrt(rows.X.var(axis=0).mean()) or 1.0
        return {"bandwidth": spread * count ** (-1 / (width + 4))}  # Scott's rule

    def fit(self, rows: Rows, params: Params) -> Gaussian | Parzen:
        if self.name == "parzen":
            return Parzen.of(rows, params["bandwidth"])
        components = _components(params)
        return Moments.of(rows, components, self.name == "lda").fit(components, params["shrinkage"])

    def fold(self, train: Rows, held_out: np.ndarray, cache: bool) -> FoldScorer:
        if self.name == "parzen":
            return _parzen_fold(train, held_out, cache)

        @lru_cache(maxsize=4)
        def prepared(size: int) -> tuple[Moments, np.ndarray]:
            moments = Moments.of(train, size, self.name == "lda")
            return moments, (held_out - moments.centre) @ moments.axes

        def scores(params: Params) -> np.ndarray:
            # One set of moments serves the whole default space. Its size follows from the trial
            # alone, so that not even rounding depends on the cache or on earlier trials.
            components, step = _components(params), MOST_COMPONENTS[self.name]
            moments, projected = prepared(step * math.ceil(components / step))
            model = moments.fit(components, params["shrinkage"])
            return scores_from(model.projected_log_joint(projected[:, :components])).T[None]

        return scores


def _parzen_fold(train: Rows, held_out: np.ndarray, cache: bool) -> FoldScorer:
    model, count = Parzen.of(train, 1.0), len(held_out)
    kept = list(model.blocks(held_out)) if cache and len(train) + count <= CACHED_ROWS else None

    def scores(params: Params) -> np.ndarray:
        fitted = replace(model, bandwidth=params["bandwidth"])
        return scores_from(fitted.summed(kept or model.blocks(held_out), count)).T[None]

    return scores


def _components(params: Params) -> int:
    value = params["components"]
    if not isinstance(value, Real) or not float(value) >= 1 or value % 1:
        raise InputError(f"components is {value!r}. Give a whole number, at least 1.")
    return int(float(value))
