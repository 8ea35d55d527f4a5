"""The keyword parameters of the public functions: their types, their check and their collection.

A public function names every option in its signature, is decorated with `check_keywords`, and
begins with `collect_options(locals())`.
"""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from typing import Any, Literal, ParamSpec, Protocol, TypeAlias, TypeVar

import pandas as pd
from numpy.typing import ArrayLike

from hpo.core.errors import build_unknown_name_error
from hpo.core.options.checks import check_option_types
from hpo.core.options.choices import ClassWeightName, KernelName, SpectraMethod, WidthsName
from hpo.data.images.features import ImageFeatures
from hpo.families import list_option_owners
from hpo.validation.options import Options

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")


class Splitter(Protocol):
    """A scikit-learn cross-validator, such as `KFold`."""

    def split(self, X: Any, y: Any, groups: Any) -> Iterable[tuple[ArrayLike, ArrayLike]]: ...


class Estimator(Protocol):
    """A scikit-learn estimator, such as `SVC`."""

    def fit(self, X: Any, y: Any) -> object: ...


TableLike: TypeAlias = ArrayLike | pd.DataFrame | Sequence[object]
FoldsLike: TypeAlias = int | Literal["loo"] | Splitter | Iterable[tuple[ArrayLike, ArrayLike]]
GroupsLike: TypeAlias = ArrayLike | Literal[False]
MetricLike: TypeAlias = str | Callable[..., float]
ClassWeightLike: TypeAlias = ClassWeightName | Mapping[Any, float]
KernelsLike: TypeAlias = KernelName | Sequence[KernelName]
WidthsLike: TypeAlias = WidthsName | Sequence[WidthsName]
SpectraLike: TypeAlias = SpectraMethod | Sequence[SpectraMethod]
FeaturesLike: TypeAlias = str | Sequence[str] | ImageFeatures


def check_keywords(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """Return the function with its keyword arguments checked against the table of options.

    A value of the wrong type raises an InputError, and so does an unknown keyword, for which the
    nearest name is suggested. If the function has the parameter `family_options`, a keyword that
    belongs to a model family and is not in the signature is moved there.
    """
    parameters = [name for name in inspect.signature(function).parameters if name != "self"]

    @wraps(function)
    def checked_function(*arguments: Any, **keywords: Any) -> Returned:
        family_names = list_option_owners() if "family_options" in parameters else {}
        for name in [name for name in keywords if name not in parameters]:
            if name not in family_names:
                raise build_unknown_name_error("option", name, parameters)
            earlier = keywords.get("family_options") or {}
            keywords["family_options"] = {**earlier, name: keywords.pop(name)}
        return function(*arguments, **check_option_types(keywords, function.__name__))

    return checked_function


def collect_options(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of a function's arguments that belong in `Options` and are not at their default.

    An option that is given at its default is thus the same as one that is left out.
    """
    changed = {
        name: arguments[name]
        for name, default in Options.defaults().items()
        if name in arguments and not _is_default(arguments[name], default)
    }
    return changed | dict(arguments.get("family_options") or {})


def _is_default(value: object, default: object) -> bool:
    """Compare the types first, since an array compared with a default is no truth value."""
    return type(value) is type(default) and value == default
