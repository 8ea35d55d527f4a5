"""Metrics as losses, computed for many fits at once. Lower is always better.

A loss takes the truth, scores of shape (fits, outputs, rows) and row weights, and gives a number
for each fit. The truth is class codes, or a column for each target. A metric of probabilities takes
those, (fits, classes, rows), in place of the scores.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from hpo.core.errors import build_unknown_name_error
from hpo.core.rows import predict_codes

Loss = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Metric:
    """A loss, with how people quote it and what it needs."""

    name: str
    task: str
    loss: Loss
    label: str  # People call it so when they quote it.
    origin: float | None = None  # Where this is set, people quote origin − loss.
    class_weight: str | None = None  # Training needs this in order to do well by the metric.
    by_class: bool = False  # Whether it needs rows of every class, or targets that vary.
    probabilities: bool = False  # Whether it judges probabilities in place of scores.
    ranks: bool = False  # Whether it judges only the order of each class's scores.
    is_custom: bool = False  # Whether it is the user's own function or scorer.

    @property
    def key(self) -> str:
        """The name under which result.json holds the quoted score."""
        return self.name.replace("error", "accuracy")

    def quote(self, loss: Any) -> Any:
        """Return the loss as people quote it: accuracy for error, R² for 1 − R²."""
        return loss if self.origin is None else self.origin - loss


def _mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return values @ weights / weights.sum()


def _error(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return _mean(predict_codes(scores) != y, weights)


def _cost(
    y: np.ndarray, scores: np.ndarray, weights: np.ndarray, costs: np.ndarray | None = None
) -> np.ndarray:
    """Charge each mistake the cost of its true class. A label that training lacked costs 1."""
    row_costs = 1.0 if costs is None else np.append(costs, 1.0)[y]
    return _mean((predict_codes(scores) != y) * row_costs, weights)


def _count_by_class(
    y: np.ndarray, scores: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the weight of each class's true positives, actual rows and predicted rows."""
    n_classes = max(scores.shape[1], 2, y.max() + 1)
    predictions = predict_codes(scores)
    true_positives = [np.bincount(y, weights * (codes == y), n_classes) for codes in predictions]
    predicted = [np.bincount(codes, weights, n_classes) for codes in predictions]
    return np.array(true_positives), np.bincount(y, weights, n_classes), np.array(predicted)


def _recalls(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    true_positives, actual, _ = _count_by_class(y, scores, weights)
    return true_positives[:, actual > 0] / actual[actual > 0]


def _balanced_error(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return 1 - _recalls(y, scores, weights).mean(axis=1)


def _g_mean(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    recalls = _recalls(y, scores, weights)
    return 1 - (recalls ** (1 / recalls.shape[1])).prod(axis=1)


def _macro_f1(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    true_positives, actual, predicted = _count_by_class(y, scores, weights)
    totals = actual + predicted
    f1_scores = 2 * true_positives / np.where(totals > 0, totals, 1)
    return 1 - f1_scores.sum(axis=1) / (totals > 0).sum(axis=1)


def _auc(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Average each class's AUC against the rest. A tie counts half."""

    def compute_area(is_positive: np.ndarray, values: np.ndarray) -> float:
        ranks = np.unique(values, return_inverse=True)[1]
        positives = np.bincount(ranks, weights * is_positive)
        negatives = np.bincount(ranks, weights * ~is_positive)
        n_pairs = positives.sum() * negatives.sum()
        if not n_pairs:
            return np.nan
        return float(positives @ (negatives.cumsum() - negatives / 2) / n_pairs)

    if scores.shape[1] == 1:
        return 1 - np.array([compute_area(y == 1, fit[0]) for fit in scores])
    codes = [code for code in range(scores.shape[1]) if weights[y == code].any()]
    return 1 - _average_over_classes(compute_area, y, scores, codes)


def average_precision(
    y: np.ndarray, scores: np.ndarray, weights: np.ndarray, positive: int | None = None
) -> np.ndarray:
    """Return 1 − the average precision of the `positive` class, or the mean over the classes."""
    is_counted = weights > 0

    def compute_area(is_positive: np.ndarray, values: np.ndarray) -> float:
        ranks = np.unique(-values[is_counted], return_inverse=True)[1]
        positives = np.bincount(ranks, (weights * is_positive)[is_counted])
        totals = np.bincount(ranks, weights[is_counted])
        if not positives.any():
            return np.nan
        precisions = positives.cumsum() / totals.cumsum()
        return float(positives @ precisions / positives.sum())

    if scores.shape[1] == 1:
        scores = np.concatenate([-scores, scores], axis=1)
    codes = [code for code in range(scores.shape[1]) if weights[y == code].any()]
    if positive is not None:
        codes = [positive]
    return 1 - _average_over_classes(compute_area, y, scores, codes)


def _average_over_classes(
    compute_area: Callable[[np.ndarray, np.ndarray], float],
    y: np.ndarray,
    scores: np.ndarray,
    codes: list[int],
) -> np.ndarray:
    """Return, for each fit, the mean area of the classes `codes`, each against the rest."""
    if not codes:
        return np.full(len(scores), np.nan)
    return np.array([np.mean([compute_area(y == c, fit[c]) for c in codes]) for fit in scores])


def _log_loss(y: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    is_true_class = y == np.arange(probabilities.shape[1])[:, None]
    of_true_class = (probabilities * is_true_class).sum(axis=1)
    return _mean(-np.log(np.maximum(of_true_class, np.finfo(float).eps)), weights)


def _brier(y: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Sum the squared errors over the classes, and halve them for two, as scikit-learn does."""
    n_classes = probabilities.shape[1]
    squares = ((probabilities - (y == np.arange(n_classes)[:, None])) ** 2).sum(axis=1)
    is_unknown_class = y == n_classes  # Such a row's true class has the probability 0.
    return _mean(squares + is_unknown_class, weights) / (2 if n_classes == 2 else 1)


def _mse_by_target(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return _mean((scores - y.T) ** 2, weights)


def _mse(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return _mse_by_target(y, scores, weights).mean(axis=1)


def _rmse(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.sqrt(_mse_by_target(y, scores, weights)).mean(axis=1)


def _mae(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return _mean(np.abs(scores - y.T), weights).mean(axis=1)


def _mape(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return _mean(np.abs((scores - y.T) / np.where(y.T != 0, y.T, np.nan)), weights).mean(axis=1)


def _r2(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    variance = _mse_by_target(y, _mean(y.T, weights)[:, None], weights)
    variance[np.ptp(y, axis=0) == 0] = np.nan
    return (_mse_by_target(y, scores, weights) / variance).mean(axis=1)


_classification = partial(Metric, task="classification", origin=1)
_of_each_class = partial(_classification, class_weight="balanced", by_class=True)
_of_probabilities = partial(Metric, task="classification", probabilities=True)
_regression = partial(Metric, task="regression")
METRICS = {
    metric.name: metric
    for metric in (
        _classification("error", loss=_error, label="accuracy"),
        _of_each_class("balanced_error", loss=_balanced_error, label="balanced accuracy"),
        _of_each_class("macro_f1", loss=_macro_f1, label="macro F1", class_weight="half-balanced"),
        _of_each_class("g_mean", loss=_g_mean, label="G-mean"),
        _of_each_class("auc", loss=_auc, label="AUC", ranks=True),
        _of_each_class(
            "average_precision", loss=average_precision, label="average precision", ranks=True
        ),
        _of_probabilities("log_loss", loss=_log_loss, label="log-loss"),
        _of_probabilities("brier", loss=_brier, label="Brier score"),
        Metric("cost", "classification", _cost, label="cost per row"),
        _regression("rmse", loss=_rmse, label="RMSE"),
        _regression("mse", loss=_mse, label="MSE"),
        _regression("mae", loss=_mae, label="MAE"),
        _regression("r2", loss=_r2, label="R²", origin=1, by_class=True),
        _regression("mape", loss=_mape, label="MAPE"),
    )
}
_ALIASES = {alias: name for name, metric in METRICS.items() for alias in (name, metric.key)} | {
    # These are scikit-learn's names.
    "f1_macro": "macro_f1",
    "roc_auc": "auc",
    "neg_log_loss": "log_loss",
    "neg_brier_score": "brier",
    "neg_root_mean_squared_error": "rmse",
    "neg_mean_squared_error": "mse",
    "neg_mean_absolute_error": "mae",
    "neg_mean_absolute_percentage_error": "mape",
}
# Every summary gives these scores. They are listed by their keys.
USUAL_METRICS = {
    METRICS[name].key: METRICS[name]
    for name in ("error", "balanced_error", "macro_f1", "auc", "rmse", "r2", "mae")
}


def make_cost_metric(costs: np.ndarray) -> Metric:
    """Return the mean cost of a row, given the cost of misclassifying a row of each class."""
    return replace(METRICS["cost"], loss=partial(_cost, costs=costs))


def get_builtin_metric(metric: object) -> Metric:
    """Return the built-in metric that has this name or alias."""
    if not is_builtin_metric(metric):
        raise build_unknown_name_error("metric", metric, METRICS)
    return METRICS[_ALIASES[str(metric).lower()]]


def is_builtin_metric(metric: object) -> bool:
    return str(metric).lower() in _ALIASES


# On margins of unit size, these go from a nearly straight line to nearly a step.
_SHARPNESSES = np.geomspace(0.5, 16, 12)


def compute_smooth_loss(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the Brier score of sigmoid(a · margin), at the best of a range of sharpnesses a.

    A margin is how far the true class leads the best of the others. Unlike the error count, this
    moves with every row, so that its minimum owes less to the luck of the folds.
    """
    if scores.shape[1] == 1:
        margins = scores[:, 0] * (2 * y - 1)
    else:
        rows = np.arange(len(y))
        other_classes = scores.copy()
        other_classes[:, y, rows] = -np.inf
        margins = scores[:, y, rows] - other_classes.max(axis=1)
    # 1 − sigmoid(2z) = (1 − tanh z) / 2, which cannot overflow.
    half_margins = margins / (2 * np.sqrt(_mean(margins**2, weights)) + 1e-100)[:, None]
    losses = (_mean((1 - np.tanh(a * half_margins)) ** 2, weights) / 4 for a in _SHARPNESSES)
    return reduce(np.minimum, losses)


def compute_overlap(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return 1 − AUC as if the scores of two classes were normal. It is steady on very few rows."""
    from scipy.special import ndtr  # A saved model predicts without SciPy.

    means = []
    variance = np.full(len(scores), 1e-300)
    for in_class in (y == 0, y == 1):
        class_scores = scores[:, 0, in_class]
        means.append(_mean(class_scores, weights[in_class]))
        variance += _mean((class_scores - means[-1][:, None]) ** 2, weights[in_class])
    return ndtr((means[0] - means[1]) / np.sqrt(variance))
