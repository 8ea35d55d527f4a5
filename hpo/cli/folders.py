"""The folder that a command writes to."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hpo.core.errors import InputError

RUNS = Path("hpo-runs")
# A longer name would say more about the data, and be harder to type in `hpo predict`.
_LONGEST_STEM = 40
# The kinds of record that a run writes by itself. A journal with any other belongs to a study.
_RUN_RECORDS = {"settings", "plan", "trials", "budget", "finished"}


@contextmanager
def open_out_folder(out: Path | None, name: str) -> Iterator[Path]:
    """Yield `out`, or a new hpo-runs/NAME-N. Remove a new folder if the run fails without work."""
    place = RUNS if out is None else out.expanduser()
    if place.is_file():
        raise InputError(f"{place} is a file. Give a folder for the results with --out.")
    new_folders = [path for path in (place, *place.parents) if not path.exists()]
    folder = _make_numbered_folder(name) if out is None else place
    try:
        yield folder
    except BaseException:
        with suppress(OSError, InputError):
            if out is None or new_folders:
                _discard_if_unused(folder)
            for path in new_folders:
                if path.exists():
                    path.rmdir()
        raise


def _make_numbered_folder(name: str) -> Path:
    """Create and return hpo-runs/NAME-N, where N is above all earlier numbers."""
    stem = Path(name.removeprefix("sklearn:")).name.split(".")[0]
    stem = re.sub(r"\W+", "-", stem)[:_LONGEST_STEM].strip("-") or "run"
    RUNS.mkdir(exist_ok=True)
    suffixes = [path.name.removeprefix(f"{stem}-") for path in RUNS.glob(f"{stem}-*")]
    number = max((int(suffix) for suffix in suffixes if suffix.isdecimal()), default=0)
    while True:
        number += 1
        folder = RUNS / f"{stem}-{number}"
        # If another process takes the number first, mkdir fails and the next one is tried.
        with suppress(FileExistsError):
            folder.mkdir()
            return folder


def _discard_if_unused(folder: Path) -> None:
    """Remove the folder if it holds nothing but a journal without finished work."""
    from hpo.search.journal import JOURNAL, holds_work, locked, read_journal

    if not folder.is_dir():
        return
    journal = folder / JOURNAL
    # The lock is refused if another process has taken the folder.
    with locked(journal):
        records = read_journal(journal) if journal.exists() else []
        other_files = [path for path in folder.iterdir() if JOURNAL not in path.name]
    has_only_run_records = all(record.keys() & _RUN_RECORDS for record in records)
    if has_only_run_records and not holds_work(records) and not other_files:
        shutil.rmtree(folder)
