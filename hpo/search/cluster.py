"""A connection to a Dask cluster whose workers compute the same numbers as this machine."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from joblib import Parallel, delayed, parallel_config

from hpo import __version__
from hpo.core.errors import InputError
from hpo.core.threads import MapFn, blas_threads
from hpo.search.journal import versions

WAIT = 30  # seconds, for the scheduler and for its first worker
PATIENCE = 120  # seconds, for a task's result


@contextmanager
def connected(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('A scheduler needs Dask: pip install "dask[distributed]".') from None
    try:
        client = Client(address, timeout=WAIT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=WAIT)
            found = client.run(versions)
        except TimeoutError:
            raise InputError(f"The scheduler at {address} has no workers. Start some.") from None
        except ImportError:
            raise InputError(f"Install lssvm-hpo {__version__} on every Dask worker.") from None
        for worker, theirs in found.items():
            for name, version in versions().items():
                if theirs.get(name) != version:
                    raise InputError(
                        f"The worker {worker} has {name} {theirs.get(name)}, and this machine has "
                        f"{version}, so its numbers could differ. Install the same version."
                    )
        yield client


class Cluster:
    """Runs tasks through joblib. Should the cluster fail, this machine takes over: the numbers are
    the same, and a trial that failed for such a reason would mislead the search."""

    def __init__(self, client: Any) -> None:
        self._client, self._lost = client, False

    def map(
        self, function: Callable[[Any], Any], tasks: Sequence[Any], here: MapFn
    ) -> Iterator[Any]:
        done, cause = 0, None
        try:
            for result in () if self._lost else self._remotely(function, tasks):
                done += 1
                yield result
        except Exception as error:
            cause = type(error).__name__
        yield from here(function, tasks[done:])  # an error of the task itself is raised again
        if cause:
            self._lost = True
            warnings.warn(f"The Dask cluster failed ({cause}). Going on without it.", stacklevel=1)

    def _remotely(self, function: Callable[[Any], Any], tasks: Sequence[Any]) -> Iterator[Any]:
        # A partial, since Dask would search plain arguments for tasks of its own.
        calls = (delayed(partial(_on_one_core, function, task))() for task in tasks)
        threads = sum(self._client.nthreads().values())
        with parallel_config("dask", client=self._client) as config:
            # Where the cluster has only one thread, joblib would keep the tasks on this machine.
            config["backend"].effective_n_jobs = lambda n_jobs: max(2, threads)
            # joblib never hears of a task that Dask has given up, hence the timeout.
            return Parallel(-1, return_as="generator", timeout=PATIENCE)(calls)


@blas_threads(1)
def _on_one_core(function: Callable[[Any], Any], task: Any) -> Any:
    return function(task)
