"""Metrics as losses, computed for many fits at once. Lower is always better.

A loss takes the truth, scores of shape (fits, outputs, rows) and row weights, and gives a number
for each fit. The truth is class codes, or a column for each target.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from hpo.core.errors import InputError, unknown
from hpo.core.rows import Rows, decide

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
    return _mean(decide(scores) != y, weights)


def _tallies(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    """The weight of each class's rows that are hit, that are true, and that are predicted."""
    classes, predicted = max(scores.shape[1], 2, y.max() + 1), decide(scores)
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
        Metric("rmse", _R, _rmse, "RMSE"),
        Metric("mse", _R, _mse, "MSE"),
        Metric("mae", _R, _mae, "MAE"),
        Metric("r2", _R, _r2, "R²", 1, by_class=True),
        Metric("mape", _R, _mape, "MAPE"),
    )
}
_ALIASES = {metric.key: name for name, metric in METRICS.items()} | {"f1_macro": "macro_f1"}
# The scores that every summary gives, by their keys.
USUAL = {
    METRICS[name].key: METRICS[name]
    for name in ("error", "balanced_error", "macro_f1", "auc", "rmse", "r2", "mae")
}


def metric_named(metric: Any) -> Metric:
    name = _ALIASES.get(str(metric).lower(), str(metric).lower())
    if name not in METRICS:
        raise unknown("metric", metric, METRICS)
    return METRICS[name]


def get_metric(metric: Any, rows: Rows, classes: np.ndarray | None) -> Metric:
    """The metric with this name, or one from a function of (y_true, y_pred)."""
    task = _C if rows.classes else _R
    if callable(metric):
        return _from_function(metric, task, rows, classes)
    name = metric_named(metric).name
    valid = [name for name, known in METRICS.items() if known.task == task]
    if name not in valid:
        raise InputError(
            f"The metric {name!r} is for {METRICS[name].task}, and this task is {task}. "
            f"Set the task, or choose from: {', '.join(valid)}."
        )
    if name == "mape" and not rows.y.all():
        raise InputError("MAPE divides by the target, which is 0 in some rows. Use mae instead.")
    if name == "r2" and not np.ptp(rows.y, axis=0).all():
        raise InputError(
            "R² is not defined for a constant target. Leave that one out, or use rmse."
        )
    return METRICS[name]


def _from_function(function: Any, task: str, rows: Rows, classes: np.ndarray | None) -> Metric:
    """Its direction is found by trying it, so that a score such as accuracy is maximised."""
    name = getattr(function, "__name__", type(function).__name__)
    weighs = rows.weights is not None and "sample_weight" in inspect.signature(function).parameters
    labels = None if classes is None else np.append(classes, _other_label(classes))

    def call(truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None) -> float:
        shown = [y.squeeze(1) if y.shape[1:] == (1,) else y for y in (truth, predicted)]
        shown = shown if labels is None else [labels[codes] for codes in shown]
        return float(function(*shown, **({"sample_weight": weights} if weighs else {})))

    try:
        shuffled = np.random.default_rng(0).permutation(rows.y)
        is_score = call(rows.y, rows.y, rows.weights) > call(rows.y, shuffled, rows.weights)
    except Exception as error:
        raise InputError(
            f"The metric {name} failed on (y_true, y_pred): {error}. Pass a function of those two "
            "that returns a number."
        ) from error

    def loss(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
        predictions = scores.swapaxes(1, 2) if classes is None else decide(scores)
        return (-1 if is_score else 1) * np.array([call(y, p, weights) for p in predictions])

    return Metric(name, task, loss, name, 0 if is_score else None, by_class=True)


def _other_label(classes: np.ndarray) -> Any:
    """What a user's metric sees for a test row whose class the training rows lack."""
    if classes.dtype.kind in "fiu":
        return classes.max().item() + 1
    return "(unknown)" if classes.dtype.kind in "UO" else classes[:0]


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
