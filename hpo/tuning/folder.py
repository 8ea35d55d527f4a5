"""A run's folder: claimed before the search, and filled after it."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hpo.errors import InputError
from hpo.files import replacing
from hpo.search.journal import Journal, open_journal
from hpo.tuning.result import JOURNAL, Result

OUTPUTS = ("result.json", "trials.csv", "convergence.png", "report.html", "model.hpo")


@contextmanager
def claimed(out: str | Path | None, settings: Mapping[str, Any]) -> Iterator[Journal | None]:
    """The journal in `out`, new or to be resumed. Files of any other run are never replaced."""
    if out is None:
        yield None
        return
    out = Path(out)
    if out.is_file():
        raise InputError(f"{out} is a file. Give a folder for the results.")
    present = [name for name in OUTPUTS if (out / name).exists()]
    if present and not (out / JOURNAL).exists():
        raise InputError(f"{out} already holds {present[0]} from another run. Use another folder.")
    with open_journal(out / JOURNAL, settings) as journal:
        yield journal


def write_folder(result: Result, out: str | Path, figures: tuple[str, ...] = ()) -> None:
    """The model and the numbers come first, so that no trouble with a picture can lose them."""
    from hpo.reports.run_report import write_run_report
    from hpo.tuning.model_file import can_save

    out = Path(out)
    if result.model is not None and can_save(result.model):
        result.model.save(out / "model.hpo")
    with replacing(out / "result.json") as scratch:
        text = json.dumps(result.facts, indent=2, ensure_ascii=False)
        scratch.write_text(text + "\n", encoding="utf-8")
    write_run_report(result, out, figures)
