"""The rivals of a comparison: models by name, and any scikit-learn estimator."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hpo.core.errors import InputError, build_unknown_name_error
from hpo.results.comparison import BASELINE
from hpo.search.code import locate_in_user_code
from hpo.search.optimizer import get_optimizer_name
from hpo.tuning.own_optimizer import load_class, load_module
from hpo.tuning.search import get_optimizer

# This is FILE.py:NAME or PACKAGE.MODULE:NAME, perhaps with :OPTIMIZER. A path may start at a drive.
_OWN_RIVAL = re.compile(
    r"(?P<location>(?:[A-Za-z]:)?[^:]*\.[^:]*)(?::(?P<name>[^:]*))?(?::(?P<optimizer>.*))?"
)


def list_rival_entries(rivals: object, folder: Path) -> list[dict[str, Any]]:
    """Return each rival as an entry of `optimizers`. A file's path starts from `folder`.

    A rival is an estimator, or text: MODEL or FILE.py:NAME, followed by :OPTIMIZER to tune it.
    """
    if isinstance(rivals, str):
        rivals = [rival for rival in rivals.split(",") if rival.strip()]
    entries = []
    for rival in () if rivals is None else rivals:  # type: ignore[attr-defined]
        if not isinstance(rival, str):
            entry = _build_estimator_entry(rival, type(rival).__name__, BASELINE, folder)
        elif own := _OWN_RIVAL.fullmatch(rival.strip()):
            member = _load_member(own["location"], own["name"], folder)
            entry = _build_estimator_entry(member, own["name"], own["optimizer"], folder)
        else:
            model, _, optimizer = rival.strip().partition(":")
            entry = {"model": model, "optimizer": _load_optimizer(optimizer, folder)}
        if entry not in entries:
            entries.append(entry)
    return entries


def _load_optimizer(name: str | None, folder: Path) -> Any:
    if not name:
        return BASELINE
    return load_class(name, folder) if ":" in name else name.lower()


def _load_member(location: str, name: str | None, folder: Path) -> object:
    """Return what the file or module calls `name`. A class or a function is called."""
    file = (folder / Path(location).expanduser()).resolve() if location.endswith(".py") else None
    if not name:
        raise InputError(f"The rival {location} names no estimator. Write it like mine.py:knn.")
    if file is not None and not file.is_file():
        raise InputError(f"There is no file {file}. Write a rival like mine.py:knn, with its path.")
    module = load_module(location, file, folder)
    if not hasattr(module, name):
        public_names = [key for key in vars(module) if not key.startswith("_")]
        raise build_unknown_name_error(f"estimator in {location}:", name, public_names)
    member = getattr(module, name)
    if not callable(member) or (_is_estimator(member) and not isinstance(member, type)):
        return member
    try:
        return member()
    except Exception as error:
        cause = f"{locate_in_user_code(error)}{type(error).__name__}: {error}"
        raise InputError(f"{name}() makes no estimator. {cause}") from error


def _build_estimator_entry(
    member: object, name: str, optimizer_name: str | None, folder: Path
) -> dict[str, Any]:
    """Return the entry for an estimator, or for a pair of one and its search space."""
    estimator = member
    space: Mapping[str, object] = {}
    if isinstance(member, Sequence) and len(member) == 2 and isinstance(member[1], Mapping):
        estimator, space = member
    if not _is_estimator(estimator):
        raise InputError(
            f"The rival {name} is not a scikit-learn estimator. Give one such as SVC(), or the "
            "name of a model."
        )
    optimizer = _load_optimizer(optimizer_name, folder)
    if optimizer == BASELINE:
        space = {}
        label = f"{BASELINE} ({name})"
    elif space:
        label = f"{get_optimizer_name(get_optimizer(optimizer))} ({name})"
    else:
        raise InputError(
            f"{name} has no space to search. Make it a pair, such as "
            f'{name} = (SVC(), {{"C": hpo.LogUniform(0.1, 100)}}), or leave out :{optimizer_name}.'
        )
    return {"estimator": estimator, "space": space, "optimizer": optimizer, "label": label}


def _is_estimator(value: object) -> bool:
    return all(hasattr(value, method) for method in ("fit", "predict", "get_params"))
