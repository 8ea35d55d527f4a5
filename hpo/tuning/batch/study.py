"""A study as the user asks for it, and the runs that follow from it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from hpo.errors import InputError
from hpo.reports.comparison import BASELINE
from hpo.search.journal import Record
from hpo.search.study import check_run
from hpo.tuning.batch.entrants import Entrant
from hpo.tuning.batch.job import Job, Key
from hpo.tuning.batch.problems import Problem
from hpo.tuning.folder import code_digest
from hpo.tuning.search import described
from hpo.validation.setup import Setup


@dataclass(frozen=True)
class Study:
    """`tolerance` is how near the best validation loss counts as having reached it."""

    problems: Sequence[Problem]
    entrants: Sequence[Entrant]
    budget: int | None = None
    repeats: int = 10
    seed: int = 0
    test_size: float = 0.2
    max_rows: int | None = None
    tolerance: float | None = None

    def __post_init__(self) -> None:
        check_run(1 if self.budget is None else self.budget, self.seed)
        if not isinstance(self.repeats, Integral) or self.repeats < 1:
            raise InputError(f"repeats is {self.repeats!r}. Give a whole number, at least 1.")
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
            options = [*problem.options, *(name for e in self.entrants for name in e.options)]
            if options and not problem.is_data:
                raise InputError(
                    f"The option {options[0]} is for a data set, and {problem.name} is an "
                    "objective. Leave the option out."
                )
        limited = [problem.limited(self.max_rows, self.seed) for problem in self.problems]
        object.__setattr__(self, "problems", tuple(limited))

    def seed_of(self, repeat: int) -> int:
        """The seed of a repeat's split, folds and optimizers. Nothing else enters it."""
        return int(np.random.SeedSequence([int(self.seed), repeat]).generate_state(1)[0])

    def jobs(self) -> Iterator[Job]:
        for problem in self.problems:
            entrants = [*self.entrants, *[Entrant(BASELINE)] * problem.is_data]
            setups = [_setup(problem, entrant, self.entrants) for entrant in entrants]
            for repeat in range(self.repeats):
                for entrant, setup in zip(entrants, setups, strict=True):
                    key = (problem.name, entrant.label, repeat)
                    seeded = replace(setup, seed=self.seed_of(repeat))
                    yield Job(
                        key, problem.source, entrant.optimizer, seeded, self.budget, self.test_size
                    )

    def identities(self, jobs: Sequence[Job]) -> dict[Key, Record]:
        """For each run, what must be the same for its records to be kept."""
        sources = {problem.name: problem.identity() for problem in self.problems}
        shared = described({"budget": self.budget, "seed": self.seed, "test_size": self.test_size})
        return {
            job.key: _chosen(job.setup)
            | sources[job.key[0]]
            | shared
            | {f"the optimizer {job.key[1]}": described(job.optimizer)}
            for job in jobs
        }


def _setup(problem: Problem, entrant: Entrant, everyone: Sequence[Entrant]) -> Setup:
    setup = entrant.setup(problem.options, everyone)
    shared = Entrant(BASELINE).setup(problem.options, everyone)
    if (
        setup.robust != shared.robust
        and setup.metric is None
        and problem.source.task == "regression"
    ):
        # `robust` changes the default metric, and everyone must be scored by the same.
        return replace(setup, metric="mae" if shared.robust else "rmse")
    return setup


def _chosen(setup: Setup) -> dict[str, Any]:
    """Only what is not the default, so that a new option does not orphan old studies."""
    usual, own = described(Setup()), described(replace(setup, memory=None))  # runs keep their plan
    chosen = {name: value for name, value in own.items() if value != usual[name]}
    return chosen | {"the metric's code": code_digest(setup.metric)}
