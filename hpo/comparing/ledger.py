"""The journals of all the runs of a study, interleaved in one journal with one writer.

A line is a record of a run's own journal, with the run's key under "run". A run's records are a
header with its settings, its batches, and at last an "outcome" or a "failure". A new header starts
the run afresh.
"""

import threading
from collections.abc import Mapping
from pathlib import Path

from hpo.comparing.job import Key
from hpo.core.errors import InputError
from hpo.search.identity import Identity
from hpo.search.journal import Journal, Record, header, holds_work

FORMAT = 1


class Ledger:
    def __init__(self, journal: Journal | None, path: Path) -> None:
        self._journal, self._path = journal, path
        self._lock = threading.Lock()
        self._runs: dict[Key, list[Record]] = {}
        self._unwritten: set[Key] = set()  # runs whose header is not yet in the journal
        self.started: set[Key] = set()
        self.over: set[Key] = set()
        for record in journal.records[1:] if journal else ():
            self._keep(tuple(record["run"]), record)

    def enrol(self, identities: Mapping[Key, Identity]) -> None:
        """Check the study's runs against those already computed. Nothing is written yet."""
        self._runs = {key: kept for key, kept in self._runs.items() if holds_work(kept)}
        for key, records in self._runs.items():
            if key in identities:
                identities[key].check(records[0]["settings"], self._path.parent)
            elif "outcome" in records[-1]:
                raise self._left_out(key, list(identities))
        self._unwritten = identities.keys() - self._runs.keys()
        for key in self._unwritten:
            self._runs[key] = [header(identities[key])]
        for key in identities:
            if "failure" in self._runs[key][-1]:
                self._runs[key].pop()
        self.over = {key for key in identities if "outcome" in self._runs[key][-1]}

    def records(self, key: Key) -> list[Record]:
        with self._lock:
            return list(self._runs[key])

    def receive(self, key: Key, place: int, record: Record | None) -> None:
        """Append a record. A worker sends each at once and again at the end: one copy counts."""
        with self._lock:
            if record is None:
                self.started.add(key)
            elif place == len(self._runs[key]) and key not in self.over:
                lines = [self._runs[key][0], record] if key in self._unwritten else [record]
                self._unwritten.discard(key)
                if self._journal:
                    for line in lines:
                        self._journal.append({"run": key} | line)
                self._runs[key].append(record)
                if "outcome" in record or "failure" in record:
                    self.over.add(key)

    def complete(self, key: Key, records: list[Record]) -> None:
        for place, record in enumerate(records):
            self.receive(key, place, record)

    def fail(self, key: Key, failure: Record) -> None:
        self.receive(key, len(self._runs[key]), failure)

    def close(self) -> None:
        """Write no more, whatever still arrives."""
        with self._lock:
            self._journal = None

    def _keep(self, key: Key, record: Record) -> None:
        if "settings" in record:
            self._runs[key] = []
        elif "failure" in self._runs[key][-1]:  # the run was tried again
            self._runs[key].pop()
        self._runs[key].append(record)

    def _left_out(self, key: Key, wanted: list[Key]) -> InputError:
        names = (f"the data set {key[0]!r}", f"the optimizer {key[1]!r}", f"repeat {key[2]}")
        missing = (name for i, name in enumerate(names) if all(k[i] != key[i] for k in wanted))
        return InputError(
            f"{self._path.parent} holds a study with {next(missing, names[1])}, which this one "
            "leaves out. A study can only grow: put it back, or use another folder."
        )
