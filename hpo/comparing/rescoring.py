"""The check that stops a study of hpo 0.1.0 where its trials would now be scored differently."""

from collections.abc import Sequence
from pathlib import Path

from hpo.comparing.job import Job
from hpo.comparing.ledger import Ledger
from hpo.core.errors import InputError
from hpo.data.dataset import Dataset
from hpo.search.journal import holds_work
from hpo.validation.objective import CrossValidation


def check_scoring(jobs: Sequence[Job], ledger: Ledger, folder: Path) -> None:
    """Raise if new runs would not be comparable with the stored ones on the same problem.

    Only a study that began with the first method needs this check.
    """
    unfinished_problems = {job.problem_name for job in jobs if job.key not in ledger.ended}
    for job in jobs:
        records = ledger.get_records(job.key)
        is_old = records[0]["versions"].get("lssvm-hpo", "0.1.0") == "0.1.0"
        if not (is_old and job.problem_name in unfinished_problems and holds_work(records)):
            continue
        change = _describe_scoring_change(job)
        if change is not None:
            raise InputError(
                f"{folder} holds runs on {job.problem_name!r} that were scored otherwise: hpo now "
                f"{change}. They are left as they are. Go on with hpo 0.1.0, or start anew in "
                "another folder."
            )


def _describe_scoring_change(job: Job) -> str | None:
    """Return how the job's trials are scored differently from hpo 0.1.0, or None if alike."""
    objective = job.build_objective() if isinstance(job.source, Dataset) else job.source
    if not isinstance(objective, CrossValidation):
        return None
    scorer = objective.validator.scorer
    if scorer.ranks_rare_class:
        return "ranks its rare class too"
    if scorer.pools_small_folds:
        return "pools its small folds"
    return None
