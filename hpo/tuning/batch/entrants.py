"""Who takes part in a comparison: an optimizer with its label and its own model options."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from typing import Any

import numpy as np

from hpo.data.dataset import Dataset
from hpo.errors import InputError, unknown
from hpo.lssvm.kernels import KERNELS
from hpo.reports.comparison import BASELINE
from hpo.tuning.search import described, get_optimizer
from hpo.validation.learners import LSSVM_ONLY, MODELS
from hpo.validation.objective import CrossValidation
from hpo.validation.setup import Setup, names_in

DEFAULT = ("pso", "pyswarms", "tpe", "grid", "random")
# Losses are comparable only if these are the same for everyone.
SHARED = ("seed", "cv", "cv_repeats", "ordered", "metric")
OWN = tuple(option.name for option in fields(Setup) if option.name not in SHARED)
_SEARCHED = ("model", "estimator", "kernel", "space", "solve_c", "select_features")


@dataclass(frozen=True)
class Entrant:
    """The untuned baseline has no optimizer."""

    label: str
    optimizer: Any = None
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def model(self) -> str | None:
        """None for a user's estimator."""
        return None if "estimator" in self.options else self.options.get("model", "lssvm")

    def setup(self, shared: Mapping[str, Any], everyone: Sequence["Entrant"]) -> Setup:
        """The study's options under this entrant's own.

        Among several models, each passes over the options and ranges that are for the others.
        """
        models, options = {entrant.model for entrant in everyone}, dict(shared)
        skipped: tuple[str, ...] = ()
        if self.optimizer is None:
            skipped = _SEARCHED
        elif self.model != "lssvm" and "lssvm" in models:
            skipped = (*LSSVM_ONLY, "device")
        if len(models) > 1 and isinstance(space := options.get("space"), Mapping):
            others = set().union(*map(_parameters, models)) - _parameters(self.model)
            options["space"] = {k: v for k, v in space.items() if k not in others} or None
        kept = {name: value for name, value in options.items() if name not in skipped}
        return Setup.from_options(kept | dict(self.options))


@cache
def _parameters(model: str | None) -> frozenset[str]:
    """The names that a model's space can hold, read off a made-up table."""
    if model is None:
        return frozenset()
    setup = Setup(model=model, kernel=tuple(KERNELS) if model == "lssvm" else None)
    table = Dataset(
        np.random.default_rng(0).random((100, 50)), np.arange(100) % 2, "classification"
    )
    return frozenset(CrossValidation.of(table, setup).full_space)


def entrants_from(optimizers: Any, models: Any = None) -> tuple[Entrant, ...]:
    """Entrants from names, objects and dicts, each once for every model unless it has its own."""
    if isinstance(optimizers, Mapping):
        optimizers = [_as_dict(entry) | {"label": label} for label, entry in optimizers.items()]
    elif isinstance(optimizers, str):
        optimizers = [name for name in optimizers.split(",") if name.strip()]
    if not isinstance(optimizers, Sequence) or not optimizers:
        raise InputError('Give the optimizers as a list, such as ["pso", "grid"].')
    entrants: dict[str, Entrant] = {}
    for entry in optimizers:
        for entrant in _crossed(_as_dict(entry), models):
            if entrant.label in entrants or entrant.label == BASELINE:
                raise InputError(
                    f"Two entries are called {entrant.label!r}. Leave one out, or give it a label."
                )
            entrants[entrant.label] = entrant
    return tuple(entrants.values())


def _as_dict(entry: Any) -> dict[str, Any]:
    return dict(entry) if isinstance(entry, Mapping) else {"optimizer": entry}


def _crossed(options: dict[str, Any], models: Any) -> list[Entrant]:
    for name in options:
        if name in SHARED:
            raise InputError(f"{name} must be the same for every optimizer. Set it for the study.")
        if name not in (valid := ("optimizer", "label", "settings", *OWN)):
            raise unknown("key for an optimizer", name, valid)
    if "optimizer" not in options:
        raise InputError(f'The entry {options} names no optimizer. Add optimizer = "pso", say.')
    settings, given = options.pop("settings", None), options.pop("label", None)
    if not isinstance(settings, Mapping | None):
        raise InputError(f"The settings are {settings!r}. Give names with values.")
    optimizer = get_optimizer(options.pop("optimizer"), settings)
    names = names_in(options.pop("model", None if "estimator" in options else models)) or ("lssvm",)
    entrants = []
    for model in names:
        if model not in MODELS:
            raise unknown("model", model, MODELS)
        own = options if model == "lssvm" else {"model": model} | options
        label = _label(optimizer, own) if given is None else str(given)
        if given is not None and len(names) > 1 and model != "lssvm":
            label += f" ({model})"
        entrants.append(Entrant(label, optimizer, own))
    return entrants


def _label(optimizer: Any, options: Mapping[str, Any]) -> str:
    """The name, with whatever is not the default. It does not depend on the other entrants."""
    own = described(optimizer)
    usual = (
        {f.name: described(f.default) for f in fields(optimizer)} if is_dataclass(optimizer) else {}
    )
    changed = {k: v for k, v in own.items() if k not in ("type", "name") and v != usual.get(k)}
    parts = [_shown(name, value) for name, value in (described(dict(options)) | changed).items()]
    name = str(getattr(optimizer, "name", type(optimizer).__name__))
    return f"{name} ({', '.join(parts)})" if parts else name


def _shown(name: str, value: Any) -> str:
    if isinstance(value, dict):
        return value.get("type", f"own {name}")
    return value if name == "model" else name if value is True else f"{name}={value}"
