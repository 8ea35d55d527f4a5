"""The four scores that papers quote for a task, whichever metric was tuned."""

import numpy as np

from hpo.assessment.held_out import HeldOut
from hpo.core.rows import predict_codes
from hpo.validation.metrics import METRICS

HEADINGS = {
    "accuracy": "accuracy",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "mae": "MAE",
    "rmse": "RMSE",
    "mape_percent": "MAPE (%)",
    "r2": "R²",
}
LOWER_IS_BETTER = ("mae", "rmse", "mape_percent")


def quoted_scores(held_out: HeldOut, task: str) -> dict[str, float]:
    """Precision, recall and F1 are means over the classes. MAPE is NaN where a target is 0."""

    def score(name: str) -> float:
        return METRICS[name].quote(held_out.loss(METRICS[name]))

    if task == "regression":
        mape = 100 * score("mape")
        return {"mae": score("mae"), "rmse": score("rmse"), "mape_percent": mape, "r2": score("r2")}
    truth, predicted, weights = held_out.truth, predict_codes(held_out.scores), held_out.weights
    present = np.union1d(truth, predicted)
    hits, true, named = (
        np.bincount(codes, own, present[-1] + 1)[present]
        for codes, own in (
            (truth, weights * (truth == predicted)),
            (truth, weights),
            (predicted, weights),
        )
    )
    wholes = {"precision": named, "recall": true, "f1": (true + named) / 2}
    means = {k: float(np.mean(hits / np.where(n > 0, n, 1))) for k, n in wholes.items()}
    return {"accuracy": score("error")} | means
