"""The four scores that papers quote for a task, whichever metric was tuned."""

from hpo.assessment.held_out import HeldOut
from hpo.core.rows import decide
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
    from sklearn.metrics import precision_recall_fscore_support

    predicted = decide(held_out.scores[None])[0]
    found = precision_recall_fscore_support(
        held_out.truth, predicted, average="macro", sample_weight=held_out.weights, zero_division=0
    )
    return {"accuracy": score("error"), "precision": found[0], "recall": found[1], "f1": found[2]}
