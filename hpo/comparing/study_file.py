"""A study from a TOML file. docs/batch-studies.md has the keys."""

import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

from hpo.comparing.entrants import DEFAULT, check_options, entrants_from
from hpo.comparing.problems import problem_names, read_problems
from hpo.comparing.study import Study
from hpo.core.errors import InputError, check_format, unknown_name_error
from hpo.core.interface import Interface, use_interface
from hpo.data.reading.sources import DATA_OPTIONS
from hpo.families import option_owners
from hpo.search.functions import PREFIX
from hpo.tuning.own_optimizer import load_class
from hpo.validation.notation import read_options
from hpo.validation.options import Options

FORMAT = 1
_STUDY = {"budget": int, "repeats": int, "test_size": float, "max_rows": int, "tolerance": float}
_STUDY |= {"population": int, "iterations": int, "reference": str}
_DATA = DATA_OPTIONS | {"centred": bool}
_TOP = _STUDY | {"format": int, "data": object, "optimizers": object, "optuna": str, "rivals": str}
_WORDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text in quotes"}


def read_study(file: Path) -> tuple[Study, Path | None]:
    """The study, and its Optuna file. Every key is checked before any data is read."""
    with use_interface(Interface.STUDY_FILE), _about(str(file)):
        try:
            content = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        except ValueError as error:
            raise InputError(f"This is not TOML in UTF-8: {error}.") from None
        top = _checked(content, _TOP | _DATA | _model_keys())
        check_format("It", "study file", top.get("format", 1), FORMAT)
        entries = [
            _optimizer(entry, top, file.parent)
            for entry in _as_list(top.get("optimizers", DEFAULT))
        ]
        entrants = entrants_from(entries, top.get("model"), top.get("rivals"))
        tables = [top | _data(entry, file.parent) for entry in _as_list(top.get("data", []))]
        if not tables:
            raise InputError('It names no data. Add data = ["sklearn:wine"], say.')
        for table in tables:
            check_options(_options(table), entrants)
        problems = []
        for table, name in zip(tables, problem_names([t["path"] for t in tables]), strict=True):
            with _about(name := table.get("name", name)):
                found = read_problems(table["path"], name, table, _options(table))
                renamed = "name" in table and len(found) == 1
                problems += [replace(found[0], name=name)] if renamed else found
        study = Study(problems, entrants, **{k: top[k] for k in (*_STUDY, "seed") if k in top})
    return study, file.parent / top["optuna"] if "optuna" in top else None


@contextmanager
def _about(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _as_list(entries: Any) -> list[Any]:
    return list(entries) if isinstance(entries, list | tuple) else [entries]


def _model_keys() -> dict[str, Any]:
    """The type of each option that a file can give."""
    owned = {name: get_type_hints(family)[name] for name, family in option_owners().items()}
    kinds = get_type_hints(Options) | owned | dict.fromkeys(("param", "cv", "class_weight"), object)
    return {k: v for k, v in kinds.items() if k not in ("own", "space", "features", "estimator")}


def _options(table: Mapping[str, Any]) -> dict[str, Any]:
    return read_options({name: table[name] for name in _model_keys() if name in table})


def _data(entry: Any, folder: Path) -> dict[str, Any]:
    """A path is relative to the study file."""
    own = {name: kind for name, kind in _model_keys().items() if name not in ("seed", "model")}
    table = entry if isinstance(entry, dict) else {"path": entry}
    table = _checked(table, {"path": str, "name": str} | _DATA | own)
    if "path" not in table:
        raise InputError('An entry of data has no path. Add path = "table.csv".')
    if not table["path"].lower().startswith(("sklearn:", PREFIX)):
        table["path"] = str(folder / Path(table["path"]).expanduser())
    return table


def _optimizer(entry: Any, top: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """An entry as `hpo.compare` takes it."""
    own = {"optimizer": str, "label": str, "settings": object}
    table = entry if isinstance(entry, dict) else {"optimizer": entry}
    table = _checked(table, own | _model_keys())
    kept = {name: table.pop(name) for name in own if name in table}
    if ":" in kept.get("optimizer", ""):
        kept["optimizer"] = load_class(kept["optimizer"], folder)
    return kept | read_options(table, top.get("select_features", False))


def _checked(table: Mapping[str, Any], kinds: Mapping[str, Any]) -> dict[str, Any]:
    """The table with each value of its key's type. A key may use - for _."""
    checked = {}
    for typed, value in table.items():
        if (name := typed.replace("-", "_")) not in kinds:
            raise unknown_name_error("key", typed, kinds)
        checked[name] = _converted(name, value, kinds[name])
    return checked


def _converted(name: str, value: Any, kind: Any) -> Any:
    if get_origin(kind) is tuple:
        return [_converted(name, item, str) for item in _as_list(value)]
    kind = str if kind is Any else (get_args(kind) or [kind])[0]
    if kind is object or type(value) is kind or (kind is float and type(value) is int):
        return float(value) if kind is float else value
    # A column may be given by its position, and several names as a list.
    if kind is str and not any(isinstance(item, bool | dict | list) for item in _as_list(value)):
        return ",".join(map(str, _as_list(value)))
    raise InputError(f"{name} is {value!r}. Give {_WORDS[kind]}.")
