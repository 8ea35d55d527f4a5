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
from typing import Any

import cloudpickle
from joblib import Parallel, delayed, parallel_config

from hpo.comparing.job import Job, Key, Send, failure, perform
from hpo.comparing.ledger import Ledger
from hpo.search.journal import Record
from hpo.search.workers import fatal_tasks

# A worker's answer holds all the records of its run, or none if the run was lost.
Answer = tuple[Key, list[Record]]
Pool = Callable[[Sequence[Job]], Iterator[Answer]]
DIED = "The worker process died twice in this run. If memory ran out, use fewer jobs or rows."


def run_jobs(jobs: Sequence[Job], pool: Pool, ledger: Ledger, report: Callable[[], None]) -> None:
    """Bring each job to an outcome or a failure. A run that lost its worker is resumed alone."""

    def attempt(jobs: Sequence[Job]) -> list[Job]:
        with suppress(BrokenExecutor):
            for key, records in pool(jobs):
                ledger.complete(key, records)
                report()
        return [job for job in jobs if job.key not in ledger.over]

    for job in fatal_tasks(attempt, jobs, lambda job: job.key in ledger.started):
        ledger.fail(job.key, {"failure": DIED})
        report()


@contextmanager
def local_pool(count: int, ledger: Ledger) -> Iterator[Pool]:
    """This process for a count of 1, and else that many others, which report through a socket."""
    if count == 1:
        yield lambda jobs: (
            (job.key, perform(job, ledger.records(job.key), ledger.receive)) for job in jobs
        )
        return

    def pool(jobs: Sequence[Job]) -> Iterator[Answer]:
        calls = (delayed(_work)(*mailbox, *parcel) for parcel in parcels(jobs, ledger))
        follow = {"initializer": _follow, "initargs": (os.getpid(),)}
        with parallel_config("loky", inner_max_num_threads=1, max_nbytes=None, **follow):
            return Parallel(count, batch_size=1, return_as="generator_unordered")(calls)

    with _mailbox(ledger.receive) as mailbox:
        yield pool


def parcels(jobs: Sequence[Job], ledger: Ledger) -> Iterator[tuple[Key, bytes, list[Record]]]:
    """Packed here, so that what cannot travel fails its own run and not the whole pool."""
    for job in jobs:
        try:
            yield job.key, cloudpickle.dumps(job), ledger.records(job.key)
        except Exception as error:
            ledger.fail(job.key, {"failure": f"It cannot be sent to a worker: {error}"})


def unpack_and_perform(key: Key, packed: bytes, records: list[Record], send: Send) -> Answer:
    try:
        job = pickle.loads(packed)
    except Exception as error:
        return key, [*records, failure(error)]
    return key, perform(job, records, send)


def _work(address: Any, secret: bytes, key: Key, packed: bytes, records: list[Record]) -> Answer:
    with Client(address, authkey=secret) as connection:
        return unpack_and_perform(key, packed, records, lambda *message: connection.send(message))


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end when it does, however it ends."""
    import psutil

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _mailbox(receive: Send) -> Iterator[tuple[Any, bytes]]:
    """A local socket, and the secret that opens it. Whatever is sent there goes to `receive`."""
    secret, closing = os.urandom(32), threading.Event()

    def read(connection: Connection) -> None:
        # A record that cannot be written is sent again with the answer, and raises there.
        with connection, suppress(EOFError, OSError):
            while True:
                receive(*connection.recv())

    def accept() -> None:
        with listener:
            while not closing.is_set():
                with suppress(EOFError, OSError, AuthenticationError):  # a worker died meanwhile
                    threading.Thread(target=read, args=(listener.accept(),), daemon=True).start()

    listener = Listener(backlog=256, authkey=secret)
    address = listener.address
    threading.Thread(target=accept, daemon=True).start()
    try:
        yield address, secret
    finally:
        closing.set()
        with suppress(OSError):
            Client(address).close()  # wakes `accept`
