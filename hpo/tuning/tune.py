"""Tuning a model: set test rows aside, search, refit, and score once."""

import time
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hpo.data.dataset import Dataset, dataset_from
from hpo.errors import InputError
from hpo.search.history import History
from hpo.search.journal import Journal, versions
from hpo.search.space import Params
from hpo.search.study import Callback, check_run
from hpo.search.workers import Workers
from hpo.tuning import pruning
from hpo.tuning.assessment import Answers
from hpo.tuning.auto import Auto
from hpo.tuning.facts import influential_rows, tuning_facts
from hpo.tuning.folder import claimed, write_folder
from hpo.tuning.minimize import identity
from hpo.tuning.model import Model
from hpo.tuning.refit import fit, refit
from hpo.tuning.result import Result, plain, search_facts
from hpo.tuning.search import Search, described, get_optimizer
from hpo.tuning.testing import answer, digest_of, report_on_test
from hpo.validation.folds import hold_out, make_folds
from hpo.validation.objective import CrossValidation
from hpo.validation.setup import Setup

PRUNE_TOLERANCE = 0.005


@dataclass(frozen=True)
class Finish:
    """What happens around the search. `baselines=False` leaves only the bare test scores."""

    test_size: float = 0.0
    test: Dataset | None = None
    refit_all: bool = False
    nested: int | None = None
    prune: float | None = None  # the tolerance
    figures: tuple[str, ...] = ()
    baselines: bool = True

    def __post_init__(self) -> None:
        if self.test is not None and self.test_size:
            raise InputError("Give a test size or test rows, not both.")
        if self.prune is not None and not self.prune >= 0:
            raise InputError(f"The pruning tolerance is {self.prune}. Give 0 or more.")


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
    """Tune a model on (X, y) and refit it. docs/python.md lists the options, such as cv and seed."""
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
    numbers, train, test = _split(dataset, setup, finish)
    if isinstance(search.optimizer, Auto):
        setup = search.optimizer.configure(setup, train)
    objective = CrossValidation.of(train, setup)
    outer = _outer_folds(objective, finish.nested)
    if finish.prune is not None:
        pruning.check_prunable(objective)
    if test is not None:
        test_digest = digest_of(objective, test)  # which also refuses unusable test rows early
    settings = {}
    if out is not None:
        settings = search.identity(setup.seed) | identity(objective)
        settings |= {"test rows": None if test is None else test_digest}
        settings |= {key: getattr(finish, key) for key in ("refit_all", "nested", "prune")}
    with claimed(out, settings) if journal is None else nullcontext(journal) as journal:
        _keep_plan(objective, journal)
        search.announce(f"Plan: {objective.plan.describe()}.")
        seconds = time.perf_counter() - started
        history = search.run(objective, setup.seed, journal)
        with search.workers().running() as workers:
            result = _concluded(objective, history, search, finish, test, workers)
            result.facts["seconds"] += seconds
            result.facts |= {"rows": len(dataset), "fitted_rows": len(train)}
            if result.influence is not None:
                result.facts["influential_rows"] = influential_rows(
                    result.influence, numbers, train.y
                )
            if outer and history.status == "finished":
                result.facts["nested"] = _nested(objective, outer, search, finish)
            if finish.refit_all and len(train) < len(dataset):
                search.announce("Refitting on all rows")
                result.model = _refit_all(dataset, objective, result, workers)
                result.facts["fitted_rows"] = len(dataset)
        result.facts = plain(result.facts)
        if out is not None:
            search.announce("Writing the report")
            write_folder(result, out, finish.figures)
    return result


def _split(dataset: Dataset, setup: Setup, finish: Finish) -> tuple[np.ndarray, Dataset, Any]:
    """The numbers of the training rows, those rows, and the test rows or None."""
    check_run(1, setup.seed)
    if not finish.test_size:
        return np.arange(len(dataset)), dataset, finish.test
    if isinstance(setup.cv, list | tuple):
        raise InputError("Listed folds refer to all the rows. Leave out test_size.")
    stratify, apart = dataset.task == "classification", (dataset.groups, setup.ordered)
    train, test = hold_out(dataset.y, stratify, finish.test_size, setup.seed, *apart)
    return train, dataset.take(train), dataset.take(test)


def _keep_plan(objective: CrossValidation, journal: Journal | None) -> None:
    """A resumed run keeps its solver and centres, even on a machine with other memory."""
    if journal is None:
        return
    kept = [record["plan"] for record in journal.read() if "plan" in record]
    if not kept:
        journal.append({"plan": {"centres": objective.plan.centres}})
    elif kept[0]["centres"] != objective.plan.centres:
        objective.replan(kept[0]["centres"])


def _concluded(
    objective: CrossValidation,
    history: History,
    search: Search,
    finish: Finish,
    test: Dataset | None,
    workers: Workers,
) -> Result:
    """Refit, prune if asked, and score."""
    started, metric = time.perf_counter(), objective.metric
    facts = search_facts(history, objective.full_space, search.name, objective.setup.space or ())
    params, value = facts["best_params"], facts["best_value"]
    search.announce("Refitting")
    model = whole = refit(objective, params, workers)
    result = Result(history, facts, objective=objective, test_rows=test)
    if objective.learner.name == "lssvm" and objective.plan.centres is None:
        result.influence = pruning.influence(whole.predictor, objective.problem.rows)
    if finish.prune is not None:
        search.announce("Pruning")
        pruned, steps = pruning.prune(objective, params, value, finish.prune, workers)
        model = whole if pruned is params else refit(objective, pruned, workers)
        after = next((step["value"] for step in steps if step["keep"] == pruned.get("keep")), value)
        facts["pruning"] = {"params": pruned, "steps": steps} | {
            when: {"centres": len(fit.predictor.centres), "validation": metric.quote(loss)}
            for when, fit, loss in (("before", whole, value), ("after", model, after))
        }
    facts["seconds"] += time.perf_counter() - started
    facts |= tuning_facts(objective, model, value) | {"test": None, "versions": versions()}
    facts["optimizer_settings"] = described(search.optimizer)
    result.model = model
    if test is None:
        result.answers = _out_of_fold(objective, model, workers)
        return result
    search.announce("Scoring the test rows")
    result.answers = answers = answer(model, test)
    facts["test"] = answers.summary(metric)
    if finish.baselines:
        facts["test"] |= report_on_test(objective, test, model, answers, workers)
    if finish.prune is not None:
        facts["pruning"]["before"]["test"] = metric.quote(answer(whole, test).loss(metric))
        facts["pruning"]["after"]["test"] = facts["test"]["score"]
    return result


def _out_of_fold(objective: CrossValidation, model: Model, workers: Workers) -> Answers:
    scorer, scores = objective.level.scorer, objective.held_out_scores(model.params, workers)
    return Answers(scorer.y, scores, scorer.weights, objective.folds.held_out)


def _outer_folds(objective: CrossValidation, count: int | None) -> Any:
    if count is None:
        return None
    setup, rows = objective.setup, objective.problem.rows
    if isinstance(setup.cv, list | tuple):
        raise InputError("Listed folds cannot be nested. Give cv as a number or a splitter.")
    seed = (setup.seed + 1) % 2**32
    return make_folds(
        count, rows.y, bool(rows.classes), seed, objective.dataset.groups, setup.ordered
    )


def _nested(
    objective: CrossValidation, outer: Any, search: Search, finish: Finish
) -> dict[str, Any]:
    """The whole procedure again inside each outer fold of the training rows."""
    dataset, values = objective.dataset, []
    for fold, held_out in enumerate(outer.tests):
        search.announce(f"Nested validation: fold {fold + 1} of {len(outer)}")
        bare = Finish(test=dataset.take(held_out), prune=finish.prune, baselines=False)
        inner = tune_dataset(dataset.take(outer.train(fold)), objective.setup, search.quiet(), bare)
        if inner.status == "interrupted":
            raise KeyboardInterrupt
        values.append(inner.facts["test"]["value"])
    losses = np.array(values, float)
    mean = float(np.nanmean(losses))
    spread = float(np.nanstd(losses, ddof=1))
    return {"values": losses, "value": mean, "score": objective.metric.quote(mean), "std": spread}


def _refit_all(dataset: Dataset, tuned: CrossValidation, result: Result, workers: Workers) -> Model:
    assert result.model is not None
    params: Params = result.model.params
    setup = tuned.setup
    if tuned.plan.centres is not None:
        setup = replace(setup, centres=tuned.plan.centres)
    elif tuned.learner.name == "lssvm":
        setup = replace(setup, solver="exact")
    objective = CrossValidation.of(dataset, setup)
    if "keep" in params:
        pruning.use_pruning(objective, result.best_params)
    # The probabilities and intervals of the tuned model carry over; only the fit is new.
    fitted = fit(objective, params, workers)
    return replace(fitted, calibration=result.model.calibration, misses=result.model.misses)
