"""Preparing a run: its split and its objectives. Whatever would be refused is refused now."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hpo.core.describing import field_defaults
from hpo.core.errors import InputError
from hpo.core.folds import Folds
from hpo.data.dataset import Dataset
from hpo.results.identities import of_test_rows
from hpo.search.identity import Identity
from hpo.tuning.facts import constant_loss
from hpo.tuning.nested import outer_folds
from hpo.tuning.search import Search
from hpo.validation.dependence import few_groups_notes, resolve_cv_structure, split_of
from hpo.validation.objective import CrossValidation
from hpo.validation.options import Options

PRUNE_TOLERANCE = 0.005


@dataclass(frozen=True)
class RunOptions:
    """What happens around the search. `baselines=False` leaves only the bare test scores."""

    test_size: float = 0.0
    test: Dataset | None = None
    refit_all: bool = False
    nested: int | None = None
    prune: float | None = None  # the tolerance, or True for the usual one
    figures: tuple[str, ...] = ()
    baselines: bool = True
    language: str = "en"  # of the figures

    def __post_init__(self) -> None:
        if isinstance(self.prune, bool):
            object.__setattr__(self, "prune", PRUNE_TOLERANCE if self.prune else None)
        if self.prune is not None and not self.prune >= 0:
            raise InputError(f"The pruning tolerance is {self.prune}. Give 0 or more.")

    def identity(self) -> Identity:
        kept = {name: getattr(self, name) for name in ("refit_all", "nested", "prune")}
        return Identity(kept, field_defaults(self))


@dataclass(frozen=True)
class PreparedRun:
    objective: CrossValidation  # on the training rows
    numbers: np.ndarray  # of those rows
    test: Dataset | None
    whole: CrossValidation | None  # on all the rows, for `refit_all`
    outer: Folds | None  # for `nested`
    test_identity: Identity

    def following(self, choice: Mapping[str, Any]) -> "PreparedRun":
        whole = self.whole and self.whole.following(choice)
        return replace(self, objective=self.objective.following(choice), whole=whole)


def prepare(dataset: Dataset, options: Options, search: Search, run: RunOptions) -> PreparedRun:
    dataset, options = resolve_cv_structure(dataset, options)
    numbers, train, test = _split(dataset, options, run)
    objective, whole = search.objective(train, options), None
    if run.prune is not None and objective.plan.cells and not options.own.get("solver"):
        objective = objective.following({"centres": None})  # only the exact model can be pruned
    metric = objective.metric
    if not metric.own and np.isnan(constant_loss(objective)):
        raise InputError(
            f"{metric.label} is not defined on the validation rows: they hold only one class or "
            "value, or have no weight. Use other folds, or another metric."
        )
    if run.refit_all and run.test_size:
        whole = CrossValidation.of(dataset, objective.options)
        try:
            whole = whole.following(objective.plan.choice)
        except InputError:  # all the rows need a smaller model, so that is the one to tune
            objective = objective.following(whole.plan.choice)
    outer = outer_folds(objective, run.nested) if run.nested else None
    if run.prune is not None:
        objective.family.pruned({}, objective.folds)
    tested = Identity({}) if test is None else of_test_rows(objective, test)
    return PreparedRun(objective, numbers, test, whole, outer, tested)


def _split(dataset: Dataset, options: Options, run: RunOptions) -> tuple[np.ndarray, Dataset, Any]:
    if not run.test_size:
        return np.arange(len(dataset)), dataset, run.test
    if isinstance(options.cv, list | tuple):
        raise InputError("Listed folds refer to all the rows. Leave out test_size.")
    train, tested = split_of(dataset, options, run.test_size)
    test = dataset.take(tested)
    notes = few_groups_notes(test) if run.baselines and not run.nested else []
    return train, dataset.take(train).noting(*notes), test
