"""Probabilities and intervals for a model whose rows are no longer those that it was tuned on."""

from dataclasses import replace

import numpy as np

from hpo.core.rows import Rows, class_weights, predict_codes
from hpo.data.copies import copy_groups
from hpo.model.model import Model
from hpo.validation.calibration import calibrate

FEWEST_ROWS = 30
FOLDS, BLOCKS = 5, 20


def revalidated(model: Model) -> Model:
    """Once half of the rows have changed, from cross-validation on those that the model has now.

    Only rows that came after the tuning are scored, since the widths were learned from the others.
    """
    growth = model.growth
    count = len(growth.y)
    scored = (np.arange(count) >= count - growth.later) & (growth.weights > 0)
    if 2 * growth.changed < count or scored.sum() < FEWEST_ROWS:
        return model
    rows = growth.rows_of(model.predictor)
    folds, scores = _folds(rows), np.full((count, rows.outputs), np.nan)
    for fold in np.unique(folds[scored]):
        if growth.weights[train := folds != fold].any():
            fit = growth.fresh(
                model.predictor.kernel, rows.take(train).weighted(growth.class_weight)
            )
            scores[~train] = fit.scores(rows.X[~train])
    scored &= np.isfinite(scores).all(axis=1)
    if scored.sum() < FEWEST_ROWS:
        return model
    model = replace(model, growth=replace(growth, changed=0))
    scores, y = scores[scored], rows.y[scored]
    if not rows.n_classes:
        return replace(model, abs_residuals=np.sort(np.abs(y - scores), axis=0))
    priors = class_weights(growth.class_weight, rows.counts())
    errors = np.array([(predict_codes(scores.T) != y).sum(), len(y)])
    calibration = calibrate(scores, y, growth.weights[scored], priors)
    return replace(model, calibration=calibration, errors=errors)


def _folds(rows: Rows) -> np.ndarray:
    """Runs of each class's rows, dealt out in turn: rows that came together are often alike. Copies
    stay with their original."""
    classes = rows.y if rows.n_classes else np.zeros(len(rows), int)
    folds = np.empty(len(rows), int)
    for code in np.unique(classes):
        own = np.flatnonzero(classes == code)
        folds[own] = (np.arange(len(own)) * min(BLOCKS, len(own)) // len(own) + code) % FOLDS
    if (copies := copy_groups(rows.X, rows.y, bool(rows.n_classes))) is None:
        return folds
    return folds[np.unique(copies, return_index=True)[1][copies]]
