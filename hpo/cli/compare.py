"""`hpo compare` and `hpo run`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hpo.cli.console import INTERRUPTED, progress_bar, say, table_lines, warn
from hpo.cli.data_flags import DataFlags
from hpo.cli.folders import run_folder
from hpo.cli.grouping import with_groups
from hpo.cli.model_flags import ModelFlags
from hpo.cli.options import SEARCH, SIZE, VALIDATION, Budget, Jobs, Out, option
from hpo.core.errors import InputError
from hpo.core.words import names_in, pairs

if TYPE_CHECKING:
    from hpo.comparing.study import Study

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
    data: DataFlags,
    model: ModelFlags,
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
    from hpo.comparing.entrants import DEFAULT, check_options, entrants_from
    from hpo.comparing.problems import problem_names, read_problem
    from hpo.comparing.study import Study

    names = DEFAULT if optimizers is None else names_in(optimizers)
    entrants = entrants_from(_entries([name for name in names if name], settings), model.model)
    check_options(options := model.options(), entrants)
    problems = [
        read_problem(source, name, vars(data), options)
        for source, name in zip(sources, problem_names(sources), strict=True)
    ]
    study = Study(problems, entrants, budget, repeats, model.seed, test_size, max_rows, tolerance)
    _conduct(study, "compare", jobs, out, scheduler, optuna)


def run(
    file: Annotated[Path, typer.Argument(metavar="STUDY.toml", help="The study file.")],
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    out: Out = None,
    optuna: Optuna = None,
) -> None:
    """Run the data sets × optimizers × repeats of a study file."""
    from hpo.comparing.study_file import read_study

    study, export = read_study(file)
    _conduct(study, file.name, jobs, out, scheduler, optuna or export)


def _entries(names: Sequence[str], settings: list[str] | None) -> list[dict[str, Any]]:
    own: dict[str, dict[str, str]] = {name: {} for name in names}
    for typed, value in pairs(settings, "--set", "pso.particles=30").items():
        name, _, key = typed.lower().rpartition(".")
        name = name or (names[0] if len(names) == 1 else "")
        if name not in own:
            raise InputError(
                f"--set {typed} names none of the optimizers ({', '.join(names)}). "
                "Write it like pso.particles=30."
            )
        own[name][key] = value
    return [{"optimizer": name, "settings": own[name]} for name in names]


def _conduct(
    study: "Study",
    name: str,
    jobs: int | None,
    out: Path | None,
    scheduler: str | None,
    optuna: Path | None,
) -> None:
    """Run the study with a progress bar, print its finding, and set the exit status."""
    from hpo.comparing.engine import Execution, run_comparison
    from hpo.reports.comparison.report import shown_table

    for problem in study.problems:
        say(". ".join(replace(problem.source, name=problem.name).describe()[:2]))
    total = sum(1 for _ in study.jobs())
    with run_folder(out, name) as folder, progress_bar("Comparing", total) as bar:

        def progress(done: int, total: int) -> None:
            bar.update(done, f"{done} of {total} runs")

        execution = Execution(-1 if jobs is None else jobs, folder, scheduler, optuna, progress)
        comparison = run_comparison(study, execution)
    if comparison.status == "interrupted":
        done = int((comparison.runs["state"] == "finished").sum())
        warn(f"Interrupted after {done} of {total} runs. Repeat with --out {folder} to resume.")
        raise typer.Exit(INTERRUPTED)
    say("", *table_lines(shown_table(comparison)), "", comparison.summary)
    say("", f"Report: {folder / 'report.html'}")
    if comparison.status == "failed":
        warn(f"Error: Some runs failed; runs.csv has the causes. --out {folder} tries them again.")
        raise typer.Exit(1)
