"""A search's size as papers give it: a population, and a number of iterations."""

import copy
import warnings
from dataclasses import is_dataclass, replace
from typing import Any

from hpo.core.describing import field_defaults
from hpo.core.errors import InputError, check_whole
from hpo.search.optimizer import is_built_in, name_of
from hpo.tuning.own_optimizer import settings_of

ITERATIONS, FEW_ITERATIONS = 50, 10


def budget_of(budget: int | None, population: int | None, iterations: int | None) -> int | None:
    """The first population counts as an iteration."""
    if population is None:
        if iterations is not None:
            raise InputError("A number of iterations needs a population. Give that too.")
        return budget
    population = check_whole("The population", population)
    if iterations is None:
        return population * ITERATIONS if budget is None else budget
    if budget not in (None, trials := population * check_whole("iterations", iterations)):
        raise InputError(
            f"The population and iterations make {trials} trials. Leave out the budget."
        )
    return trials


def size_setting(optimizer: Any) -> str | None:
    """What an optimizer calls the size of its population, if it has one."""
    return next((name for name in ("population", "particles") if hasattr(optimizer, name)), None)


def with_population(optimizer: Any, population: int | None) -> Any:
    """One that has no population, or was given a size of its own, stays as it is."""
    name, kind = size_setting(optimizer), type(optimizer)
    if population is None or name is None:
        return optimizer
    defaults = settings_of(kind)
    if name not in defaults or getattr(optimizer, name) != defaults[name]:
        return optimizer
    if is_dataclass(kind) and name in field_defaults(optimizer):
        return replace(optimizer, **{name: int(population)})
    optimizer = copy.copy(optimizer)
    vars(optimizer)[name] = int(population)
    return optimizer


def warn_if_unsized(optimizer: Any) -> None:
    if not (optimizer is None or is_built_in(optimizer) or size_setting(optimizer)):
        warnings.warn(
            f"{name_of(optimizer)} gets the budget but not the population. If it has one, call "
            "that setting population.",
            stacklevel=2,
        )


def warn_if_short(optimizer: Any, default_budget: int) -> None:
    size = getattr(optimizer, size_setting(optimizer) or "population", None)
    if isinstance(size, int) and size * FEW_ITERATIONS > default_budget:
        warnings.warn(
            f"With a population of {size}, the default budget of {default_budget} trials gives "
            f"{name_of(optimizer)} only {default_budget / size:.2g} iterations. Give a budget, "
            f"or a population and iterations, such as --population {size} --iterations 50.",
            stacklevel=2,
        )
