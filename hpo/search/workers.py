"""Running the tasks of a batch in parallel. Results come back in task order."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from numbers import Integral
from pickle import PicklingError
from typing import TypeVar

from joblib import Parallel, delayed, effective_n_jobs

from hpo.core.errors import InputError
from hpo.core.threads import MapFn, under_this_limit
from hpo.search.cluster import Cluster

T = TypeVar("T")
R = TypeVar("R")


class Workers:
    """Up to `n_jobs` workers. With None, threads use every core and processes are not started.

    `on_task(done, total)` is called as threaded tasks finish, so that a long batch shows progress.
    A `cluster` takes the place of the threads for a function that is marked `portable`.
    """

    def __init__(
        self,
        n_jobs: int | None = None,
        on_task: Callable[[int, int], None] | None = None,
        cluster: Cluster | None = None,
    ) -> None:
        if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
            raise InputError(f"n_jobs is {n_jobs!r}. Give a number of workers, or -1 for all.")
        self.n_jobs = n_jobs
        self.on_task = on_task
        self.cluster = cluster
        self._pools: dict[int, ThreadPoolExecutor] = {}

    @cached_property
    def count(self) -> int:
        return effective_n_jobs(-1 if self.n_jobs is None else self.n_jobs)

    def in_processes(self, function: Callable[[T], R], tasks: Sequence[T]) -> list[R]:
        """For Python code, which threads would run one at a time."""
        if self.n_jobs is None or self.count == 1:
            return [function(task) for task in tasks]
        try:
            return Parallel(self.count)(delayed(function)(task) for task in tasks)
        except PicklingError as error:
            raise InputError(
                "The work cannot be sent to other processes: it holds something that cannot be "
                "pickled, such as a lock or an open file. Use n_jobs=1."
            ) from error

    def in_threads(
        self, function: Callable[[T], R], tasks: Sequence[T], most: int | None = None
    ) -> Iterator[R]:
        """For code that releases the GIL, on at most `most` threads."""
        spread: MapFn = partial(self._threaded, most=most)
        if self.cluster and getattr(function, "portable", False):
            spread = partial(self.cluster.map, here=spread)
        for done, result in enumerate(spread(function, tasks), 1):
            if self.on_task:
                self.on_task(done, len(tasks))
            yield result

    def _threaded(
        self, function: Callable[[T], R], tasks: Sequence[T], most: int | None
    ) -> Iterator[R]:
        threads = 1 if len(tasks) < 2 or most == 1 else min(self.count, most or self.count)
        if threads == 1:
            return map(function, tasks)
        # Not joblib's: it polls for results every 10 ms, longer than a small table's whole batch.
        if threads not in self._pools:
            self._pools[threads] = ThreadPoolExecutor(threads)
        return self._pools[threads].map(under_this_limit(function), tasks)

    def close(self) -> None:
        """Stop the threads, dropping the tasks that have not started."""
        while self._pools:
            self._pools.popitem()[1].shutdown(wait=False, cancel_futures=True)


def fatal_tasks(
    attempt: Callable[[Sequence[T]], Sequence[T]],
    tasks: Sequence[T],
    started: Callable[[T], bool] = lambda task: True,
) -> Iterator[T]:
    """Get the tasks done although workers die, and yield those that end a worker even alone.

    `attempt` runs tasks, and returns those that a death left unfinished.
    """
    while tasks and (tasks := attempt(tasks)):
        suspects = list(filter(started, tasks)) or [tasks[0]]
        yield from (task for task in suspects if attempt([task]))
        tasks = [task for task in tasks if task not in suspects]
