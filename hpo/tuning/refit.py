"""From the best parameters to a model of all the rows."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hpo.lssvm.lapack import blas_threads
from hpo.lssvm.rows import class_weights
from hpo.search.space import Params
from hpo.search.workers import Workers
from hpo.tuning.calibration import calibrate
from hpo.tuning.model import Model
from hpo.validation.learners import MASK
from hpo.validation.objective import CrossValidation

THREADED_ROWS = 2_000  # from here on, the one large fit may use every worker's core


def refit(objective: CrossValidation, params: Params, workers: Workers) -> Model:
    """The fit, with probabilities or intervals from the out-of-fold scores at `params`."""
    rows, held_out = objective.problem.rows, objective.folds.held_out
    scores, y = objective.held_out_scores(params, workers).T, rows.y[held_out]
    weights = None if rows.weights is None else rows.weights[held_out]
    objective.release()
    model = fit(objective, params, workers)
    if not rows.classes:
        counted = slice(None) if weights is None else weights > 0
        return replace(model, misses=np.sort(np.abs(y - scores)[counted], axis=0))
    with blas_threads(1):
        priors = class_weights(objective.class_weight, rows.counts())
        return replace(model, calibration=calibrate(scores, y, weights, priors))


def fit(objective: CrossValidation, params: Params, workers: Workers) -> Model:
    """The bare fit, which predicts but has no probabilities or intervals."""
    own = dict(params)
    problem = objective.problem.masked(own.pop(MASK, None) if objective.problem.selects else None)
    learner: Any = objective.learner
    if objective.plan.centres is not None:
        spread = partial(workers.in_threads, most=objective.plan.workers)
        learner = replace(learner, method=replace(learner.method, spread=spread))
    # Only one large factorisation gains from BLAS threads. Many small steps alternate between
    # NumPy's BLAS and SciPy's, whose threads then fight.
    one_system = objective.plan.centres is None and objective.level.load.class_sizes is None
    with blas_threads(workers.count if one_system and len(problem.rows) >= THREADED_ROWS else 1):
        transform, rows = problem.prepared
        predictor = learner.fit(rows.weighted(objective.class_weight), own)
    target, layout = objective.dataset.target, objective.dataset.layout
    model = Model(
        problem.encoder, transform, predictor, params, target, problem.classes, layout=layout
    )
    return model.on(objective.setup.device)


def untuned_params(objective: CrossValidation) -> Params:
    with blas_threads(1):
        return objective.learner.untuned(objective.problem.prepared[1])
