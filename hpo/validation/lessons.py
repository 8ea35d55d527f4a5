"""What each fold learns before a model is fitted: which columns to keep, and its pipeline."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from hpo.core.folds import Folds
from hpo.core.rows import Rows
from hpo.data.preprocess import Learned
from hpo.families.family import Family
from hpo.search.space import Params
from hpo.validation.pipeline import Pipeline, can_share
from hpo.validation.ranking import best_columns, relevance

MASK = "features"  # the parameter that says which columns a trial keeps
RANKING, KEPT = "ranking", "kept"  # or these two, where each fold ranks the columns for itself


class Lessons:
    """A fold is its number, or None for all the rows. All that is remembered here are caches."""

    def __init__(self, pipeline: Pipeline, folds: Folds, family: Family) -> None:
        self._pipeline, self._folds, self._family = pipeline, folds, family
        self._variant: Callable[..., Pipeline] = lru_cache(1)(pipeline.variant)
        self._relevances: dict[Any, np.ndarray] = {}
        self._learned: dict[Any, Learned] = {}

    def pipeline(self, params: Params, fold: int | None = None) -> Pipeline:
        """Of all the rows, on the columns that this fold keeps."""
        mask = params.get(MASK) if self._family.selects else None
        if self._ranks(params):
            if (key := (fold, params[RANKING])) not in self._relevances:
                own = self._pipeline
                own = own if fold is None else own.take(self._folds.train(fold))
                self._relevances[key] = relevance(own, params[RANKING])
            mask = best_columns(self._relevances[key], params[KEPT])
        return self._variant(mask, self._family.steps(params))

    def can_share(self, params: Params) -> bool:
        return not self._ranks(params) and can_share(self._family.steps(params))

    def rows(self, params: Params, fold: int) -> tuple[Rows, np.ndarray]:
        """The fold's training rows and its held-out rows, as the model gets them."""
        pipeline = self.pipeline(params, fold)
        own, key = pipeline.take(self._folds.train(fold)), (fold, pipeline.steps)
        if (learned := self._learned.get(key)) is not None:
            train = own.seen_through(learned)
        else:
            learned, train = own.fitted
            if not self._family.selects:
                self._learned[key] = learned
        return train, learned(pipeline.rows.X[self._folds.tests[fold]])

    def taught_without(self, params: Params, unseen: np.ndarray) -> Rows:
        """All the rows, after a pipeline that never saw the `unseen` ones."""
        pipeline, key = self.pipeline(params), (unseen.tobytes(), self._family.steps(params))
        if (learned := self._learned.get(key)) is None or self._family.selects:
            others = np.setdiff1d(np.arange(len(pipeline.rows)), unseen)
            learned = self._learned[key] = pipeline.take(others).fitted[0]
        return replace(pipeline.rows, X=learned(pipeline.rows.X))

    def own(self, params: Params) -> Params:
        """The parameters that are the family's."""
        selecting = (MASK, RANKING, KEPT) if self._family.selects else ()
        return {name: value for name, value in params.items() if name not in selecting}

    def _ranks(self, params: Params) -> bool:
        return bool(self._family.selects) and RANKING in params
