"""From the records of a study's runs to its Comparison."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hpo.comparing.job import Job
from hpo.comparing.ledger import Ledger
from hpo.comparing.problems import Problem
from hpo.comparing.study import Study
from hpo.core.describing import describe_setting
from hpo.data.dataset import Dataset
from hpo.families import DEFAULT_MODEL
from hpo.results.comparison import Comparison, Context
from hpo.search.curve import Curve
from hpo.search.history import History
from hpo.search.journal import Record, versions
from hpo.search.study import history_from

_NUMBERS = ("best_value", "test_value", "evaluations", "seconds")
_COUNTED_BY_CLASS = ("balanced_error", "macro_f1", "g_mean")


def gather(study: Study, jobs: Sequence[Job], ledger: Ledger) -> Comparison:
    rows, histories, curves = [], {}, {}
    finished: dict[str, list[tuple[Job, Record]]] = {problem.name: [] for problem in study.problems}
    for job in jobs:
        records = ledger.records(job.key)
        history = None
        if outcome := records[-1].get("outcome"):
            finished[job.key[0]].append((job, outcome))
            if "curve" in outcome:
                curves[job.key] = Curve(*outcome["curve"])
            else:
                histories[job.key] = history = history_from(records, outcome["evaluations"])
        rows.append(_row(job, records[-1], history))
    runs = pd.DataFrame(rows).astype(dict.fromkeys(_NUMBERS, float) | {"evaluations": "Int64"})
    contexts = {p.name: _context(p, finished[p.name]) for p in study.problems}
    facts = _settings(study) | {"searched": _searched(finished), "population": study.population}
    return Comparison(runs, histories, contexts, facts, study.tolerance, curves, study.reference)


def _row(job: Job, last: Record, history: History | None) -> dict[str, Any]:
    outcome, trials = last.get("outcome", {}), history.trials if history else []
    return {
        **dict(zip(("dataset", "optimizer", "repeat"), job.key, strict=True)),
        **{name: outcome.get(name) for name in _NUMBERS},
        "state": "finished" if outcome else "failed" if "failure" in last else "pending",
        "seed": job.options.seed,
        "metric": outcome.get("metric"),
        "unequal_cost": any(t.proposal.rows or "C" in t.evaluation.solved for t in trials)
        or (job.optimizer is not None and job.options.family.name != DEFAULT_MODEL),
        "best_params": json.dumps(outcome["best_params"], ensure_ascii=False) if outcome else None,
        "error": last.get("failure"),
        **{k: math.nan if v is None else v for k, v in outcome.get("scores", {}).items()},
    }


def _context(problem: Problem, finished: Sequence[tuple[Job, Record]]) -> Context:
    if not problem.is_data:
        return Context(held_out=False, notes=problem.notes)
    outcome = finished[-1][1] if finished else {}
    metric, tested = outcome.get("metric", "loss"), outcome.get("test_rows", 1)
    overlap = tested / outcome.get("training_rows", 1)
    return Context(
        held_out=True,
        metric=metric,
        overlap=math.inf if _same_rows(finished) else overlap,
        step=_step(problem.source.y, metric, tested),
        notes=problem.notes,
        naive=outcome.get("naive", {}),
    )


def _same_rows(finished: Sequence[tuple[Job, Record]]) -> bool:
    """Whether every repeat scored the same rows: by request, or as it turned out."""
    by_repeat = {job.key[2]: outcome["tested"] for job, outcome in finished if "tested" in outcome}
    alike = len(by_repeat) > 1 and len(set(by_repeat.values())) == 1
    return alike or any(job.options.ordered for job, _ in finished)


def _searched(finished: Mapping[str, Sequence[tuple[Job, Record]]]) -> list[dict[str, Any]]:
    """What each entrant tuned on each data set, in its first finished repeat."""
    found: dict[tuple[str, str], dict[str, Any]] = {}
    for dataset, runs in finished.items():
        for job, outcome in runs:
            if job.key[:2] not in found and isinstance(job.source, Dataset):
                found[job.key[:2]] = {
                    "dataset": dataset,
                    "optimizer": job.key[1],
                    "model": job.options.family.name,
                    "tuned": job.optimizer is not None,
                    "space": outcome["space"],
                    "settled": outcome.get("settled", {}),
                }
    return list(found.values())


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
            settings[f"data set {problem.name}"] = own | describe_setting(problem.options)
    for entrant in study.entrants:
        own = (describe_setting(entrant.optimizer) or {}) | describe_setting(entrant.own)
        settings[f"optimizer {entrant.label}"] = own
    return {"settings": settings, "versions": versions()}
