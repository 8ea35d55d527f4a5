"""The one look at the test rows: the tuned model beside a constant guess and an untuned model."""

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np

from hpo.data.dataset import Dataset, row_ids
from hpo.search.workers import Workers
from hpo.tuning.assessment import KEYS, Answers
from hpo.tuning.model import Model
from hpo.tuning.refit import fit, untuned_params
from hpo.validation.metrics import METRICS
from hpo.validation.objective import CrossValidation


def answer(model: Model, test: Dataset) -> Answers:
    return Answers.of(model, model.scores(test.X), test.y, test.sample_weight)


def digest_of(objective: CrossValidation, test: Dataset) -> str:
    matrix = objective.problem.encoder.encode(test.X)
    return hashlib.sha256(matrix.tobytes() + repr(test.y.tolist()).encode()).hexdigest()[:16]


def report_on_test(
    objective: CrossValidation, test: Dataset, model: Model, answers: Answers, workers: Workers
) -> dict[str, Any]:
    metric, rows = objective.metric, objective.problem.rows
    usual = METRICS["error" if rows.classes else "rmse"]
    report: dict[str, Any] = {}
    report["interval"] = answers.interval(metric, test.groups)
    own = report["interval"] if metric is usual else answers.interval(usual, test.groups)
    report[f"{KEYS[usual.name]}_interval"] = own
    report["baseline"] = replace(answers, scores=rows.constant_scores(len(answers.rows))).summary(
        metric
    )
    try:
        untuned = fit(objective, untuned_params(objective), workers)
        report["untuned"] = answer(untuned, test).summary(metric)
    except ValueError:  # a foreign estimator's defaults need not suit the data
        report["untuned"] = None
    if rows.classes:
        report["unknown_labels"] = int((answers.truth == rows.classes).sum())
    elif model.misses is not None and len(model.misses) >= 9:
        inside = np.abs(answers.truth - answers.scores.T) <= model.margin(0.9)
        report["coverage_90"] = float(inside.mean())
    twins = _twins(objective, test)[answers.rows]
    report["twins"] = int(twins.sum())
    if twins.any() and answers.weights[~twins].any():
        report["without_twins"] = answers.take(~twins).summary(metric)
    return report


def _twins(objective: CrossValidation, test: Dataset) -> np.ndarray:
    """Which test rows have exactly the features of a training row."""
    problem = objective.problem
    ids = row_ids(np.concatenate([problem.rows.X, problem.encoder.encode(test.X)]))
    return ids[len(problem.rows) :] <= ids[: len(problem.rows)].max()
