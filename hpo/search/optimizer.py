"""The ask/tell interface, and the adapters for optimizers that work on arrays."""

import inspect
import random
from collections.abc import Callable, Generator, Sequence
from typing import Any, Protocol, runtime_checkable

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

    def for_test_functions(self) -> "CubeOptimizer":
        """Who runs there, where an optimum at 0 can be neared beyond the cube's 16 digits."""
        return self

    def start(self, space: Space, budget: int, seed: int) -> Run:
        return StepRun(_decoded(begin(self, space, budget, seed), space, space.decode))


class BoxOptimizer(CubeOptimizer):
    """Base of those that work as published: `search` yields points within `space.bounds`."""

    def start(self, space: Space, budget: int, seed: int) -> Run:
        return StepRun(_decoded(begin(self, space, budget, seed), space, space.decode_own))


def begin(optimizer: CubeOptimizer, space: Space, budget: int, seed: int) -> CubeSteps:
    name, arguments = name_of(optimizer), (space, budget, np.random.default_rng(seed))
    try:
        inspect.signature(optimizer.search).bind(*arguments)
    except TypeError:
        raise InputError(
            f"The search of {name} takes other arguments. Write search(self, space, budget, rng)."
        ) from None
    search = optimizer.search(*arguments)
    if not isinstance(search, Generator):
        raise InputError(
            f"The search of {name} never yields. Have each batch evaluated by "
            "`losses = yield points`."
        )
    return search if is_built_in(optimizer) else _minded(optimizer, search, space, seed)


def _minded(optimizer: CubeOptimizer, search: CubeSteps, space: Space, seed: int) -> CubeSteps:
    """A user's search. While it runs, the global generators are its own, and follow the seed."""
    own = np.random.RandomState(seed).get_state(), random.Random(seed).getstate()
    losses: Any = None
    while True:
        outer = _exchanged(*own)
        try:
            points = search.send(losses)
        except StopIteration:
            return
        finally:
            own = _exchanged(*outer)
        if losses is None:
            _check_base(optimizer, checked_points(points, space))
        losses = yield points


def _exchanged(of_numpy: Any, of_python: Any) -> tuple[Any, Any]:
    before = np.random.get_state(legacy=False), random.getstate()  # noqa: NPY002
    np.random.set_state(of_numpy)  # noqa: NPY002
    random.setstate(of_python)
    return before


def _check_base(optimizer: CubeOptimizer, first: np.ndarray) -> None:
    """Real coordinates that were clipped to the cube would all land on its walls."""
    names = getattr(getattr(optimizer.search, "__code__", None), "co_names", ())
    outside = ((first < 0) | (first > 1)).any(axis=1).sum() > len(first) / 2
    if outside and "bounds" in names and not isinstance(optimizer, BoxOptimizer):
        raise InputError(
            f"{name_of(optimizer)} draws from space.bounds, but a CubeOptimizer yields numbers "
            "from 0 to 1. Subclass hpo.BoxOptimizer."
        )


def checked_points(points: Any, space: Space) -> np.ndarray:
    try:
        rows = np.atleast_2d(np.asarray(points))
        rows = rows if rows.dtype.kind == "c" else rows.astype(float, copy=False)
    except (TypeError, ValueError):
        rows = np.empty(0)
    if points is None or rows.ndim == 1:
        fault = "nothing" if points is None else f"a {type(points).__name__} that is no array"
    elif rows.shape[1:] != (space.size,):
        fault = f"an array of shape {rows.shape}"
    elif rows.dtype.kind == "c" or np.isnan(rows).any():
        fault = "complex numbers" if rows.dtype.kind == "c" else "NaN, as 0/0 or inf - inf gives"
    else:
        return rows
    raise InputError(
        f"The optimizer proposed {fault}. It must yield rows of {space.size} numbers, without NaN."
    )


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


def is_built_in(optimizer: object) -> bool:
    return type(optimizer).__module__.startswith("hpo.")


def name_of(optimizer: object) -> str:
    return str(getattr(optimizer, "name", type(optimizer).__name__))
