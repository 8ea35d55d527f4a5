"""The files that describe one run: trials.csv, convergence.png and report.html."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from hpo.errors import unknown

if TYPE_CHECKING:
    from hpo.tuning.result import Result

FIGURES = ("landscape", "slices", "swarm", "learning-curve", "surface", "png", "svg", "pdf")


def check_figures(names: str | Iterable[str] | None) -> tuple[str, ...]:
    """Names from a list, or from text such as "landscape,svg", each one of FIGURES."""
    parts = (names if isinstance(names, str) else ",".join(names or ())).split(",")
    cleaned = [part.strip().lower().replace("_", "-") for part in parts if part.strip()]
    for name in cleaned:
        if name not in FIGURES:
            raise unknown("figure", name, FIGURES)
    return tuple(dict.fromkeys(cleaned))


def write_run_report(result: "Result", out: Path, figures: tuple[str, ...] = ()) -> None:
    """`figures` adds those that cost extra evaluations, and formats in which to save them all."""
    from hpo.reports.tables import write_csv

    figures = check_figures(figures)
    write_csv(result.trials, out / "trials.csv")
    from hpo.reports.run_page import RunPage  # only now, since it loads matplotlib

    RunPage(result, out, figures).write()
