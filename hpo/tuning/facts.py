"""What result.json says about the data, the validation and the model."""

from dataclasses import asdict
from typing import Any

import numpy as np

from hpo.lssvm.machine import Machine
from hpo.search.space import Params
from hpo.tuning.model import Model
from hpo.tuning.model_file import can_save, stored_labels
from hpo.tuning.search import described
from hpo.validation.objective import CrossValidation


def tuning_facts(objective: CrossValidation, model: Model, value: float) -> dict[str, Any]:
    dataset, metric, rows = objective.dataset, objective.metric, objective.problem.rows
    images = objective.setup.features is not None
    chosen = objective.class_weight
    return {
        "dataset": dataset.name,
        "task": dataset.task,
        "target": dataset.target,
        "training_rows": len(rows),
        "features": list(model.encoder.kinds if images else model.features),
        **model_facts(model),
        "notes": dataset.notes,
        "model": objective.learner.name,
        "model_file": can_save(model),
        "class_weight": chosen,
        "metric": metric.name,
        "metric_label": metric.label,
        "validation": {
            "score": metric.quote(value),
            "folds": len(objective.folds),
            "pooled": objective.level.scorer.pooled,
            "shared_by_folds": objective.level.shared,
            "baseline_value": constant_loss(objective),
        },
        "plan": asdict(objective.plan)
        | {"solver": objective.plan.solver, "summary": objective.plan.describe()},
        "conversions": conversions(model.params) if objective.learner.name == "lssvm" else {},
        "options": {k: v for k, v in described(objective.setup).items() if k not in ("type", "cv")},
    }


def model_facts(model: Model) -> dict[str, Any]:
    centres = len(model.predictor.centres) if isinstance(model.predictor, Machine) else None
    return {"classes": stored_labels(model.classes), "centres": centres}


def conversions(params: Params) -> dict[str, dict[str, float]]:
    """The same RBF model in the words of other tools, on the same preprocessed features."""
    if params.get("kernel", "rbf") != "rbf":
        return {}
    C, sigma = params["C"], params["sigma"]
    return {
        "LS-SVMlab 1.8": {"gam": C, "sig2": sigma**2},
        "scikit-learn KernelRidge": {"alpha": 1 / C, "gamma": 0.5 / sigma**2},
    }


def constant_loss(objective: CrossValidation) -> float:
    rows, scorer = objective.problem.rows, objective.level.scorer
    try:
        with np.errstate(all="ignore"):
            return float(scorer(rows.constant_scores(len(scorer.y))[None])[0][0])
    except (ValueError, ArithmeticError):  # a user's metric may be undefined for a constant guess
        return np.nan


def influential_rows(influence: np.ndarray, numbers: np.ndarray, y: np.ndarray) -> list[Any]:
    """The ten rows with the largest |α|, numbered from 1 among the usable rows of the data."""
    top = np.argsort(-influence, kind="stable")[:10]
    shown = zip(top, stored_labels(y[top]) or (), strict=True)
    return [{"row": numbers[i] + 1, "target": label, "alpha": influence[i]} for i, label in shown]
