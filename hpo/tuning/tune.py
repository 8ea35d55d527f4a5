"""Tuning a model: set test rows aside, search, and hand over to the steps that follow."""

import time
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from hpo.data.dataset import Dataset, dataset_from
from hpo.errors import InputError
from hpo.search.journal import Journal
from hpo.search.study import Callback, check_run
from hpo.tuning.all_rows import plan_for_all, refit_on_all
from hpo.tuning.auto import Auto
from hpo.tuning.facts import constant_loss, influential_rows, model_facts
from hpo.tuning.finish import Finish, concluded
from hpo.tuning.folder import claimed, identity, write_folder
from hpo.tuning.nested import nested_facts, outer_folds
from hpo.tuning.pruning import check_prunable
from hpo.tuning.result import Result, plain
from hpo.tuning.search import Search, described, get_optimizer
from hpo.tuning.testing import digest_of
from hpo.validation.folds import Folds, hold_out
from hpo.validation.metrics import METRICS
from hpo.validation.objective import CrossValidation
from hpo.validation.setup import Setup

__all__ = ["PRUNE_TOLERANCE", "Finish", "tune", "tune_dataset"]
PRUNE_TOLERANCE = 0.005


def tune(
    X: Any,
    y: Any,
    *,
    optimizer: Any = None,
    settings: Mapping[str, Any] | None = None,
    budget: int | None = None,
    n_jobs: int | None = None,
    callback: Callback | None = None,
    out: str | Path | None = None,
    task: str | None = None,
    groups: Any = None,
    sample_weight: Any = None,
    test_size: float | None = None,
    refit_all: bool = False,
    nested: int | None = None,
    prune: bool | float = False,
    **options: Any,
) -> Result:
    """Tune a model on (X, y) and refit it. docs/python.md lists the options, such as cv."""
    search = Search(get_optimizer(optimizer or "auto", settings), budget, n_jobs, callback)
    tolerance = None if prune is False else PRUNE_TOLERANCE if prune is True else prune
    finish = Finish(test_size or 0.0, None, refit_all, nested, tolerance)
    setup = Setup.from_options(options)
    return tune_dataset(dataset_from(X, y, task, groups, sample_weight), setup, search, finish, out)


def tune_dataset(
    dataset: Dataset,
    setup: Setup,
    search: Search,
    finish: Finish,
    out: str | Path | None = None,
    journal: Journal | None = None,
) -> Result:
    """`tune` for a checked data set. A `journal` serves where no folder is to be written."""
    started = time.perf_counter()
    numbers, train, test = split_rows(dataset, setup, finish)
    if isinstance(search.optimizer, Auto):
        setup = search.optimizer.configure(setup, train)
    objective = CrossValidation.of(train, setup)
    _check_metric(objective)
    whole = plan_for_all(dataset, objective) if finish.refit_all and finish.test_size else None
    outer = outer_folds(objective, finish.nested) if finish.nested else None
    if finish.prune is not None:
        check_prunable(objective)
    # The digest also refuses unusable test rows early.
    settings: dict[str, Any] = {"test rows": None if test is None else digest_of(objective, test)}
    if out is not None:
        settings |= search.identity(setup.seed) | identity(objective)
        settings |= {
            key: described(getattr(finish, key)) for key in ("refit_all", "nested", "prune")
        }
    with claimed(out, settings) if journal is None else nullcontext(journal) as journal:
        _keep_plan(journal, objective, whole)
        search.announce(f"Plan: {objective.plan.describe()}.")
        seconds = time.perf_counter() - started
        history = search.run(objective, setup.seed, journal)
        with search.workers().running() as workers:
            result = concluded(objective, history, search, finish, test, workers)
            facts = result.facts
            facts["seconds"] += seconds
            facts |= {"rows": len(dataset), "fitted_rows": len(train)}
            if result.influence is not None:
                facts["influential_rows"] = influential_rows(result.influence, numbers, train.y)
            if whole is not None and result.model is not None:
                search.announce("Refitting on all rows")
                result.model = refit_on_all(whole, result.model, result.best_params, workers)
                facts |= model_facts(result.model) | {"fitted_rows": len(dataset)}
        if outer and history.status == "finished":
            _add_nested(result, outer, search, finish)
        result.facts = plain(facts)
        if out is not None:
            search.announce("Writing the report")
            write_folder(result, out, finish.figures)
    return result


def split_rows(dataset: Dataset, setup: Setup, finish: Finish) -> tuple[np.ndarray, Dataset, Any]:
    """The numbers of the training rows, those rows, and the test rows or None."""
    check_run(1, setup.seed)
    if not finish.test_size:
        return np.arange(len(dataset)), dataset, finish.test
    if isinstance(setup.cv, list | tuple):
        raise InputError("Listed folds refer to all the rows. Leave out test_size.")
    stratify, apart = dataset.task == "classification", (dataset.groups, setup.ordered)
    train, test = hold_out(dataset.y, stratify, finish.test_size, setup.seed, *apart)
    return train, dataset.take(train), dataset.take(test)


def _check_metric(objective: CrossValidation) -> None:
    metric = objective.metric
    if metric is METRICS.get(metric.name) and np.isnan(constant_loss(objective)):
        raise InputError(
            f"{metric.label} is not defined on the validation rows: they hold only one class or "
            "value, or have no weight. Use other folds, or another metric."
        )


def _keep_plan(
    journal: Journal | None, objective: CrossValidation, whole: CrossValidation | None
) -> None:
    """A resumed run keeps its solver and centres, even on a machine with other memory."""
    if journal is None:
        return
    kept = [record["plan"] for record in journal.read() if "plan" in record]
    if not kept:
        journal.append({"plan": {"centres": objective.plan.centres}})
    elif kept[0]["centres"] != objective.plan.centres:
        for planned in filter(None, (objective, whole)):
            planned.replan(kept[0]["centres"])


def _add_nested(result: Result, outer: Folds, search: Search, finish: Finish) -> None:
    def procedure(train: Dataset, test: Dataset) -> Result:
        bare = Finish(test=test, prune=finish.prune, baselines=False)
        return tune_dataset(train, result.objective.setup, search.quiet(), bare)

    try:
        result.facts["nested"] = nested_facts(result.objective, outer, procedure, search.announce)
    except KeyboardInterrupt:  # the search and its model are kept
        result.facts["status"] = result.history.status = "interrupted"
