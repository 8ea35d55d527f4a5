"""The journal: one JSON object a line, appended as work finishes, so that a run can resume."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from hpo.core.errors import InputError, check_format
from hpo.search.identity import Identity

FORMAT = 1
JOURNAL = "journal.jsonl"
Record = dict[str, Any]
_LIBRARIES = "lssvm-hpo numpy scipy scikit-learn optuna pyswarms pymoo cmaes"


class Journal(NamedTuple):
    records: list[Record]  # those that earlier processes left, the header first
    append: Callable[[Record], None]


@contextmanager
def open_journal(path: Path, identity: Identity) -> Iterator[Journal]:
    """Start the journal at `path`, or go on with one that was started with the same identity."""
    with locked(path):
        records, length = _parse(path) if path.exists() else ([], 0)
        if holds_work(records):
            identity.check(records[0]["settings"], path.parent)
        else:  # nothing was computed yet, so there is nothing to protect
            records, length = [], 0
        with path.open("ab") as file:
            file.truncate(length)
            journal = Journal(records, partial(_write, file))
            if not records:
                records.append({"format": FORMAT} | header(identity))
                journal.append(records[0])
            yield journal


def _write(file: BinaryIO, record: Record) -> None:
    file.write(json.dumps(record, default=lambda array: array.tolist()).encode() + b"\n")
    file.flush()


def header(identity: Identity) -> Record:
    return {"settings": identity.stored(), "versions": versions()}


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


def version_list(found: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in found.items())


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
    if records:
        check_format(path, "journal", records[0].get("format"), FORMAT)
    return records, length


def holds_work(records: Sequence[Record]) -> bool:
    """A plan and failed trials are no loss, and must not stand in the way of a corrected run."""
    return any("value" in trial for record in records for trial in record.get("trials", ()))
