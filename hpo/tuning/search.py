"""A search as the user asks for it: the optimizer by name, the budget, and what identifies it."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from hpo.core.errors import InputError, unknown_name_error
from hpo.data.dataset import Dataset
from hpo.families.plan import Plan
from hpo.optimizers import NAMES, make_optimizer
from hpo.search.cluster import Cluster, connected
from hpo.search.deadline import Deadline
from hpo.search.history import History
from hpo.search.identity import Identity
from hpo.search.journal import JOURNAL, Journal, holds_work, read_journal
from hpo.search.objective import Objective
from hpo.search.optimizer import Optimizer, name_of
from hpo.search.space import Mask
from hpo.search.study import Callback, check_run, run_study
from hpo.search.workers import Workers
from hpo.tuning.auto.choices import Auto
from hpo.tuning.own_optimizer import build, load_class
from hpo.tuning.population import budget_of, size_setting, warn_if_short, with_population
from hpo.validation.objective import CrossValidation
from hpo.validation.options import Options

OPTIMIZERS = ("auto", *NAMES)
BUDGET, MASK_BUDGET = 100, 1_500
NO_CELLS = (
    "The plan has no cells, so nothing goes to the cluster: the whole run is on this machine. "
    "Leave out the scheduler, or choose the LSSVM with the solver cells."
)


@dataclass(frozen=True)
class Search:
    """`on_task(done, total)`, `on_stage(text)` and `on_plan(plan)` show progress."""

    optimizer: Any
    budget: int | None = None
    n_jobs: int | None = None
    callback: Callback | None = None
    on_task: Callable[[int, int], None] | None = None
    on_stage: Callable[[str], None] | None = None
    on_plan: Callable[[Plan], None] | None = None
    deadline: Deadline | None = None
    cluster: Cluster | None = None

    def __post_init__(self) -> None:
        check_run(self.budget)
        self.workers()

    def sized(self, population: int | None, iterations: int | None) -> Self:
        """With this population, and the budget of so many iterations."""
        budget = budget_of(self.budget, population, iterations)
        optimizer, setting = (
            with_population(self.optimizer, population),
            size_setting(self.optimizer),
        )
        if population is not None and setting is None:
            raise InputError(
                f"{name_of(optimizer)} has no setting called population. Give a budget instead, or "
                "an optimizer such as pso or woa."
            )
        if population is not None and setting and getattr(optimizer, setting) != population:
            raise InputError(f"The setting {setting} gives another population. Leave one out.")
        if budget is None:
            warn_if_short(optimizer, BUDGET)
        return replace(self, optimizer=optimizer, budget=budget)

    def within(self, timeout: float | None) -> Self:
        """Ending so many seconds from now."""
        return replace(self, deadline=None if timeout is None else Deadline(timeout))

    @contextmanager
    def on(self, scheduler: str | None) -> Iterator[Self]:
        """With its cells fitted on the Dask cluster at this address, if one is given."""
        if scheduler is None:
            yield self
            return

        def on_plan(plan: Plan) -> None:
            if self.on_plan:
                self.on_plan(plan)
            if not plan.cells:
                warnings.warn(NO_CELLS, stacklevel=1)

        with connected(scheduler) as client:
            yield replace(self, cluster=Cluster(client), on_plan=on_plan)

    def workers(self) -> Workers:
        return Workers(self.n_jobs, self.on_task, self.cluster)

    def announce(self, stage: str) -> None:
        if self.on_stage:
            self.on_stage(stage)

    def quiet(self) -> "Search":
        """For a repetition, which gets the whole time again."""
        again = self.within(self.deadline.seconds if self.deadline else None)
        return replace(again, callback=None, on_stage=None, on_plan=None)

    def check_resumable(self, out: str | Path | None) -> None:
        """Whether the journal in `out`, if there is one, is of this version of the optimizer."""
        if out is not None and isinstance(self.optimizer, Auto) and Path(out, JOURNAL).is_file():
            records = read_journal(Path(out, JOURNAL))
            if holds_work(records) and records[0]["settings"].get("optimizer") == Auto.name:
                self.optimizer.check_resumable(Path(out), records)

    def identity(self, seed: int) -> Identity:
        """The workers may change."""
        named = {"optimizer": name_of(self.optimizer), "optimizer settings": self.optimizer}
        return Identity(named | {"budget": self.budget, "seed": seed})

    def objective(self, dataset: Dataset, options: Options) -> CrossValidation:
        """What this search tunes: the default tuner first settles what was left open."""
        is_auto = isinstance(self.optimizer, Auto)
        options = self.optimizer.configure(options, dataset) if is_auto else options
        return CrossValidation.of(dataset, options)

    def adapted(self, objective: Any) -> Any:
        """A caller's objective, with the choices that `tune` would make."""
        if isinstance(self.optimizer, Auto) and isinstance(objective, CrossValidation):
            return self.objective(objective.dataset, objective.options)
        return objective

    def run(self, objective: Objective, seed: int, journal: Journal | None) -> History:
        optimizer, suited = self.optimizer, None
        if isinstance(optimizer, Auto):
            optimizer, suited = optimizer.bound(objective)
        masked = any(isinstance(dimension, Mask) for dimension in objective.space.values())
        budget = int(self.budget or suited or (MASK_BUDGET if masked else BUDGET))
        return run_study(
            objective,
            optimizer,
            budget,
            int(seed),
            self.workers(),
            self.callback,
            journal,
            self.deadline,
        )


def get_optimizer(optimizer: Any, settings: Mapping[str, Any] | None = None) -> Any:
    """An optimizer from its name, FILE.py:CLASS or class, with settings; or the object itself."""
    if isinstance(optimizer, str) and (":" in optimizer or optimizer.endswith(".py")):
        optimizer = load_class(optimizer)
    if isinstance(optimizer, type) and issubclass(optimizer, Optimizer):
        return build(optimizer, settings or {})
    if isinstance(optimizer, str):
        name = optimizer.strip().lower()
        if name not in OPTIMIZERS:
            raise unknown_name_error("optimizer", optimizer, OPTIMIZERS)
        if name != "auto":
            return make_optimizer(name, settings)
        optimizer = Auto()
    if isinstance(optimizer, type) or not isinstance(optimizer, Optimizer | Auto):
        raise InputError(
            f"{optimizer!r} is not an optimizer. Give a name, or an object such as hpo.PSO()."
        )
    if settings:
        raise InputError("Settings go with an optimizer given by name, and auto has none.")
    return optimizer
