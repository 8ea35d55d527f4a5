"""The task that the user's other options imply, which settles what whole numbers mean."""

from collections.abc import Mapping
from typing import Any

from hpo.data.labels import CLASSIFICATION, REGRESSION
from hpo.families import FAMILIES
from hpo.validation.chosen_metric import resolve_scorer_name
from hpo.validation.metrics import get_builtin_metric, is_builtin_metric


def find_implied_task(options: Mapping[str, Any]) -> str | None:
    """Return the one task that these options are for, or None if they suit both."""
    metric = options.get("metric")
    if is_builtin_metric(metric):
        return get_builtin_metric(metric).task
    if isinstance(metric, str) and callable(scorer := resolve_scorer_name(metric)):
        # A scorer does not state its task, but scikit-learn keeps the metrics of each apart.
        is_for_regression = scorer._score_func.__module__.endswith("regression")
        return REGRESSION if is_for_regression else CLASSIFICATION
    if options.get("estimator") is not None:
        from sklearn.base import is_classifier, is_regressor

        if is_classifier(options["estimator"]):
            return CLASSIFICATION
        if is_regressor(options["estimator"]):
            return REGRESSION
    model = str(options.get("model"))
    if (
        any(options.get(name) is not None for name in ("positive", "multiclass"))
        or options.get("class_weight") not in (None, "auto", "none")
        or (model in FAMILIES and not FAMILIES[model].supports_regression)
    ):
        return CLASSIFICATION
    return REGRESSION if options.get("robust") else None
