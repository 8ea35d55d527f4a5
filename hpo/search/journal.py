"""The journal: one JSON object a line, appended as work finishes, so that a run can resume."""

import json
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from hpo.core.errors import InputError, check_format
from hpo.core.files import name_path_in_errors
from hpo.search.identity import Identity

FORMAT = 2
JOURNAL = "journal.jsonl"
Record = dict[str, Any]
_CHECK = b', "check": '
_KEYS = {"format", "settings", "versions", "run", "plan", "elapsed", "trials", "cut", "finished"}
_KEYS |= {"outcome", "failure"}
_TRIAL_KEYS = {"params", "seconds", "value", "selection", "rows", "solved", "error", "cached"}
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
        with name_path_in_errors(path):
            file = path.open("ab")
        with file:
            file.truncate(length)
            journal = Journal(records, partial(_write, file))
            if not records:
                records.append({"format": FORMAT} | header(identity))
                journal.append(records[0])
            yield journal


def _write(file: BinaryIO, record: Record) -> None:
    line = json.dumps(record, default=lambda array: array.tolist()).encode()
    with name_path_in_errors(file.name):
        file.write(_checked(line[:-1]) + b"\n")
        file.flush()


def _checked(start: bytes) -> bytes:
    """A record's line from its start: the last key is the CRC-32 of all before it."""
    return b"%s%s%d}" % (start, _CHECK, zlib.crc32(start))


def header(identity: Identity) -> Record:
    return {"settings": identity.stored(), "versions": versions()}


def read_journal(path: Path) -> list[Record]:
    """The whole records of a journal, the header first."""
    return _parse(path)[0]


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other processes away from `path`. The lock ends with this process, however it ends."""
    from filelock import FileLock, Timeout

    with name_path_in_errors(path):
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
            if isinstance(records[0]["format"], int):
                check_format(path, "journal", records[0]["format"], FORMAT)
            if records[-1].pop("check", None) is None:
                whole = records[0]["format"] == 1 and _well_formed(records[-1])
            else:
                whole = line == _checked(line.rpartition(_CHECK)[0])
        except InputError:
            raise
        except (ValueError, TypeError, KeyError, AttributeError):
            whole = False
        if not whole:
            raise InputError(
                f"Line {number} of {path} is damaged. Delete it and the lines after it to resume "
                "from there, or use another folder."
            )
    return records, length


def _well_formed(record: Record) -> bool:
    """All that can be checked in format 1, which has no checksums."""
    trials = record.get("trials", ())
    return record.keys() <= _KEYS and all(trial.keys() <= _TRIAL_KEYS for trial in trials)


def holds_work(records: Sequence[Record]) -> bool:
    """A plan and failed trials are no loss, and must not stand in the way of a corrected run."""
    trials = (trial for record in records for trial in record.get("trials", ()))
    return any("outcome" in record for record in records) or any("value" in t for t in trials)
