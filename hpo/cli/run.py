"""hpo run: a study file. Its keys are the options of hpo compare."""

import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args, get_origin, get_type_hints

import typer

from hpo.cli.compare import Optuna, Scheduler, conduct, names_of, options_of, read_problem
from hpo.cli.options import DataOptions, Jobs, ModelOptions, Out
from hpo.errors import InputError, unknown

if TYPE_CHECKING:
    from hpo.tuning.batch.study import Study

FORMAT = 1
_STUDY = {"budget": int, "repeats": int, "test_size": float, "max_rows": int, "tolerance": float}
_TOP = _STUDY | {"format": int, "data": object, "optimizers": object, "optuna": str}
_DATA, _MODEL = get_type_hints(DataOptions), get_type_hints(ModelOptions)
_WORDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text in quotes"}


def run(
    file: Annotated[Path, typer.Argument(metavar="STUDY.toml", help="The study file.")],
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    out: Out = None,
    optuna: Optuna = None,
) -> None:
    """Run the data sets × optimizers × repeats of a study file."""
    study, export = read_study(file)
    conduct(study, file.name, jobs, out, scheduler, optuna or export)


def read_study(file: Path) -> tuple["Study", Path | None]:
    """The study, and its Optuna file. Every key is checked before any data is read."""
    from hpo.tuning.batch.entrants import DEFAULT, entrants_from
    from hpo.tuning.batch.study import Study

    with _about(str(file)):
        try:
            content = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        except ValueError as error:
            raise InputError(f"This is not TOML in UTF-8: {error}.") from None
        top = _checked(content, _TOP | _DATA | _MODEL)
        if top.get("format", FORMAT) != FORMAT:
            raise InputError(f"This hpo reads format {FORMAT}, not {top['format']}. Upgrade hpo.")
        model = _group(ModelOptions, top)
        entries = [_optimizer(entry, top) for entry in _listed(top.get("optimizers", DEFAULT))]
        entrants = entrants_from(entries, model.models)
        tables = [top | _data(entry, file.parent) for entry in _listed(top.get("data", []))]
        if not tables:
            raise InputError('It names no data. Add data = ["sklearn:wine"], say.')
        for table in tables:
            options_of(_group(ModelOptions, table))
        problems = []
        for table, name in zip(tables, names_of([t["path"] for t in tables]), strict=True):
            with _about(name := table.get("name", name)):
                options = _group(DataOptions, table), _group(ModelOptions, table)
                problems.append(read_problem(table["path"], name, *options))
        study = Study(
            problems, entrants, seed=model.seed, **{k: top[k] for k in _STUDY if k in top}
        )
    return study, file.parent / top["optuna"] if "optuna" in top else None


@contextmanager
def _about(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _listed(entries: Any) -> list[Any]:
    return list(entries) if isinstance(entries, list | tuple) else [entries]


def _group(kind: Any, table: Mapping[str, Any]) -> Any:
    return kind(**{field.name: table[field.name] for field in fields(kind) if field.name in table})


def _data(entry: Any, folder: Path) -> dict[str, Any]:
    """A path is relative to the study file."""
    own = {name: kind for name, kind in _MODEL.items() if name not in ("seed", "model")}
    table = entry if isinstance(entry, dict) else {"path": entry}
    table = _checked(table, {"path": str, "name": str} | _DATA | own)
    if "path" not in table:
        raise InputError('An entry of data has no path. Add path = "table.csv".')
    if not table["path"].startswith("sklearn:"):
        table["path"] = str(folder / Path(table["path"]).expanduser())
    return table


def _optimizer(entry: Any, top: Mapping[str, Any]) -> dict[str, Any]:
    """An entry as `hpo.compare` takes it."""
    table = entry if isinstance(entry, dict) else {"optimizer": entry}
    table = _checked(table, {"optimizer": str, "label": str, "settings": object} | _MODEL)
    around = {name: top[name] for name in ("model", "kernel", "select_features") if name in top}
    setup = _group(ModelOptions, table if "model" in table else around | table).setup()
    own = {name: table[name] for name in table if name not in _MODEL or name == "model"}
    names = ["space" if name == "param" else name for name in table if name not in own]
    return own | {name: getattr(setup, name) for name in names}


def _checked(table: Mapping[str, Any], kinds: Mapping[str, Any]) -> dict[str, Any]:
    """The table with its values as the command line would give them. A key may use - for _."""
    checked = {}
    for typed, value in table.items():
        if (name := typed.replace("-", "_")) not in kinds:
            raise unknown("key", typed, kinds)
        checked[name] = _converted(name, value, (get_args(kinds[name]) or [kinds[name]])[0])
    return checked


def _converted(name: str, value: Any, kind: Any) -> Any:
    if isinstance(value, dict) and name in ("param", "class_weight"):
        value = [f"{key}={_text(name, item)}" for key, item in value.items()]
    if get_origin(kind) is list:
        return [_text(name, item) for item in _listed(value)]
    if kind is str:
        return _text(name, value)
    if kind is object or type(value) is kind:
        return value
    if kind is float and type(value) is int:
        return float(value)
    raise InputError(f"{name} is {value!r}. Give {_WORDS[kind]}.")


def _text(name: str, value: Any) -> str:
    if any(isinstance(item, bool | dict | list) for item in _listed(value)):
        raise InputError(f"{name} is {value!r}. Give {_WORDS[str]}.")
    return ",".join(map(str, _listed(value)))
