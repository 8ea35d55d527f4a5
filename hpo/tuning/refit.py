"""From the best parameters to a model of all the rows."""

from dataclasses import replace

import numpy as np

from hpo.assessment.held_out import HeldOut
from hpo.core.threads import blas_threads
from hpo.model.fitting import calibrated, fit
from hpo.model.model import Model
from hpo.search.space import Params
from hpo.search.workers import Workers
from hpo.validation.objective import CrossValidation


def refit(
    objective: CrossValidation, params: Params, workers: Workers, scores: np.ndarray | None = None
) -> tuple[Model, HeldOut]:
    """The fit, with probabilities or intervals from the out-of-fold `scores`; and those scores."""
    scores = objective.evaluation(params, workers).scores if scores is None else scores
    objective.release()
    model = calibrated(fit(objective, params, workers), objective, scores)
    scorer, rows = objective.validator.scorer, objective.folds.held_out
    return model, HeldOut(scorer.y, scores, scorer.weights, rows, model.calibration)


def refit_on_all(whole: CrossValidation, tested: Model, best: Params, workers: Workers) -> Model:
    """The model for deployment: the tested one's parameters, fitted on the test rows too."""
    if "keep" in tested.params.keys() - best:
        whole = whole.using(whole.family.pruned(best, whole.folds))
    if tested.classes is not None and whole.rows.n_classes > len(tested.classes):
        return refit(whole, tested.params, workers)[0]  # a class that only the test rows have
    # The probabilities and intervals of the tuned model carry over; only the fit is new.
    fitted = fit(whole, tested.params, workers)
    return replace(
        fitted,
        calibration=tested.calibration,
        abs_residuals=tested.abs_residuals,
        errors=tested.errors,
    )


@blas_threads(1)
def untuned_params(objective: CrossValidation) -> Params:
    return objective.family.untuned(objective.validator.pipeline.shared)
