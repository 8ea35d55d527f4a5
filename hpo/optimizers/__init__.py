"""The black-box optimizers by name. Each is imported, with its library, when it is first made."""

from collections.abc import Mapping
from dataclasses import fields
from importlib import import_module

from hpo.core.errors import InputError, check_known
from hpo.search.optimizer import Optimizer

# Each optimizer's name maps to its module in this package and to its class.
_LOCATIONS = {
    "pso": ("pso", "PSO"),
    "pyswarms": ("pyswarms", "PySwarms"),
    "tpe": ("tpe", "TPE"),
    "gp": ("gp", "GP"),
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
    "hho": ("hho", "HarrisHawks"),
    "dbo": ("dbo", "DungBeetle"),
    "simplex": ("simplex", "Simplex"),
    "coordinate": ("coordinate", "Coordinate"),
}
NAMES: tuple[str, ...] = tuple(_LOCATIONS)


def make_optimizer(name: str, settings: Mapping[str, object] | None = None) -> Optimizer:
    """Return the optimizer called `name`. A setting may be a string, as typed in a command."""
    check_known("optimizer", name, NAMES)
    module_name, class_name = _LOCATIONS[name]
    optimizer_class = getattr(import_module(f"{__name__}.{module_name}"), class_name)
    valid_keys = [field.name for field in fields(optimizer_class)]
    settings = settings or {}
    for key in settings:
        if not valid_keys:
            raise InputError(f"{name} has no settings. Leave out {key!r}.")
        check_known(f"{name} setting", key, valid_keys)
    return optimizer_class(**settings)
