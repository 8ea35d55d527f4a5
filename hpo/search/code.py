"""A digest of the user's own code, so that edited code is never answered with the old one's trials.

It follows what a setting reaches: methods, nested functions, defaults, closures, and the helpers
and constants that these name. It stops at installed libraries, and does not look into data.
Journals store the digest, so what goes into it, and in which order, must not change.
"""

import dis
import site
import sys
import sysconfig
import traceback
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType

_CONSTANT_TYPES = (str, bytes, int, float, complex, type(None))
_STORE_INSTRUCTIONS = ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")
_DIGEST_LENGTH = 8
# References are followed to this depth, which keeps the walk far from Python's recursion limit.
_MAX_DEPTH = 20

# This is an object with the name that the user's code gave it, or with "" if it gave none.
_Reference = tuple[str, object]


def digest_user_code(value: object) -> str | None:
    """Return a digest of the user's code that `value` reaches, or None if it reaches none."""
    # That module loads NumPy, which `hpo --help` must not.
    from hpo.core.describing import digest

    collector = _CodeCollector()
    collector.visit(value)
    if not collector.codes:
        return None
    # What the code itself assigns, such as a count of calls, is state and not a constant.
    constants = [
        (name, constant)
        for name, constant in collector.constants
        if name not in collector.assigned_names
    ]
    return digest([repr((collector.codes, constants)).encode()], _DIGEST_LENGTH)


def locate_in_user_code(error: BaseException) -> str:
    """Return the last place in the user's code that the error passed, such as "a.py, line 7: ".

    The text is empty if the error arose neither in nor under the user's code.
    """
    places = [
        f"{Path(frame.f_code.co_filename).name}, line {line}: "
        for frame, line in traceback.walk_tb(error.__traceback__)
        if _is_user_module(frame.f_globals.get("__name__"))
    ]
    return places[-1] if places else ""


def is_user_code_loaded() -> bool:
    """Tell whether any module but the main one comes from a file of the user's."""
    for name, module in sys.modules.copy().items():
        if "." in name or name.startswith("__"):
            continue
        if getattr(module, "__file__", None) and _is_user_module(name):
            return True
    return False


class _CodeCollector:
    """Walks the objects that a value refers to, and collects the user's code and constants."""

    def __init__(self) -> None:
        self.codes: list[object] = []
        self.constants: list[_Reference] = []
        self.assigned_names: set[str] = set()
        # Holding each visited object keeps its id from being reused.
        self._visited: dict[int, object] = {}

    def visit(self, value: object, depth: int = 0) -> None:
        if isinstance(value, _CONSTANT_TYPES) or id(value) in self._visited or depth > _MAX_DEPTH:
            return
        self._visited[id(value)] = value
        for name, referent in self._find_references(value):
            if name and _is_constant(referent):
                self.constants.append((name, referent))
            self.visit(referent, depth + 1)

    def _find_references(self, value: object) -> Iterator[_Reference]:
        """Yield the objects that `value` refers to directly."""
        if isinstance(value, FunctionType) and _is_user_module(value.__module__):
            yield from self._collect_function(value)
        elif isinstance(value, type):
            yield from _find_class_members(value)
        elif not isinstance(value, ModuleType):
            for referent in _list_contents(value):
                yield "", referent

    def _collect_function(self, function: FunctionType) -> Iterator[_Reference]:
        """Collect a function's code, and yield its defaults, its closure and its globals."""
        # A dict serves as a set that keeps its order.
        used_names: dict[str, None] = {}
        self.codes.append(self._describe_code(function.__code__, used_names))
        for default in function.__defaults__ or ():
            yield "=", default
        yield from (function.__kwdefaults__ or {}).items()
        cells = function.__closure__ or ()
        for name, cell in zip(function.__code__.co_freevars, cells, strict=True):
            # A cell that is not filled yet raises a ValueError.
            with suppress(ValueError):
                yield name, cell.cell_contents
        namespace = function.__globals__
        used_globals = {name: namespace[name] for name in used_names if name in namespace}
        yield from used_globals.items()
        for module in used_globals.values():
            if isinstance(module, ModuleType) and _is_user_module(module.__name__):
                members = vars(module)
                yield from ((name, members[name]) for name in used_names if name in members)

    def _describe_code(self, value: object, used_names: dict[str, None]) -> object:
        """Describe a code object or one of its constants, and add its names to `used_names`.

        The description depends neither on line numbers and file names nor on the order of a set.
        """
        if isinstance(value, frozenset):
            return sorted(map(repr, value))
        if not isinstance(value, CodeType):
            return value
        used_names.update(dict.fromkeys(value.co_names))
        for instruction in dis.get_instructions(value):
            if instruction.opname in _STORE_INSTRUCTIONS:
                self.assigned_names.add(instruction.argval)
        constants = [self._describe_code(constant, used_names) for constant in value.co_consts]
        return value.co_code, value.co_names, constants


def _find_class_members(cls: type) -> Iterator[_Reference]:
    """Yield the methods and attributes that the user defined for a class or its bases."""
    for base in cls.__mro__:
        if _is_user_module(base.__module__):
            for name, member in vars(base).items():
                if name in ("__call__", "__init__") or not name.startswith("__"):
                    yield name, member


def _list_contents(value: object) -> list[object]:
    """Return what a container, a wrapper or an instance holds that could lead to code."""
    if isinstance(value, dict | list | tuple):
        return list(value.values() if isinstance(value, Mapping) else value)
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, cached_property):
        return [value.func]
    attributes = getattr(value, "__dict__", {})
    contents = [type(value), getattr(value, "__wrapped__", None)]
    contents += filter(callable, attributes.values())
    if hasattr(type(value), "get_params"):
        contents += value.get_params(deep=False).values()  # type: ignore[attr-defined]
    return contents


def _is_constant(value: object) -> bool:
    if type(value) is tuple:
        return all(map(_is_constant, value))
    return isinstance(value, _CONSTANT_TYPES)


@cache
def _is_user_module(name: str | None) -> bool:
    """Tell whether a module is a script, a notebook, or else neither hpo's nor installed."""
    package = (name or "__main__").partition(".")[0]
    if package == "hpo" or package in sys.stdlib_module_names:
        return False
    if package == "__main__":
        return True
    file = getattr(sys.modules.get(name or ""), "__file__", None)
    if file is None:
        return True
    library_folders = [
        *site.getsitepackages(),
        site.getusersitepackages(),
        sysconfig.get_path("purelib"),
        # Not all of the standard library is in `stdlib_module_names`.
        sysconfig.get_path("stdlib"),
    ]
    return not any(Path(file).is_relative_to(folder) for folder in library_folders)
