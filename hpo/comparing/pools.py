"""Running jobs with joblib, so that a worker's death costs at most the run that caused it."""

import os
import pickle
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener

import cloudpickle
from joblib import Parallel, delayed, parallel_config

from hpo.comparing.job import Job, describe_failure, run_job
from hpo.comparing.ledger import Ledger
from hpo.comparing.records import Send
from hpo.core.options.interface import get_interface, use_interface
from hpo.results.comparison_types import RunKey
from hpo.search.journal import Record
from hpo.search.workers import run_and_find_fatal_tasks

# A worker's answer holds all the records of its run, or none if the run was lost.
Answer = tuple[RunKey, list[Record]]
# A pool runs jobs, and yields their answers in any order.
Pool = Callable[[Sequence[Job]], Iterator[Answer]]
SocketAddress = str | tuple[str, int]

_WORKER_DIED = (
    "The worker process died twice in this run. If memory ran out, use fewer jobs or rows."
)
# A worker checks this often, in seconds, whether its parent is alive. It outlives it by as long.
_PARENT_POLL_INTERVAL = 0.5
# All workers connect at about the same moment, so this many connections can wait to be accepted.
_SOCKET_BACKLOG = 256


def run_jobs(
    jobs: Sequence[Job], pool: Pool, ledger: Ledger, report_progress: Callable[[], None]
) -> None:
    """Bring each job to an outcome or a failure. A run that lost its worker is resumed alone."""

    def attempt(jobs: Sequence[Job]) -> list[Job]:
        """Run the jobs, and return those that a worker's death left unfinished."""
        with suppress(BrokenExecutor):
            for key, records in pool(jobs):
                ledger.receive_all(key, records)
                report_progress()
        return [job for job in jobs if job.key not in ledger.ended]

    def has_started(job: Job) -> bool:
        return job.key in ledger.started

    for job in run_and_find_fatal_tasks(attempt, jobs, has_started):
        ledger.record_failure(job.key, _WORKER_DIED)
        report_progress()


@contextmanager
def open_local_pool(n_workers: int, ledger: Ledger) -> Iterator[Pool]:
    """Yield a pool on this machine.

    A single worker is this process. Several are other processes, which report through a socket.
    """

    def run_in_this_process(jobs: Sequence[Job]) -> Iterator[Answer]:
        for job in jobs:
            yield job.key, run_job(job, ledger.get_records(job.key), ledger.receive)

    if n_workers == 1:
        yield run_in_this_process
        return

    with _listen_for_records(ledger.receive) as (address, secret):

        def run_in_workers(jobs: Sequence[Job]) -> Iterator[Answer]:
            calls = (
                delayed(_run_on_worker)(address, secret, key, payload, records)
                for key, payload, records in pack_jobs(jobs, ledger)
            )
            with parallel_config(
                "loky",
                inner_max_num_threads=1,
                max_nbytes=None,
                initializer=_watch_parent,
                initargs=(os.getpid(),),
            ):
                return Parallel(n_workers, batch_size=1, return_as="generator_unordered")(calls)

        yield run_in_workers


def pack_jobs(jobs: Sequence[Job], ledger: Ledger) -> Iterator[tuple[RunKey, bytes, list[Record]]]:
    """Yield each job's key, its payload for `run_packed_job`, and its records so far.

    Jobs are pickled here, so that one that cannot be pickled fails alone and not the whole pool.
    The payload also holds the caller's interface, in whose terms the worker words its messages.
    """
    for job in jobs:
        try:
            payload = cloudpickle.dumps((job, get_interface()))
        except Exception as error:
            ledger.record_failure(job.key, f"It cannot be sent to a worker: {error}")
        else:
            yield job.key, payload, ledger.get_records(job.key)


def run_packed_job(key: RunKey, payload: bytes, records: list[Record], send: Send) -> Answer:
    """Run a job from `pack_jobs` in a worker, and return its answer."""
    try:
        job, interface = pickle.loads(payload)
    except Exception as error:
        return key, [*records, describe_failure(error)]
    with use_interface(interface):
        return key, run_job(job, records, send)


def _run_on_worker(
    address: SocketAddress, secret: bytes, key: RunKey, payload: bytes, records: list[Record]
) -> Answer:
    with Client(address, authkey=secret) as connection:

        def send(key: RunKey, position: int, record: Record | None) -> None:
            connection.send((key, position, record))

        return run_packed_job(key, payload, records, send)


def _watch_parent(parent_pid: int) -> None:
    """Make this worker leave Ctrl-C to its parent, and end when the parent does, by any cause."""
    import psutil

    def exit_after_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_pid)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_PARENT_POLL_INTERVAL)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_after_parent, daemon=True).start()


@contextmanager
def _listen_for_records(receive: Send) -> Iterator[tuple[SocketAddress, bytes]]:
    """Yield a local socket's address and the secret that opens it. Messages go to `receive`."""
    secret = os.urandom(32)
    is_closing = threading.Event()
    listener = Listener(backlog=_SOCKET_BACKLOG, authkey=secret)
    address = listener.address

    def read_messages(connection: Connection) -> None:
        # A record that cannot be written is sent again with the answer, and raises there.
        with connection, suppress(EOFError, OSError):
            while True:
                key, position, record = connection.recv()
                receive(key, position, record)

    def accept_connections() -> None:
        with listener:
            while not is_closing.is_set():
                # A worker may die while it connects.
                with suppress(EOFError, OSError, AuthenticationError):
                    connection = listener.accept()
                    threading.Thread(target=read_messages, args=(connection,), daemon=True).start()

    threading.Thread(target=accept_connections, daemon=True).start()
    try:
        yield address, secret
    finally:
        is_closing.set()
        with suppress(OSError):
            Client(address).close()  # This wakes the thread that waits for a connection.
