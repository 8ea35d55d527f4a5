"""Everything that defines a validation objective, apart from the data."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from hpo.data.preprocess import Preprocessing
from hpo.errors import InputError, unknown
from hpo.lssvm.kernels import KERNELS


@dataclass(frozen=True)
class Setup:
    """The options of `tune`, `compare` and `CrossValidation`; docs/python.md explains each.

    None means that the user left the choice open.
    """

    seed: int = 0
    # validation
    cv: Any = None
    cv_repeats: int = 1
    ordered: bool = False
    metric: Any = None
    selection: str | None = None
    # features
    features: Any = None
    scale: str | None = "auto"
    clip: float | None = None
    pca: float | None = None
    select_features: bool = False
    feature_penalty: float | None = None
    # model
    model: str | None = None
    estimator: Any = None
    kernel: Any = None
    multiclass: str | None = None
    class_weight: Any = "auto"
    robust: bool = False
    space: Mapping[str, Any] | None = None
    solve_c: bool | None = None
    # size
    solver: str | None = None
    centres: int | None = None
    memory: str | float | None = None
    device: str = "cpu"

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Self:
        names = [field.name for field in fields(cls)]
        for name in options.keys() - names:
            raise unknown("option", name, names)
        # None leaves a choice open, except for these two, where it means "none".
        given = {
            k: v for k, v in options.items() if v is not None or k in ("scale", "class_weight")
        }
        return cls(**given)

    def __post_init__(self) -> None:
        if isinstance(self.cv, Iterator):  # such as KFold().split(X), which can be read only once
            object.__setattr__(self, "cv", list(self.cv))
        if type(self.cv).__name__ == "TimeSeriesSplit":  # so that test rows come from the end
            object.__setattr__(self, "ordered", True)
        if self.selection not in (None, "metric", "smooth"):
            raise unknown("selection", self.selection, ["metric", "smooth"])
        if self.solver not in (None, "exact", "fixed-size"):
            raise unknown("solver", self.solver, ["exact", "fixed-size"])
        if self.solver == "exact" and self.centres is not None:
            raise InputError("The exact solver has no centres. Leave out one of the two options.")
        if self.feature_penalty is not None and not self.feature_penalty >= 0:
            raise InputError(f"feature_penalty is {self.feature_penalty}. Give 0 or more.")
        if self.select_features and self.features is not None:
            raise InputError("Feature selection is for the columns of a table, not for images.")
        if self.space is not None and not isinstance(self.space, Mapping):
            raise InputError('A space is a dict, such as {"C": hpo.LogUniform(0.1, 100)}.')
        for name in self.kernels:
            if name not in KERNELS:
                raise unknown("kernel", name, KERNELS)
        _ = self.preprocessing

    @property
    def kernels(self) -> tuple[str, ...]:
        return names_in(self.kernel)

    @property
    def preprocessing(self) -> Preprocessing:
        """Columns are standardised by default. Image features come balanced, and are not."""
        default = "standard" if self.features is None else None
        scale = default if self.scale == "auto" else None if self.scale == "none" else self.scale
        return Preprocessing(scale, self.clip, self.pca)


def names_in(names: Any) -> tuple[str, ...]:
    """Names from a list, or from text such as "rbf, linear"."""
    listed = names.split(",") if isinstance(names, str) else names or ()
    if not isinstance(listed, Iterable):
        raise InputError(f"{names!r} is not a name. Give a name as text, or a list of names.")
    return tuple(dict.fromkeys(str(name).strip().lower() for name in listed))
