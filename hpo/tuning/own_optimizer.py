"""A user's optimizer from FILE.py:CLASS or MODULE:CLASS, with settings as typed in a command."""

import ast
import inspect
import sys
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from hpo.core.describing import digest
from hpo.core.errors import InputError, check_known, unknown_name_error
from hpo.search.code import users_line
from hpo.search.optimizer import CubeOptimizer, Optimizer


def load_class(spec: str, folder: Path = Path()) -> Any:
    """A file's path starts from `folder`, and a module is looked for there first."""
    place, _, name = spec.strip().rpartition(":")
    file = (folder / Path(place).expanduser()).resolve() if place.endswith(".py") else None
    if not place or (file and not file.is_file()):
        raise InputError(
            f"There is no optimizer file {file or spec}. Write it like mine.py:Mine, with its path."
        )
    home, before = file.parent if file else folder.resolve(), set(sys.modules)
    sys.path.insert(0, str(home))
    try:
        module = _run(file) if file else import_module(place)
    except Exception as error:
        cause = f"{users_line(error)}{type(error).__name__}: {error}"
        raise InputError(f"{place} cannot be loaded. {cause}") from error
    finally:
        sys.path.remove(str(home))
    # Workers could not import what lies in this folder, so it travels to them by value.
    for new in sys.modules.keys() - before:
        if "." not in new and ((home / f"{new}.py").is_file() or (home / new).is_dir()):
            cloudpickle.register_pickle_by_value(sys.modules[new])
    classes = {
        key: kind
        for key, kind in vars(module).items()
        if isinstance(kind, type) and issubclass(kind, Optimizer)
    }
    if not classes:
        raise InputError(f"{place} holds no optimizer. Subclass hpo.BoxOptimizer there.")
    if name not in classes:
        raise unknown_name_error(f"optimizer class in {place}:", name, classes)
    if issubclass(kind := classes[name], CubeOptimizer) and (
        kind.search is CubeOptimizer.search and kind.start.__module__.startswith("hpo.")
    ):
        raise InputError(f"{name} has no method search(self, space, budget, rng). Write one.")
    return kind


def _run(file: Path) -> ModuleType:
    """Anew each time, so that an edit counts, and under a name that hides no other module."""
    module = ModuleType(f"{file.stem.replace('.', '_')}_{digest([bytes(file)], 8)}")
    module.__file__, sys.modules[module.__name__] = str(file), module
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    cloudpickle.register_pickle_by_value(module)
    return module


def settings_of(kind: type) -> dict[str, Any]:
    """A class's arguments and plain attributes, with their defaults."""
    plain = {
        name: value
        for name, value in inspect.getmembers(kind)
        if name != "name" and name[0] != "_" and isinstance(value, int | float | str | None)
    }
    arguments = inspect.signature(kind).parameters.values()
    return plain | {a.name: a.default for a in arguments if "VAR" not in a.kind.name}


def build(kind: type, settings: Mapping[str, Any]) -> Any:
    defaults, arguments = settings_of(kind), inspect.signature(kind).parameters
    for key in settings:
        check_known(f"{kind.__name__} setting", key, defaults)
    values = {key: _typed(key, value, defaults[key]) for key, value in settings.items()}
    try:
        optimizer = kind(**{key: values.pop(key) for key in arguments if key in values})
        for key, value in values.items():
            setattr(optimizer, key, value)
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{kind.__name__} cannot be made: {error}. Check its settings.") from error
    return optimizer


def _typed(key: str, value: Any, default: Any) -> Any:
    """Text becomes the number, truth value or list that it spells, unless the default is text."""
    if not isinstance(value, str) or isinstance(default, str):
        return value
    try:
        return ast.literal_eval(value.title() if value in ("true", "false", "none") else value)
    except (ValueError, SyntaxError):
        if isinstance(default, int | float):
            raise InputError(f"The setting {key} is {value!r}. Give one like {default}.") from None
        return value
