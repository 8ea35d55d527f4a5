"""The score for new levels of a column whose known levels flatter the validation score."""

from hpo.core.errors import InputError
from hpo.results.facts import Facts
from hpo.search.space import Params
from hpo.search.workers import Workers
from hpo.validation.objective import CrossValidation, evaluate_or_raise
from hpo.validation.planning import plan_new_levels


def score_new_levels(objective: CrossValidation, params: Params, workers: Workers) -> Facts:
    """Validate `params` once more with whole levels held out. Return no facts if that is moot."""
    levels = objective.dataset.alike_levels
    if levels is None:
        return {}
    try:
        plan = plan_new_levels(objective.plan)
        if plan is None:
            return {}
        loss = evaluate_or_raise(CrossValidation.from_plan(plan), params, workers).value
    except InputError:  # The metric may be undefined on whole levels. The data set's note remains.
        return {}
    score = objective.metric.quote(loss)
    return {"new_levels": {"column": levels.name, "stems": levels.are_stems, "score": score}}
