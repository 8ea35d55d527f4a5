"""The metric that the user chose: by name, as a function, or as a scikit-learn scorer."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from hpo.core.errors import InputError, build_unknown_name_error
from hpo.core.rows import Rows, predict_codes
from hpo.data.labels import CLASSIFICATION, REGRESSION, match_labels
from hpo.validation.metrics import (
    METRICS,
    Metric,
    average_precision,
    get_builtin_metric,
    is_builtin_metric,
)

# A function wants one of these responses as its second argument. The names are scikit-learn's.
LABELS = "predict"
MARGINS = "decision_function"
PROBABILITIES = "predict_proba"
# Which one shows in the name of its second parameter, or of a function that it calls.
_NAMES_BY_RESPONSE = {
    PROBABILITIES: "y_prob y_proba y_probs prob proba probs probas probabilities y_pred_proba "
    "log_loss d2_log_loss_score brier_score_loss d2_brier_score",
    MARGINS: "y_score y_scores scores probas_pred pred_decision roc_auc_score roc_curve hinge_loss "
    "average_precision_score precision_recall_curve top_k_accuracy_score",
}


def resolve_scorer_name(metric: Any) -> Any:
    """Return scikit-learn's scorer for a name that only it knows, such as "f1", or `metric`."""
    if not isinstance(metric, str) or is_builtin_metric(metric):
        return metric
    from sklearn.metrics import get_scorer, get_scorer_names

    return get_scorer(metric) if metric in get_scorer_names() else metric


def find_positive_code(positive: object, rows: Rows, classes: np.ndarray | None) -> int | None:
    """Return the code of the class that the user named or else, of two classes, the rarer one."""
    if positive is None:
        if rows.n_classes != 2:
            return None
        counts = np.bincount(rows.y)
        return int(counts[1] <= counts[0])
    if classes is None:
        raise InputError("A positive class is for classification. Leave it out, or set the task.")
    code = int(match_labels(np.array([positive], object), classes)[0])
    if code < 0:
        raise build_unknown_name_error("positive class", positive, map(str, classes))
    return code


def get_metric(
    metric: Any, rows: Rows, classes: np.ndarray | None, positive: object = None
) -> Metric:
    """Return the user's metric as a `Metric`, and refuse one that these rows do not define."""
    code = find_positive_code(positive, rows, classes)
    if callable(metric):
        return _wrap_function(metric, rows, classes, code, is_positive_named=positive is not None)

    task = CLASSIFICATION if rows.n_classes else REGRESSION
    built_in = get_builtin_metric(metric)
    if built_in.task != task:
        valid_names = [name for name, other in METRICS.items() if other.task == task]
        raise InputError(
            f"The metric {built_in.name!r} is for {built_in.task}, and this task is {task}. "
            f"Set the task, or choose from: {', '.join(valid_names)}."
        )
    if built_in.name == "mape" and not rows.y.all():
        raise InputError("MAPE divides by the target, which is 0 in some rows. Use mae instead.")
    if built_in.name == "r2" and not np.ptp(rows.y, axis=0).all():
        raise InputError(
            "R² is not defined for a constant target. Leave that one out, or use rmse."
        )
    if built_in.name == "average_precision":
        return replace(built_in, loss=partial(average_precision, positive=code))
    return built_in


@dataclass(frozen=True)
class _FunctionLoss:
    """A function of (y_true, y_pred) in the form of a `Metric`'s loss."""

    function: Callable[..., Any]
    response: str
    labels: np.ndarray | None  # The label of each code, and one more for a class not trained on.
    positive_column: int  # Of two classes, the function gets this one's margin or probability.
    takes_weights: bool
    sign: int = 1

    def __call__(self, y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
        y_true = _flatten_single_column(y) if self.labels is None else self.labels[y]
        keywords = {"sample_weight": weights} if self.takes_weights else {}
        values = [float(self.function(y_true, self._respond(fit), **keywords)) for fit in scores]
        return self.sign * np.array(values)

    def _respond(self, scores: np.ndarray) -> np.ndarray:
        """Turn one fit's scores, of shape (n_outputs, n_rows), into what the function wants."""
        if self.labels is None:
            return _flatten_single_column(scores.T)
        if self.response == LABELS:
            return self.labels[predict_codes(scores)]
        by_class = np.vstack([-scores, scores]) if len(scores) == 1 else scores
        return by_class[self.positive_column] if len(by_class) == 2 else by_class.T


def _flatten_single_column(columns: np.ndarray) -> np.ndarray:
    return columns[:, 0] if columns.shape[1] == 1 else columns


def _wrap_function(
    metric: Any,
    rows: Rows,
    classes: np.ndarray | None,
    positive: int | None,
    is_positive_named: bool,
) -> Metric:
    """Wrap a scorer, which knows its direction and its response, or a function, which is tried."""
    function = metric
    response = None
    greater_is_better = None
    if hasattr(metric, "_score_func"):  # scikit-learn has no public way into a scorer.
        function = partial(metric._score_func, **metric._kwargs)
        response = np.ravel(metric._response_method)[0]
        greater_is_better = metric._sign > 0
    bare_function = getattr(function, "func", function)
    name = getattr(bare_function, "__name__", type(bare_function).__name__)
    defaults = {key: p.default for key, p in inspect.signature(function).parameters.items()}

    takes_weights = rows.weights is not None and "sample_weight" in defaults
    loss = _FunctionLoss(function, LABELS, None, 1, takes_weights)
    if classes is not None:
        response = response or _guess_response(name, bare_function, list(defaults))
        loss = replace(loss, response=response)
        loss = _adapt_to_classes(loss, defaults, classes, positive, is_positive_named)

    perfect_value, shuffled_value = _try_out(loss, name, rows)
    if greater_is_better is None:
        greater_is_better = bool(perfect_value > shuffled_value)
    return Metric(
        name=name,
        task=CLASSIFICATION if rows.n_classes else REGRESSION,
        loss=replace(loss, sign=-1 if greater_is_better else 1),
        label=name,
        origin=0 if greater_is_better else None,
        by_class=True,
        probabilities=loss.response == PROBABILITIES,
        is_custom=True,
    )


def _adapt_to_classes(
    loss: _FunctionLoss,
    defaults: dict[str, Any],
    classes: np.ndarray,
    positive: int | None,
    is_positive_named: bool,
) -> _FunctionLoss:
    """Fill in the arguments that scikit-learn's metrics need in order to work on these classes."""
    labels = classes.tolist()
    keywords: dict[str, Any] = {}
    if len(labels) == 2 and "pos_label" in defaults and positive is not None:
        if not is_positive_named and defaults["pos_label"] in labels:
            positive = labels.index(defaults["pos_label"])
        keywords["pos_label"] = labels[positive]
        loss = replace(loss, positive_column=positive)
    if loss.response != LABELS and defaults.get("labels", ...) is None:
        keywords["labels"] = classes
    if len(labels) > 2 and defaults.get("multi_class") == "raise":
        keywords["multi_class"] = "ovr"
    if len(labels) > 2 and loss.response == MARGINS and "pred_decision" not in defaults:
        loss = replace(loss, response=PROBABILITIES)  # Such functions want scores that sum to 1.
    return replace(
        loss,
        function=partial(loss.function, **keywords),
        labels=np.append(classes, _make_unknown_label(classes)),
    )


def _try_out(loss: _FunctionLoss, name: str, rows: Rows) -> np.ndarray:
    """Return the function's values for nearly perfect predictions, and for shuffled ones."""
    perfect = rows.encode_targets()
    if loss.response == PROBABILITIES:
        perfect = 0.9 * np.eye(rows.n_classes)[:, rows.y] + 0.1 / rows.n_classes
    shuffled = perfect[:, np.random.default_rng(0).permutation(len(rows))]
    try:
        return loss(rows.y, np.array([perfect, shuffled]), np.asarray(rows.weights))
    except Exception as error:
        raise InputError(
            f"The metric {name} failed on (y_true, y_pred): {error}. Pass a function of those two "
            "that returns a number. Name the second y_proba to get probabilities."
        ) from error


def _guess_response(name: str, function: object, parameters: list[str]) -> str:
    called_names = getattr(getattr(function, "__code__", None), "co_names", ())
    clues = {name, *parameters[1:2], *(called for called in called_names if "_" in called)}
    for response, names in _NAMES_BY_RESPONSE.items():
        if clues & set(names.split()):
            return response
    return LABELS


def _make_unknown_label(classes: np.ndarray) -> Any:
    """Return what a user's metric sees for a test row whose class the training rows lack."""
    if classes.dtype.kind in "fiu":
        return classes.max().item() + 1
    return "(unknown)" if classes.dtype.kind in "UO" else classes[:0]
