"""The metric that the user chose: by name, as a function, or as a scikit-learn scorer."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from hpo.core.errors import InputError, unknown_name_error
from hpo.core.rows import Rows, predict_codes
from hpo.data.labels import CLASSIFICATION, match_labels
from hpo.validation.metrics import METRICS, Metric, is_known, metric_named

LABELS, MARGINS, PROBABILITIES = "predict", "decision_function", "predict_proba"
# What a function needs shows in the name of its second parameter, or of a function that it calls.
_NEEDS = {
    PROBABILITIES: "y_prob y_proba y_probs prob proba probs probas probabilities y_pred_proba "
    "log_loss d2_log_loss_score brier_score_loss d2_brier_score",
    MARGINS: "y_score y_scores scores probas_pred pred_decision roc_auc_score roc_curve hinge_loss "
    "average_precision_score precision_recall_curve top_k_accuracy_score",
}


def with_scorer(metric: Any) -> Any:
    """scikit-learn's scorer for a name that only it knows, such as "f1"; else `metric` itself."""
    if not isinstance(metric, str) or is_known(metric):
        return metric
    from sklearn.metrics import get_scorer, get_scorer_names

    return get_scorer(metric) if metric in get_scorer_names() else metric


def positive_code(positive: Any, rows: Rows, classes: np.ndarray | None) -> int | None:
    """The class that was named or else, of two, the rarer one."""
    if positive is None:
        sizes = np.bincount(rows.y) if rows.n_classes == 2 else None
        return None if sizes is None else int(sizes[1] <= sizes[0])
    if classes is None:
        raise InputError("A positive class is for classification. Leave it out, or set the task.")
    if (code := int(match_labels(np.array([positive], object), classes)[0])) < 0:
        raise unknown_name_error("positive class", positive, map(str, classes))
    return code


def get_metric(metric: Any, rows: Rows, classes: np.ndarray | None, positive: Any = None) -> Metric:
    task = CLASSIFICATION if rows.n_classes else "regression"
    code = positive_code(positive, rows, classes)
    if callable(metric):
        return _from_function(metric, task, rows, classes, code, positive is not None)
    found = metric_named(metric)
    if found.task != task:
        valid = [name for name, known in METRICS.items() if known.task == task]
        raise InputError(
            f"The metric {found.name!r} is for {found.task}, and this task is {task}. "
            f"Set the task, or choose from: {', '.join(valid)}."
        )
    if found.name == "mape" and not rows.y.all():
        raise InputError("MAPE divides by the target, which is 0 in some rows. Use mae instead.")
    if found.name == "r2" and not np.ptp(rows.y, axis=0).all():
        raise InputError(
            "R² is not defined for a constant target. Leave that one out, or use rmse."
        )
    if found.name == "average_precision":
        return replace(found, loss=partial(found.loss, positive=code))  # type: ignore[call-arg]
    return found


@dataclass(frozen=True)
class _FunctionLoss:
    function: Callable[..., Any]
    needs: str
    labels: np.ndarray | None  # by code, and one more for a class that training lacked
    column: int  # of two classes, the one whose margin or probability the function gets
    weighs: bool
    sign: int = 1

    def __call__(self, y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
        truth = _flat(y) if self.labels is None else self.labels[y]
        more = {"sample_weight": weights} if self.weighs else {}
        values = [float(self.function(truth, self._shown(fit), **more)) for fit in scores]
        return self.sign * np.array(values)

    def _shown(self, fit: np.ndarray) -> np.ndarray:
        if self.labels is None:
            return _flat(fit.T)
        if self.needs == LABELS:
            return self.labels[predict_codes(fit)]
        both = np.vstack([-fit, fit]) if len(fit) == 1 else fit
        return both[self.column] if len(both) == 2 else both.T


def _flat(columns: np.ndarray) -> np.ndarray:
    return columns[:, 0] if columns.shape[1] == 1 else columns


def _from_function(
    given: Any, task: str, rows: Rows, classes: np.ndarray | None, code: int | None, named: bool
) -> Metric:
    """A scorer knows its direction. That of a function is found by trying it."""
    function, needs, is_score = given, None, None
    if hasattr(given, "_score_func"):  # scikit-learn has no public way into a scorer
        function, is_score = partial(given._score_func, **given._kwargs), given._sign > 0
        needs = np.ravel(given._response_method)[0]
    bare = getattr(function, "func", function)
    name = getattr(bare, "__name__", type(bare).__name__)
    parameters, column, labels = inspect.signature(function).parameters, 1, None
    needs = LABELS if classes is None else needs or _needs(name, bare, list(parameters)[1:2])
    if classes is not None:
        usual = {key: parameter.default for key, parameter in parameters.items()}
        own, labels, more = classes.tolist(), np.append(classes, _other_label(classes)), {}
        if len(own) == 2 and "pos_label" in usual and code is not None:
            kept = not named and usual["pos_label"] in own
            column = own.index(usual["pos_label"]) if kept else code
            more["pos_label"] = own[column]
        if needs != LABELS and usual.get("labels", ...) is None:
            more["labels"] = classes
        if len(own) > 2 and usual.get("multi_class") == "raise":
            more["multi_class"] = "ovr"
        if len(own) > 2 and needs == MARGINS and "pred_decision" not in usual:
            needs = PROBABILITIES  # such functions want the classes' scores to sum to 1
        function = partial(function, **more)
    weighs = rows.weights is not None and "sample_weight" in parameters
    loss = _FunctionLoss(function, needs, labels, column, weighs)
    good = rows.targets()
    if needs == PROBABILITIES:
        good = 0.9 * np.eye(rows.n_classes)[:, rows.y] + 0.1 / rows.n_classes
    tried = np.array([good, good[:, np.random.default_rng(0).permutation(len(rows))]])
    try:
        right, shuffled = loss(rows.y, tried, np.asarray(rows.weights))
    except Exception as error:
        raise InputError(
            f"The metric {name} failed on (y_true, y_pred): {error}. Pass a function of those two "
            "that returns a number. Name the second y_proba to get probabilities."
        ) from error
    is_score = bool(right > shuffled if is_score is None else is_score)
    loss, origin = replace(loss, sign=-1 if is_score else 1), 0 if is_score else None
    return Metric(name, task, loss, name, origin, None, True, needs == PROBABILITIES, own=True)


def _needs(name: str, function: Any, second: list[str]) -> str:
    called = getattr(getattr(function, "__code__", None), "co_names", ())
    signs = {name, *second, *(word for word in called if "_" in word)}
    return next((kind for kind, words in _NEEDS.items() if signs & set(words.split())), LABELS)


def _other_label(classes: np.ndarray) -> Any:
    """What a user's metric sees for a test row whose class the training rows lack."""
    if classes.dtype.kind in "fiu":
        return classes.max().item() + 1
    return "(unknown)" if classes.dtype.kind in "UO" else classes[:0]
