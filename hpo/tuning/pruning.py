"""The smallest model within a tolerance. Each fold ranks its own rows, so each loss is honest."""

from typing import Any

import numpy as np

from hpo.assessment.held_out import HeldOut
from hpo.model.model import Model
from hpo.search.objective import Evaluation, Proposal
from hpo.search.space import Uniform
from hpo.search.workers import Workers
from hpo.tuning.refit import refit
from hpo.validation.objective import CrossValidation

SHARES = (0.7, 0.5, 0.35, 0.25, 0.18, 0.12, 0.08, 0.05, 0.03, 0.02, 0.01)
C_FACTORS = (0.1, 0.3, 1.0, 3.0, 10.0, 100.0)


def prune(
    objective: CrossValidation, model: Model, value: float, tolerance: float, workers: Workers
) -> tuple[dict[str, Any], tuple[Model, HeldOut] | None]:
    """The facts, and the refit of the smallest model whose loss is near enough to `value`.

    The tolerance is absolute for classification, and a share of the loss for regression.
    """
    tuned, steps, failures = model.params, [], 0
    pruned = objective.using(objective.family.pruned(tuned, objective.folds))
    limit = value + tolerance * (1.0 if objective.rows.n_classes else abs(value))
    Cs, allowed = [tuned["C"]], objective.full_space["C"]
    if isinstance(allowed, Uniform):
        Cs = sorted({min(max(tuned["C"] * f, allowed.low), allowed.high) for f in C_FACTORS})
    params, chosen = tuned, Evaluation(value, value)
    for share in SHARES:
        proposals = [Proposal(tuned | {"C": C, "keep": share}) for C in Cs]
        evaluations = pruned.evaluate(proposals, workers)
        best = int(np.argmin([evaluation.selection for evaluation in evaluations]))
        steps.append({"keep": share, "value": evaluations[best].value})
        if evaluations[best].value <= limit:
            params, chosen, failures = proposals[best].params, evaluations[best], 0
        elif (failures := failures + 1) == 2:  # one step may miss by chance
            break
    smaller = None if params is tuned else refit(pruned, params, workers, chosen.scores)
    fits = {"before": (model, value), "after": (smaller[0] if smaller else model, chosen.value)}
    return {"params": params, "steps": steps} | {
        when: {"centres": len(fit.predictor.centres), "validation": objective.metric.quote(loss)}
        for when, (fit, loss) in fits.items()
    }, smaller
