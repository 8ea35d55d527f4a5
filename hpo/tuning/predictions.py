"""A tuned model's predictions for its training and test rows, and the scores that papers quote."""

import numpy as np
import pandas as pd

from hpo.assessment.held_out import HeldOut
from hpo.assessment.quoted import quoted_scores
from hpo.data.dataset import Dataset
from hpo.model.model import Model
from hpo.tuning.testing import in_levels
from hpo.validation.objective import CrossValidation

Parts = dict[str, tuple[Dataset, HeldOut]]


def on_training_rows(objective: CrossValidation, model: Model) -> HeldOut:
    """From the rows as they are encoded already, which for images is most of the work."""
    rows, train = objective.validator.pipeline_at(model.params).rows, objective.dataset
    weights = np.ones(len(train)) if train.sample_weight is None else train.sample_weight
    scores = model.encoded_scores(rows.X).T
    return in_levels(HeldOut(rows.y, scores, weights, np.arange(len(train))), train)


def scores_of(parts: Parts) -> dict[str, dict[str, float]]:
    return {
        split: {"rows": len(held_out.rows)} | quoted_scores(held_out, rows.task)
        for split, (rows, held_out) in parts.items()
    }


def predictions_of(parts: Parts, model: Model) -> pd.DataFrame:
    """predictions.csv: docs/formats.md describes it."""
    frames = []
    for split, (rows, held_out) in parts.items():
        own = held_out.rows
        columns = {"row": 1 + (own if rows.numbers is None else rows.numbers[own]), "split": split}
        values = {"true": rows.levels[own], "prediction": model.predictions(held_out.scores.T)}
        for kind, value in values.items():
            names = (
                [kind] if value.size == len(own) else [f"{kind}_{name}" for name in rows.targets]
            )
            columns |= dict(zip(names, value.reshape(len(own), -1).T, strict=True))
        if rows.anchors is not None and rows.timeline:
            columns["time"] = rows.timeline.dates[own]
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)
