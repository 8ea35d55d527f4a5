"""Running the tasks of a batch in parallel, with joblib. Results come back in task order."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from functools import partial
from numbers import Integral
from pickle import PicklingError
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import ThreadingBackend

from hpo.errors import InputError

T = TypeVar("T")
R = TypeVar("R")


class WorkerLostError(InputError):
    """A worker process ended in the middle of a task."""


class Workers:
    """Up to `n_jobs` workers. With None, threads use every core and processes are not started.

    `on_task(done, total)` is called as threaded tasks finish, so that a long batch shows progress.
    """

    def __init__(
        self, n_jobs: int | None = None, on_task: Callable[[int, int], None] | None = None
    ) -> None:
        if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
            raise InputError(f"n_jobs is {n_jobs!r}. Give a number of workers, or -1 for all.")
        self.n_jobs = n_jobs
        self.on_task = on_task
        self._backend: Any = None
        self._threads = 0
        self._count: int | None = None

    @property
    def count(self) -> int:
        if self._count is None:
            self._count = effective_n_jobs(-1 if self.n_jobs is None else self.n_jobs)
        return self._count

    def in_processes(self, function: Callable[[T], R], tasks: Sequence[T]) -> list[R]:
        """For Python code, which threads would run one at a time."""
        if self.n_jobs is None or self.count == 1:
            return [function(task) for task in tasks]
        try:
            return Parallel(self.count)(delayed(function)(task) for task in tasks)
        except BrokenExecutor as error:
            raise WorkerLostError(
                "A worker process crashed or was killed, most often for lack of memory. "
                "Use fewer workers."
            ) from error
        except PicklingError as error:
            raise InputError(
                "The work cannot be sent to other processes: it holds something that cannot be "
                "pickled, such as a lock or an open file. Use n_jobs=1."
            ) from error

    def in_threads(
        self, function: Callable[[T], R], tasks: Sequence[T], most: int | None = None
    ) -> Iterator[R]:
        """For code that releases the GIL, on at most `most` threads."""
        threads = 1 if len(tasks) < 2 or most == 1 else min(self.count, most or self.count)
        results = map(function, tasks) if threads == 1 else self._threaded(function, tasks, threads)
        for done, result in enumerate(results, 1):
            if self.on_task:
                self.on_task(done, len(tasks))
            yield result

    def _threaded(self, function: Callable[[T], R], tasks: Sequence[T], count: int) -> Iterator[R]:
        # `Parallel` polls for results every 10 ms, which is longer than a whole batch takes on a
        # small table. Its backend, driven directly, wakes at once.
        if self._backend is None or self._threads != count:
            self.close()
            self._backend, self._threads = ThreadingBackend(), count
            self._backend.configure(count)
        jobs = [self._backend.submit(partial(function, task)) for task in tasks][::-1]
        while jobs:
            yield self._backend.retrieve_result_callback(jobs.pop().get())

    def close(self) -> None:
        """Stop the threads, dropping the tasks that have not started."""
        if self._backend is not None:
            self._backend.terminate()
            self._backend = None

    @contextmanager
    def running(self) -> Iterator["Workers"]:
        try:
            yield self
        finally:
            self.close()
