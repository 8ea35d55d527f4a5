"""The smallest model within a tolerance. Each fold ranks its own rows, so each loss is honest."""

import numpy as np

from hpo.assessment.held_out import HeldOut
from hpo.model.model import Model
from hpo.results.facts import PrunedModelFacts, PruningFacts, PruningStep
from hpo.search.dimensions import Uniform
from hpo.search.objective import Evaluation, Proposal
from hpo.search.workers import Workers
from hpo.tuning.refit import refit
from hpo.validation.objective import CrossValidation
from hpo.validation.planning import plan_pruned

# Each of these shares of the rows is about 0.7 times the one before it.
KEPT_SHARES = (0.7, 0.5, 0.35, 0.25, 0.18, 0.12, 0.08, 0.05, 0.03, 0.02, 0.01)
# Fewer centres restrain the model by themselves, so the best C may lie well above the tuned one.
C_FACTORS = (0.1, 0.3, 1.0, 3.0, 10.0, 100.0)
MAX_FAILURES = 2  # One share may miss the tolerance by chance.


def prune(
    objective: CrossValidation, model: Model, value: float, tolerance: float, workers: Workers
) -> tuple[PruningFacts, tuple[Model, HeldOut] | None]:
    """Find the smallest model whose loss is within `tolerance` of `value`.

    The tolerance is absolute for classification, where a cost counts in units of the mean row's
    weight, and a share of the loss for regression. Returns the facts, and the refit of that model,
    or None if no smaller model is good enough.
    """
    pruned = CrossValidation.from_plan(plan_pruned(objective.plan, model.params))
    unit = 1.0 if objective.rows.n_classes else abs(value)
    if objective.metric.name == "cost" and model.costs is not None:
        unit = float(model.costs[objective.rows.y].mean())
    max_value = value + tolerance * unit
    Cs = _list_values_of_c(objective, model.params["C"])

    steps: list[PruningStep] = []
    params = model.params
    accepted: Evaluation | None = None
    n_failures = 0
    for share in KEPT_SHARES:
        proposals = [Proposal(model.params | {"C": C, "keep": share}) for C in Cs]
        evaluations = pruned.evaluate(proposals, workers)
        best = int(np.argmin([evaluation.selection for evaluation in evaluations]))
        steps.append({"keep": share, "value": evaluations[best].value})
        if evaluations[best].value <= max_value:
            params = proposals[best].params
            accepted = evaluations[best]
            n_failures = 0
        else:
            n_failures += 1
        if n_failures == MAX_FAILURES:
            break

    before = _describe(objective, model, value)
    if accepted is None:
        return {"params": params, "steps": steps, "before": before, "after": before.copy()}, None
    smaller, held_out = refit(pruned, params, workers, accepted.scores)
    after = _describe(objective, smaller, accepted.value)
    return {"params": params, "steps": steps, "before": before, "after": after}, (smaller, held_out)


def _list_values_of_c(objective: CrossValidation, tuned_c: float) -> list[float]:
    c_range = objective.full_space["C"]
    if not isinstance(c_range, Uniform):
        return [tuned_c]
    return sorted({min(max(tuned_c * factor, c_range.low), c_range.high) for factor in C_FACTORS})


def _describe(objective: CrossValidation, model: Model, value: float) -> PrunedModelFacts:
    n_centres = objective.family.count_centres(model.predictor)
    assert n_centres is not None
    return {"centres": n_centres, "validation": objective.metric.quote(value)}
