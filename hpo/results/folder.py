"""A run's folder: opened before the search, and filled after it."""

import hashlib
import itertools
import json
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from hpo.core.errors import InputError
from hpo.core.files import write_file
from hpo.model.archive import can_save
from hpo.model.model import Model
from hpo.results.facts import Facts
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
    out: str | Path | None,
    identify: Callable[[], Identity],
    outputs: Sequence[str] = OUTPUTS,
    wait: float = 0,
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
    with open_journal(out / JOURNAL, identify(), wait) as journal:
        yield journal


def store_result(result: Result, out: Path) -> None:
    """Write the model and result.json. They come before the report, whose failure loses neither."""
    earlier: Facts = {}
    is_repeat = False
    with suppress(OSError, ValueError, KeyError):
        stored = json.loads((out / "result.json").read_text("utf-8"))
        n_trials = len(result.history.trials)
        is_repeat = stored["status"] == "finished" and stored["evaluations"] == n_trials
        earlier = stored
        if is_repeat:  # Repeating a finished run keeps its time.
            result.facts["seconds"] = earlier["seconds"]
    if result.model is not None and can_save(result.model):
        result.facts["model_sha256"] = _store_model(
            result.model, out / "model.hpo", earlier.get("model_sha256"), is_repeat
        )
    try:
        result.facts = result.all_facts()
    finally:
        text = json.dumps(result.facts, indent=2, ensure_ascii=False)
        write_file(out / "result.json", text + "\n")


def _store_model(model: Model, path: Path, own_digest: str | None, is_repeat: bool) -> str | None:
    """Save the run's model, and return the digest of the last file that the run wrote.

    A whole model that is not that file may be the user's, such as an updated one, and is never
    lost. It stays where it is, unless the run has a new model to put there.
    """
    if zipfile.is_zipfile(path) and _compute_digest(path) != own_digest:
        doubt = f"{path} may not be the model that this run wrote"
        if is_repeat:
            warnings.warn(
                f"{doubt}, so it is left as it is. To get the model that the report describes, "
                "move it away and repeat the run.",
                stacklevel=1,
            )
            return own_digest
        names = (path.with_stem(f"model-earlier-{number}") for number in itertools.count(1))
        kept = path.rename(next(name for name in names if not name.exists()))
        warnings.warn(f"{doubt}, so it is kept as {kept.name}.", stacklevel=1)
    model.save(path)
    return _compute_digest(path)


def _compute_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
