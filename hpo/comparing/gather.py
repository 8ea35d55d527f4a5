"""From the records of a study's runs to its Comparison."""

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from hpo.comparing.job import Job
from hpo.comparing.ledger import Ledger
from hpo.comparing.problems import Problem
from hpo.comparing.study import Study
from hpo.core.describing import described
from hpo.families import DEFAULT_MODEL
from hpo.results.comparison import Comparison, Context
from hpo.search.history import History
from hpo.search.journal import Record, versions
from hpo.search.study import history_from

_NUMBERS = ("best_value", "test_value", "evaluations", "seconds")
_COUNTED_BY_CLASS = ("balanced_error", "macro_f1", "g_mean")


def gather(study: Study, jobs: Sequence[Job], ledger: Ledger) -> Comparison:
    rows, histories, outcomes = [], {}, {}
    for job in jobs:
        records = ledger.records(job.key)
        history = None
        if outcome := records[-1].get("outcome"):
            histories[job.key] = history = history_from(records, outcome["evaluations"])
            outcomes[job.key[0]] = outcome
        rows.append(_row(job, records[-1], history))
    runs = pd.DataFrame(rows).astype(dict.fromkeys(_NUMBERS, float) | {"evaluations": "Int64"})
    contexts = {p.name: _context(p, outcomes.get(p.name, {})) for p in study.problems}
    return Comparison(runs, histories, contexts, _settings(study), study.tolerance)


def _row(job: Job, last: Record, history: History | None) -> dict[str, Any]:
    outcome, trials = last.get("outcome", {}), history.trials if history else []
    return {
        **dict(zip(("dataset", "optimizer", "repeat"), job.key, strict=True)),
        **{name: outcome.get(name) for name in _NUMBERS},
        "state": "finished" if outcome else "failed" if "failure" in last else "pending",
        "seed": job.options.seed,
        "metric": outcome.get("metric"),
        "unequal_cost": any(t.proposal.rows or "C" in t.evaluation.solved for t in trials)
        or job.options.family.name != DEFAULT_MODEL,
        "best_params": json.dumps(outcome["best_params"], ensure_ascii=False) if outcome else None,
        "error": last.get("failure"),
    }


def _context(problem: Problem, outcome: Record) -> Context:
    if not problem.is_data:
        return Context(held_out=False, notes=problem.notes)
    metric, tested = outcome.get("metric", "loss"), outcome.get("test_rows", 1)
    overlap = tested / outcome.get("training_rows", 1)
    return Context(
        held_out=True,
        metric=metric,
        overlap=math.inf if problem.options.get("ordered") else overlap,
        step=_step(problem.source.y, metric, tested),
        notes=problem.notes,
    )


def _step(y: np.ndarray, metric: str, tested: int) -> float:
    """About how far one test row can move the loss. By class, a rare row weighs most."""
    if metric not in _COUNTED_BY_CLASS:
        return 1 / tested if metric == "error" else 0.0
    counts = np.unique(y, return_counts=True)[1]
    return 1 / (len(counts) * max(1.0, counts.min() * tested / len(y)))


def _settings(study: Study) -> dict[str, Any]:
    settings: dict[str, Any] = {
        "budget": "each optimizer's default" if study.budget is None else study.budget,
        "repeats": study.repeats,
        "seed": study.seed,
    }
    if any(problem.is_data for problem in study.problems):
        settings["test size"] = study.test_size
    for problem in study.problems:
        if problem.is_data:
            own = {"rows": len(problem.source), "target": problem.source.target}
            settings[f"data set {problem.name}"] = own | described(problem.options)
    for entrant in study.entrants:
        own = described(entrant.optimizer) | described(entrant.own)
        settings[f"optimizer {entrant.label}"] = own
    return {"settings": settings, "versions": versions()}
