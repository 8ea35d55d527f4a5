"""A model from an objective's rows and one set of parameters."""

from dataclasses import replace
from typing import Any

import numpy as np

from hpo.core.rows import predict_codes
from hpo.core.threads import blas_threads
from hpo.data.schema import Schema, as_table, as_written, column_names
from hpo.model.model import Model
from hpo.model.seen_rows import SeenRows
from hpo.search.space import Params
from hpo.search.workers import Workers
from hpo.validation.chosen_metric import positive_code
from hpo.validation.objective import CrossValidation


def fit(objective: CrossValidation, params: Params, workers: Workers) -> Model:
    """The bare fit, which predicts but has no probabilities or intervals."""
    pipeline, dataset = objective.validator.pipeline_at(params), objective.dataset
    parts = pipeline.encoder, *objective.validator.fit(params, workers)
    growth = objective.family.growth(pipeline.rows, pipeline.class_weight, params)
    return Model(
        *parts,
        params,
        dataset.target,
        pipeline.labels,
        layout=dataset.layout,
        seen=SeenRows.of(pipeline.rows.X),
        growth=growth and replace(growth, newest_first=bool(dataset.newest_first)),
        category_aliases=_spellings(dataset.X, pipeline.encoder),
        positive=positive_code(objective.options.positive, pipeline.rows, pipeline.labels),
    )


def _spellings(X: Any, encoder: Any) -> dict[str, list[str]]:
    """How the rows wrote their categories, where the encoder keeps another form."""
    if not isinstance(encoder, Schema) or not encoder.categorical.any():
        return {}
    table = as_table(X)
    places = {name: j for j, name in enumerate(column_names(table))}
    return {
        name: sorted(as_written(table.iloc[:, places[name]]).keys() - {*known})
        for name, known in zip(encoder.names, encoder.categories, strict=True)
        if known is not None
    }


@blas_threads(1)
def calibrated(model: Model, objective: CrossValidation, scores: np.ndarray) -> Model:
    """With probabilities or intervals, from the out-of-fold `scores` of its parameters."""
    scorer = objective.validator.scorer
    if objective.rows.n_classes:
        wrong = (predict_codes(scores) != scorer.y)[scorer.weights > 0]
        errors = np.array([wrong.sum(), len(wrong)])
        return replace(model, calibration=scorer.calibration(scores), errors=errors)
    abs_residuals = np.abs(scorer.y - scores.T)[scorer.weights > 0]
    return replace(model, abs_residuals=np.sort(abs_residuals, axis=0))
