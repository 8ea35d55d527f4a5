"""One run of a study, wherever it is computed. It touches no file."""

import math
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from hpo.data.dataset import Dataset
from hpo.errors import InputError
from hpo.search.journal import Journal, Record
from hpo.search.objective import FunctionObjective
from hpo.search.space import Uniform
from hpo.tuning.auto import Auto
from hpo.tuning.finish import Finish
from hpo.tuning.refit import untuned_params
from hpo.tuning.result import plain, search_facts
from hpo.tuning.search import Search, get_optimizer
from hpo.tuning.tune import split_rows, tune_dataset
from hpo.validation.objective import CrossValidation
from hpo.validation.setup import Setup

Key = tuple[str, str, int]  # data set, optimizer, repeat
# Takes a run's key, a record's place in that run's journal, and the record. None: the run starts.
Send = Callable[[Key, int, Record | None], None]
_KEPT = ("best_value", "best_params", "evaluations", "seconds", "space", "metric", "training_rows")
_warm: set[str] = set()


@dataclass(frozen=True)
class Job:
    """`optimizer` is None for the untuned baseline. `setup.seed` is the run's seed."""

    key: Key
    source: Any
    optimizer: Any
    setup: Setup
    budget: int | None
    test_size: float

    @property
    def finish(self) -> Finish:
        return Finish(test_size=self.test_size, baselines=False)

    def objective(self) -> CrossValidation:
        """The validation objective of a run on a data set. Building it checks the options."""
        train, setup = split_rows(self.source, self.setup, self.finish)[1], self.setup
        if isinstance(self.optimizer, Auto):
            setup = self.optimizer.configure(setup, train)
        return CrossValidation.of(train, setup)


class RelayJournal:
    """A run's journal, kept by the process that owns the study's folder."""

    def __init__(self, key: Key, records: list[Record], send: Send) -> None:
        self._key, self._records, self._send = key, list(records), send

    def read(self) -> list[Record]:
        return self._records

    def append(self, record: Record) -> None:
        self._send(self._key, len(self._records), record)
        self._records.append(record)


def perform(job: Job, records: list[Record], send: Send) -> list[Record]:
    """Go on from `records` to an outcome or a failure, and return all the run's records."""
    journal = RelayJournal(job.key, records, send)
    send(job.key, 0, None)
    try:
        _warm_up(job)
        with _thread_pools(len(sys.modules)).limit(limits=1):
            last = {"outcome": _outcome(job, journal)}
    except (Exception, SystemExit) as error:
        last = failure(error)
    journal.append(last)
    return journal.read()


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """Finding the pools takes longer than a small run, and only an import can add one."""
    return ThreadpoolController()


def failure(error: BaseException) -> Record:
    kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    return {"failure": f"{kind}{error}"}


def _outcome(job: Job, journal: Journal | None) -> Record:
    facts = _tuned(job, journal) if isinstance(job.source, Dataset) else _minimized(job, journal)
    if facts["status"] != "finished":  # a search answers Ctrl-C with its best so far
        raise KeyboardInterrupt
    test = facts.get("test") or {}
    held_out = {"test_value": test.get("value", math.nan), "test_rows": test.get("rows")}
    return plain({name: facts.get(name) for name in _KEPT} | held_out)


def _tuned(job: Job, journal: Journal | None) -> dict[str, Any]:
    setup, optimizer = job.setup, job.optimizer
    if optimizer is None:  # with every parameter fixed, any optimizer makes just the one trial
        setup = replace(setup, space=untuned_params(job.objective()))
        optimizer = get_optimizer("random")
    search = Search(optimizer, job.budget, n_jobs=1)
    return tune_dataset(job.source, setup, search, job.finish, journal=journal).facts


def _minimized(job: Job, journal: Journal | None) -> dict[str, Any]:
    objective, search = job.source, Search(job.optimizer, job.budget, n_jobs=1)
    if isinstance(objective, CrossValidation):
        objective.release()
    history = search.run(objective, job.setup.seed, journal)
    return search_facts(history, getattr(objective, "full_space", objective.space), search.name, ())


def _warm_up(job: Job) -> None:
    """Rehearse on a toy problem, so that no run's seconds hold an import or a first call.

    Only hpo's own code is rehearsed: a user's optimizer, objective or estimator never sees this.
    """
    is_ours = type(job.optimizer).__module__.startswith("hpo.")
    setup, task = job.setup, getattr(job.source, "task", None)
    kind = repr((type(job.optimizer), task, setup.model, setup.device, setup.features))
    if kind in _warm:
        return
    _warm.add(kind)
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    source: Any = FunctionObjective(lambda p: p["a"] * p["b"], dict.fromkeys("ab", Uniform(0, 1)))
    if task is not None:
        X = rng.random((40, 2) if setup.features is None else (40, 8, 8))
        source = Dataset(X, y if task == "classification" else rng.random(40), task)
    toy = Setup(cv=2, model=setup.model, device=setup.device, features=setup.features)
    optimizer = job.optimizer if is_ours else get_optimizer("random")
    with suppress(Exception):  # the run itself will report what is wrong
        _outcome(Job(job.key, source, optimizer, toy, 16, 0.2), None)
