"""The model for deployment: the tuned parameters, fitted on the test rows too."""

from dataclasses import replace

from hpo.data.dataset import Dataset
from hpo.errors import InputError
from hpo.search.space import Params
from hpo.search.workers import Workers
from hpo.tuning.model import Model
from hpo.tuning.pruning import use_pruning
from hpo.tuning.refit import fit, refit
from hpo.validation.objective import CrossValidation


def plan_for_all(dataset: Dataset, tuned: CrossValidation) -> CrossValidation:
    """The objective on all the rows. Where those need a smaller model, `tuned` gets it too."""
    whole = CrossValidation.of(dataset, tuned.setup)
    if whole.plan.centres != tuned.plan.centres:
        try:
            whole.replan(tuned.plan.centres)
        except InputError:
            tuned.replan(whole.plan.centres)
    return whole


def refit_on_all(whole: CrossValidation, scored: Model, best: Params, workers: Workers) -> Model:
    if "keep" in scored.params and "keep" not in best:
        use_pruning(whole, best)
    if scored.classes is not None and whole.problem.rows.classes > len(scored.classes):
        return refit(whole, scored.params, workers)  # a class that only the test rows have
    # The probabilities and intervals of the tuned model carry over; only the fit is new.
    fitted = fit(whole, scored.params, workers)
    return replace(fitted, calibration=scored.calibration, misses=scored.misses)
