"""What a study minimises: a space, and a call from a batch of proposals to evaluations."""

import math
import os
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol, runtime_checkable

from hpo.search.space import Params, Space
from hpo.search.workers import Workers, run_and_find_fatal_tasks

_WORKER_DIED = (
    "A worker process crashed or was killed, most often for lack of memory. Use fewer workers."
)


@dataclass(frozen=True, slots=True)
class Proposal:
    """The parameters that an optimizer wants to try.

    Only an optimizer that has its own `ask` and `tell` makes these. A `CubeOptimizer` or a
    `BoxOptimizer` yields arrays instead.

    Parameters
    ----------
    params : dict
        The value of each parameter, as a string, a number, a boolean or None.
    rows : int or None, default=None
        The size of a subsample on which to make a cheap estimate. None means all the rows, and
        only such a trial can become the best.

    Examples
    --------
    >>> import hpo
    >>> hpo.Proposal({"C": 10.0, "sigma": 2.0}, rows=500)
    Proposal(params={'C': 10.0, 'sigma': 2.0}, rows=500)
    """

    params: Params
    rows: int | None = None


@dataclass(frozen=True, slots=True)
class Evaluation:
    """What an objective found for one proposal. An optimizer's `tell` receives a list of these.

    Parameters
    ----------
    value : float
        The loss that the user asked for, or the value that `maximize` maximises. It is NaN for a
        failed trial.
    selection : float
        What ranks the trial, where lower is better: the loss with any tie-break or penalty, a
        smooth loss, or minus a value that is maximised. It is infinite for a failed trial.
    solved : dict, default={}
        The parameters that the objective chose itself, such as C under `solve_c=True`.
    seconds : float, default=0.0
        The time that the trial took.
    error : str or None, default=None
        The reason why the trial failed, if it did.
    scores : object, default=None
        What the value was computed from. Only that of the best trial is kept, and it is never
        stored.
    exception : Exception or None, default=None
        What the trial raised. If all trials fail, the first of these is chained to the error.

    Examples
    --------
    >>> import hpo
    >>> hpo.Evaluation(value=0.25, selection=0.25).error is None
    True
    >>> failed = hpo.Evaluation.failure(ValueError("singular matrix"))
    >>> failed.selection, failed.error
    (inf, 'ValueError: singular matrix')
    """

    value: float
    selection: float
    solved: Params = field(default_factory=dict)
    seconds: float = 0.0
    error: str | None = None
    # Each objective chooses this type, and the search never looks inside.
    scores: Any = field(default=None, compare=False, repr=False)
    exception: Exception | None = field(default=None, compare=False, repr=False)

    @classmethod
    def failure(cls, cause: str | Exception, seconds: float = 0.0) -> "Evaluation":
        """Build the evaluation of a trial that failed.

        Parameters
        ----------
        cause : str or Exception
            The reason for the failure.
        seconds : float, default=0.0
            The time until it failed.

        Returns
        -------
        Evaluation
            An evaluation that ranks behind every successful one.
        """
        if isinstance(cause, str):
            return cls(value=math.nan, selection=math.inf, seconds=seconds, error=cause)
        traceback.clear_frames(cause.__traceback__)  # Their variables may be large arrays.
        return replace(cls.failure(f"{type(cause).__name__}: {cause}", seconds), exception=cause)

    @classmethod
    def from_loss(cls, loss: float, seconds: float = 0.0) -> "Evaluation":
        """Build the evaluation of a plain loss.

        Parameters
        ----------
        loss : float
            The loss. One that is not finite makes a failed trial.
        seconds : float, default=0.0
            The time that the trial took.

        Returns
        -------
        Evaluation
            An evaluation that is ranked by the loss.
        """
        if not math.isfinite(loss):
            return cls.failure(f"the objective returned {loss}", seconds)
        return cls(value=loss, selection=loss, seconds=seconds)


class WorkerError(Exception):
    """Holds as text the traceback of an exception in a worker, which pickling would drop."""


@runtime_checkable
class Objective(Protocol):
    """What the search loop needs of the thing that it minimises."""

    @property
    def space(self) -> Space: ...

    def evaluate(self, proposals: Sequence[Proposal], workers: Workers) -> list[Evaluation]:
        """Return one evaluation for each proposal, in order, the same at any number of workers."""
        ...


class FunctionObjective:
    """Makes an objective of a plain function that takes a dict of parameters."""

    def __init__(
        self,
        function: Callable[[Params], float],
        space: Mapping[str, object],
        maximize: bool = False,
    ) -> None:
        self.function = function
        self.maximize = maximize
        self.space = Space(space)

    def __call__(self, params: Params) -> float:
        return self.function(params)

    def evaluate(self, proposals: Sequence[Proposal], workers: Workers) -> list[Evaluation]:
        """Call the function for each proposal. One that kills its worker is a failed trial."""
        evaluations: dict[int, Evaluation] = {}
        evaluate_one = partial(self._evaluate_one, caller_pid=os.getpid())

        def attempt(indices: Sequence[int]) -> Sequence[int]:
            """Evaluate the proposals at these positions, and return those that did not finish."""
            with suppress(BrokenExecutor):
                batch = [proposals[index].params for index in indices]
                finished = workers.map_in_processes(evaluate_one, batch)
                evaluations.update(zip(indices, finished, strict=True))
            return [index for index in indices if index not in evaluations]

        for index in run_and_find_fatal_tasks(attempt, range(len(proposals))):
            evaluations[index] = Evaluation.failure(_WORKER_DIED)
        return [evaluations[index] for index in range(len(proposals))]

    def _evaluate_one(self, params: Params, caller_pid: int) -> Evaluation:
        started = time.perf_counter()
        try:
            # The function gets a copy, so that it cannot alter the record of the trial.
            value = float(self.function(dict(params)))
        except Exception as error:
            failure = Evaluation.failure(error, time.perf_counter() - started)
            if os.getpid() == caller_pid:
                return failure
            return replace(failure, exception=WorkerError("\n" + traceback.format_exc()))
        evaluation = Evaluation.from_loss(value, time.perf_counter() - started)
        if self.maximize and evaluation.error is None:
            return replace(evaluation, selection=-value)
        return evaluation


def is_maximized(objective: object) -> bool:
    """Tell whether a higher value of the objective is better."""
    return isinstance(objective, FunctionObjective) and objective.maximize
