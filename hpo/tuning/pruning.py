"""A smaller model: keep the rows with the largest |α| as centres, and refit on all the rows.

Refitting on the kept rows alone loses accuracy, because they are the hardest ones. Each step is
validated with the ranking made inside each fold, so its loss is an honest cross-validation value.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hpo.errors import InputError
from hpo.lssvm.exact import Exact
from hpo.lssvm.fixed_size import FixedSize
from hpo.lssvm.machine import Machine
from hpo.lssvm.rows import Rows
from hpo.search.objective import Proposal
from hpo.search.space import Params, Uniform
from hpo.search.workers import Workers
from hpo.validation.engines import PerFold
from hpo.validation.learner import FoldScorer
from hpo.validation.lssvm_learner import LssvmLearner
from hpo.validation.objective import CrossValidation

SHARES = (0.7, 0.5, 0.35, 0.25, 0.18, 0.12, 0.08, 0.05, 0.03, 0.02, 0.01)
C_FACTORS = (0.1, 0.3, 1.0, 3.0, 10.0, 100.0)


def influence(machine: Machine, rows: Rows) -> np.ndarray:
    """Each training row's largest |α| in an exact fit, in the order of `rows`."""
    sizes = np.abs(machine.finished().coef[0]).max(axis=0)
    return sizes[np.argsort(Exact(rows, bool(machine.duels)).order)]


@dataclass(frozen=True)
class PrunedLearner(LssvmLearner):
    """Its parameter `keep` is the share of rows to keep, ranked by the fit at `tuned`."""

    tuned: Params

    def _ranked(self, rows: Rows) -> np.ndarray:
        return np.argsort(-influence(super().fit(rows, self.tuned), rows), kind="stable")

    def _fit(self, rows: Rows, ranked: np.ndarray, params: Params) -> Machine:
        centres = rows.X[ranked[: max(1, int(params["keep"] * len(rows)))]]
        solver = FixedSize(rows, self.method.multiclass == "ovo", centres, self.method.device)
        return self.method.fit(solver, self.kernel(params), np.atleast_1d(params["C"]))

    def fit(self, rows: Rows, params: Params) -> Machine:
        if "keep" not in params:
            return super().fit(rows, params)
        return self._fit(rows, self._ranked(rows), params).finished()

    def fold(self, train: Rows, held_out: np.ndarray, cache: bool) -> FoldScorer:
        ranked = self._ranked(train)

        def scores(params: Params) -> np.ndarray:
            machine = self._fit(train, ranked, params)
            return machine.all_scores(machine.queries(held_out), len(held_out))

        return scores


def check_prunable(objective: CrossValidation) -> None:
    learner = objective.learner
    if not isinstance(learner, LssvmLearner):
        raise InputError(f"Pruning is for the LSSVM. Leave it out for {learner.name}.")
    if objective.plan.centres is not None:
        raise InputError("Pruning is for the exact LSSVM. For a fixed-size one, use fewer centres.")
    if "sigmoid" in learner.kernels or objective.folds.leave_one_out:
        raise InputError("Pruning cannot use the sigmoid kernel or leave-one-out. Change that one.")


def use_pruning(objective: CrossValidation, tuned: Params) -> None:
    """From now on, `objective` fits and validates pruned models."""
    learner: Any = objective.learner
    pruned = PrunedLearner(learner.kernels, learner.method, learner.regression, tuned)
    plan = replace(objective.plan, cache=True)  # a fold keeps its ranking, not its distances
    engine = PerFold(objective.problem, objective.folds, pruned, objective.class_weight, plan)
    objective.use(replace(objective.level, engine=engine))


def prune(
    objective: CrossValidation, tuned: Params, value: float, tolerance: float, workers: Workers
) -> tuple[Params, list[dict[str, float]]]:
    """The parameters of the smallest model within `tolerance` of `value`, and every step's loss.

    The tolerance is absolute for classification, and a share of the loss for regression.
    """
    whole, chosen, steps, failures = objective.level, tuned, [], 0
    limit = value + tolerance * (1.0 if objective.problem.rows.classes else abs(value))
    Cs, allowed = [tuned["C"]], objective.full_space["C"]
    if isinstance(allowed, Uniform):
        Cs = sorted({min(max(tuned["C"] * f, allowed.low), allowed.high) for f in C_FACTORS})
    use_pruning(objective, tuned)
    for share in SHARES:
        proposals = [Proposal(tuned | {"C": C, "keep": share}) for C in Cs]
        evaluations = objective.evaluate(proposals, workers)
        best = int(np.argmin([evaluation.selection for evaluation in evaluations]))
        steps.append({"keep": share, "value": evaluations[best].value})
        within = evaluations[best].value <= limit
        chosen, failures = (proposals[best].params, 0) if within else (chosen, failures + 1)
        if failures == 2:  # one step may miss by chance
            break
    if chosen is tuned:
        objective.use(whole)
    return chosen, steps
