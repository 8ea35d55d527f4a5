"""The black-box optimizers by name. Each loads, with its library, when it is first made."""

from collections.abc import Mapping
from dataclasses import fields
from importlib import import_module
from typing import Any

from hpo.core.errors import InputError, check_known
from hpo.search.optimizer import Optimizer

_HOMES = {
    "pso": ("pso", "PSO"),
    "pyswarms": ("pyswarms", "PySwarms"),
    "tpe": ("tpe", "TPE"),
    "grid": ("grid", "Grid"),
    "random": ("random_search", "RandomSearch"),
    "pso-constriction": ("pso_constriction", "ConstrictionPSO"),
    "pso-adaptive": ("pso_adaptive", "AdaptivePSO"),
    "pso-simplex": ("pso_simplex", "SimplexPSO"),
    "de": ("de", "DE"),
    "ga": ("ga", "GA"),
    "cmaes": ("cmaes", "CMAES"),
    "gwo": ("gwo", "GreyWolf"),
    "woa": ("woa", "Whale"),
    "ssa": ("ssa", "Sparrow"),
    "simplex": ("simplex", "Simplex"),
    "coordinate": ("coordinate", "Coordinate"),
}
NAMES = tuple(_HOMES)


def make_optimizer(name: str, settings: Mapping[str, Any] | None = None) -> Optimizer:
    """The optimizer called `name`. A setting's value may be a string, as typed in a command."""
    check_known("optimizer", name, NAMES)
    module, class_name = _HOMES[name]
    kind = getattr(import_module(f"{__name__}.{module}"), class_name)
    valid = [field.name for field in fields(kind)]
    for key in settings or {}:
        if not valid:
            raise InputError(f"{name} has no settings. Leave out {key!r}.")
        check_known(f"{name} setting", key, valid)
    return kind(**(settings or {}))
