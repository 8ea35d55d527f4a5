"""Running a study: open the folder, check it, compute what is missing, and gather the results."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from hpo.comparing.earlier_defaults import restore_earlier_defaults
from hpo.comparing.gather import gather_comparison
from hpo.comparing.job import Job
from hpo.comparing.ledger import FORMAT, Ledger
from hpo.comparing.pools import open_local_pool, run_jobs
from hpo.comparing.rescoring import check_scoring
from hpo.comparing.study import Study
from hpo.core.describing import describe_setting
from hpo.core.errors import InputError
from hpo.core.method import CURRENT_AUTO, check_method
from hpo.core.options.choices import LanguageCode
from hpo.data.dataset import Dataset
from hpo.reports.languages import check_language
from hpo.results.comparison import BASELINE, Comparison
from hpo.results.folder import OUTPUTS, open_run_dir
from hpo.results.identities import identify_options
from hpo.search.functions import BenchmarkFunction
from hpo.search.identity import Identity
from hpo.search.journal import JOURNAL, Journal, get_method, holds_work
from hpo.search.optimizer import is_built_in
from hpo.search.space import Space
from hpo.search.workers import Workers
from hpo.tuning.auto.tuner import Auto
from hpo.tuning.search import BUDGET
from hpo.validation.objective import with_method

_OUTPUTS = ("runs.csv", "summary.csv", *OUTPUTS)

# A study's effort is estimated in trials on a small table, which has this many rows.
_SMALL_TABLE_ROWS = 200
# The estimate ignores the columns, so it is not trusted for a table with more than these.
_SMALL_TABLE_COLUMNS = 100
# Preparing, refitting and testing a run count as this many trials.
_RUN_OVERHEAD_TRIALS = 10
# About this many trials on a small table take as long as starting the workers.
_WORKER_START_TRIALS = 1_000


@dataclass(frozen=True)
class Execution:
    """Where a study runs and what it writes. None of this changes a number.

    `progress(done, total)` is called before the first run and after each. `language` is that of
    the figures.
    """

    n_jobs: int | None = None
    out: str | Path | None = None
    scheduler: str | None = None
    optuna: str | Path | None = None
    progress: Callable[[int, int], None] | None = None
    language: LanguageCode = "en"

    def __post_init__(self) -> None:
        check_language(self.language)


def run_comparison(study: Study, execution: Execution) -> Comparison:
    """Compute the runs that the folder does not hold yet, and return the comparison of all.

    After Ctrl-C, the comparison holds the finished runs and its status is "interrupted".
    """
    jobs = list(study.generate_jobs())
    has_functions = any(isinstance(problem.source, BenchmarkFunction) for problem in study.problems)
    if execution.optuna and has_functions:
        raise InputError("A test function's trials are not kept. Leave out the export to Optuna.")
    n_workers = Workers(1 if execution.n_jobs is None else execution.n_jobs).count
    folder = Path(execution.out or "")
    problem_names = {problem.name for problem in study.problems}
    with (
        open_run_dir(execution.out, _identify_study, _OUTPUTS) as journal,
        closing(Ledger(journal, folder / JOURNAL, problem_names)) as ledger,
    ):
        if journal is not None:
            study = restore_earlier_defaults(study, journal.records)
            jobs = list(study.generate_jobs())
        ledger.register(study.identify_runs(jobs))
        jobs = [_restore_job(job, journal) for job in jobs]
        if journal is not None:
            _check_stored_runs(jobs, ledger, journal, folder)
        pending = [job for job in jobs if job.key not in ledger.ended]
        memory_limits = _find_worker_limits(jobs, {job.problem_name for job in pending})
        export_to_optuna = _open_optuna_export(execution.optuna)
        if execution.n_jobs == -1 and sum(map(_estimate_effort, pending)) <= _WORKER_START_TRIALS:
            n_workers = 1
        worker_counts = {
            job.problem_name: min(n_workers, memory_limits.get(job.problem_name, n_workers))
            for job in pending
        }

        def report_progress() -> None:
            if execution.progress:
                execution.progress(len(ledger.ended), len(jobs))

        with suppress(KeyboardInterrupt):
            report_progress()
            _compute(pending, worker_counts, execution.scheduler, ledger, report_progress)
        comparison = gather_comparison(study, jobs, ledger)
        if comparison.status != "interrupted":
            if execution.out is not None:
                comparison.write(execution.out, execution.language)
            export_to_optuna(comparison, ledger)
    return comparison


def _identify_study() -> Identity:
    """Return the identity of the folder. A study can grow, so each run has the rest of its own."""
    return Identity({"study format": FORMAT})


def _restore_job(job: Job, journal: Journal | None) -> Job:
    """Return the job as it was for the journal's earlier trials."""
    if journal is None:
        return job
    method = get_method(journal.records)
    source = job.source if isinstance(job.source, Dataset) else with_method(job.source, method)
    return replace(job, source=source, options=job.options.with_method(method))


def _check_stored_runs(jobs: Sequence[Job], ledger: Ledger, journal: Journal, folder: Path) -> None:
    """Raise if new runs would not be comparable with those that an older release stored."""
    method = get_method(journal.records)
    auto_keys = [job.key for job in jobs if isinstance(job.optimizer, Auto)]
    auto_has_begun = any(holds_work(ledger.get_records(key)) for key in auto_keys)
    auto_has_ended = all(key in ledger.ended for key in auto_keys)
    if auto_has_begun and not auto_has_ended:
        check_method(folder, method, CURRENT_AUTO, Auto.name)
    if method == 1:
        check_scoring(jobs, ledger, folder)


def _estimate_effort(job: Job) -> float:
    """Return the job's cost in trials on a small table.

    The cost is infinite unless a built-in optimizer tunes a plain LSSVM on a narrow table.
    """
    shape: tuple[int, ...] = getattr(getattr(job.source, "X", None), "shape", ())
    is_narrow_table = len(shape) == 2 and shape[1] <= _SMALL_TABLE_COLUMNS
    changed_options = identify_options(job.options, "metric").stored().keys() - {"ordered"}
    if changed_options or not is_narrow_table:
        return math.inf
    n_trials = _RUN_OVERHEAD_TRIALS
    if job.optimizer is not None:
        if not is_built_in(job.optimizer):
            return math.inf
        n_trials += job.budget or BUDGET
    return n_trials * max(1.0, shape[0] / _SMALL_TABLE_ROWS) ** 2


def _find_worker_limits(jobs: Sequence[Job], problem_names: set[str]) -> dict[str, int]:
    """Return how many runs fit in memory at once, for each data set among `problem_names`.

    Each run plans as if it were alone, so the number of workers never changes its solver.

    Planning also checks the options. An entrant that suits only some of the data sets is let
    through, and fails on the others.
    """
    limits: dict[str, int] = {}
    limit_by_setup: dict[str, int | InputError] = {}
    errors_by_entrant: dict[str, list[InputError]] = {}
    for job in jobs:
        name = job.problem_name
        if job.repeat > 0 or name not in problem_names or not isinstance(job.source, Dataset):
            continue
        # Entrants with the same options share a plan, except that the default tuner adds its own.
        setup = repr(
            (name, describe_setting(job.options.to_dict()), isinstance(job.optimizer, Auto))
        )
        if setup not in limit_by_setup:
            limit_by_setup[setup] = _count_runs_in_memory(job)
        limit = limit_by_setup[setup]
        if not isinstance(limit, InputError):
            limits[name] = min(limits.get(name, limit), limit)
        elif job.label == BASELINE:
            raise InputError(f"{name}: {limit}")
        else:
            errors_by_entrant.setdefault(job.label, []).append(limit)

    n_problems = len({job.problem_name for job in jobs})
    for label, errors in errors_by_entrant.items():
        if len(errors) == n_problems:
            raise InputError(f"{label}: {errors[0]}")
    return limits


def _count_runs_in_memory(job: Job) -> int | InputError:
    """Return how many runs like this one fit in memory, or the error that refuses its options."""
    try:
        resources = job.build_objective().plan.resources
    except InputError as error:
        return error
    return max(1, resources.budget_bytes // resources.needed_bytes)


def _compute(
    jobs: Sequence[Job],
    worker_counts: dict[str, int],
    scheduler: str | None,
    ledger: Ledger,
    report_progress: Callable[[], None],
) -> None:
    """Run the jobs on the cluster, or here with each problem's own number of workers."""
    # The largest tables go first, so that the workers end at about the same time.
    jobs = sorted(jobs, key=_count_rows, reverse=True)
    if jobs and scheduler is not None:
        from hpo.comparing.cluster import open_cluster_pool

        with open_cluster_pool(scheduler, ledger) as pool:
            run_jobs(jobs, pool, ledger, report_progress)
        return
    for n_workers in sorted(set(worker_counts.values())):
        group = [job for job in jobs if worker_counts[job.problem_name] == n_workers]
        with open_local_pool(n_workers, ledger) as pool:
            run_jobs(group, pool, ledger, report_progress)


def _count_rows(job: Job) -> int:
    return len(job.source) if isinstance(job.source, Dataset) else 0


def _open_optuna_export(file: str | Path | None) -> Callable[[Comparison, Ledger], None]:
    """Return a function that writes every run's trials to `file`, or does nothing without one.

    The file is opened now, so that a bad one is refused before the runs and not after them.
    """
    if file is None:
        return lambda comparison, ledger: None
    from hpo.results.optuna_export import export_study, open_storage

    storage = open_storage(file)

    def export_runs(comparison: Comparison, ledger: Ledger) -> None:
        for key, history in comparison.histories.items():
            outcome = ledger.get_records(key)[-1]["outcome"]
            study_name = " / ".join(map(str, key))
            export_study(history, Space.from_json(outcome["space"]), storage, study_name)

    return export_runs
