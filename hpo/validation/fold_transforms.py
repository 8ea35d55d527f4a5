"""What each fold learns before a model is fitted: which columns to keep, and its pipeline."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from hpo.core.folds import Folds
from hpo.core.rows import Rows
from hpo.data.preprocess import FittedPipeline
from hpo.families.family import Family
from hpo.search.space import Params
from hpo.validation.pipeline import Pipeline, can_share
from hpo.validation.ranking import best_columns, relevance

MASK = "features"  # the parameter that says which columns a trial keeps
RANKING, KEPT = "ranking", "kept"  # or these two, where each fold ranks the columns for itself


class FoldTransformCache:
    """All that is remembered here are caches, by a `name` for the rows that taught: a fold's
    number, the rows that were left out, or None for all."""

    def __init__(self, pipeline: Pipeline, folds: Folds, family: Family) -> None:
        self._pipeline, self._folds, self._family = pipeline, folds, family
        self._variant: Callable[..., Pipeline] = lru_cache(1)(pipeline.variant)
        self._relevances: dict[Any, np.ndarray] = {}
        self._learned: dict[Any, tuple[Params, FittedPipeline]] = {}

    def pipeline(self, params: Params) -> Pipeline:
        """Of all the rows, on the columns that they choose."""
        return self._chosen(params, None, None)

    def can_share(self, params: Params) -> bool:
        return not self._ranks(params) and can_share(self._family.steps(params))

    def rows(self, params: Params, fold: int) -> tuple[Rows, np.ndarray]:
        """The fold's training rows and its held-out rows, as the model gets them."""
        pipeline = self._chosen(params, fold, seen := self._folds.train(fold))
        own = pipeline.take(seen)
        if (learned := self._recalled(params, fold)) is not None:
            train = own.seen_through(learned)
        else:
            learned, train = self._taught(params, fold, own)
        return train, learned(pipeline.rows.X[self._folds.tests[fold]])

    def fit_excluding(self, params: Params, unseen: np.ndarray) -> Rows:
        """All the rows, after a ranking and a pipeline that never saw the `unseen` ones."""
        name, seen = unseen.tobytes(), np.setdiff1d(np.arange(len(self._pipeline.rows)), unseen)
        pipeline = self._chosen(params, name, seen)
        learned = self._recalled(params, name) or self._taught(params, name, pipeline.take(seen))[0]
        return replace(pipeline.rows, X=learned(pipeline.rows.X))

    def own(self, params: Params) -> Params:
        """The parameters that are the family's."""
        columns = self._columns(params)
        return {name: value for name, value in params.items() if name not in columns}

    def _ranks(self, params: Params) -> bool:
        return bool(self._family.selects) and RANKING in params

    def _chosen(self, params: Params, name: Any, seen: np.ndarray | None) -> Pipeline:
        """Of all the rows, on the columns that those in `seen` choose."""
        mask = params.get(MASK) if self._family.selects else None
        if self._ranks(params):
            if (key := (name, params[RANKING])) not in self._relevances:
                own = self._pipeline if seen is None else self._pipeline.take(seen)
                self._relevances[key] = relevance(own, params[RANKING])
            mask = best_columns(self._relevances[key], params[KEPT])
        # The steps stay out of the cache, or their features would be kept beside the model's own.
        return self._variant(mask).variant(None, self._family.steps(params))

    def _recalled(self, params: Params, name: Any) -> FittedPipeline | None:
        columns, learned = self._learned.get((name, self._family.steps(params)), (None, None))
        return learned if columns == self._columns(params) else None

    def _taught(self, params: Params, name: Any, own: Pipeline) -> tuple[FittedPipeline, Rows]:
        """Only the latest choice of columns is remembered, since a search may try thousands."""
        self._learned[name, own.steps] = self._columns(params), own.fitted[0]
        return own.fitted

    def _columns(self, params: Params) -> Params:
        """The parameters that choose the columns."""
        selecting = (MASK, RANKING, KEPT) if self._family.selects else ()
        return {name: params[name] for name in selecting if name in params}
