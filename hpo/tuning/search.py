"""A search as the user asks for it: the optimizer by name, the budget, and what identifies it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from hpo.errors import InputError, unknown
from hpo.optimizers import NAMES, make_optimizer
from hpo.search.history import History
from hpo.search.journal import Journal
from hpo.search.objective import Objective
from hpo.search.optimizer import Optimizer
from hpo.search.space import Mask, Space
from hpo.search.study import Callback, check_run, run_study
from hpo.search.workers import Workers
from hpo.tuning.auto import Auto

OPTIMIZERS = ("auto", *NAMES)
BUDGET, MASK_BUDGET = 100, 1_500


@dataclass(frozen=True)
class Search:
    """`on_task(done, total)` and `on_stage(text)` let a front end show progress."""

    optimizer: Any
    budget: int | None = None
    n_jobs: int | None = None
    callback: Callback | None = None
    on_task: Callable[[int, int], None] | None = None
    on_stage: Callable[[str], None] | None = None

    def __post_init__(self) -> None:
        check_run(1 if self.budget is None else self.budget, 0)
        self.workers()

    @property
    def name(self) -> str:
        return str(getattr(self.optimizer, "name", type(self.optimizer).__name__))

    def workers(self) -> Workers:
        return Workers(self.n_jobs, self.on_task)

    def announce(self, stage: str) -> None:
        if self.on_stage:
            self.on_stage(stage)

    def quiet(self) -> "Search":
        return replace(self, callback=None, on_stage=None)

    def identity(self, seed: int) -> dict[str, Any]:
        """What must be the same for a journal to be resumed. The workers need not be."""
        named = {"optimizer": self.name, "optimizer settings": described(self.optimizer)}
        return named | {"budget": described(self.budget), "seed": int(seed)}

    def run(self, objective: Objective, seed: int, journal: Journal | None) -> History:
        optimizer, suited = self.optimizer, None
        if isinstance(optimizer, Auto):
            optimizer, suited = optimizer.bound(objective)
        masked = any(isinstance(dimension, Mask) for dimension in objective.space.values())
        budget = int(self.budget or suited or (MASK_BUDGET if masked else BUDGET))
        return run_study(
            objective, optimizer, budget, int(seed), self.workers(), self.callback, journal
        )


def get_optimizer(optimizer: Any, settings: Mapping[str, Any] | None = None) -> Any:
    """An optimizer from its name and settings, or the object itself."""
    if isinstance(optimizer, str):
        name = optimizer.strip().lower()
        if name not in OPTIMIZERS:
            raise unknown("optimizer", optimizer, OPTIMIZERS)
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


def described(value: Any, depth: int = 0) -> Any:
    """`value` as JSON that is equal from one process to the next, so without addresses."""
    if value is None or isinstance(value, str | int | float):
        return repr(value) if value != value else value
    if isinstance(value, np.ndarray | np.generic):
        return described(value.tolist(), depth)
    if isinstance(value, Space):
        return value.to_json()
    if depth > 8:
        return type(value).__name__
    if isinstance(value, Mapping):
        return {str(key): described(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [described(item, depth + 1) for item in value]
    if isinstance(value, partial):
        return described([value.func, value.args, value.keywords], depth + 1)
    if hasattr(value, "__qualname__"):
        return value.__qualname__
    if hasattr(value, "get_params"):
        own = value.get_params(deep=False)
    elif is_dataclass(value):
        own = {field.name: getattr(value, field.name) for field in fields(value)}
    else:
        own = {k: v for k, v in getattr(value, "__dict__", {}).items() if not k.startswith("_")}
    return {"type": type(value).__name__} | described(own, depth + 1)
