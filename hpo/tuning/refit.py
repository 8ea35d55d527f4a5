"""From the best parameters to a model of all the rows."""

from dataclasses import replace

import numpy as np

from hpo.assessment.held_out import HeldOut
from hpo.core.threads import limit_blas_threads
from hpo.model.fitting import add_error_scale, fit_calibrated, fit_model
from hpo.model.model import Model
from hpo.search.space import Params
from hpo.search.workers import Workers
from hpo.validation.objective import CrossValidation
from hpo.validation.planning import plan_pruned


def refit(
    objective: CrossValidation, params: Params, workers: Workers, scores: np.ndarray | None = None
) -> tuple[Model, HeldOut]:
    """Return the calibrated model, and its out-of-fold `scores`, which are computed if need be."""
    model, scores = fit_calibrated(objective, params, workers, scores)
    scorer = objective.validator.scorer
    held_out = HeldOut(
        scorer.y, scores, scorer.weights, objective.folds.held_out, model.calibration, model.costs
    )
    return model, held_out


def refit_with_test_rows(
    tuned_on: CrossValidation,
    tested: Model,
    scores: np.ndarray,
    best_params: Params,
    workers: Workers,
) -> tuple[Model, CrossValidation]:
    """Return the tested model refitted with the test rows too, and the objective of all the rows.

    `scores` are its out-of-fold scores in the objective that it was `tuned_on`.
    """
    plan = tuned_on.plan.refit_all
    assert plan is not None
    if "keep" in tested.params and "keep" not in best_params:
        plan = plan_pruned(plan, best_params)
    objective = CrossValidation.from_plan(plan)
    if tested.classes is not None and objective.rows.n_classes > len(tested.classes):
        # A class that only the test rows have needs its own probabilities.
        return fit_calibrated(objective, tested.params, workers)[0], objective
    # The probabilities and intervals of the tuned model carry over, and only the fit is new.
    model = replace(
        fit_model(objective, tested.params, workers),
        decision=tested.decision,
        calibration=tested.calibration,
        costs=tested.costs,
        abs_residuals=tested.abs_residuals,
        errors=tested.errors,
        validation_sample=tested.validation_sample,
    )
    if tested.log_target is not None:
        model = replace(model, log_target=tested.log_target.widen(objective.rows.y))
    # The features have been scaled anew, so the same errors get a new model of their size.
    model = add_error_scale(
        model, tuned_on, scores, lambda rows: model.encoded(tuned_on.dataset.take(rows).X)
    )
    return model, objective


@limit_blas_threads(1)
def compute_untuned_params(objective: CrossValidation) -> Params:
    """Return the parameters that someone who does not tune would use on these rows."""
    return objective.family.get_untuned_params(objective.validator.pipeline.fitted[1])
