"""A search's size as papers give it: a population, and a number of iterations."""

import copy
import warnings
from dataclasses import is_dataclass, replace
from typing import TypeVar

from hpo.core.describing import get_field_defaults
from hpo.core.errors import InputError, check_whole
from hpo.core.options.interface import Interface, get_interface, spell_option
from hpo.search.optimizer import get_optimizer_name, is_built_in
from hpo.tuning.own_optimizer import read_default_settings

AnyOptimizer = TypeVar("AnyOptimizer")

# A population without iterations or a budget gets this many iterations. More would converge
# further, and take proportionally longer.
DEFAULT_ITERATIONS = 50
# A search with fewer iterations than this gets a warning. The default population leaves as many.
MIN_ITERATIONS = 10


def resolve_budget(
    budget: int | None, population: int | None, iterations: int | None
) -> int | None:
    """Return the number of trials that the three options imply, or None if they leave it open.

    The first population counts as an iteration.
    """
    if population is None:
        if iterations is not None:
            raise InputError("A number of iterations needs a population. Give that too.")
        return budget
    population = check_whole("The population", population)
    if iterations is None:
        return population * DEFAULT_ITERATIONS if budget is None else budget
    n_trials = population * check_whole("iterations", iterations)
    if budget is not None and budget != n_trials:
        raise InputError(
            f"The population and iterations make {n_trials} trials. Leave out the budget."
        )
    return n_trials


def find_size_setting(optimizer: object) -> str | None:
    """Return the name of the setting that holds the optimizer's population size, if it has one."""
    for name in ("population", "particles"):
        if hasattr(optimizer, name):
            return name
    return None


def apply_population(optimizer: AnyOptimizer, population: int | None) -> AnyOptimizer:
    """Return a copy of the optimizer with this population size.

    An optimizer that has no population, or was given a size of its own, is returned as it is.
    """
    setting = find_size_setting(optimizer)
    if population is None or setting is None:
        return optimizer
    defaults = read_default_settings(type(optimizer))
    if setting not in defaults or getattr(optimizer, setting) != defaults[setting]:
        return optimizer
    is_dataclass_field = setting in get_field_defaults(optimizer)
    if is_dataclass_field and is_dataclass(optimizer) and not isinstance(optimizer, type):
        return replace(optimizer, **{setting: int(population)})
    resized = copy.copy(optimizer)
    vars(resized)[setting] = int(population)
    return resized


def warn_if_unsized(optimizer: object) -> None:
    """Warn if a user's optimizer has no setting through which it could be given the population."""
    if optimizer is None or is_built_in(optimizer) or find_size_setting(optimizer) is not None:
        return
    warnings.warn(
        f"{get_optimizer_name(optimizer)} gets the budget but not the population. If it has one, "
        f"call that setting population.",
        stacklevel=2,
    )


def warn_if_short(optimizer: object, default_budget: int) -> None:
    """Warn if the default budget leaves the optimizer's population only a few iterations."""
    setting = find_size_setting(optimizer)
    size = None if setting is None else getattr(optimizer, setting)
    if not isinstance(size, int) or size * MIN_ITERATIONS <= default_budget:
        return
    separator = " " if get_interface() is Interface.COMMAND_LINE else ", "
    example = [spell_option("population", size), spell_option("iterations", DEFAULT_ITERATIONS)]
    warnings.warn(
        f"With a population of {size}, the default budget of {default_budget} trials gives "
        f"{get_optimizer_name(optimizer)} only {default_budget / size:.2g} iterations. Give a "
        f"budget, or a population and iterations, such as {separator.join(example)}.",
        stacklevel=2,
    )
