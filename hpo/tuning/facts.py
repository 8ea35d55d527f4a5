"""What result.json says about the data, the validation and the model."""

from dataclasses import asdict
from typing import Any

import numpy as np

from hpo.core.describing import describe_setting
from hpo.model.file import can_save, stored_labels
from hpo.model.model import Model
from hpo.validation.chosen_metric import positive_code
from hpo.validation.objective import CrossValidation


def tuning_facts(objective: CrossValidation, model: Model, value: float) -> dict[str, Any]:
    dataset, metric, rows = objective.dataset, objective.metric, objective.rows
    validator, labels = objective.validator, stored_labels(model.classes) or []
    positive = positive_code(objective.options.positive, rows, model.classes)
    return {
        "dataset": dataset.name,
        "task": dataset.task,
        "target": dataset.target,
        "training_rows": len(rows),
        "columns": rows.X.shape[1],
        **model_facts(objective, model),
        "forecast": dataset.layout.get("forecast"),
        "notes": dataset.notes,
        "model": objective.family.name,
        "model_file": can_save(model),
        "class_weight": validator.pipeline.class_weight,
        "positive": None if positive is None else labels[positive],
        "metric": metric.name,
        "metric_label": metric.label,
        "validation": {
            "score": metric.quote(value),
            "folds": len(objective.folds),
            "scored_rows": len(np.unique(objective.folds.held_out)),
            "fitted_rows": objective.folds.largest_train(),
            "of_folds": len(validator.all_folds),
            "pooled": validator.scorer.pooled,
            "shared_by_folds": validator.shared(model.params),
            "baseline_value": constant_loss(objective),
        },
        "plan": asdict(objective.plan)
        | {"solver": objective.plan.solver, "summary": objective.plan.describe()}
        | {"choice": objective.plan.choice},
        "options": {
            k: v for k, v in describe_setting(objective.options.flat()).items() if k != "cv"
        },
    }


def model_facts(objective: CrossValidation, model: Model) -> dict[str, Any]:
    """What a refit on more rows can change."""
    images = objective.options.features is not None
    fitted = {
        "features": list(model.encoder.kinds if images else model.features),
        "fitted_rows": len(objective.rows),
        "classes": stored_labels(model.classes),
    }
    return fitted | objective.family.facts(model.predictor, model.params)


def constant_loss(objective: CrossValidation) -> float:
    rows, scorer = objective.rows, objective.validator.scorer
    try:
        with np.errstate(all="ignore"):
            guess = rows.constant_scores(len(scorer.y))
            no_change = objective.dataset.last_observed is not None  # which is persistence
            return float(scorer((0 * guess if no_change else guess)[None])[0][0])
    except (ValueError, ArithmeticError):  # a user's metric may be undefined for a constant guess
        return np.nan


def influential_rows(influence: np.ndarray, numbers: np.ndarray, y: np.ndarray) -> list[Any]:
    """The ten rows with the largest |α|, numbered from 1 among the usable rows of the data."""
    top = np.argsort(-influence, kind="stable")[:10]
    shown = zip(top, stored_labels(y[top]) or (), strict=True)
    return [{"row": numbers[i] + 1, "target": label, "alpha": influence[i]} for i, label in shown]
