"""A study as the user asks for it, and the runs that follow from it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from hpo.comparing.entrants import Entrant
from hpo.comparing.job import Job, Key
from hpo.comparing.problems import Problem
from hpo.core.errors import InputError, check_known, check_whole
from hpo.results.comparison import BASELINE
from hpo.results.identities import of_dataset, of_objective, of_options
from hpo.search.functions import StandardFunction
from hpo.search.identity import Identity
from hpo.search.study import check_run
from hpo.tuning.auto.choices import Auto
from hpo.tuning.population import budget_of, warn_if_short, warn_if_unsized, with_population
from hpo.tuning.search import BUDGET
from hpo.validation.options import Options


@dataclass(frozen=True)
class Study:
    """`tolerance` is how near the best validation loss counts as having reached it.

    `reference` is the entrant that the others are counted against, by default the first.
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
        check_run(self.budget, self.seed)
        self._size()
        object.__setattr__(self, "repeats", check_whole("repeats", self.repeats))
        if not isinstance(self.test_size, Real) or not 0 < self.test_size < 1:
            raise InputError(
                f"The test size is {self.test_size!r}. A comparison is judged on held-out rows: "
                "give a share such as 0.2."
            )
        tolerance = 0 if self.tolerance is None else self.tolerance
        if not isinstance(tolerance, Real) or not tolerance >= 0:
            raise InputError(f"The tolerance is {tolerance!r}. Give a loss of 0 or more.")
        names = [problem.name for problem in self.problems]
        if not names:
            raise InputError("There is nothing to compare on. Give at least one data set.")
        for problem in self.problems:
            if names.count(problem.name) > 1:
                raise InputError(f"Two data sets are called {problem.name!r}. Rename one.")
            options = [*problem.options, *(name for e in self.entrants for name in e.own)]
            if options and not problem.is_data:
                raise InputError(
                    f"The option {options[0]} is for a data set, and {problem.name} is an "
                    "objective. Leave the option out."
                )
            for entrant in self.entrants:
                is_auto = isinstance(entrant.optimizer, Auto)
                if (entrant.optimizer is None and not problem.is_data) or (
                    is_auto and isinstance(problem.source, StandardFunction)
                ):
                    raise InputError(
                        f"{entrant.label} is for a data set, and {problem.name} is an objective. "
                        "Name an optimizer such as pso."
                    )
        limited = [problem.limited(self.max_rows, self.seed) for problem in self.problems]
        object.__setattr__(self, "problems", tuple(limited))

    def _size(self) -> None:
        """Labels stay as they are, since the population is the study's."""
        budget = budget_of(self.budget, self.population, self.iterations)
        sized = [
            replace(e, optimizer=with_population(e.optimizer, self.population))
            for e in self.entrants
        ]
        for entrant in sized if self.population else ():
            warn_if_unsized(entrant.optimizer)
        for entrant in sized if budget is None else ():
            warn_if_short(entrant.optimizer, BUDGET)
        object.__setattr__(self, "budget", budget)
        object.__setattr__(self, "entrants", tuple(sized))
        check_known("reference", self.reference, [entrant.label for entrant in sized])

    def seed_of(self, repeat: int) -> int:
        """The seed of a repeat's split, folds and optimizers. Nothing else enters it."""
        return int(np.random.SeedSequence([int(self.seed), repeat]).generate_state(1)[0])

    def jobs(self) -> Iterator[Job]:
        for problem in self.problems:
            named = any(entrant.label == BASELINE for entrant in self.entrants)
            entrants = [*self.entrants, *[Entrant(BASELINE)] * (problem.is_data and not named)]
            chosen = [_options(problem, entrant, self.entrants) for entrant in entrants]
            for repeat in range(self.repeats):
                for entrant, options in zip(entrants, chosen, strict=True):
                    key = (problem.name, entrant.label, repeat)
                    seeded = replace(options, seed=self.seed_of(repeat))
                    yield Job(
                        key, problem.source, entrant.optimizer, seeded, self.budget, self.test_size
                    )

    def identities(self, jobs: Sequence[Job]) -> dict[Key, Identity]:
        sources = {
            problem.name: (of_dataset if problem.is_data else of_objective)(problem.source)
            for problem in self.problems
        }
        shared = {"budget": self.budget, "seed": self.seed, "test_size": self.test_size}
        return {
            job.key: of_options(job.options)
            | sources[job.key[0]]
            | Identity(shared | {f"the optimizer {job.key[1]}": job.optimizer})
            for job in jobs
        }


def _options(problem: Problem, entrant: Entrant, everyone: Sequence[Entrant]) -> Options:
    options = entrant.options(problem.options, everyone)
    if options.metric is not None or not problem.is_data or problem.source.task != "regression":
        return options
    # A model's options can change its default metric, and everyone must be scored by the same.
    common = Entrant(BASELINE).options(problem.options, everyone).family.default_metric()
    return options if options.family.default_metric() == common else options.updated(metric=common)
