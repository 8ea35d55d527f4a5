"""A study as the user asks for it, and the runs that follow from it."""

import copy
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Self

import numpy as np

from hpo.assessment.statistics import count_repeats_needed
from hpo.comparing.entrants import Entrant
from hpo.comparing.job import Job
from hpo.comparing.problems import Problem
from hpo.core.errors import InputError, check_known, check_whole
from hpo.core.options.interface import spell_option
from hpo.core.words import format_count
from hpo.data.dataset import Dataset
from hpo.results.comparison import BASELINE
from hpo.results.comparison_types import RunKey
from hpo.results.identities import identify_dataset, identify_objective, identify_options
from hpo.search.functions import BenchmarkFunction
from hpo.search.identity import Identity
from hpo.search.study import check_budget_and_seed
from hpo.tuning.auto.tuner import Auto
from hpo.tuning.population import apply_population, resolve_budget, warn_if_short, warn_if_unsized
from hpo.tuning.search import BUDGET
from hpo.validation.options import Options


@dataclass(frozen=True)
class Study:
    """The design of a comparison: every entrant runs on every problem, `repeats` times.

    `tolerance` is how near the best validation loss counts as having reached it. `reference` is
    the entrant that the others are counted against, by default the first.

    Creating a study checks it, and applies `population`, `iterations` and `max_rows` to its
    budget, entrants and problems.
    """

    problems: Sequence[Problem]
    entrants: Sequence[Entrant]
    budget: int | None = None
    repeats: int = 10
    seed: int = 0
    test_size: float = 0.2
    max_rows: int | None = None
    tolerance: float | None = None
    population: int | None = None
    iterations: int | None = None
    reference: str | None = None

    def __post_init__(self) -> None:
        check_budget_and_seed(self.budget, self.seed)
        self._apply_population()
        check_known("reference", self.reference, [entrant.label for entrant in self.entrants])
        object.__setattr__(self, "repeats", check_whole("repeats", self.repeats))
        if not isinstance(self.test_size, Real) or not 0 < self.test_size < 1:
            raise InputError(
                f"The test size is {self.test_size!r}. A comparison is judged on held-out rows: "
                "give a share such as 0.2."
            )
        tolerance = 0 if self.tolerance is None else self.tolerance
        if not isinstance(tolerance, Real) or not tolerance >= 0:
            raise InputError(f"The tolerance is {tolerance!r}. Give a loss of 0 or more.")
        self._check_problems()
        self._warn_if_too_few_repeats()
        problems = tuple(problem.limit_rows(self.max_rows, self.seed) for problem in self.problems)
        object.__setattr__(self, "problems", problems)

    def with_parts(self, problems: Sequence[Problem], entrants: Sequence[Entrant]) -> Self:
        """Return the study with these problems and entrants in place of its own."""
        study = copy.copy(self)  # A new study would repeat the checks and their warnings.
        object.__setattr__(study, "problems", problems)
        object.__setattr__(study, "entrants", entrants)
        return study

    def generate_jobs(self) -> Iterator[Job]:
        """Yield a job for each problem, repeat and entrant. Data sets also get the baseline."""
        has_baseline = any(entrant.label == BASELINE for entrant in self.entrants)
        for problem in self.problems:
            entrants = list(self.entrants)
            if problem.is_data and not has_baseline:
                entrants.append(Entrant(BASELINE))
            entrant_options = [self._resolve_options(problem, entrant) for entrant in entrants]
            for repeat in range(self.repeats):
                seed = self._derive_seed(repeat)
                for entrant, options in zip(entrants, entrant_options, strict=True):
                    yield Job(
                        key=(problem.name, entrant.label, repeat),
                        source=problem.source,
                        optimizer=entrant.optimizer,
                        options=replace(options, seed=seed),
                        budget=self.budget,
                        test_size=self.test_size,
                    )

    def identify_runs(self, jobs: Sequence[Job]) -> dict[RunKey, Identity]:
        """Return, for each job, what must be the same for its stored trials to be used again."""
        sources = {problem.name: _identify_source(problem) for problem in self.problems}
        design = {"budget": self.budget, "seed": self.seed, "test_size": self.test_size}
        identities = {}
        for job in jobs:
            search = Identity(
                design | {f"the optimizer {job.label}": job.optimizer},
                changeable=frozenset({"budget"}),
            )
            identities[job.key] = identify_options(job.options) | sources[job.problem_name] | search
        return identities

    def _apply_population(self) -> None:
        """Set the budget and each optimizer's size from the population and the iterations.

        The labels stay as they are, since the population belongs to the study.
        """
        budget = resolve_budget(self.budget, self.population, self.iterations)
        entrants = tuple(
            replace(entrant, optimizer=apply_population(entrant.optimizer, self.population))
            for entrant in self.entrants
        )
        for entrant in entrants:
            if self.population:
                warn_if_unsized(entrant.optimizer)
            if budget is None:
                warn_if_short(entrant.optimizer, BUDGET)
        object.__setattr__(self, "budget", budget)
        object.__setattr__(self, "entrants", entrants)

    def _check_problems(self) -> None:
        names = [problem.name for problem in self.problems]
        if not names:
            raise InputError("There is nothing to compare on. Give at least one data set.")
        for problem in self.problems:
            if names.count(problem.name) > 1:
                raise InputError(f"Two data sets are called {problem.name!r}. Rename one.")
            if not problem.is_data:
                self._check_objective(problem)

    def _warn_if_too_few_repeats(self) -> None:
        """Warn if no outcome of the runs on an objective could be significant."""
        if all(problem.is_data for problem in self.problems):
            return
        n_needed = count_repeats_needed(len(self.entrants), self.repeats)
        if n_needed > self.repeats:
            warnings.warn(
                f"With {format_count(self.repeats, 'repeat')}, no two of {len(self.entrants)} "
                "optimizers can differ significantly on a function, whatever they find. Give at "
                f"least {spell_option('repeats', n_needed)}.",
                stacklevel=2,
            )

    def _check_objective(self, problem: Problem) -> None:
        """Raise if an option or an entrant needs a data set, which this problem is not."""
        option_names = list(problem.options)
        for entrant in self.entrants:
            option_names += entrant.model_options
        if option_names:
            raise InputError(
                f"The option {option_names[0]} is for a data set, and {problem.name} is an "
                "objective. Leave the option out."
            )
        is_test_function = isinstance(problem.source, BenchmarkFunction)
        for entrant in self.entrants:
            is_auto = isinstance(entrant.optimizer, Auto)
            if entrant.optimizer is None or (is_auto and is_test_function):
                raise InputError(
                    f"{entrant.label} is for a data set, and {problem.name} is an objective. "
                    "Name an optimizer such as pso."
                )

    def _derive_seed(self, repeat: int) -> int:
        """Return the seed of a repeat's split, folds and optimizers.

        It depends only on the study's seed and the repeat, so it stays as the study grows.
        """
        return int(np.random.SeedSequence([int(self.seed), repeat]).generate_state(1)[0])

    def _resolve_options(self, problem: Problem, entrant: Entrant) -> Options:
        """Return the options of the entrant's runs on this problem, but for their seed."""
        options = entrant.resolve_options(problem.options, self.entrants)
        is_regression = isinstance(problem.source, Dataset) and problem.source.task == "regression"
        if options.metric is not None or not is_regression:
            return options
        # A model's options can change its default metric, but all must be scored by the same one.
        baseline_options = Entrant(BASELINE).resolve_options(problem.options, self.entrants)
        common_metric = baseline_options.family.get_default_metric()
        if options.family.get_default_metric() == common_metric:
            return options
        return options.updated(metric=common_metric)


def _identify_source(problem: Problem) -> Identity:
    if isinstance(problem.source, Dataset):
        return identify_dataset(problem.source)
    return identify_objective(problem.source)
