"""Running a study: claim the folder, check, compute what is missing, and gather the results."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from hpo.comparing.gather import gather
from hpo.comparing.job import Job
from hpo.comparing.ledger import FORMAT, Ledger
from hpo.comparing.pools import local_pool, run_jobs
from hpo.comparing.rescoring import check_scoring
from hpo.comparing.study import Study
from hpo.core.describing import describe_setting
from hpo.core.errors import InputError
from hpo.data.dataset import Dataset
from hpo.reports.languages import check_language
from hpo.results.comparison import BASELINE, Comparison
from hpo.results.folder import OUTPUTS, as_begun, open_run_dir
from hpo.results.identities import of_options
from hpo.search.functions import StandardFunction
from hpo.search.identity import Identity
from hpo.search.journal import JOURNAL, holds_work
from hpo.search.optimizer import is_built_in
from hpo.search.space import Space
from hpo.search.workers import Workers
from hpo.tuning.auto.choices import Auto
from hpo.tuning.search import BUDGET

_OUTPUTS = ("runs.csv", "summary.csv", *OUTPUTS)
_WORKER_START = 1_000  # about so many trials on a small table take as long as starting workers


@dataclass(frozen=True)
class Execution:
    """Where a study runs and what it writes. None of this changes a number.

    `progress(done, total)` is called before the first run and after each.
    """

    n_jobs: int | None = None
    out: str | Path | None = None
    scheduler: str | None = None
    optuna: str | Path | None = None
    progress: Callable[[int, int], None] | None = None
    language: str = "en"  # of the figures

    def __post_init__(self) -> None:
        check_language(self.language)


def run_comparison(study: Study, execution: Execution) -> Comparison:
    """After Ctrl-C, the comparison holds the finished runs and its status is "interrupted"."""
    out, jobs = execution.out, list(study.jobs())
    if execution.optuna and any(isinstance(p.source, StandardFunction) for p in study.problems):
        raise InputError("A test function's trials are not kept. Leave out the export to Optuna.")
    workers = Workers(1 if execution.n_jobs is None else execution.n_jobs).count
    with (
        open_run_dir(out, lambda: Identity({"study format": FORMAT}), _OUTPUTS) as journal,
        closing(Ledger(journal, Path(out or "", JOURNAL))) as ledger,
    ):
        ledger.enrol(study.identities(jobs))
        jobs = [
            replace(
                job, source=as_begun(job.source, journal), options=as_begun(job.options, journal)
            )
            for job in jobs
        ]
        pending = [job for job in jobs if job.key not in ledger.over]
        autos = [job for job in jobs if isinstance(job.optimizer, Auto)]
        begun = any(holds_work(ledger.records(job.key)) for job in autos)
        if journal and begun and any(job.key not in ledger.over for job in autos):
            Auto().check_resumable(Path(out or ""), journal.records)
        if journal and journal.records[0]["format"] == 1:
            check_scoring(jobs, ledger, Path(out or ""))
        room = _room(jobs, {job.key[0] for job in pending})
        export = _exporter(execution.optuna)
        if execution.n_jobs == -1 and sum(map(_effort, pending)) <= _WORKER_START:
            workers = 1
        counts = {name: min(workers, most) for name, most in room.items()}

        def report() -> None:
            if execution.progress:
                execution.progress(len(ledger.over), len(jobs))

        with suppress(KeyboardInterrupt):
            report()
            _compute(pending, counts, execution.scheduler, ledger, report)
        comparison = gather(study, jobs, ledger)
        if comparison.status != "interrupted":
            if out is not None:
                comparison.write(out, execution.language)
            export(comparison, ledger)
    return comparison


def _effort(job: Job) -> float:
    """In trials on a table of 200 rows. Infinite unless it is a plain LSSVM on a narrow table."""
    shape: tuple[int, ...] = getattr(getattr(job.source, "X", None), "shape", ())
    changed = of_options(job.options, "metric").stored().keys() - {"ordered"}
    if changed or not (len(shape) == 2 and shape[1] <= 100):
        return math.inf
    if job.optimizer is not None and not is_built_in(job.optimizer):
        return math.inf
    trials = 10 + (0 if job.optimizer is None else job.budget or BUDGET)
    return trials * max(1.0, shape[0] / 200) ** 2


def _room(jobs: Sequence[Job], wanted: set[str]) -> dict[str, int]:
    """How many runs on each wanted problem fit in memory at once. Finding out checks the options.

    Each run plans as if it were alone, so the number of workers never changes its solver. An
    entrant that suits only some of the data sets is let through, and fails on the others.
    """
    room = dict.fromkeys(wanted, 2**16)
    plans: dict[str, int | InputError] = {}
    refusals: dict[str, list[InputError]] = {}
    for job in jobs:
        name, label, repeat = job.key
        if repeat or name not in wanted or not isinstance(job.source, Dataset):
            continue
        kind = repr((name, describe_setting(job.options.flat()), isinstance(job.optimizer, Auto)))
        if kind not in plans:
            try:
                plan = job.objective().plan
                plans[kind] = max(1, plan.budget // plan.needed)
            except InputError as error:
                plans[kind] = error
        if isinstance(found := plans[kind], InputError):
            if label == BASELINE:
                raise InputError(f"{name}: {found}")
            refusals.setdefault(label, []).append(found)
        else:
            room[name] = min(room[name], found)
    for label, errors in refusals.items():
        if len(errors) == len({job.key[0] for job in jobs}):
            raise InputError(f"{label}: {errors[0]}")
    return room


def _compute(
    jobs: Sequence[Job],
    counts: dict[str, int],
    scheduler: str | None,
    ledger: Ledger,
    report: Callable[[], None],
) -> None:
    # The largest tables go first, so that the workers end at about the same time.
    jobs = sorted(jobs, key=lambda job: -len(job.source) if isinstance(job.source, Dataset) else 0)
    if jobs and scheduler is not None:
        from hpo.comparing.cluster import cluster_pool

        with cluster_pool(scheduler, ledger) as pool:
            run_jobs(jobs, pool, ledger, report)
        return
    for count in sorted(set(counts.values())):
        with local_pool(count, ledger) as pool:
            run_jobs([job for job in jobs if counts[job.key[0]] == count], pool, ledger, report)


def _exporter(file: str | Path | None) -> Callable[[Comparison, Ledger], None]:
    """The file is opened now, so that a bad one is refused before the runs and not after them."""
    if file is None:
        return lambda comparison, ledger: None
    from hpo.results.optuna_export import export, open_storage

    storage = open_storage(file)

    def export_all(comparison: Comparison, ledger: Ledger) -> None:
        for key, history in comparison.histories.items():
            space = Space.from_json(ledger.records(key)[-1]["outcome"]["space"])
            export(history, space, storage, " / ".join(map(str, key)))

    return export_all
