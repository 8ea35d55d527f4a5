"""A connection to a Dask cluster whose workers compute the same numbers as this machine."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from joblib import Parallel, delayed, parallel_config

from hpo import __version__
from hpo.core.errors import InputError
from hpo.core.threads import MapFn, limit_blas_threads
from hpo.search.journal import read_versions

if TYPE_CHECKING:
    from distributed import Client

Task = TypeVar("Task")
Output = TypeVar("Output")

# These are the seconds to wait for the scheduler and for its first worker, and for a task's result.
# Longer waits would tolerate a slower cluster, and notice a dead one later.
_CONNECT_TIMEOUT = 30
TASK_TIMEOUT = 120


@contextmanager
def connect_to_scheduler(address: str) -> Iterator["Client"]:
    """Connect to the scheduler at `address`, and yield its client once the workers are checked."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError('A scheduler needs Dask: pip install "dask[distributed]".') from None
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        _check_workers(client, address)
        yield client


def _check_workers(client: "Client", address: str) -> None:
    """Refuse a cluster that has no workers, or whose libraries are not those of this machine."""
    try:
        client.wait_for_workers(1, timeout=_CONNECT_TIMEOUT)
        versions_by_worker = client.run(read_versions)
    except TimeoutError:
        raise InputError(f"The scheduler at {address} has no workers. Start some.") from None
    except ImportError:
        raise InputError(f"Install lssvm-hpo {__version__} on every Dask worker.") from None
    for worker, worker_versions in versions_by_worker.items():
        for library, local_version in read_versions().items():
            worker_version = worker_versions.get(library)
            if worker_version != local_version:
                raise InputError(
                    f"The worker {worker} has {library} {worker_version}, and this machine has "
                    f"{local_version}, so its numbers could differ. Install the same version."
                )


class Cluster:
    """Runs tasks on a Dask cluster, through joblib.

    If the cluster fails, this machine takes over for good. The numbers are the same, and a trial
    that failed for such a reason would mislead the search.
    """

    def __init__(self, client: "Client") -> None:
        self._client = client
        self._has_failed = False

    def map(
        self, function: Callable[[Task], Output], tasks: Sequence[Task], local_map: MapFn
    ) -> Iterator[Output]:
        """Yield each task's result in order. `local_map` runs those that the cluster does not."""
        n_done = 0
        cause = None
        if not self._has_failed:
            try:
                for result in self._map_remotely(function, tasks):
                    n_done += 1
                    yield result
            except Exception as error:
                cause = type(error).__name__
        # If the task itself was at fault, it raises its error again here, and the cluster is kept.
        yield from local_map(function, tasks[n_done:])
        if cause:
            self._has_failed = True
            warnings.warn(f"The Dask cluster failed ({cause}). Going on without it.", stacklevel=1)

    def _map_remotely(
        self, function: Callable[[Task], Output], tasks: Sequence[Task]
    ) -> Iterator[Output]:
        # A partial hides the arguments, which Dask would otherwise search for tasks of its own.
        calls = (delayed(partial(_run_on_one_core, function, task))() for task in tasks)
        n_threads = sum(self._client.nthreads().values())
        with parallel_config("dask", client=self._client) as config:
            # Where the cluster has only one thread, joblib would keep the tasks on this machine.
            config["backend"].effective_n_jobs = lambda n_jobs: max(2, n_threads)
            # joblib never hears of a task that Dask has given up, hence the timeout.
            return Parallel(-1, return_as="generator", timeout=TASK_TIMEOUT)(calls)


@limit_blas_threads(1)
def _run_on_one_core(function: Callable[[Task], Output], task: Task) -> Output:
    return function(task)
