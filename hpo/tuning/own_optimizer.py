"""A user's optimizer from FILE.py:CLASS or MODULE:CLASS, with settings as typed in a command."""

import ast
import inspect
import sys
from collections.abc import Iterable, Mapping
from importlib import import_module
from pathlib import Path
from types import ModuleType

import cloudpickle

from hpo.core.describing import digest
from hpo.core.errors import InputError, build_unknown_name_error, check_known
from hpo.search.code import locate_in_user_code
from hpo.search.optimizer import CubeOptimizer, Optimizer


def load_class(spec: str, folder: Path = Path()) -> type[Optimizer]:
    """Return the optimizer class that `spec` names as FILE.py:CLASS or MODULE:CLASS.

    A file's path starts from `folder`, and a module is looked for there first.
    """
    location, _, class_name = spec.strip().rpartition(":")
    file = None
    if location.endswith(".py"):
        file = (folder / Path(location).expanduser()).resolve()
    if not location or (file is not None and not file.is_file()):
        raise InputError(
            f"There is no optimizer file {file or spec}. Write it like mine.py:Mine, with its path."
        )
    module = load_module(location, file, folder)

    classes = {
        name: member
        for name, member in vars(module).items()
        if isinstance(member, type) and issubclass(member, Optimizer)
    }
    if not classes:
        raise InputError(f"{location} holds no optimizer. Subclass hpo.BoxOptimizer there.")
    if class_name not in classes:
        raise build_unknown_name_error(f"optimizer class in {location}:", class_name, classes)
    if _lacks_search(classes[class_name]):
        raise InputError(f"{class_name} has no method search(self, space, budget, rng). Write one.")
    return classes[class_name]


def load_module(location: str, file: Path | None, folder: Path) -> ModuleType:
    """Return the module in `file`, or else the one called `location`. It may import neighbours."""
    import_folder = folder.resolve() if file is None else file.parent
    loaded_before = set(sys.modules)
    sys.path.insert(0, str(import_folder))
    try:
        module = import_module(location) if file is None else _execute_file(file)
    except Exception as error:
        cause = f"{locate_in_user_code(error)}{type(error).__name__}: {error}"
        raise InputError(f"{location} cannot be loaded. {cause}") from error
    finally:
        sys.path.remove(str(import_folder))
    _register_local_modules(sys.modules.keys() - loaded_before, import_folder)
    return module


def _execute_file(file: Path) -> ModuleType:
    """Return the file as a module, under a name that hides no other module.

    The file is run again on every call, so that an edit takes effect.
    """
    module = ModuleType(f"{file.stem.replace('.', '_')}_{digest([bytes(file)], 8)}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    cloudpickle.register_pickle_by_value(module)
    return module


def _register_local_modules(module_names: Iterable[str], folder: Path) -> None:
    """Have the modules that lie in `folder` pickled by value, as workers could not import them."""
    for name in module_names:
        is_top_level = "." not in name
        if is_top_level and ((folder / f"{name}.py").is_file() or (folder / name).is_dir()):
            cloudpickle.register_pickle_by_value(sys.modules[name])


def _lacks_search(optimizer_class: type) -> bool:
    """Return whether a subclass of `CubeOptimizer` overrides neither `search` nor `start`."""
    return (
        issubclass(optimizer_class, CubeOptimizer)
        and optimizer_class.search is CubeOptimizer.search
        and optimizer_class.start.__module__.startswith("hpo.")
    )


def read_default_settings(optimizer_class: type) -> dict[str, object]:
    """Return the default of each setting: the class's plain attributes and its arguments."""
    defaults: dict[str, object] = {}
    for name, value in inspect.getmembers(optimizer_class):
        is_plain = isinstance(value, int | float | str | None)
        if is_plain and name != "name" and not name.startswith("_"):
            defaults[name] = value
    for argument in inspect.signature(optimizer_class).parameters.values():
        if argument.kind not in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD):
            defaults[argument.name] = argument.default
    return defaults


def build_optimizer(optimizer_class: type[Optimizer], settings: Mapping[str, object]) -> Optimizer:
    """Return an optimizer with these settings, which may be text as typed in a command.

    A setting that the constructor does not take is assigned as an attribute afterwards.
    """
    class_name = optimizer_class.__name__
    defaults = read_default_settings(optimizer_class)
    for key in settings:
        check_known(f"{class_name} setting", key, defaults)
    values = {key: _parse_setting(key, value, defaults[key]) for key, value in settings.items()}
    parameters = inspect.signature(optimizer_class).parameters
    arguments = {key: values[key] for key in parameters if key in values}
    attributes = {key: value for key, value in values.items() if key not in parameters}
    try:
        optimizer = optimizer_class(**arguments)
        for key, value in attributes.items():
            setattr(optimizer, key, value)
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{class_name} cannot be made: {error}. Check its settings.") from error
    return optimizer


def _parse_setting(key: str, value: object, default: object) -> object:
    """Return the number, truth value or list that a text spells, unless the default is text."""
    if not isinstance(value, str) or isinstance(default, str):
        return value
    literal = value.title() if value in ("true", "false", "none") else value
    try:
        return ast.literal_eval(literal)
    except (ValueError, SyntaxError):
        if isinstance(default, int | float):
            raise InputError(f"The setting {key} is {value!r}. Give one like {default}.") from None
        return value
