"""What a family of models must offer in order to be tuned, and what it may."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from hpo.core.describing import field_defaults
from hpo.core.errors import InputError, check_known
from hpo.core.folds import Folds
from hpo.core.rows import ClassWeight, Rows
from hpo.core.threads import MapFn
from hpo.families.plan import Plan, Workload
from hpo.search.space import Params, extremes, in_place_of

# Given parameters, scores (fits, outputs, rows) for a fold's held-out rows. There is one fit,
# unless the family has a `path`: that parameter is then an array, with a value for each fit.
FoldScorer = Callable[[Params], np.ndarray]
# Scores (fits, outputs, rows) in the order of `folds.held_out`, or the exception that was raised
# instead; and the seconds of work that it took.
Outcome = tuple[Any, float]
# Calls a function on each task, in parallel, and gives the outcomes in order.
Runner = Callable[[Callable[[Any], Any], Sequence[Any]], Iterator[Outcome]]


class Predictor(Protocol):
    def scores(self, X: np.ndarray) -> np.ndarray:
        """(rows, outputs): the targets, a score a class, or for two classes the second's lead."""
        ...


class Step(Protocol):
    """Follows the preprocessing, and is learned from a fold's training rows. It is hashable."""

    learns_from_targets: bool  # only then does it get them, and then no two folds share it

    def fit(self, X: np.ndarray, targets: Rows | None) -> Callable[[np.ndarray], np.ndarray]: ...


class Shortcut(Protocol):
    """Gives what fold-by-fold training gives, from rows that were preprocessed once for all."""

    shared: tuple[str, ...]  # what the folds share. None of it has seen a target.

    def scores(self, candidates: Sequence[Params], run: Runner) -> Iterator[Outcome]: ...


@dataclass(frozen=True)
class Scales:
    """Distances among the preprocessed rows, from a sample. They set the default ranges."""

    typical: float = 1.0  # the median distance
    nearest: float = 1.0  # the median distance to the nearest other row
    norm: float = 1.0  # the root mean square length of a row
    width: int = 2  # columns after preprocessing
    weight: float = 1.0  # of all the rows together


@dataclass(frozen=True, kw_only=True)
class Family:
    """A subclass's own fields are its options. The rows that it fits are already preprocessed, and
    their weights include those of the classes."""

    name: ClassVar[str]
    title: ClassVar[str] = "another model"  # in the refusal of one of its options
    parameters: ClassVar[tuple[str, ...]] = ()  # all that its spaces can hold
    regresses: ClassVar[bool] = True
    path: ClassVar[str | None] = None  # a parameter whose values share the work of one fit
    threaded_rows: ClassVar[int] = 0  # in smaller folds, threads would only wait for each other
    # The classes that a model file may hold, each with `kind`, `state` and `from_state`.
    stored: ClassVar[tuple[Any, ...]] = ()

    given: Mapping[str, Any] = field(default_factory=dict)  # the user's entries of the space
    seed: int = 0
    selects: bool | str = False  # whether the columns differ from trial to trial, or "ranked"
    labels: np.ndarray | None = None  # by class code, once the rows are known

    @classmethod
    @cache
    def options(cls) -> Mapping[str, Any]:
        """Its own options, with their defaults."""
        return {k: v for k, v in field_defaults(cls).items() if k not in field_defaults(Family)}

    def default_space(self, scales: Scales) -> dict[str, Any]:
        return {}

    def untuned(self, rows: Rows) -> Params:
        """The parameters that someone who does not tune would use."""
        return {}

    def for_baseline(self) -> Self:
        """The form in which the untuned model is fitted."""
        return self

    def fit(self, rows: Rows, params: Params, map_fn: MapFn = map) -> Predictor:
        raise NotImplementedError

    def fold(
        self, train: Rows, held_out: np.ndarray, cache: bool, map_fn: MapFn = map
    ) -> FoldScorer:
        """The scorer of one fold. With `cache` it is kept, and called from several threads."""
        return lambda params: self.fit(train, params).scores(held_out).T[None]

    def space(self, scales: Scales) -> dict[str, Any]:
        """The default space, with the user's entries in place of its own."""
        entries, valid = self.default_space(scales), self.accepted()
        for name, entry in self.given.items():
            if name == "gamma" and name not in valid:
                raise InputError(
                    "There is no gamma here. The LSSVM literature's gamma is C, and scikit-learn's "
                    "gamma is 1 / (2·sigma²): give C or sigma."
                )
            check_known("parameter", name, valid)
            entries[name] = in_place_of(entries.get(name), entry)
            for value in extremes(entries[name]):
                self.check(name, value)
        return entries

    def accepted(self) -> Sequence[str]:
        """The parameters that count under its options."""
        return self.parameters

    def check(self, name: str, value: Any) -> None:
        """Refuse a parameter's value that would make every trial fail."""

    def check_task(self, classifies: bool) -> None:
        if not classifies and not self.regresses:
            raise InputError(f"The model {self.name} is a classifier. Use lssvm for regression.")

    def default_metric(self) -> str:
        return "rmse" if self.labels is None else "error"

    def heeds_class_weight(self, asked: bool, sample_weights: bool) -> bool:
        """Whether hpo's class weights apply. Refuses weights that it cannot take."""
        return True

    def steps(self, params: Params) -> tuple[Step, ...]:
        return ()

    def solves_path(self) -> bool:
        """Whether each trial tries the whole path, so that the optimizer need not search it."""
        return False

    def derived(self, params: Params, scales: Callable[[], Scales]) -> Params:
        """The parameters that follow from these, and from the data."""
        return {}

    def plan(self, load: Workload) -> Plan:
        return load.plain_plan()

    def following(self, choice: Mapping[str, Any]) -> Self:
        """The family that keeps to a plan's choice."""
        return self

    def on_subsample(self, rows: int) -> list[Self]:
        """The forms in which to validate on so many rows. The first that fits memory is used."""
        return [self]

    def shortcut(
        self, load: Workload, plan: Plan, shared: Callable[[Params], Rows]
    ) -> Shortcut | None:
        """`shared` gives all the rows, preprocessed without a look at their targets."""
        return None

    def blas_pays(self, rows: Rows) -> bool:
        """Whether one fit gains from the threads of the linear algebra library."""
        return len(rows) >= 2_000

    def pruned(self, tuned: Params, folds: Folds) -> "Family":
        """The family of smaller models, whose parameter `keep` is the share of rows kept."""
        raise InputError(f"Pruning is for the LSSVM. Leave it out for {self.name}.")

    def growth(self, rows: Rows, class_weight: ClassWeight, params: Params) -> Any:
        """What the fit needs in order to learn more rows, if it can. `rows` lack class weights."""
        return None

    def influence(self, predictor: Any, rows: Rows) -> np.ndarray | None:
        """How much each training row weighs in the fit."""
        return None

    def facts(self, predictor: Any, params: Params) -> dict[str, Any]:
        """What result.json says of the fit, such as its centres."""
        return {"centres": None}


def joined(outcomes: Iterable[Outcome], join: Callable[[Any], Any] = np.dstack) -> Outcome:
    """One outcome from several, by default with their rows side by side."""
    results, seconds = zip(*outcomes, strict=True)
    errors = [result for result in results if isinstance(result, Exception)]
    return errors[0] if errors else join(results), sum(seconds)
