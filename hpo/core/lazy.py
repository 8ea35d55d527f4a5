"""Names that are imported on first use, so that importing their package stays quick."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def lazy_names(package: str, modules: Mapping[str, str]) -> tuple[list[str], Callable[[str], Any]]:
    """Return `__all__` and `__getattr__` for a package.

    `modules` maps each module, relative to the package, to its names, separated by spaces.
    """
    module_by_name = {name: module for module, names in modules.items() for name in names.split()}

    def import_name(name: str) -> Any:
        if name not in module_by_name:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = import_module(f"{package}.{module_by_name[name]}")
        return getattr(module, name)

    return list(module_by_name), import_name
