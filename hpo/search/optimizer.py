"""The ask/tell interface, and the adapters for optimizers that work on arrays."""

from collections.abc import Callable, Generator, Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from hpo.core.errors import InputError
from hpo.search.objective import Evaluation, Proposal
from hpo.search.space import Params, Space

CubeSteps = Generator[np.ndarray, np.ndarray, None]
Steps = Generator[Sequence[Proposal], Sequence[Evaluation], None]


class Run(Protocol):
    """The state of one search."""

    def ask(self) -> Sequence[Proposal]:
        """The next batch. An empty one ends the search."""
        ...

    def tell(self, evaluations: Sequence[Evaluation]) -> None:
        """The evaluations of the last batch, in its order. Not called once the budget is spent."""
        ...


@runtime_checkable
class Optimizer(Protocol):
    """Frozen settings. A run depends on nothing but them, the arguments and what it is told."""

    def start(self, space: Space, budget: int, seed: int) -> Run: ...


class StepRun:
    """Ask and tell for a generator that yields proposals and is sent their evaluations."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._batch: Sequence[Proposal] = next(steps, ())

    def ask(self) -> Sequence[Proposal]:
        return self._batch

    def tell(self, evaluations: Sequence[Evaluation]) -> None:
        try:
            self._batch = self._steps.send(evaluations)
        except StopIteration:
            self._batch = ()


class CubeOptimizer:
    """Base of the black-box optimizers: write `search`, and get ask and tell."""

    def search(self, space: Space, budget: int, rng: np.random.Generator) -> CubeSteps:
        """Yield batches as `losses = yield points`, until the study stops asking.

        `points` has a row a trial and `space.size` columns in [0, 1]. `losses` has a number a row:
        lower is better, and a failed trial is infinite.
        """
        raise NotImplementedError

    def start(self, space: Space, budget: int, seed: int) -> Run:
        return StepRun(_decoded(begin(self, space, budget, seed), space, space.decode))


class BoxOptimizer(CubeOptimizer):
    """Base of those that work as published: `search` yields points within `space.bounds`."""

    def start(self, space: Space, budget: int, seed: int) -> Run:
        return StepRun(_decoded(begin(self, space, budget, seed), space, space.decode_own))


def begin(optimizer: CubeOptimizer, space: Space, budget: int, seed: int) -> CubeSteps:
    search = optimizer.search(space, budget, np.random.default_rng(seed))
    if not isinstance(search, Generator):
        raise InputError(
            f"The search of {name_of(optimizer)} never yields. Have each batch evaluated by "
            "`losses = yield points`."
        )
    return search


def checked_points(points: object, space: Space) -> np.ndarray:
    rows = np.atleast_2d(np.asarray(points, dtype=float))
    if rows.shape[1:] != (space.size,) or np.isnan(rows).any():
        raise InputError(
            f"The optimizer proposed an array of shape {rows.shape}. It must yield rows "
            f"of {space.size} numbers, without NaN."
        )
    return rows


def _decoded(
    search: CubeSteps, space: Space, decode: Callable[[np.ndarray], list[Params]]
) -> Steps:
    try:
        points = next(search)
        while True:
            evaluations = yield [Proposal(p) for p in decode(checked_points(points, space))]
            points = search.send(np.array([evaluation.selection for evaluation in evaluations]))
    except StopIteration:
        return


def name_of(optimizer: object) -> str:
    return str(getattr(optimizer, "name", type(optimizer).__name__))
