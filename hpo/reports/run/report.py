"""The files that describe one run: trials.csv, convergence.png and report.html."""

from collections.abc import Iterable
from pathlib import Path

from hpo.core.errors import check_known
from hpo.core.files import write_file
from hpo.core.words import names_in
from hpo.reports.tables import to_csv
from hpo.results.result import Result

FIGURES = ("landscape", "slices", "swarm", "learning-curve", "surface", "png", "svg", "pdf")


def check_figures(names: str | Iterable[str] | None) -> tuple[str, ...]:
    """Names from a list, or from text such as "landscape,svg", each one of FIGURES."""
    text = names if isinstance(names, str) else ",".join(names or ())
    cleaned = tuple(filter(None, names_in(text.replace("_", "-"))))
    for name in cleaned:
        check_known("figure", name, FIGURES)
    return cleaned


def write_run_report(result: Result, out: Path, figures: tuple[str, ...] = ()) -> None:
    """`figures` adds those that cost extra evaluations, and formats in which to save them all."""
    figures = check_figures(figures)
    write_file(out / "trials.csv", to_csv(result.trials))
    from hpo.reports.run.page import RunPage

    RunPage(result, out, figures).write()
