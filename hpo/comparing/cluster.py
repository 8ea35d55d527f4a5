"""A Dask cluster as the pool. Jobs carry their data; records come back as scheduler events."""

import json
import threading
import uuid
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

from hpo.comparing.job import Job, Key
from hpo.comparing.ledger import Ledger
from hpo.comparing.pools import Answer, Pool, parcels, unpack_and_perform
from hpo.search.cluster import connected
from hpo.search.journal import Record

# BLAS threads are set for a whole process, and runs that share one would slow each other.
_one_at_a_time = threading.Lock()


@contextmanager
def cluster_pool(address: str, ledger: Ledger) -> Iterator[Pool]:
    topic = f"hpo-{uuid.uuid4().hex}"

    def on_event(event: tuple[float, str]) -> None:
        key, place, record = json.loads(event[1])
        ledger.receive(tuple(key), place, record)

    with connected(address) as client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        client.subscribe_topic(topic, on_event)
        yield partial(_dispatch, client, topic, ledger)


def _dispatch(client: Any, topic: str, ledger: Ledger, jobs: Sequence[Job]) -> Iterator[Answer]:
    """Two jobs for each worker are under way at a time, since each holds a copy of its data."""
    from distributed import as_completed

    futures = (client.submit(_work, topic, *parcel, pure=False) for parcel in parcels(jobs, ledger))
    running = as_completed(islice(futures, 2 * max(1, len(client.nthreads()))), loop=client.loop)
    for future in running:
        running.update(islice(futures, 1))
        yield future.result()


def _work(topic: str, key: Key, packed: bytes, records: list[Record]) -> Answer:
    from distributed import Event, get_worker

    worker = get_worker()

    def send(*message: Any) -> None:
        worker.log_event(topic, json.dumps(message))

    # When a worker dies, Dask starts its task again from the old records, and would do so until
    # the cluster is gone. Hand the run back instead: the client has its latest batches.
    begun = Event(f"{topic}-{worker.get_current_task()}")
    if begun.is_set():
        send(key, 0, None)
        answer: Answer = key, []
    else:
        with _one_at_a_time:
            begun.set()
            answer = unpack_and_perform(key, packed, records, send)
    begun.clear()
    return answer
