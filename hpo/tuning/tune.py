"""Tuning a model: prepare, search, refit, and score the test rows once."""

import time
from collections.abc import Callable, Mapping
from contextlib import closing, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

from hpo.assessment.tally import scores_by_target
from hpo.core.describing import describe_setting, to_plain_json
from hpo.core.folds import Folds
from hpo.data.dataset import Dataset, dataset_from
from hpo.data.forecast.series import series_from
from hpo.families.family import Family
from hpo.reports.languages import check_language, language
from hpo.reports.run import report
from hpo.results.folder import as_begun, open_run_dir, store
from hpo.results.identities import of_objective
from hpo.results.predictions import Predictions, in_levels
from hpo.results.result import Result, search_facts
from hpo.search.history import History
from hpo.search.identity import Identity
from hpo.search.journal import Journal
from hpo.search.study import Callback
from hpo.search.workers import Workers
from hpo.tuning.facts import influential_rows, model_facts, tuning_facts
from hpo.tuning.nested import nested_facts
from hpo.tuning.population import size_setting
from hpo.tuning.progress import with_progress
from hpo.tuning.pruning import prune
from hpo.tuning.refit import refit, refit_on_all
from hpo.tuning.run import PreparedRun, RunOptions, prepare
from hpo.tuning.search import Search, get_optimizer
from hpo.tuning.testing import report_on_test, scored, untuned_on_test
from hpo.validation.options import Options


def tune(
    X: Any,
    y: Any,
    *,
    optimizer: Any = None,
    settings: Mapping[str, Any] | None = None,
    budget: int | None = None,
    population: int | None = None,
    iterations: int | None = None,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    callback: Callback | None = None,
    timeout: float | None = None,
    verbose: bool = False,
    out: str | Path | None = None,
    task: str | None = None,
    groups: Any = None,
    sample_weight: Any = None,
    test_size: float | None = None,
    refit_all: bool = False,
    nested: int | None = None,
    prune: bool | float = False,
    lags: int | None = None,
    horizon: int | None = None,
    language: str = "en",
    **options: Any,
) -> Result:
    """Tune a model on (X, y) and refit it. docs/options.md lists the options, such as cv."""
    search = Search(get_optimizer(optimizer or "auto", settings), budget, n_jobs, callback)
    search = search.sized(population, iterations).within(timeout)
    search = with_progress(search) if verbose else search
    run = RunOptions(
        test_size or 0.0, None, refit_all, nested, prune, language=check_language(language)
    )
    chosen = Options.of(options)
    if lags is None and horizon is None:
        dataset = dataset_from(X, y, task, groups, sample_weight)
    else:
        dataset = series_from(X, y, lags, horizon, task, groups, sample_weight)
    with search.on(scheduler) as search:
        return tune_dataset(dataset, chosen, search, run, out)


def tune_dataset(
    dataset: Dataset,
    options: Options,
    search: Search,
    run: RunOptions,
    out: str | Path | None = None,
    journal: Journal | None = None,
    say: Callable[[str], None] = lambda line: None,
) -> Result:
    """`tune` for a checked data set. A `journal` serves where no folder is to be written.

    `say` is told why a figure that was asked for is not drawn, as soon as that is known.
    """
    started = time.perf_counter()
    say = cache(say)  # each reason once
    search.check_resumable(out)
    prepared = prepare(dataset, options, search, run)

    def identity() -> Identity:
        searched = search.identity(options.seed) | of_objective(prepared.objective)
        asked, used = (
            describe_setting(options.flat()),
            describe_setting(prepared.objective.options.flat()),
        )
        settled = Identity({}, settled=frozenset(k for k in used if used[k] != asked[k]))
        return prepared.test_identity | searched | run.identity() | settled

    with open_run_dir(out, identity) if journal is None else nullcontext(journal) as journal:
        if (begun := as_begun(options, journal)) is not options:
            prepared = prepare(dataset, begun, search, run)
        prepared = _with_stored_plan(prepared, journal)
        if search.on_plan:
            search.on_plan(prepared.objective.plan)
        for line in _foreseen(prepared, search, run):
            say(line)
        seconds = time.perf_counter() - started
        history = search.run(prepared.objective, options.seed, journal)
        with closing(search.workers()) as workers:
            result = _fitted(prepared, history, search, run, workers, options.family)
        result.facts["seconds"] += seconds
        result.facts["rows"] = len(dataset)
        if prepared.outer and history.status in ("finished", "timed out"):
            _add_nested(result, prepared.outer, search, run)
        result.facts = to_plain_json(result.facts)
        if out is not None:
            search.announce("Writing the report")
            store(result, Path(out))
            with language(run.language):
                report.write_run_report(result, Path(out), run.figures, say)
    return result


def _foreseen(prepared: PreparedRun, search: Search, run: RunOptions) -> list[str]:
    objective, moves = prepared.objective, size_setting(search.optimizer) is not None
    flat = (
        objective.rows.X.shape[1] == 1
        and not objective.validator.pipeline.encoder.categorical.any()
    )
    plane = objective.dataset.last_observed is None and not flat
    return report.foreseen(run.figures, objective.full_space, moves, plane)


def _with_stored_plan(prepared: PreparedRun, journal: Journal | None) -> PreparedRun:
    """A resumed run keeps its solver and centres, even on a machine with other memory."""
    stored = [record["plan"] for record in journal.records if "plan" in record] if journal else []
    if journal and not stored:
        journal.append({"plan": prepared.objective.plan.choice})
    return prepared.following(stored[0]) if stored else prepared


def _fitted(
    prepared: PreparedRun,
    history: History,
    search: Search,
    run: RunOptions,
    workers: Workers,
    asked: Family,
) -> Result:
    """After the search: refit, prune if asked, score the test rows, and refit on those too.

    `asked` is the family as the user gave it, before the optimizer settled what was open.
    """
    started, objective, test = time.perf_counter(), prepared.objective, prepared.test
    facts, metric = search_facts(history, objective, search.optimizer), objective.metric
    train = objective.dataset
    params, value = facts["best_params"], facts["best_value"]
    search.announce("Refitting")
    model, held_out = refit(objective, params, workers, history.best_scores)
    unpruned, history.best_scores = model, None
    influence = objective.family.influence(model.predictor, objective.rows)
    if influence is not None:
        numbers = prepared.numbers if train.numbers is None else train.numbers
        facts["influential_rows"] = influential_rows(influence, numbers, train.levels)
    if run.prune is not None:
        search.announce("Pruning")
        facts["pruning"], smaller = prune(objective, model, value, run.prune, workers)
        model, held_out = smaller or (model, held_out)
    facts["seconds"] += time.perf_counter() - started
    facts |= tuning_facts(objective, model, value) | {"test": None}
    held_out = in_levels(held_out, train)
    if test is not None:
        search.announce("Scoring the test rows")
        validation, held_out = held_out, scored(model, test)
        facts["test"] = held_out.summary(metric) | scores_by_target(model, held_out)
        if run.baselines:
            facts["test"] |= report_on_test(objective, test, model, held_out, validation)
            facts["test"]["untuned"] = untuned_on_test(objective, asked, test, workers)
        if run.prune is not None:
            facts["pruning"]["before"]["test"] = metric.quote(scored(unpruned, test).loss(metric))
            facts["pruning"]["after"]["test"] = facts["test"]["score"]
    predictions = Predictions(objective, model, None if test is None else (test, held_out))
    if prepared.whole is not None:
        search.announce("Refitting on all rows")
        model = refit_on_all(prepared.whole, model, params, workers)
        facts |= model_facts(prepared.whole, model)
    return Result(history, facts, model, objective, test, held_out, influence, predictions)


def _add_nested(result: Result, outer: Folds, search: Search, run: RunOptions) -> None:
    def procedure(train: Dataset, test: Dataset) -> Result:
        bare = RunOptions(test=test, prune=run.prune, baselines=False)
        return tune_dataset(train, result.objective.options, search.quiet(), bare)

    try:
        result.facts["nested"] = nested_facts(result.objective, outer, procedure, search.announce)
    except KeyboardInterrupt:  # the search and its model are kept
        result.facts["status"] = result.history.status = "interrupted"
