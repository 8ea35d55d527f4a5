"""The journals of all the runs of a study, interleaved in one journal with one writer.

A line is a record of a run's own journal, with the run's key under "run". A run's records are a
header with its settings, its batches, and finally an "outcome" or a "failure". A new header starts
the run afresh. After "reopened", which holds another budget, the run goes on to a new outcome.
"""

import threading
from collections.abc import Collection, Mapping
from pathlib import Path

from hpo.comparing.problems import find_current_name
from hpo.comparing.records import list_budgets
from hpo.core.errors import InputError
from hpo.results.comparison_types import RunKey
from hpo.search.identity import Identity
from hpo.search.journal import Journal, Record, build_header, holds_work
from hpo.search.study import check_budget_covers, read_history
from hpo.tuning.search import BUDGET

FORMAT = 1


class Ledger:
    """The records of every run, in memory and, if the study has a folder, in its journal.

    `started` has the runs that a worker has begun, and `ended` those with an outcome or a failure.
    Records may arrive on any thread. `problem_names` are the study's, which stored runs take on.
    """

    def __init__(self, journal: Journal | None, path: Path, problem_names: Collection[str]) -> None:
        self._journal = journal
        self._path = path
        self._lock = threading.Lock()
        self._runs: dict[RunKey, list[Record]] = {}
        # The record that opens or reopens a run is written only along with the run's next one.
        self._unwritten: dict[RunKey, Record] = {}
        self.started: set[RunKey] = set()
        self.ended: set[RunKey] = set()
        if journal is not None:
            self._load_records(journal.records[1:], problem_names)  # The first is the study's.

    def register(self, identities: Mapping[RunKey, Identity]) -> None:
        """Check the study's runs against the stored ones, and add those that are new.

        A run that failed is reopened, to be tried again, and so is one whose budget has changed.
        Nothing is written yet.
        """
        self._runs = {key: records for key, records in self._runs.items() if holds_work(records)}
        for key, records in self._runs.items():
            if key in identities:
                identities[key].check(records[0]["settings"], self._path.parent)
            elif "outcome" in records[-1]:
                raise InputError(
                    f"{self._path.parent} holds a study with {_name_omission(key, identities)}, "
                    "which this one leaves out. A study can only grow: put it back, or use "
                    "another folder."
                )
        for key, identity in identities.items():
            records = self._runs.setdefault(key, [])
            if records and "failure" in records[-1]:
                records.pop()
            budget = identity.settings.get("budget")
            if not records:
                self._unwritten[key] = build_header(identity)
            elif budget != (last_budget := list_budgets(records)[-1]):
                check_budget_covers(_count_trials(records), budget or BUDGET, last_budget or BUDGET)
                self._unwritten[key] = {"reopened": budget}
        for key, record in self._unwritten.items():
            self._runs[key].append(record)
        self.ended = {key for key in identities if "outcome" in self._runs[key][-1]}

    def get_records(self, key: RunKey) -> list[Record]:
        """Return a copy of the run's list of records, which starts with its header."""
        with self._lock:
            return list(self._runs[key])

    def receive(self, key: RunKey, position: int, record: Record | None) -> None:
        """Append a record if it is the run's next one. None says that the run has started.

        A worker sends each record at once, and again with its answer. Only one copy counts.
        """
        with self._lock:
            if record is None:
                self.started.add(key)
            elif position == len(self._runs[key]) and key not in self.ended:
                self._write_record(key, record)
                self._runs[key].append(record)
                if "outcome" in record or "failure" in record:
                    self.ended.add(key)

    def receive_all(self, key: RunKey, records: list[Record]) -> None:
        """Append those of a run's records that have not arrived yet."""
        for position, record in enumerate(records):
            self.receive(key, position, record)

    def record_failure(self, key: RunKey, reason: str) -> None:
        """End a run that cannot report its own failure."""
        self.receive(key, len(self._runs[key]), {"failure": reason})

    def close(self) -> None:
        """Stop writing to the journal, whatever still arrives."""
        with self._lock:
            self._journal = None

    def _write_record(self, key: RunKey, record: Record) -> None:
        lines = [record]
        if key in self._unwritten:
            lines = [self._unwritten.pop(key), record]
        if self._journal is not None:
            for line in lines:
                self._journal.append({"run": key} | line)

    def _load_records(self, records: list[Record], problem_names: Collection[str]) -> None:
        current_names: dict[str, str] = {}
        for record in records:
            name, label, repeat = record["run"]
            if "settings" in record:
                current_names[name] = find_current_name(name, record["settings"], problem_names)
            self._load_record((current_names.get(name, name), label, repeat), record)

    def _load_record(self, key: RunKey, record: Record) -> None:
        if "settings" in record:
            self._runs[key] = []
        elif "failure" in self._runs[key][-1]:
            self._runs[key].pop()  # A record after a failure means that the run was tried again.
        self._runs[key].append(record)


def _count_trials(records: list[Record]) -> int:
    """Return how many trials a run has made. One on a test function has only its outcome."""
    counts = [record["outcome"]["evaluations"] for record in records if "outcome" in record]
    return max([*counts, len(read_history(records, BUDGET).trials)])


def _name_omission(stored_key: RunKey, study_keys: Collection[RunKey]) -> str:
    """Return the words for the part of a stored run's key that the study no longer has."""
    dataset, optimizer, repeat = stored_key
    if dataset not in {key[0] for key in study_keys}:
        return f"the data set {dataset!r}"
    has_optimizer = optimizer in {key[1] for key in study_keys}
    has_repeat = repeat in {key[2] for key in study_keys}
    if has_optimizer and not has_repeat:
        return f"repeat {repeat}"
    return f"the optimizer {optimizer!r}"
