"""Metrics as losses, computed for many fits at once. Lower is always better.

A loss takes the truth, scores of shape (fits, outputs, rows) and row weights, and gives a number
for each fit. The truth is class codes, or a column for each target. A metric of probabilities takes
those, (fits, classes, rows), in place of the scores.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from hpo.core.errors import unknown_name_error
from hpo.core.rows import predict_codes

Loss = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Metric:
    name: str
    task: str
    loss: Loss
    label: str  # what people call it when they quote it
    origin: float | None = None  # where set, people quote origin − loss
    class_weight: str | None = None  # what training needs in order to do well by this metric
    by_class: bool = False  # defined only on rows of every class, or on several targets
    probabilities: bool = False
    own: bool = False  # the user's

    @property
    def key(self) -> str:
        """Its name, as quoted, in result.json."""
        return self.name.replace("error", "accuracy")

    def quote(self, loss: Any) -> Any:
        """The loss as people quote it: accuracy for error, R² for 1 − R²."""
        return loss if self.origin is None else self.origin - loss


def _mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return values @ weights / weights.sum()


def _error(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return _mean(predict_codes(scores) != y, weights)


def _tallies(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    """The weight of each class's rows that are hit, that are true, and that are predicted."""
    classes, predicted = max(scores.shape[1], 2, y.max() + 1), predict_codes(scores)
    hits = [np.bincount(y, weights * (row == y), classes) for row in predicted]
    named = [np.bincount(row, weights, classes) for row in predicted]
    return [np.array(hits), np.bincount(y, weights, classes), np.array(named)]


def _recalls(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    hits, true, _ = _tallies(y, scores, weights)
    return hits[:, true > 0] / true[true > 0]


def _balanced_error(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return 1 - _recalls(y, scores, weights).mean(axis=1)


def _g_mean(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    recalls = _recalls(y, scores, weights)
    return 1 - (recalls ** (1 / recalls.shape[1])).prod(axis=1)


def _macro_f1(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    hits, true, named = _tallies(y, scores, weights)
    seen = true + named
    return 1 - (2 * hits / np.where(seen > 0, seen, 1)).sum(axis=1) / (seen > 0).sum(axis=1)


def _auc(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """One class against the rest, averaged over the classes; a tie counts half."""

    def area(positive: np.ndarray, values: np.ndarray) -> float:
        level = np.unique(values, return_inverse=True)[1]
        yes, no = np.bincount(level, weights * positive), np.bincount(level, weights * ~positive)
        pairs = yes.sum() * no.sum()
        return float(yes @ (no.cumsum() - no / 2) / pairs) if pairs else np.nan

    first = int(scores.shape[1] == 1)
    present = [c for c in range(first, first + scores.shape[1]) if first or weights[y == c].any()]
    return 1 - np.array(
        [np.mean([area(y == c, fit[c - first]) for c in present] or [np.nan]) for fit in scores]
    )


def average_precision(
    y: np.ndarray, scores: np.ndarray, weights: np.ndarray, positive: int | None = None
) -> np.ndarray:
    """Of the `positive` class, or else the mean over the classes, each against the rest."""

    def area(own: np.ndarray, values: np.ndarray) -> float:
        level = np.unique(-values[weights > 0], return_inverse=True)[1]
        yes, both = (np.bincount(level, w[weights > 0]) for w in (weights * own, weights))
        return float(yes @ (yes.cumsum() / both.cumsum()) / yes.sum()) if yes.any() else np.nan

    scores = np.concatenate([-scores, scores], axis=1) if scores.shape[1] == 1 else scores
    present = [c for c in range(scores.shape[1]) if weights[y == c].any()]
    codes = present if positive is None else [positive]
    return 1 - np.array(
        [np.mean([area(y == c, fit[c]) for c in codes] or [np.nan]) for fit in scores]
    )


def _log_loss(y: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    given = (probabilities * (y == np.arange(probabilities.shape[1])[:, None])).sum(axis=1)
    return _mean(-np.log(np.maximum(given, np.finfo(float).eps)), weights)


def _brier(y: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Summed over the classes, and halved for two, as in scikit-learn."""
    classes = probabilities.shape[1]
    squares = ((probabilities - (y == np.arange(classes)[:, None])) ** 2).sum(axis=1)
    return _mean(squares + (y == classes), weights) / (2 if classes == 2 else 1)


def _squares(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return _mean((scores - y.T) ** 2, weights)


def _mse(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return _squares(y, scores, weights).mean(axis=1)


def _rmse(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.sqrt(_squares(y, scores, weights)).mean(axis=1)


def _mae(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return _mean(np.abs(scores - y.T), weights).mean(axis=1)


def _mape(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return _mean(np.abs((scores - y.T) / np.where(y.T != 0, y.T, np.nan)), weights).mean(axis=1)


def _r2(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    variance = _squares(y, _mean(y.T, weights)[:, None], weights)
    variance[np.ptp(y, axis=0) == 0] = np.nan
    return (_squares(y, scores, weights) / variance).mean(axis=1)


_C, _R = "classification", "regression"
METRICS = {
    metric.name: metric
    for metric in (
        Metric("error", _C, _error, "accuracy", 1),
        Metric("balanced_error", _C, _balanced_error, "balanced accuracy", 1, "balanced", True),
        Metric("macro_f1", _C, _macro_f1, "macro F1", 1, "half-balanced", True),
        Metric("g_mean", _C, _g_mean, "G-mean", 1, "balanced", True),
        Metric("auc", _C, _auc, "AUC", 1, "balanced", True),
        Metric(
            "average_precision", _C, average_precision, "average precision", 1, "balanced", True
        ),
        Metric("log_loss", _C, _log_loss, "log-loss", probabilities=True),
        Metric("brier", _C, _brier, "Brier score", probabilities=True),
        Metric("rmse", _R, _rmse, "RMSE"),
        Metric("mse", _R, _mse, "MSE"),
        Metric("mae", _R, _mae, "MAE"),
        Metric("r2", _R, _r2, "R²", 1, by_class=True),
        Metric("mape", _R, _mape, "MAPE"),
    )
}
_ALIASES = {alias: name for name, metric in METRICS.items() for alias in (name, metric.key)} | {
    # scikit-learn's names
    "f1_macro": "macro_f1",
    "roc_auc": "auc",
    "neg_log_loss": "log_loss",
    "neg_brier_score": "brier",
    "neg_root_mean_squared_error": "rmse",
    "neg_mean_squared_error": "mse",
    "neg_mean_absolute_error": "mae",
    "neg_mean_absolute_percentage_error": "mape",
}
# The scores that every summary gives, by their keys.
USUAL = {
    METRICS[name].key: METRICS[name]
    for name in ("error", "balanced_error", "macro_f1", "auc", "rmse", "r2", "mae")
}


def metric_named(metric: Any) -> Metric:
    if not is_known(metric):
        raise unknown_name_error("metric", metric, METRICS)
    return METRICS[_ALIASES[str(metric).lower()]]


def is_known(metric: Any) -> bool:
    return str(metric).lower() in _ALIASES


_SHARPNESSES = np.geomspace(0.5, 16, 12)


def smooth_loss(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The Brier score of sigmoid(a · margin), at the best of a range of sharpnesses a.

    A margin is how far the true class leads the best of the others. Unlike the error count, this
    moves with every row, so that its minimum owes less to the luck of the folds.
    """
    if scores.shape[1] == 1:
        margins = scores[:, 0] * (2 * y - 1)
    else:
        rivals, rows = scores.copy(), np.arange(len(y))
        rivals[:, y, rows] = -np.inf
        margins = scores[:, y, rows] - rivals.max(axis=1)
    halves = margins / (2 * np.sqrt(_mean(margins**2, weights)) + 1e-100)[:, None]
    scores_at = (_mean((1 - np.tanh(a * halves)) ** 2, weights) / 4 for a in _SHARPNESSES)
    return reduce(np.minimum, scores_at)


def overlap(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """1 − AUC, were the scores of each of two classes normal. It is steady on very few rows."""
    from scipy.special import ndtr  # a saved model predicts without it

    means, spread = [], 1e-300
    for own in (y == 0, y == 1):
        means.append(_mean(scores[:, 0, own], weights[own]))
        spread = spread + _mean((scores[:, 0, own] - means[-1][:, None]) ** 2, weights[own])
    return ndtr((means[0] - means[1]) / np.sqrt(spread))
