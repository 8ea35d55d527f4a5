"""Validation at one fidelity: all the rows, or a subsample. Picks the engine, and shares work."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from hpo.errors import InputError
from hpo.lssvm.machine import SINGULAR_SYSTEM
from hpo.lssvm.rows import ClassWeight
from hpo.search.objective import Evaluation
from hpo.search.space import Params
from hpo.search.workers import Workers
from hpo.validation.engines import Engine, OneFactorisation, PerFold, SharedSums, weightings
from hpo.validation.folds import Folds, subsample
from hpo.validation.learner import Learner
from hpo.validation.lssvm_learner import LssvmLearner
from hpo.validation.metrics import Metric
from hpo.validation.plan import SCORES, Plan, Workload, make_plan, plan_without_kernel
from hpo.validation.problem import Problem
from hpo.validation.scoring import Scorer
from hpo.validation.setup import Setup

MANY_FOLDS = 10  # from here on, one factorisation beats one for each fold
SMALL_SUBSAMPLE = 1_500  # up to here a subsample is solved exactly, if that fits


@dataclass(frozen=True)
class Level:
    engine: Engine
    scorer: Scorer
    setup: Setup
    load: Workload

    @property
    def shared(self) -> list[str]:
        """What the folds share. None of it has seen a target."""
        shares = {OneFactorisation: ["preprocessing"], SharedSums: ["preprocessing", "centres"]}
        return shares.get(type(self.engine), [])

    def evaluate(
        self, fits: Sequence[Params], workers: Workers
    ) -> Iterator[tuple[int, Evaluation, Any]]:
        """For each fit: its place in `fits`, its evaluation and its held-out scores."""
        groups = self._groups(fits)
        outcomes = self.engine.scores([params for _, params in groups], workers)
        for (members, _), (scores, seconds) in zip(groups, outcomes, strict=True):
            share = seconds / len(members)
            try:
                if isinstance(scores, Exception):
                    raise scores
                values, selections = (part.tolist() for part in self.scorer(scores))
            except Exception as error:
                yield from ((member, Evaluation.failure(error, share), None) for member in members)
                continue
            for member, value, selection, own in zip(
                members, values, selections, scores, strict=True
            ):
                if abs(value + selection) < np.inf:
                    yield member, Evaluation(value, selection, seconds=share), own
                else:
                    reason = (
                        f"The metric is {value}." if np.isfinite(own).all() else SINGULAR_SYSTEM
                    )
                    yield member, Evaluation.failure(reason, share), None

    def _groups(self, fits: Sequence[Params]) -> list[tuple[list[int], Params]]:
        """LSSVM fits that differ only in C are one candidate, with an array for C."""
        if not isinstance(self.engine.learner, LssvmLearner):
            return [([number], params) for number, params in enumerate(fits)]
        alike: dict[Any, list[int]] = {}
        for number, params in enumerate(fits):
            alike.setdefault(tuple(sorted((params | {"C": 0}).items())), []).append(number)
        most = max(1, SCORES // (len(self.scorer.y) * self.engine.problem.rows.outputs))
        groups = [
            same[at : at + most] for same in alike.values() for at in range(0, len(same), most)
        ]
        return [(g, fits[g[0]] | {"C": np.array([fits[i]["C"] for i in g], float)}) for g in groups]

    def subsampled(self, size: int) -> "Level":
        engine, rows = self.engine, self.engine.problem.rows
        floor = 0 if engine.class_weight is None else size // (5 * rows.classes)
        index = subsample(rows.y, rows.classes, size, self.setup.seed, floor)
        parts = engine.problem.take(index), engine.folds.within(index), engine.learner
        level = partial(make_level, *parts, engine.class_weight, self.scorer.metric)
        if (centres := engine.plan.centres) is None:
            lssvm = isinstance(engine.learner, LssvmLearner)
            return level(replace(self.setup, centres=None, solver="exact") if lssvm else self.setup)
        if size <= SMALL_SUBSAMPLE:
            with suppress(InputError):  # the budget may have no room for an exact model
                return level(replace(self.setup, centres=None, solver="exact"))
        return level(replace(self.setup, centres=min(centres, max(centres // 2, 200)), solver=None))


def make_level(
    problem: Problem,
    folds: Folds,
    learner: Learner,
    class_weight: ClassWeight,
    metric: Metric,
    setup: Setup,
) -> Level:
    kind: type[Engine] = PerFold
    if isinstance(learner, LssvmLearner):
        closed = _has_closed_form(problem, folds, learner, class_weight)
        ovo = learner.method.multiclass == "ovo"
        load = Workload.of(problem, folds, ovo, class_weight is not None, closed)
        plan: Plan = make_plan(load, setup, _exact_only(learner, folds))
        learner = replace(learner, method=replace(learner.method, centres=plan.centres))
        if plan.centres is None and closed:
            kind = OneFactorisation
        elif plan.centres is not None and folds.trains is None and not learner.method.robust:
            kind = SharedSums
    else:
        load = Workload.of(problem, folds, False, False, False)
        plan = plan_without_kernel(load, setup)
    scorer = Scorer(problem.rows, folds, metric, setup.selection == "smooth")
    return Level(kind(problem, folds, learner, class_weight, plan), scorer, setup, load)


def _has_closed_form(
    problem: Problem, folds: Folds, learner: LssvmLearner, class_weight: ClassWeight
) -> bool:
    rows, method = problem.rows, learner.method
    if folds.trains is not None or len(folds) < MANY_FOLDS or method.robust:
        return False
    if rows.weights is not None and not rows.weights.all():
        return False
    if folds.leave_one_out:
        return True
    # One-hot columns count as learned: a fold leaves out those of categories that it never saw.
    unlearned = problem.preprocessing.is_identity(rows.X) and not problem.categorical.any()
    one_system = method.multiclass == "ovr" or rows.classes < 3
    return (
        unlearned and one_system and len(weightings(rows, folds, class_weight)[0]) * 5 <= len(folds)
    )


def _exact_only(learner: LssvmLearner, folds: Folds) -> str | None:
    if "sigmoid" in learner.kernels:
        return "the sigmoid kernel"
    return "leave-one-out" if folds.leave_one_out else None
