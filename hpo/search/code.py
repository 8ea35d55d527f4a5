"""A digest of the user's own code, so that edited code is never answered with the old one's trials.

It follows what a setting reaches: methods, nested functions, defaults, closures, and the helpers
and constants that these name. It stops at installed libraries, and does not look into data.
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
from typing import Any

_CONSTANTS = (str, bytes, int, float, complex, type(None))
_STORES = ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")


def code_digest(value: Any) -> str | None:
    """None where `value` reaches none of the user's code."""
    from hpo.core.describing import digest  # loads NumPy, which `hpo --help` must not

    walk = _Walk()
    walk.visit(value)
    # What the code itself assigns, such as a count of calls, is state.
    constants = [pair for pair in walk.constants if pair[0] not in walk.assigned]
    return digest([repr((walk.codes, constants)).encode()], 8) if walk.codes else None


def users_line(error: BaseException) -> str:
    """Such as "mine.py, line 7: ", if the error arose in or under the user's own code."""
    places = [
        f"{Path(frame.f_code.co_filename).name}, line {line}: "
        for frame, line in traceback.walk_tb(error.__traceback__)
        if _is_users(frame.f_globals.get("__name__"))
    ]
    return "".join(places[-1:])


def users_code_is_loaded() -> bool:
    """Whether any module but the main one comes from a file of the user's."""
    tops = {name: module for name, module in sys.modules.copy().items() if "." not in name}
    files = (name for name, module in tops.items() if getattr(module, "__file__", None))
    return any(_is_users(name) for name in files if not name.startswith("__"))


class _Walk:
    def __init__(self) -> None:
        self.codes: list[Any] = []
        self.constants: list[tuple[str, Any]] = []
        self.assigned: set[str] = set()
        self._seen: dict[int, Any] = {}

    def visit(self, value: Any, depth: int = 0) -> None:
        if isinstance(value, _CONSTANTS) or id(value) in self._seen or depth > 20:
            return
        self._seen[id(value)] = value
        for name, part in self._parts(value):
            if name and _is_constant(part):
                self.constants.append((name, part))
            self.visit(part, depth + 1)

    def _parts(self, value: Any) -> Iterator[tuple[str, Any]]:
        """What `value` reaches. A part has a name only where the user's code gave it one."""
        if isinstance(value, FunctionType) and _is_users(value.__module__):
            yield from self._named_by(value)
        elif isinstance(value, type):
            for owner in (base for base in value.__mro__ if _is_users(base.__module__)):
                for name, part in vars(owner).items():
                    if name == "__call__" or name == "__init__" or not name.startswith("__"):
                        yield name, part
        elif not isinstance(value, ModuleType):
            yield from (("", part) for part in _contents(value))

    def _named_by(self, function: FunctionType) -> Iterator[tuple[str, Any]]:
        names: dict[str, None] = {}
        self.codes.append(self._described(function.__code__, names))
        yield from (("=", own) for own in function.__defaults__ or ())
        yield from (function.__kwdefaults__ or {}).items()
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            with suppress(ValueError):  # a cell that is not filled yet
                yield name, cell.cell_contents
        used = {name: function.__globals__[name] for name in names if name in function.__globals__}
        yield from used.items()
        for module in used.values():
            if isinstance(module, ModuleType) and _is_users(module.__name__):
                yield from ((name, vars(module)[name]) for name in names if name in vars(module))

    def _described(self, value: Any, names: dict[str, None]) -> Any:
        """Without line numbers, file names or the order of a set."""
        if isinstance(value, frozenset):
            return sorted(map(repr, value))
        if not isinstance(value, CodeType):
            return value
        names.update(dict.fromkeys(value.co_names))
        self.assigned |= {i.argval for i in dis.get_instructions(value) if i.opname in _STORES}
        return value.co_code, value.co_names, [self._described(c, names) for c in value.co_consts]


def _contents(value: Any) -> list[Any]:
    if isinstance(value, dict | list | tuple):
        return list(value.values() if isinstance(value, Mapping) else value)
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, property | cached_property):
        return [value.fget if isinstance(value, property) else value.func]
    own = getattr(value, "__dict__", {})
    return [type(value), getattr(value, "__wrapped__", None), *filter(callable, own.values())] + (
        list(value.get_params(deep=False).values()) if hasattr(type(value), "get_params") else []
    )


def _is_constant(value: Any) -> bool:
    return all(map(_is_constant, value)) if type(value) is tuple else isinstance(value, _CONSTANTS)


@cache
def _is_users(module: str | None) -> bool:
    """A script, a notebook, or a module that is neither hpo's nor installed."""
    top = (module or "__main__").partition(".")[0]
    if top == "hpo" or top in sys.stdlib_module_names:
        return False
    file = None if top == "__main__" else getattr(sys.modules.get(module or ""), "__file__", None)
    installed = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("purelib")]
    installed.append(sysconfig.get_path("stdlib"))  # not all of it is in stdlib_module_names
    return file is None or not any(map(Path(file).is_relative_to, installed))
