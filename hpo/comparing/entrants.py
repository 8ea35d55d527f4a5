"""Who takes part in a comparison: an optimizer with its label and its own model options."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hpo.core.describing import describe_setting
from hpo.core.errors import InputError, check_known
from hpo.core.words import parse_names
from hpo.families import DEFAULT_MODEL, family_named
from hpo.families.family import Family
from hpo.results.comparison import BASELINE
from hpo.search.optimizer import name_of
from hpo.tuning.own_optimizer import settings_of
from hpo.tuning.search import get_optimizer
from hpo.validation.options import Options

DEFAULT = ("pso", "pyswarms", "tpe", "grid", "random")
# Losses are comparable only if these are the same for everyone.
SHARED = ("seed", "cv", "cv_repeats", "ordered", "metric", "positive")
_SEARCHED = ("model", "estimator", "kernel", "space", "solve_c", "select_features")


@dataclass(frozen=True)
class Entrant:
    """An untuned model has no optimizer."""

    label: str
    optimizer: Any = None
    own: Mapping[str, Any] = field(default_factory=dict)

    @property
    def family(self) -> type[Family]:
        return family_named(self.own.get("model"), self.own)

    def options(self, shared: Mapping[str, Any], everyone: Sequence["Entrant"]) -> Options:
        """The study's options under this entrant's own.

        Among several models, each passes over the options and ranges that are for the others.
        """
        families, options = {entrant.family for entrant in everyone}, dict(shared)
        others = {name for family in families for name in (*family.options(), *family.parameters)}
        others -= {*self.family.options(), *self.family.parameters}
        if isinstance(space := options.get("space"), Mapping) and others & space.keys():
            options["space"] = {k: v for k, v in space.items() if k not in others} or None
        skipped = others.union(_SEARCHED) if self.optimizer is None else others
        return Options.of({k: v for k, v in options.items() if k not in skipped} | dict(self.own))


def entrants_from(optimizers: Any, models: Any = None, rivals: Any = None) -> tuple[Entrant, ...]:
    """Entrants from names, objects and dicts, each once for every model unless it has its own.

    A rival is MODEL at its defaults, or MODEL:OPTIMIZER.
    """
    if isinstance(optimizers, Mapping):
        optimizers = [_as_dict(entry) | {"label": label} for label, entry in optimizers.items()]
    elif isinstance(optimizers, str):
        optimizers = [name for name in optimizers.split(",") if name.strip()]
    if not isinstance(optimizers, Sequence) or not optimizers:
        raise InputError('Give the optimizers as a list, such as ["pso", "grid"].')
    entrants: dict[str, Entrant] = {}
    for entry in [*optimizers, *map(_rival, parse_names(rivals))]:
        for entrant in _crossed(_as_dict(entry), models):
            if entrant.label in entrants or (
                entrant.label == BASELINE and entrant != Entrant(BASELINE)
            ):
                raise InputError(
                    f"Two entries are called {entrant.label!r}. Leave one out, or give it a label."
                )
            entrants[entrant.label] = entrant
    return tuple(entrants.values())


def _rival(typed: str) -> dict[str, Any]:
    model, _, optimizer = typed.partition(":")
    return {"model": model, "optimizer": optimizer or BASELINE}


def _as_dict(entry: Any) -> dict[str, Any]:
    return dict(entry) if isinstance(entry, Mapping) else {"optimizer": entry}


def _crossed(options: dict[str, Any], models: Any) -> list[Entrant]:
    valid = ["optimizer", "label", "settings", *(k for k in Options.defaults() if k not in SHARED)]
    for name in options:
        if name in SHARED:
            raise InputError(f"{name} must be the same for every optimizer. Set it for the study.")
        check_known("key for an optimizer", name, valid)
    if "optimizer" not in options:
        raise InputError(f'The entry {options} names no optimizer. Add optimizer = "pso", say.')
    settings, given = options.pop("settings", None), options.pop("label", None)
    if not isinstance(settings, Mapping | None):
        raise InputError(f"The settings are {settings!r}. Give names with values.")
    untuned = str(named := options.pop("optimizer")).strip().lower() == BASELINE
    if untuned and settings:
        raise InputError(f"{BASELINE} has no settings. Leave them out.")
    optimizer = None if untuned else get_optimizer(named, settings)
    names = parse_names(options.pop("model", None if "estimator" in options else models))
    entrants = []
    for model in names or [DEFAULT_MODEL]:
        family_named(model, options)
        own = options if model == DEFAULT_MODEL else {"model": model} | options
        label = _label(optimizer, own) if given is None else str(given)
        if given is not None and len(names) > 1 and model != DEFAULT_MODEL:
            label += f" ({model})"
        entrants.append(Entrant(label, optimizer, own))
    return entrants


def _label(optimizer: Any, options: Mapping[str, Any]) -> str:
    """The name, with whatever is not the default. It does not depend on the other entrants."""
    own = describe_setting(optimizer) or {}
    usual = describe_setting(settings_of(type(optimizer))) if own else {}
    changed = {k: v for k, v in own.items() if k not in ("type", "name") and v != usual.get(k)}
    parts = [
        _shown(name, value) for name, value in (describe_setting(dict(options)) | changed).items()
    ]
    name = BASELINE if optimizer is None else name_of(optimizer)
    return f"{name} ({', '.join(parts)})" if parts else name


def _shown(name: str, value: Any) -> str:
    if isinstance(value, dict):
        return value.get("type", f"own {name}")
    return value if name == "model" else name if value is True else f"{name}={value}"


def check_options(shared: Mapping[str, Any], entrants: Sequence[Entrant]) -> None:
    """Refuse, before any data is read, what would be refused whatever it holds."""
    for entrant in entrants:
        entrant.options({**shared, "model": None}, entrants)
