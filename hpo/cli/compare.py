"""hpo compare, and what it shares with hpo run."""

from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hpo.cli import values
from hpo.cli.console import INTERRUPTED, progress_bar, say, warn
from hpo.cli.folders import run_folder
from hpo.cli.options import (
    SEARCH,
    SIZE,
    VALIDATION,
    Budget,
    DataOptions,
    Jobs,
    ModelOptions,
    Out,
    option,
    with_groups,
)
from hpo.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from hpo.tuning.batch.problems import Problem
    from hpo.tuning.batch.study import Study

Scheduler = Annotated[
    str | None, option(SIZE, "--scheduler ADDRESS", "Run on the Dask cluster at this address.")
]
Optuna = Annotated[
    Path | None, option(None, "--optuna FILE", "Also export the runs for optuna-dashboard.")
]


@with_groups
def compare(
    sources: Annotated[
        list[str], typer.Argument(metavar="DATA...", help="Files, or sklearn:wine and the like.")
    ],
    data: DataOptions,
    model: ModelOptions,
    optimizers: Annotated[
        str | None,
        option(SEARCH, "--optimizers NAMES", "pso,pyswarms,tpe,grid,random by default."),
    ] = None,
    settings: Annotated[
        list[str] | None,
        option(SEARCH, "--set NAME.KEY=VALUE", "A setting: pso.particles=30. Repeatable."),
    ] = None,
    budget: Budget = None,
    repeats: Annotated[
        int, option(SEARCH, "--repeats R", "Splits and seeds; 10 by default.", min=1)
    ] = 10,
    tolerance: Annotated[
        float | None, option(SEARCH, "--tolerance T", "How near the best loss counts as reached.")
    ] = None,
    test_size: Annotated[
        float, option(VALIDATION, "--test-size F", "The share held out; 0.2 by default.")
    ] = 0.2,
    max_rows: Annotated[
        int | None, option(SIZE, "--max-rows N", "Use a stratified subsample of a larger table.")
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    out: Out = None,
    optuna: Optuna = None,
) -> None:
    """Compare optimizers on the same splits, folds and budget. --model takes several names."""
    from hpo.tuning.batch.entrants import DEFAULT, entrants_from
    from hpo.tuning.batch.study import Study
    from hpo.validation.setup import names_in

    names = DEFAULT if optimizers is None else names_in(optimizers)
    entrants = entrants_from(_entries([name for name in names if name], settings), model.models)
    problems = [
        read_problem(source, name, data, model)
        for source, name in zip(sources, names_of(sources), strict=True)
    ]
    study = Study(problems, entrants, budget, repeats, model.seed, test_size, max_rows, tolerance)
    conduct(study, "compare", jobs, out, scheduler, optuna)


def _entries(names: Sequence[str], settings: list[str] | None) -> list[dict[str, Any]]:
    own: dict[str, dict[str, str]] = {name: {} for name in names}
    for typed, value in values.pairs(settings, "--set", "pso.particles=30").items():
        name, _, key = typed.lower().rpartition(".")
        name = name or (names[0] if len(names) == 1 else "")
        if name not in own:
            raise InputError(
                f"--set {typed} names none of the optimizers ({', '.join(names)}). "
                "Write it like pso.particles=30."
            )
        own[name][key] = value
    return [{"optimizer": name, "settings": own[name]} for name in names]


def names_of(sources: Sequence[str]) -> list[str]:
    """File names without their suffix, or the paths as typed where those would be alike."""
    stems = [Path(source.removeprefix("sklearn:")).stem or source for source in sources]
    return [s if stems.count(s) == 1 else whole for s, whole in zip(stems, sources, strict=True)]


def read_problem(source: str, name: str, data: DataOptions, model: ModelOptions) -> "Problem":
    from hpo.tuning.batch.problems import Problem
    from hpo.tuning.sources import load_source

    reading = data.reading([source])
    options = options_of(model, reading.features)
    dataset = load_source(source, reading)
    return Problem(name, dataset, options, tuple(f"{name}: {note}" for note in dataset.notes))


def options_of(model: ModelOptions, features: Any = None) -> dict[str, Any]:
    """What differs from the defaults. The model and the seed are settled elsewhere."""
    setup = model.setup(features)
    return {
        field.name: getattr(setup, field.name)
        for field in fields(setup)
        if field.name not in ("model", "seed") and getattr(setup, field.name) != field.default
    }


def conduct(
    study: "Study",
    name: str,
    jobs: int | None,
    out: Path | None,
    scheduler: str | None,
    optuna: Path | None,
) -> None:
    """Run the study with a progress bar, print its finding, and set the exit status."""
    from hpo.reports.comparison_report import shown_table
    from hpo.tuning.batch.engine import Execution, run

    for problem in study.problems:
        say(". ".join(replace(problem.source, name=problem.name).describe()[:2]))
    total = sum(1 for _ in study.jobs())
    with run_folder(out, name) as folder, progress_bar("Comparing", total) as bar:

        def progress(done: int, total: int) -> None:
            bar.update(done, f"{done} of {total} runs")

        execution = Execution(-1 if jobs is None else jobs, folder, scheduler, optuna, progress)
        comparison = run(study, execution)
    if comparison.status == "interrupted":
        done = int((comparison.runs["state"] == "finished").sum())
        warn(f"Interrupted after {done} of {total} runs. Repeat with --out {folder} to resume.")
        raise typer.Exit(INTERRUPTED)
    say("", *_lines(shown_table(comparison)), "", comparison.summary)
    say("", f"Report: {folder / 'report.html'}")
    if comparison.status == "failed":
        warn(f"Error: Some runs failed; runs.csv has the causes. --out {folder} tries them again.")
        raise typer.Exit(1)


def _lines(table: "pd.DataFrame") -> list[str]:
    from hpo.reports.tables import cells

    rows = cells(table)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
