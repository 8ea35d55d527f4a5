"""A run's folder: claimed before the search, and filled after it."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hpo.errors import InputError
from hpo.files import replacing
from hpo.search.journal import Journal, open_journal
from hpo.tuning.result import JOURNAL, Result
from hpo.tuning.search import described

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
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {out}: {error.strerror}. Use another.") from None
    present = [name for name in OUTPUTS if (out / name).exists()]
    if present and not (out / JOURNAL).exists():
        raise InputError(f"{out} already holds {present[0]} from another run. Use another folder.")
    with open_journal(out / JOURNAL, settings) as journal:
        yield journal


def identity(objective: Any) -> dict[str, Any]:
    """What must be the same about an objective for its journal to be resumed."""
    if not hasattr(objective, "full_space"):
        function = getattr(objective, "function", objective)
        named = {"objective": described(function), "the objective's code": code_digest(function)}
        return named | {"space": described(objective.space)}
    # The memory budget may change, since the journal keeps the plan.
    free = ("type", "cv", "seed", "memory")
    kept = {name: value for name, value in described(objective.setup).items() if name not in free}
    kept["the metric's code"] = code_digest(objective.setup.metric)
    return {"data": objective.problem.digest(), "folds": objective.folds.digest()} | kept


def code_digest(function: Any) -> str | None:
    """So that an edited function is not answered with the old one's trials."""
    code = getattr(getattr(function, "func", function), "__code__", None)
    if code is None:
        return None
    constants = [value for value in code.co_consts if isinstance(value, str | int | float)]
    return hashlib.sha256(repr((code.co_code, code.co_names, constants)).encode()).hexdigest()[:8]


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
