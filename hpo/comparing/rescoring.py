"""A study of hpo 0.1.0 cannot go on where trials are now scored otherwise."""

from collections.abc import Sequence
from pathlib import Path

from hpo.comparing.job import Job
from hpo.comparing.ledger import Ledger
from hpo.core.errors import InputError
from hpo.data.dataset import Dataset
from hpo.search.journal import holds_work
from hpo.validation.objective import CrossValidation


def check_scoring(jobs: Sequence[Job], ledger: Ledger, folder: Path) -> None:
    """For a journal of format 1. New runs must be comparable with their problem's stored ones."""
    unfinished = {job.key[0] for job in jobs if job.key not in ledger.over}
    for job in jobs:
        records = ledger.records(job.key)
        old = records[0]["versions"].get("lssvm-hpo", "0.1.0") == "0.1.0"
        if not (old and job.key[0] in unfinished and holds_work(records)):
            continue
        objective = job.objective() if isinstance(job.source, Dataset) else job.source
        scorer = objective.validator.scorer if isinstance(objective, CrossValidation) else None
        if scorer and (scorer.small_folds or scorer.rare):
            change = "ranks its rare class too" if scorer.rare else "pools its small folds"
            raise InputError(
                f"{folder} holds runs on {job.key[0]!r} that were scored otherwise: hpo now "
                f"{change}. They are left as they are. Go on with hpo 0.1.0, or start anew in "
                "another folder."
            )
