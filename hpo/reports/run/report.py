"""The files that describe one run: trials.csv, predictions.csv, figures and report.html."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from hpo.core.errors import check_known
from hpo.core.files import write_file
from hpo.core.words import parse_names
from hpo.reports.tables import to_csv
from hpo.results.result import Result
from hpo.search.space import Uniform

FIGURES = ("landscape", "slices", "swarm", "learning-curve", "surface", "png", "svg", "pdf")
NEEDS = {
    "landscape": "A landscape needs two numeric parameters that were searched. "
    "For one, use the slices.",
    "slices": "Slices need a numeric parameter that was searched. Give one a range.",
    "swarm": "It needs a population that moves over two numeric parameters. "
    "Use an optimizer such as pso.",
    "surface": "A surface needs a model of at least two features, and no lags.",
}
# A file by which to tell that a folder was given each of FIGURES before.
_TRACES = {kind: [f"{kind}.png"] for kind in FIGURES} | {
    "slices": ["slices-1.png"],
    "swarm": ["swarm.gif"],
    "png": ["confusion.png", "predictions.png", "predictions-0.png"],
    "svg": ["convergence.svg"],
    "pdf": ["convergence.pdf"],
}


def check_figures(names: str | Iterable[str] | None) -> tuple[str, ...]:
    """Names from a list, or from text such as "landscape,svg", each one of FIGURES."""
    text = names if isinstance(names, str) else ",".join(names or ())
    cleaned = tuple(filter(None, parse_names(text.replace("_", "-"))))
    for name in cleaned:
        check_known("figure", name, FIGURES)
    return cleaned


def not_drawn(kind: str, reason: object) -> str:
    return f"The {kind} figure is not drawn. {reason}"


def foreseen(
    figures: Iterable[str], space: Mapping[str, object], population: bool, plane: bool
) -> list[str]:
    """Why figures will not apply, as far as that is known before the search."""
    numeric = sum(isinstance(dimension, Uniform) for dimension in space.values())
    met = {"landscape": numeric > 1, "slices": numeric > 0, "swarm": population and numeric > 1}
    met["surface"] = plane
    return [not_drawn(kind, NEEDS[kind]) for kind in figures if not met.get(kind, True)]


def write_run_report(
    result: Result,
    out: Path,
    figures: tuple[str, ...] = (),
    say: Callable[[str], None] | None = None,
) -> None:
    """`figures` adds those that cost extra evaluations, and formats in which to save them all.

    Those that the folder already has are kept. `say` is told why any are not drawn.
    """
    earlier = [kind for kind, files in _TRACES.items() if any((out / f).exists() for f in files)]
    figures = check_figures([*earlier, *figures])
    write_file(out / "trials.csv", to_csv(result.trials))
    if result.predictions is not None:
        write_file(out / "predictions.csv", to_csv(result.predictions))
    from hpo.reports.run.page import RunPage

    for line in RunPage(result, out, figures).write():
        if say:
            say(line)
