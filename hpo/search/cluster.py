"""A connection to a Dask cluster whose workers compute the same numbers as this machine."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from hpo import __version__
from hpo.core.errors import InputError
from hpo.search.journal import versions

WAIT = 30  # seconds, for the scheduler and for its first worker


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


def on_cluster(client: Any, function: Callable[[Any], Any], tasks: Sequence[Any]) -> list[Any]:
    from joblib import Parallel, delayed, parallel_config

    with parallel_config("dask", client=client):
        return Parallel(max(2, len(client.nthreads())))(delayed(function)(task) for task in tasks)
