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


def compute_quoted_scores(held_out: HeldOut, task: str) -> dict[str, float]:
    """Return the task's four scores, under the keys of `HEADINGS`.

    Precision, recall and F1 are means over the classes. MAPE is NaN if a target is 0.
    """

    def compute_score(name: str) -> float:
        return METRICS[name].quote(held_out.loss(METRICS[name]))

    if task == "regression":
        return {
            "mae": compute_score("mae"),
            "rmse": compute_score("rmse"),
            "mape_percent": 100 * compute_score("mape"),
            "r2": compute_score("r2"),
        }
    truth = held_out.truth
    predicted = predict_codes(held_out.scores)
    classes = np.union1d(truth, predicted)

    def sum_by_class(codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.bincount(codes, weights, classes[-1] + 1)[classes]

    n_correct = sum_by_class(truth, held_out.weights * (truth == predicted))
    n_true = sum_by_class(truth, held_out.weights)
    n_predicted = sum_by_class(predicted, held_out.weights)
    return {
        "accuracy": compute_score("error"),
        "precision": _average_ratios(n_correct, n_predicted),
        "recall": _average_ratios(n_correct, n_true),
        "f1": _average_ratios(n_correct, (n_true + n_predicted) / 2),
    }


def _average_ratios(counts: np.ndarray, totals: np.ndarray) -> float:
    """Return the mean of counts / totals, in which 0 / 0 counts as 0."""
    return float(np.mean(counts / np.where(totals > 0, totals, 1)))
