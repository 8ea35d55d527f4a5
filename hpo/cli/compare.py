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
from hpo.cli.options import (
    SEARCH,
    SIZE,
    VALIDATION,
    Budget,
    Iterations,
    Jobs,
    Language,
    Out,
    Population,
    Text,
    option,
)
from hpo.core.errors import InputError
from hpo.core.interface import Interface, use_interface
from hpo.core.words import parse_pairs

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
        list[str],
        typer.Argument(
            metavar="DATA...",
            help="Files, sklearn:wine and the like, "
            "or function:NAME[:DIMENSIONS] such as function:classic.",
        ),
    ],
    data: DataFlags,
    model: ModelFlags,
    optimizers: Annotated[
        str | None,
        option(
            SEARCH,
            "--optimizers NAMES",
            "Names, or FILE.py:CLASS. pso,pyswarms,tpe,grid,random by default.",
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        option(SEARCH, "--set NAME.KEY=VALUE", "A setting: pso.particles=30. Repeatable."),
    ] = None,
    budget: Budget = None,
    population: Population = None,
    iterations: Iterations = None,
    rivals: Annotated[
        Text,
        option(
            SEARCH, "--rivals MODELS", "Other models: rf at its defaults, svc:pso tuned by pso."
        ),
    ] = None,
    reference: Annotated[
        Text, option(SEARCH, "--reference NAME", "Whose +/=/- to count; the first by default.")
    ] = None,
    centred: Annotated[
        bool, option(SEARCH, "--centred", "Leave the optimum of a test function unshifted.")
    ] = False,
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
    language: Language = "en",
) -> None:
    """Compare optimizers on the same splits, folds and budget. --model takes several names."""
    from hpo.comparing.entrants import DEFAULT, check_options, entrants_from
    from hpo.comparing.problems import problem_names, read_problems
    from hpo.comparing.study import Study

    names = DEFAULT if optimizers is None else [name.strip() for name in optimizers.split(",")]
    entrants = entrants_from(_entries([n for n in names if n], settings), model.model, rivals)
    check_options(options := model.options(), entrants)
    problems = [
        problem
        for source, name in zip(sources, problem_names(sources), strict=True)
        for problem in read_problems(source, name, vars(data) | {"centred": centred}, options)
    ]
    study = Study(
        problems,
        entrants,
        budget,
        repeats,
        model.seed,
        test_size,
        max_rows,
        tolerance,
        population,
        iterations,
        reference,
    )
    _conduct(study, "compare", jobs, out, scheduler, optuna, language)


def run(
    file: Annotated[Path, typer.Argument(metavar="STUDY.toml", help="The study file.")],
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    out: Out = None,
    optuna: Optuna = None,
    language: Language = "en",
) -> None:
    """Run the data sets × optimizers × repeats of a study file."""
    from hpo.comparing.study_file import read_study

    study, export = read_study(file)
    with use_interface(Interface.STUDY_FILE):
        _conduct(study, file.name, jobs, out, scheduler, optuna or export, language)


def _entries(names: Sequence[str], settings: list[str] | None) -> list[dict[str, Any]]:
    """A user's optimizer answers to its class, its `name`, and FILE.py:CLASS."""
    from hpo.tuning.own_optimizer import load_class

    entries = []
    known: dict[str, dict[str, Any]] = {}
    for name in dict.fromkeys(name if ":" in name else name.lower() for name in names):
        kind = load_class(name) if ":" in name else name
        entries.append(entry := dict[str, Any](optimizer=kind, settings={}))
        for alias in (getattr(kind, "name", name), name.rpartition(":")[2]):
            known.setdefault(str(alias).lower(), entry)
        known[name.lower()] = entry
    for typed, value in parse_pairs(settings, "--set", "pso.particles=30").items():
        name, _, key = typed.rpartition(".")
        name = (name or (names[0] if len(names) == 1 else "")).lower()
        if name not in known:
            raise InputError(
                f"--set {typed} names none of the optimizers ({', '.join(names)}). "
                "Write it like pso.particles=30."
            )
        built_in = isinstance(known[name]["optimizer"], str)
        known[name]["settings"][key.lower() if built_in else key] = value
    return entries


def _conduct(
    study: "Study",
    name: str,
    jobs: int | None,
    out: Path | None,
    scheduler: str | None,
    optuna: Path | None,
    language: str,
) -> None:
    """Run the study with a progress bar, print its finding, and set the exit status."""
    from hpo.comparing.engine import Execution, run_comparison
    from hpo.reports.comparison import tables, words

    for problem in study.problems:
        if problem.is_data:
            say(". ".join(replace(problem.source, name=problem.name).describe()[:2]))
    total = sum(1 for _ in study.jobs())
    with run_folder(out, name) as folder, progress_bar("Comparing", total) as bar:

        def progress(done: int, total: int) -> None:
            bar.update(done, f"{done} of {total} runs")

        execution = Execution(
            -1 if jobs is None else jobs, folder, scheduler, optuna, progress, language
        )
        comparison = run_comparison(study, execution)
    if comparison.status == "interrupted":
        done = int((comparison.runs["state"] == "finished").sum())
        warn(f"Interrupted after {done} of {total} runs. Repeat with --out {folder} to resume.")
        raise typer.Exit(INTERRUPTED)
    say("", *table_lines(tables.results(comparison)), words.legend(comparison))
    if len(comparison.scores):
        say("", "On the held-out rows:", *table_lines(tables.scores(comparison, "test")))
    if (comparison.signs["sign"] != "").any():
        say("", *table_lines(tables.signs(comparison)))
    say("", comparison.summary)
    say("", f"Report: {folder / 'report.html'}")
    if comparison.status == "failed":
        warn(f"Error: Some runs failed; runs.csv has the causes. --out {folder} tries them again.")
        raise typer.Exit(1)
