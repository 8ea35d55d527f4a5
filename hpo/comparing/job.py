"""One run of a study, wherever it is computed. It touches no file."""

import copy
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hpo.assessment.quoted import quoted_scores
from hpo.core.describing import describe_setting, to_plain_json
from hpo.core.errors import InputError
from hpo.core.threads import blas_threads, thread_pools
from hpo.data.dataset import Dataset
from hpo.results.identities import of_dataset
from hpo.results.result import Result, search_facts
from hpo.search.code import users_line
from hpo.search.curve import descend
from hpo.search.functions import StandardFunction
from hpo.search.journal import Journal, Record
from hpo.search.objective import FunctionObjective
from hpo.search.optimizer import is_built_in
from hpo.search.space import Uniform
from hpo.tuning.refit import untuned_params
from hpo.tuning.run import RunOptions, prepare
from hpo.tuning.search import BUDGET, Search, get_optimizer
from hpo.tuning.testing import naive_forecasts, scored
from hpo.tuning.tune import tune_dataset
from hpo.validation.objective import CrossValidation
from hpo.validation.options import Options

Key = tuple[str, str, int]  # data set, optimizer, repeat
# Takes a run's key, a record's place in that run's journal, and the record. None: the run starts.
Send = Callable[[Key, int, Record | None], None]
_KEPT = ("best_value", "best_params", "evaluations", "seconds", "space", "metric", "training_rows")
_warm: set[str] = set()


@dataclass(frozen=True, eq=False)
class Job:
    """`optimizer` is None for the untuned baseline. `options.seed` is the run's seed."""

    key: Key
    source: Any
    optimizer: Any
    options: Options
    budget: int | None
    test_size: float

    @property
    def search(self) -> Search:
        """With every parameter fixed, as for the baseline, any optimizer makes just one trial."""
        return Search(self.optimizer or get_optimizer("random"), self.budget, n_jobs=1)

    @property
    def run(self) -> RunOptions:
        return RunOptions(test_size=self.test_size, baselines=False)

    def objective(self) -> CrossValidation:
        """That of a run on a data set. Building it checks the options."""
        return prepare(self.source, self.options, self.search, self.run).objective


def perform(job: Job, records: list[Record], send: Send) -> list[Record]:
    """Go on from `records` to an outcome or a failure, and return all the run's records."""
    every = list(records)

    def append(record: Record) -> None:  # the process that owns the study's folder writes it
        send(job.key, len(every), record)
        every.append(record)

    # No run inherits what an earlier one left on the optimizer, just as in a worker.
    with suppress(Exception):
        job = replace(job, optimizer=copy.deepcopy(job.optimizer))
    send(job.key, 0, None)
    try:
        _warm_up(job)
        with blas_threads(1), thread_pools().select(user_api="openmp").limit(limits=1):
            last = {"outcome": _outcome(job, Journal(records, append))}
    except (Exception, SystemExit) as error:
        last = failure(error)
    append(last)
    return every


def failure(error: BaseException) -> Record:
    kind = "" if isinstance(error, InputError) else f"{users_line(error)}{type(error).__name__}: "
    return {"failure": f"{kind}{error}"}


def _outcome(job: Job, journal: Journal | None) -> Record:
    if isinstance(job.source, StandardFunction):
        return _descended(job, job.source)
    facts = _tuned(job, journal) if isinstance(job.source, Dataset) else _minimized(job, journal)
    if facts["status"] != "finished":  # a search answers Ctrl-C with its best so far
        raise KeyboardInterrupt
    test = facts.get("test") or {}
    held_out = {"test_value": test.get("value", math.nan), "test_rows": test.get("rows")}
    return to_plain_json(
        {name: facts.get(name) for name in _KEPT} | held_out | facts.get("more", {})
    )


def _descended(job: Job, function: StandardFunction) -> Record:
    """Such a run is over in a moment, so it is journalled whole, as its curve."""
    curve, best = descend(function, job.optimizer, job.budget or BUDGET, job.options.seed)
    ends = {"evaluations": curve.trials[-1], "seconds": curve.seconds[-1]}
    return {"best_value": curve.values[-1], "best_params": best, "curve": list(curve)} | ends


def _tuned(job: Job, journal: Journal | None) -> dict[str, Any]:
    options = job.options
    if job.optimizer is None:
        options = options.updated(space=untuned_params(job.objective()))
    result = tune_dataset(job.source, options, job.search, job.run, journal=journal)
    return result.facts | {"more": _about(result, options)}


def _about(result: Result, asked: Options) -> Record:
    """The usual scores, which rows were tested, and the options that the tuner settled itself."""
    assert result.model and result.held_out and result.test_rows is not None
    train, before = result.objective.dataset, describe_setting(asked.flat())
    parts = {"test": result.held_out, "train": scored(result.model, train)}
    after = describe_setting(result.objective.options.flat())
    rows = result.test_rows
    naive = {} if rows.last_observed is None else naive_forecasts(rows, result.held_out)
    return {
        "naive": {name: quoted_scores(own, train.task) for name, own in naive.items()},
        "scores": {
            f"{part}_{name}": value
            for part, held_out in parts.items()
            for name, value in quoted_scores(held_out, train.task).items()
        },
        "tested": of_dataset(result.test_rows).settings["data"],
        "settled": {name: value for name, value in after.items() if value != before.get(name)},
    }


def _minimized(job: Job, journal: Journal | None) -> dict[str, Any]:
    objective = job.search.adapted(job.source)
    if isinstance(objective, CrossValidation):  # no run may gain from the caches of another
        objective.release()
    history = job.search.run(objective, job.options.seed, journal)
    return search_facts(history, objective, job.optimizer)


def _warm_up(job: Job) -> None:
    """Rehearse on a toy problem, so that no run's seconds hold an import or a first call.

    Only hpo's own code is rehearsed: a user's optimizer, objective or estimator never sees this.
    """
    is_ours = is_built_in(job.optimizer)
    task = getattr(job.source, "task", None)
    kept = {name: job.options.flat()[name] for name in ("model", "device", "features")}
    kind = repr((is_ours and type(job.optimizer), task, kept))
    if kind in _warm:
        return
    _warm.add(kind)
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    source: Any = FunctionObjective(lambda p: p["a"] * p["b"], dict.fromkeys("ab", Uniform(0, 1)))
    if task is not None:
        X = rng.random((40, 2) if kept["features"] is None else (40, 8, 8))
        source = Dataset(X, y if task == "classification" else rng.random(40), task)
    toy = Options.of(kept | {"cv": 2})
    optimizer = job.optimizer if is_ours else get_optimizer("random")
    with suppress(Exception):  # the run itself will report what is wrong
        _outcome(Job(job.key, source, optimizer, toy, 16, 0.2), None)
