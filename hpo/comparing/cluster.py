"""A Dask cluster as the pool. Jobs carry their data, and records come back as scheduler events."""

import json
import threading
import uuid
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from hpo.comparing.job import Job
from hpo.comparing.ledger import Ledger
from hpo.comparing.pools import Answer, Pool, pack_jobs, run_packed_job
from hpo.results.comparison_types import RunKey
from hpo.search.cluster import connect_to_scheduler
from hpo.search.journal import Record

if TYPE_CHECKING:
    from distributed import Client

# Each submitted job holds a copy of its data, so only this many for each worker are under way: one
# that runs, and one that is ready to follow it.
_JOBS_PER_WORKER = 2
# BLAS threads are set for a whole process, and runs that share one would slow each other.
_process_lock = threading.Lock()


@contextmanager
def open_cluster_pool(address: str, ledger: Ledger) -> Iterator[Pool]:
    """Yield a pool that runs jobs on the Dask cluster whose scheduler is at `address`."""
    topic = f"hpo-{uuid.uuid4().hex}"

    def receive_event(event: tuple[float, str]) -> None:
        _, message = event
        key, position, record = json.loads(message)
        ledger.receive(tuple(key), position, record)

    with connect_to_scheduler(address) as client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        client.subscribe_topic(topic, receive_event)
        yield partial(_submit_jobs, client, topic, ledger)


def _submit_jobs(
    client: "Client", topic: str, ledger: Ledger, jobs: Sequence[Job]
) -> Iterator[Answer]:
    """Yield each job's answer as it arrives, and submit the next job in its place."""
    from distributed import as_completed

    # This is lazy, so a job is packed and submitted only when it is taken.
    futures = (
        client.submit(_run_on_worker, topic, key, payload, records, pure=False)
        for key, payload, records in pack_jobs(jobs, ledger)
    )
    n_workers = max(1, len(client.nthreads()))
    running = as_completed(islice(futures, _JOBS_PER_WORKER * n_workers), loop=client.loop)
    for future in running:
        running.update(islice(futures, 1))
        yield future.result()


def _run_on_worker(topic: str, key: RunKey, payload: bytes, records: list[Record]) -> Answer:
    from distributed import Event, get_worker

    worker = get_worker()

    def send(key: RunKey, position: int, record: Record | None) -> None:
        worker.log_event(topic, json.dumps([key, position, record]))

    # When a worker dies, Dask starts its task again from the old records, and would do so until
    # the cluster is gone. The run is handed back instead, as the client has its latest batches.
    has_started = Event(f"{topic}-{worker.get_current_task()}")
    if has_started.is_set():
        send(key, 0, None)
        answer: Answer = (key, [])
    else:
        with _process_lock:
            has_started.set()
            answer = run_packed_job(key, payload, records, send)
    has_started.clear()
    return answer
