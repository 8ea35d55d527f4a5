"""Everything that defines a validation objective, apart from the data."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from hpo.core.describing import field_defaults
from hpo.core.errors import InputError, check_known, unknown_name_error
from hpo.data.labels import CLASSIFICATION
from hpo.data.preprocess import Preprocessing
from hpo.families import family_named, option_owners
from hpo.families.family import Family, Scales
from hpo.families.plan import memory_budget
from hpo.search.space import Space
from hpo.search.study import check_run
from hpo.validation.chosen_metric import with_scorer
from hpo.validation.metrics import metric_named


@dataclass(frozen=True)
class Options:
    """The options of `tune`, `compare` and `CrossValidation`; docs/options.md explains each.

    None means that the user left the choice open. `own` holds those that belong to the family.
    """

    seed: int = 0
    # validation
    cv: Any = None
    cv_repeats: int = 1
    ordered: bool | None = None
    metric: Any = None
    positive: Any = None
    selection: str | None = None
    # features
    features: Any = None
    scale: str | None = "auto"
    clip: float | None = None
    pca: float | None = None
    gap_indicators: bool = True
    select_features: bool | str = False  # True searches a mask, and "ranked" a number of columns
    feature_penalty: float | None = None
    # model
    model: str | None = None
    class_weight: Any = "auto"
    space: Mapping[str, Any] | None = None
    memory: str | float | None = None
    own: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """Every option, those of the families too."""
        owned = {name: family.options()[name] for name, family in option_owners().items()}
        return field_defaults(cls) | owned

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Options by name, checked for whatever would be refused on any data."""
        defaults, shared = cls.defaults(), field_defaults(cls)
        for name in given.keys() - defaults:
            raise unknown_name_error("option", name, defaults)
        # None leaves a choice open, except for these two, where it means "none".
        given = {k: v for k, v in given.items() if v is not None or k in ("scale", "class_weight")}
        own = {name: value for name, value in given.items() if name not in shared}
        options = cls(**{name: given[name] for name in given.keys() - own}, own=own)
        options._check()
        return options

    def __post_init__(self) -> None:
        object.__setattr__(self, "metric", with_scorer(self.metric))
        if isinstance(self.cv, Iterator):  # such as KFold().split(X), which can be read only once
            object.__setattr__(self, "cv", list(self.cv))
        if type(self.cv).__name__ == "TimeSeriesSplit":  # so that test rows come from the end
            object.__setattr__(self, "ordered", True)

    def _check(self) -> None:
        check_run(seed=self.seed)
        memory_budget(self.memory)
        check_known("selection", self.selection, ["metric", "smooth"])
        if self.feature_penalty is not None and not self.feature_penalty >= 0:
            raise InputError(f"feature_penalty is {self.feature_penalty}. Give 0 or more.")
        if self.select_features and self.features is not None:
            raise InputError("Feature selection is for the columns of a table, not for images.")
        if self.space is not None and not isinstance(self.space, Mapping):
            raise InputError('A space is a dict, such as {"C": hpo.LogUniform(0.1, 100)}.')
        if "estimator" in self.own and (self.model is not None or self.space is None):
            raise InputError("An estimator needs a space of its parameters, and no model name.")
        _ = self.preprocessing, self.family.space(Scales())
        if self.metric is not None and not callable(self.metric):
            self.family.check_task(metric_named(self.metric).task == CLASSIFICATION)

    def flat(self) -> dict[str, Any]:
        shared = {name: getattr(self, name) for name in field_defaults(self)}
        return self.defaults() | shared | dict(self.own)

    def updated(self, **changes: Any) -> Self:
        return self.of(self.flat() | changes)

    @cached_property
    def family(self) -> Family:
        kind, owners = family_named(self.model, self.own), option_owners()
        own = {name: value for name, value in self.own.items() if name in kind.options()}
        for name in [name for name in self.own if name not in own]:
            if self.own[name] not in (False, owners[name].options()[name]):
                raise InputError(
                    f"The option {name} is for {owners[name].title}. Leave it out for this model."
                )
        given = self.space.entries() if isinstance(self.space, Space) else dict(self.space or {})
        return kind(given=given, seed=self.seed, selects=self.select_features, **own)

    @property
    def preprocessing(self) -> Preprocessing:
        """Columns are standardised by default. Image features come balanced, and are not."""
        default = "standard" if self.features is None else None
        scale = default if self.scale == "auto" else None if self.scale == "none" else self.scale
        return Preprocessing(scale, self.clip, self.pca, self.gap_indicators)
