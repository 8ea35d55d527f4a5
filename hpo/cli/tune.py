"""`hpo tune`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hpo.cli.console import INTERRUPTED, Bar, progress_bar, say, table_lines, warn
from hpo.cli.data_flags import DataFlags
from hpo.cli.folders import run_folder
from hpo.cli.grouping import with_groups
from hpo.cli.model_flags import ModelFlags
from hpo.cli.options import (
    MODEL,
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
    Texts,
    option,
)
from hpo.core.errors import InputError
from hpo.core.words import parse_names, parse_pairs, quote_for_shell

if TYPE_CHECKING:
    from hpo.data.dataset import Dataset
    from hpo.data.reading.sources import Reading
    from hpo.families.plan import Plan
    from hpo.results.result import Result
    from hpo.search.history import History
    from hpo.tuning.run import RunOptions
    from hpo.tuning.search import Search

TEST_SIZE = 0.2


@dataclass(frozen=True)
class SearchFlags:
    optimizer: Annotated[
        str,
        option(
            SEARCH,
            "--optimizer NAME",
            "auto (default), pso, pyswarms, tpe, grid, random, pso-constriction, pso-adaptive, "
            "pso-simplex, de, ga, cmaes, gwo, woa, ssa, simplex, coordinate, or your own as "
            "FILE.py:CLASS or MODULE:CLASS.",
        ),
    ] = "auto"
    budget: Budget = None
    population: Population = None
    iterations: Iterations = None
    timeout: Annotated[
        float | None, option(SEARCH, "--timeout S", "End in about S seconds, with the best yet.")
    ] = None
    settings: Annotated[
        Texts, option(SEARCH, "--set NAME=VALUE", "An optimizer's setting: particles=30.")
    ] = None

    def search(self, jobs: int | None) -> "Search":
        from hpo.tuning.search import Search, get_optimizer

        settings = parse_pairs(self.settings, "--set", "particles=30")
        search = Search(get_optimizer(self.optimizer, settings), self.budget, jobs)
        return search.sized(self.population, self.iterations).within(self.timeout)


@dataclass(frozen=True)
class RunFlags:
    test_size: Annotated[
        float | None,
        option(VALIDATION, "--test-size SHARE", "The share set aside: 0.2 by default, 0 for none."),
    ] = None
    test: Annotated[Text, option(VALIDATION, "--test FILE", "Test on this file instead.")] = None
    test_sheet: Annotated[
        Text, option(VALIDATION, "--test-sheet NAME", "Its sheet, if not that of --sheet.")
    ] = None
    nested: Annotated[
        int | None,
        option(VALIDATION, "--nested K", "Also repeat the tuning in K outer folds.", min=2),
    ] = None
    refit_all: Annotated[
        bool, option(MODEL, "--refit-all", "After the test, refit on every row of DATA.")
    ] = False
    prune: Annotated[bool, option(MODEL, "--prune", "Drop the least influential rows.")] = False
    prune_tolerance: Annotated[
        float | None,
        option(MODEL, "--prune-tolerance T", "Prune, giving up at most this validation loss."),
    ] = None
    figures: Annotated[
        Texts,
        option(
            None,
            "--figures NAMES",
            "More figures: landscape, slices, swarm, learning-curve, surface. "
            "With png, svg or pdf, every figure is also saved in that format.",
        ),
    ] = None
    language: Language = "en"

    def options(self) -> "RunOptions":
        """These options, checked, but for the test file's rows."""
        from hpo.reports.languages import check_language
        from hpo.reports.run.report import check_figures
        from hpo.tuning.run import RunOptions

        if self.test is not None and self.test_size:
            raise InputError("--test and --test-size both give the test rows. Leave one out.")
        if self.test is None and self.test_sheet is not None:
            raise InputError("--test-sheet names a sheet of the test file. Add --test FILE.")
        built_in = self.test is None or self.test.lower().startswith("sklearn:")
        if not built_in and not Path(self.test or "").expanduser().exists():
            raise InputError(f"There is no test file {self.test}. Check the path.")
        default = TEST_SIZE if self.test is None else 0.0
        size = default if self.test_size is None else self.test_size
        if not 0 <= size < 1:
            raise InputError(f"--test-size is {size:g}. Give a share such as 0.2, or 0 for none.")
        prune = self.prune if self.prune_tolerance is None else self.prune_tolerance
        figures = check_figures(self.figures)
        return RunOptions(
            size,
            None,
            self.refit_all,
            self.nested,
            prune,
            figures,
            language=check_language(self.language),
        )

    def test_rows(self, train: "Dataset", reading: "Reading") -> "Dataset | None":
        from hpo.data.reading.sources import load_test

        if self.test is None:
            return None
        if train.last_observed is not None:
            raise InputError(
                "A forecast is tested on the end of its series. Join the two files, and give the "
                "share of the second as --test-size."
            )
        table = replace(reading.table, sheet=self.test_sheet or reading.table.sheet)
        try:
            return load_test(self.test, train, replace(reading, table=table))
        except InputError as error:
            hint = " --test-sheet names its sheet." * bool(table.sheet and not self.test_sheet)
            raise InputError(f"The test file cannot be used. {error}{hint}") from None


@with_groups
def tune(
    source: Annotated[
        str,
        typer.Argument(
            metavar="DATA",
            show_default=False,
            help="A table, a folder or file of images, or a built-in table such as sklearn:wine.",
        ),
    ],
    searching: SearchFlags,
    data: DataFlags,
    model: ModelFlags,
    flags: RunFlags,
    jobs: Jobs = None,
    scheduler: Annotated[
        Text, option(SIZE, "--scheduler ADDRESS", "Fit the cells on this Dask cluster.")
    ] = None,
    out: Out = None,
) -> None:
    """Tune a model on DATA, score it once on rows set aside, and save it with a report."""
    from hpo.data.reading.sources import Reading, load_source
    from hpo.search.functions import is_function
    from hpo.search.journal import JOURNAL
    from hpo.tuning.tune import tune_dataset
    from hpo.validation.dependence import resolve_cv_structure
    from hpo.validation.options import Options

    if is_function(source):
        raise InputError(f"A test function has no model to tune. Use hpo compare {source}.")
    if len(parse_names(model.model)) > 1:
        raise InputError("hpo tune takes one --model. Give one, or use hpo compare for several.")
    reading = Reading.of(vars(data), source)
    options = Options.of(model.options() | {"features": reading.features})
    search, run = searching.search(jobs), flags.options()
    folder = None
    try:
        with run_folder(out, source) as folder, progress_bar("Reading") as bar:
            dataset, options = resolve_cv_structure(load_source(source, reading), options)
            bar.say(*dataset.describe())
            if dataset.test_sheet and flags.test is None and flags.test_size is None:
                flags = replace(flags, test=source, test_sheet=dataset.test_sheet)
                run = flags.options()
            if (test := flags.test_rows(dataset, reading)) is not None:
                bar.say(f"Test file {test.name}: {len(test):,} rows", *test.notes)
            bar.stage("Preparing")
            search = _Watcher(bar, search, resumed=(folder / JOURNAL).exists()).search()
            with search.on(scheduler) as search:
                result = tune_dataset(
                    dataset, options, search, replace(run, test=test), folder, say=bar.say
                )
    except KeyboardInterrupt:
        kept = folder is not None and (folder / JOURNAL).exists()
        warn(f"Interrupted. {_how_to_resume(folder) if kept else 'No trial had finished.'}")
        raise typer.Exit(INTERRUPTED) from None
    _summarise(result, folder, dataset.notes)
    if result.status == "interrupted":
        raise typer.Exit(INTERRUPTED)


class _Watcher:
    """Shows a search's stages, trials and tasks on the bar."""

    def __init__(self, bar: Bar, search: "Search", resumed: bool) -> None:
        from hpo.search.optimizer import name_of

        self._bar, self._search, self._resumed = bar, search, resumed
        self._name = name_of(search.optimizer)
        self._trials = ""

    def search(self) -> "Search":
        shown: Any = {"on_task": self._task, "on_stage": self._stage, "on_plan": self._plan}
        return replace(self._search, callback=self._batch, **shown)

    def _plan(self, plan: "Plan") -> None:
        resumed = ["Going on from the journal of this run."] * self._resumed
        self._bar.say(f"Plan: {plan.describe()}.", *resumed)
        self._stage(f"Searching with {self._name}")

    def _stage(self, text: str) -> None:
        self._trials = ""
        self._bar.stage(text)

    def _batch(self, history: "History") -> None:
        # auto ends when it is done, well before its budget.
        total = None if self._name == "auto" else history.budget
        done = len(history.trials)
        self._trials = f"trial {done:,}" + (f"/{total:,}" if total else "")
        if history.best is not None:
            self._trials += f", loss {history.best.value:.4g}"
        self._bar.update(done, self._trials, total)

    def _task(self, done: int, total: int) -> None:
        step = f"[{done}/{total}]" if done < total else ""
        self._bar.update(detail=f"{self._trials} {step}".strip())


def _summarise(result: "Result", folder: Path, said: tuple[str, ...]) -> None:
    from hpo.reports.run.summary import score_table, side_by_side, summary_lines

    say("", *summary_lines(result.facts), *(n for n in result.facts["notes"] if n not in said))
    for scores in filter(len, (side_by_side(result.facts), score_table(result.facts))):
        say("", *table_lines(scores))
    say("", f"Results are in {folder}. The report is {folder / 'report.html'}")
    if result.facts["model_file"]:
        say(f"To predict: hpo predict {quote_for_shell((folder / 'model.hpo').as_posix())} DATA")
    if result.status == "interrupted":
        say(_how_to_resume(folder))


def _how_to_resume(folder: Path | None) -> str:
    place = quote_for_shell(Path(folder or "").as_posix())
    return f"The finished trials are kept. To resume, repeat the command with --out {place}"
