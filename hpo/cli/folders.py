"""The folder that a command writes to."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from hpo.core.errors import InputError

RUNS = Path("hpo-runs")


@contextmanager
def run_folder(out: Path | None, name: str) -> Iterator[Path]:
    """`out`, or a new hpo-runs/NAME-N. A new folder is removed if the run fails without work."""
    place = RUNS if out is None else out.expanduser()
    if place.is_file():
        raise InputError(f"{place} is a file. Give a folder for the results with --out.")
    made = [path for path in (place, *place.parents) if not path.exists()]
    folder = _numbered(name) if out is None else place
    try:
        yield folder
    except BaseException:
        with suppress(OSError, InputError):
            if out is None or made:
                _discard_if_unused(folder)
            for path in made:
                if path.exists():
                    path.rmdir()
        raise


def _numbered(name: str) -> Path:
    """The number is above all earlier ones, and mkdir settles a race for it."""
    stem = Path(name.removeprefix("sklearn:")).name.split(".")[0]
    stem = re.sub(r"\W+", "-", stem)[:40].strip("-") or "run"
    RUNS.mkdir(exist_ok=True)
    ends = [path.name.removeprefix(f"{stem}-") for path in RUNS.glob(f"{stem}-*")]
    numbers = count(1 + max((int(end) for end in ends if end.isdecimal()), default=0))
    while True:
        with suppress(FileExistsError):
            (folder := RUNS / f"{stem}-{next(numbers)}").mkdir()
            return folder


def _discard_if_unused(folder: Path) -> None:
    from hpo.search.journal import JOURNAL, holds_work, locked, read_journal

    if not folder.is_dir():
        return
    with locked(journal := folder / JOURNAL):  # refused where another process took the folder
        records = read_journal(journal) if journal.exists() else []
        others = [path for path in folder.iterdir() if JOURNAL not in path.name]
        bare = all(record.keys() & {"settings", "plan", "trials", "finished"} for record in records)
    if bare and not holds_work(records) and not others:
        shutil.rmtree(folder)
