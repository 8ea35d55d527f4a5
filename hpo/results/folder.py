"""A run's folder: opened before the search, and filled after it."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from hpo.core.errors import InputError
from hpo.core.files import write_file
from hpo.model.archive import can_save
from hpo.results.result import Result
from hpo.search.identity import Identity
from hpo.search.journal import JOURNAL, Journal, open_journal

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
    out: str | Path | None, identify: Callable[[], Identity], outputs: Sequence[str] = OUTPUTS
) -> Iterator[Journal | None]:
    """Yield the journal in `out`, new or to be resumed. No file of another run is ever replaced."""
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
    existing = [name for name in outputs if (out / name).exists()]
    if existing and not (out / JOURNAL).exists():
        raise InputError(f"{out} already holds {existing[0]} from another run. Use another folder.")
    with open_journal(out / JOURNAL, identify()) as journal:
        yield journal


def store_result(result: Result, out: Path) -> None:
    """Write the model and result.json. They come before the report, whose failure loses neither."""
    with suppress(OSError, ValueError, KeyError):  # Repeating a finished run keeps its time.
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
