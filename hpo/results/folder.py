"""A run's folder: claimed before the search, and filled after it."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from hpo.core.errors import InputError
from hpo.core.files import write_file
from hpo.model.file import can_save
from hpo.results.result import Result
from hpo.search.identity import Identity
from hpo.search.journal import JOURNAL, Journal, open_journal
from hpo.validation.objective import CrossValidation
from hpo.validation.options import Options

OUTPUTS = (
    "result.json",
    "trials.csv",
    "predictions.csv",
    "convergence.png",
    "report.html",
    "model.hpo",
)


@contextmanager
def open_run_dir(
    out: str | Path | None, identity: Callable[[], Identity], outputs: Sequence[str] = OUTPUTS
) -> Iterator[Journal | None]:
    """The journal in `out`, new or to be resumed. Files of any other run are never replaced."""
    if out is None:
        yield None
        return
    out = Path(out)
    if out.is_file():
        raise InputError(f"{out} is a file. Give a folder for the results.")
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {out}: {error.strerror}. Use another.") from None
    present = [name for name in outputs if (out / name).exists()]
    if present and not (out / JOURNAL).exists():
        raise InputError(f"{out} already holds {present[0]} from another run. Use another folder.")
    with open_journal(out / JOURNAL, identity()) as journal:
        yield journal


def as_begun(chosen: Any, journal: Journal | None) -> Any:
    """Options or a `CrossValidation`, as the journal's earlier trials had them.

    Format 1 is older than the gap indicators, and all the trials of a run must be comparable.
    """
    old = journal and journal.records[0].get("format") == 1
    is_model = isinstance(chosen, Options | CrossValidation)
    return chosen.updated(gap_indicators=False) if old and is_model else chosen


def store(result: Result, out: Path) -> None:
    """The model and the numbers. They come before the report, whose troubles must not lose them."""
    with suppress(OSError, ValueError, KeyError):  # a finished run took no longer for being redrawn
        earlier = json.loads((out / "result.json").read_text("utf-8"))
        if earlier["status"] == "finished" and earlier["evaluations"] == len(result.history.trials):
            result.facts["seconds"] = earlier["seconds"]
    if result.model is not None and can_save(result.model):
        result.model.save(out / "model.hpo")
    try:
        result.facts = result.all_facts()
    finally:
        text = json.dumps(result.facts, indent=2, ensure_ascii=False)
        write_file(out / "result.json", text + "\n")
