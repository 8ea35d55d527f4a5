"""hpo's optimizers behind the interface of GridSearchCV.

scikit-learn's base class fits, scores, refits and delegates. The study loop chooses the candidates.
"""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection._search import BaseSearchCV

from hpo.core.errors import InputError, unknown_name_error
from hpo.optimizers.grid import Grid
from hpo.search.objective import Evaluation, Proposal
from hpo.search.optimizer import Run, StepRun, Steps
from hpo.search.space import Choice, Fixed, Params, Space, When
from hpo.search.workers import Workers
from hpo.tuning.auto.choices import Auto
from hpo.tuning.minimize import minimize
from hpo.tuning.search import BUDGET, get_optimizer

_BRANCH = "dict"  # which dict of a list of spaces; every other name starts with that dict's number


class SearchCV(BaseSearchCV):
    """Tune any scikit-learn estimator, in the place of GridSearchCV. See docs/search-cv.md.

    space: a dict, or a list of dicts, of lists and ranges such as `hpo.LogUniform(0.1, 100)`.
    optimizer, settings, budget, seed: as in `hpo.minimize`. Left open, the optimizer is grid where
        the space holds only lists and the budget allows, and pso elsewhere.

    The other parameters, the methods and the fitted attributes are those of GridSearchCV.
    """

    def __init__(
        self,
        estimator: Any,
        space: Any,
        *,
        optimizer: Any = None,
        settings: Mapping[str, Any] | None = None,
        budget: int | None = None,
        cv: Any = None,
        scoring: Any = None,
        refit: Any = True,
        n_jobs: int | None = None,
        seed: int = 0,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
    ) -> None:
        super().__init__(
            estimator,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.space, self.optimizer, self.settings = space, optimizer, settings
        self.budget, self.seed = budget, seed

    def _run_search(self, evaluate_candidates: Callable[..., dict[str, Any]]) -> None:
        space = _EstimatorSpace(self.space, self.estimator)
        optimizer, budget = get_optimizer(self.optimizer or "auto", self.settings), self.budget
        if isinstance(optimizer, Auto):
            complete = space.only_lists and (budget is None or space.combinations <= budget)
            optimizer = get_optimizer("grid" if complete else "pso")
        if isinstance(optimizer, Grid):
            optimizer = _AtOnce(optimizer)
            budget = max(BUDGET, space.combinations) if budget is None else budget
        folds = _SameFolds(self.cv) if hasattr(self.cv, "split") else None
        objective = _Candidates(space, lambda batch: evaluate_candidates(batch, folds), self.refit)
        result = minimize(objective, optimizer=optimizer, budget=budget, seed=self.seed)
        if result.status == "interrupted":
            raise KeyboardInterrupt


class _EstimatorSpace:
    """The user's dicts as one `Space`. That holds only scalars, so other values get stand-ins."""

    def __init__(self, given: Any, estimator: Any) -> None:
        dicts = list(given) if isinstance(given, list | tuple) else [given]
        if not dicts or not all(isinstance(entries, Mapping) for entries in dicts):
            raise InputError('A space is a dict, such as {"C": [0.1, 1, 10]}, or a list of dicts.')
        self._objects: dict[str, Any] = {}
        self.combinations, self.only_lists = 0, True
        joined: dict[str, Any] = {_BRANCH: list(range(len(dicts)))}
        for number, entries in enumerate(dicts):
            entries = entries.entries() if isinstance(entries, Space) else entries
            _check_names(entries, estimator)
            own = Space(self._encoded(entries))
            choices = [len(d.options) for d in own.values() if isinstance(d, Choice)]
            self.combinations += math.prod(choices)
            self.only_lists &= all(isinstance(d, Choice | Fixed) for d in own.values())
            for name, dimension in own.items():
                when = own.conditions.get(name)
                joined[f"{number}:{name}"] = (
                    When(f"{number}:{when.parent}", when.values, dimension)
                    if when
                    else When(_BRANCH, [number], dimension)
                )
        self.space = Space(joined)

    def decoded(self, params: Params) -> Params:
        named = {name.partition(":")[2]: v for name, v in params.items() if name != _BRANCH}
        return {name: self._objects.get(value, value) for name, value in named.items()}

    def _encoded(self, entries: Mapping[str, Any]) -> dict[str, Any]:
        """In GridSearchCV's order, so that ties fall alike; conditions after their parents."""
        conditional = [name for name in entries if isinstance(entries[name], When)]
        names = sorted(entries.keys() - conditional) + conditional
        return {name: self._entry(name, entries[name]) for name in names}

    def _entry(self, name: str, entry: Any) -> Any:
        if isinstance(entry, When):
            return When(entry.parent, entry.values, self._entry(name, entry.dimension))
        if isinstance(entry, tuple) and len(entry) == 2 and all(map(_is_number, entry)):
            raise InputError(
                f"{name} is {entry}, which could be a range or two choices. Write {list(entry)} "
                f"for the choices, or a range such as hpo.Uniform{entry}."
            )
        listed = isinstance(entry, list | tuple | range | np.ndarray)
        return [self._scalar(value) for value in entry] if listed else entry

    def _scalar(self, value: Any) -> Any:
        if value is None or isinstance(value, str | int | float | np.number | np.bool_):
            return value
        stand_in = f"\0{len(self._objects)}"
        self._objects[stand_in] = value
        return stand_in


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _check_names(entries: Mapping[str, Any], estimator: Any) -> None:
    """A step that is itself searched, such as "model", brings parameters of its own."""
    valid = estimator.get_params()
    for name in entries:
        if name not in valid and not any(str(name).startswith(f"{step}__") for step in entries):
            raise unknown_name_error("parameter", name, valid)


class _Candidates:
    """The objective: the mean test score, negated."""

    def __init__(
        self, space: _EstimatorSpace, score: Callable[[list[Params]], dict[str, Any]], refit: Any
    ) -> None:
        self.space, self._decoded, self._score = space.space, space.decoded, score
        self._refit = refit

    def evaluate(self, proposals: Sequence[Proposal], workers: Workers) -> list[Evaluation]:
        try:
            results = self._score([self._decoded(proposal.params) for proposal in proposals])
        except ValueError as error:
            # scikit-learn gives up where a whole batch fails, but the next one may do better.
            if not str(error).startswith("\nAll the "):
                raise
            warnings.warn(str(error), FitFailedWarning, stacklevel=2)
            return [Evaluation.failure(str(error))] * len(proposals)
        means = results.get("mean_test_score", results.get(f"mean_test_{self._refit}"))
        if means is None:
            raise InputError("With several scores, set refit to the name of the one to optimise.")
        return [
            Evaluation(-mean, -mean)
            if math.isfinite(mean)
            else Evaluation.failure(f"The score is {mean}. Set error_score='raise' to see why.")
            for mean in means[-len(proposals) :].tolist()
        ]


class _SameFolds:
    """A splitter's first answer, for every batch: one that shuffles without a seed would vary."""

    def __init__(self, splitter: Any) -> None:
        self._splitter = splitter
        self._folds: list[Any] = []

    def split(self, *arguments: Any, **options: Any) -> list[Any]:
        self._folds = self._folds or list(self._splitter.split(*arguments, **options))
        return self._folds


@dataclass(frozen=True)
class _AtOnce:
    """The whole grid as one batch: no worker waits, and every failed point keeps its row."""

    grid: Grid

    def start(self, space: Space, budget: int, seed: int) -> Run:
        return StepRun(self._steps(self.grid.start(space, budget, seed)))

    def _steps(self, run: Run) -> Steps:
        proposals: list[Proposal] = []
        while batch := run.ask():
            proposals += batch
            run.tell([])  # a grid learns nothing from its evaluations
        yield proposals
