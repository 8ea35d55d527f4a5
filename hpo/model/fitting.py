"""A model from an objective's rows and one set of parameters."""

from dataclasses import replace

import numpy as np

from hpo.core.threads import blas_threads
from hpo.model.model import Model
from hpo.model.seen_rows import SeenRows
from hpo.search.space import Params
from hpo.search.workers import Workers
from hpo.validation.objective import CrossValidation


def fit(objective: CrossValidation, params: Params, workers: Workers) -> Model:
    """The bare fit, which predicts but has no probabilities or intervals."""
    pipeline, dataset = objective.validator.pipeline_at(params), objective.dataset
    parts = pipeline.encoder, *objective.validator.fit(params, workers)
    seen = SeenRows.of(pipeline.rows.X)
    return Model(*parts, params, dataset.target, pipeline.labels, layout=dataset.layout, seen=seen)


@blas_threads(1)
def calibrated(model: Model, objective: CrossValidation, scores: np.ndarray) -> Model:
    """With probabilities or intervals, from the out-of-fold `scores` of its parameters."""
    scorer = objective.validator.scorer
    if objective.rows.classes:
        return replace(model, calibration=scorer.calibration(scores))
    misses = np.abs(scorer.y - scores.T)[scorer.weights > 0]
    return replace(model, misses=np.sort(misses, axis=0))
