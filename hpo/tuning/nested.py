"""Nested validation: the whole tuning procedure again, inside each outer fold."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from hpo.core.errors import InputError
from hpo.core.folds import Folds
from hpo.data.dataset import Dataset
from hpo.results.result import Result
from hpo.validation.dependence import folds_of
from hpo.validation.objective import CrossValidation


def outer_folds(objective: CrossValidation, count: int) -> Folds:
    options, rows = objective.options, objective.rows
    if isinstance(options.cv, list | tuple):
        raise InputError("Listed folds cannot be nested. Give cv as a number or a splitter.")
    once, seed = replace(options, cv_repeats=1), (options.seed + 1) % 2**32
    outer = folds_of(objective.dataset, once, rows.y, count, seed)
    for fold in range(len(outer)):  # what an inner run would refuse is refused before the search
        try:
            CrossValidation.of(objective.dataset.take(outer.train(fold)), options)
        except InputError as error:
            raise InputError(
                f"Inside outer fold {fold + 1} of nested validation: {error}"
            ) from None
    return outer


def nested_facts(
    objective: CrossValidation,
    outer: Folds,
    procedure: Callable[[Dataset, Dataset], Result],
    announce: Callable[[str], None],
) -> dict[str, Any]:
    """`procedure` tunes on its first rows, and tests on its second."""
    dataset, values = objective.dataset, []
    for fold, held_out in enumerate(outer.tests):
        announce(f"Nested validation: fold {fold + 1} of {len(outer)}")
        inner = procedure(dataset.take(outer.train(fold)), dataset.take(held_out))
        if inner.status == "interrupted":
            raise KeyboardInterrupt
        values.append(inner.facts["test"]["value"])
    losses = np.array(values, float)
    mean, spread = float(np.nanmean(losses)), float(np.nanstd(losses, ddof=1))
    return {"values": losses, "value": mean, "score": objective.metric.quote(mean), "std": spread}
