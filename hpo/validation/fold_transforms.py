"""What each fold learns before a model is fitted: which columns to keep, and its transforms."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from hpo.core.folds import Folds
from hpo.core.rows import Rows
from hpo.data.preprocess import FittedPipeline
from hpo.families.family import Family
from hpo.search.space import Params
from hpo.validation.pipeline import Pipeline
from hpo.validation.ranking import compute_relevance, mask_best_columns

MASK = "features"  # This parameter says which columns a trial keeps.
# These two take its place where each fold ranks the columns for itself.
RANKING = "ranking"
KEPT = "kept"


class FoldTransformCache:
    """Fits the transforms of each fold on its training rows, and keeps them for later trials.

    The caches are looked up by a key for the rows that were fitted on: a fold's number, the bytes
    of the rows that were left out, or None for all the rows.
    """

    def __init__(self, pipeline: Pipeline, folds: Folds, family: Family) -> None:
        self._pipeline = pipeline
        self._folds = folds
        self._family = family
        self._select_columns: Callable[[str], Pipeline] = lru_cache(1)(pipeline.select_columns)
        self._relevances: dict[Hashable, np.ndarray] = {}
        self._fitted: dict[tuple[object, ...], tuple[Params, FittedPipeline]] = {}

    def get_pipeline(self, params: Params) -> Pipeline:
        """Return the pipeline of all the rows, on the columns that all the rows choose."""
        return self._choose_pipeline(params, key=None, train=None)

    def learns_from_targets(self, params: Params) -> bool:
        """Return whether any transform looks at targets, so that folds cannot share it."""
        if len(self._pipeline.many_level_columns):
            return True
        steps = self._family.get_steps(params)
        return self._ranks_columns(params) or any(step.learns_from_targets for step in steps)

    def get_model_params(self, params: Params) -> Params:
        """Return the parameters without those that choose the columns."""
        column_params = self._get_column_params(params)
        return {name: value for name, value in params.items() if name not in column_params}

    def transform_fold(self, params: Params, fold: int) -> tuple[Rows, np.ndarray]:
        """Return the fold's training rows and its held-out features, as the model gets them."""
        train = self._folds.get_train(fold)
        pipeline = self._choose_pipeline(params, fold, train)
        train_pipeline = pipeline.take(train)
        transform = self._look_up(params, fold)
        if transform is None:
            transform, train_rows = self._fit(params, fold, train_pipeline)
        else:
            train_rows = train_pipeline.apply(transform)
        return train_rows, transform(pipeline.rows.X[self._folds.tests[fold]])

    def fit_excluding(self, params: Params, excluded: np.ndarray) -> Rows:
        """Return all the rows, after a ranking and transforms that never saw the `excluded`."""
        key = excluded.tobytes()
        train = np.setdiff1d(np.arange(len(self._pipeline.rows)), excluded)
        pipeline = self._choose_pipeline(params, key, train)
        transform = self._look_up(params, key)
        if transform is None:
            transform, _ = self._fit(params, key, pipeline.take(train))
        features = transform(pipeline.rows.X)
        if transform.level_effects is not None:
            features[train] = transform(pipeline.rows.X[train], is_training=True)
        return replace(pipeline.rows_to_fit, X=features)

    def _ranks_columns(self, params: Params) -> bool:
        return bool(self._family.select_features) and RANKING in params

    def _get_column_params(self, params: Params) -> Params:
        if not self._family.select_features:
            return {}
        return {name: params[name] for name in (MASK, RANKING, KEPT) if name in params}

    def _choose_pipeline(self, params: Params, key: Hashable, train: np.ndarray | None) -> Pipeline:
        """Return the pipeline of all the rows, on the columns that the rows `train` choose."""
        mask = self._get_column_params(params).get(MASK)
        if self._ranks_columns(params):
            ranking = params[RANKING]
            if (key, ranking) not in self._relevances:
                ranked = self._pipeline if train is None else self._pipeline.take(train)
                self._relevances[key, ranking] = compute_relevance(ranked, ranking)
            mask = mask_best_columns(self._relevances[key, ranking], params[KEPT])
        pipeline = self._pipeline if mask is None else self._select_columns(mask)
        # A pipeline with steps is not cached, or its features would be kept beside the model's own.
        steps = self._family.get_steps(params)
        return replace(pipeline, steps=steps) if steps else pipeline

    def _look_up(self, params: Params, key: Hashable) -> FittedPipeline | None:
        entry = self._fitted.get((key, self._family.get_steps(params)))
        if entry is None or entry[0] != self._get_column_params(params):
            return None
        return entry[1]

    def _fit(self, params: Params, key: Hashable, train: Pipeline) -> tuple[FittedPipeline, Rows]:
        """Only the latest choice of columns is kept, since a search may try thousands."""
        transform, rows = train.fitted
        self._fitted[key, train.steps] = self._get_column_params(params), transform
        return transform, rows
