"""The journal: one JSON object a line, appended as work finishes, so that a run can resume."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, BinaryIO, Protocol

from hpo.errors import InputError

FORMAT = 1
Record = dict[str, Any]
_DIGESTS = ("data", "folds", "test rows")
_LIBRARIES = "lssvm-hpo numpy scipy scikit-learn optuna pyswarms pymoo cmaes"


class Journal(Protocol):
    def read(self) -> list[Record]:
        """The records that earlier processes left, the header first."""
        ...

    def append(self, record: Record) -> None: ...


class FileJournal:
    def __init__(self, file: BinaryIO, records: list[Record]) -> None:
        self._file = file
        self._records = records

    def read(self) -> list[Record]:
        return self._records

    def append(self, record: Record) -> None:
        self._file.write(json.dumps(record, default=lambda array: array.tolist()).encode() + b"\n")
        self._file.flush()


@contextmanager
def open_journal(path: Path, settings: Mapping[str, Any]) -> Iterator[Journal]:
    """Start the journal at `path`, or go on with one that was started with equal `settings`."""
    header = {"format": FORMAT, "settings": json.loads(json.dumps(settings))}
    with locked(path):
        records, length = _parse(path) if path.exists() else ([], 0)
        if any(map(_holds_work, records[1:])):
            check_settings(path, records[0]["settings"], header["settings"])
        else:  # nothing was computed yet, so there is nothing to protect
            records, length = [], 0
        with path.open("ab") as file:
            file.truncate(length)
            journal = FileJournal(file, records)
            if not records:
                records.append(header | {"versions": versions()})
                journal.append(records[0])
            yield journal


def read_journal(path: Path) -> list[Record]:
    """The whole records of a journal, the header first."""
    return _parse(path)[0]


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other processes away from `path`. The lock ends with this process, however it ends."""
    from filelock import FileLock, Timeout

    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(path.with_name(f".{path.name}.lock")).acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"Another process is working in {path.parent}. Wait for it, or use another folder."
        ) from None
    with lock:
        yield


@cache
def versions() -> dict[str, str]:
    """The versions of the libraries that a run's trials depend on."""
    return {
        name: found.version
        for name in _LIBRARIES.split()
        for found in metadata.distributions(name=name)
    }


def _parse(path: Path) -> tuple[list[Record], int]:
    """The records, and their length in bytes. A crash can cut the last line: it does not count."""
    content = path.read_bytes()
    length = content.rfind(b"\n") + 1
    records = []
    for number, line in enumerate(content[:length].splitlines(), 1):
        try:
            records.append(dict(json.loads(line)))
        except (ValueError, TypeError):
            raise InputError(
                f"Line {number} of {path} is damaged. Delete it and the lines after it to resume "
                "from there, or use another folder."
            ) from None
    if records and records[0].get("format") != FORMAT:
        raise InputError(
            f"{path} has journal format {records[0].get('format')}, and this hpo reads format "
            f"{FORMAT}. Upgrade hpo, or use another folder."
        )
    return records, length


def _holds_work(record: Record) -> bool:
    """A plan and failed trials are no loss, and must not stand in the way of a corrected run."""
    if "trials" in record:
        return any("error" not in trial for trial in record["trials"])
    return not record.keys() <= {"plan", "finished"}


def check_settings(path: Path, old: Record, new: Record) -> None:
    keys = [key for key in old | new if old.get(key) != new.get(key)]
    # A digest says nothing to a reader, and changes along with settings such as the seed.
    changes = [f"{k} was {old.get(k)}, now {new.get(k)}" for k in keys if k not in _DIGESTS]
    changes = changes or [f"the {key} differ" for key in keys]
    if changes:
        raise InputError(
            f"{path.parent} holds another run: {'; '.join(changes)}. "
            "Repeat that run's command to resume it, or use another folder."
        )
