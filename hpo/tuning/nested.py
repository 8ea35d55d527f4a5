"""Nested validation: the whole tuning procedure again, inside each outer fold."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hpo.core.errors import InputError
from hpo.core.folds import Folds
from hpo.data.dataset import Dataset
from hpo.results.facts import NestedFacts
from hpo.results.result import Result
from hpo.validation.objective import CrossValidation
from hpo.validation.planning import make_plan
from hpo.validation.splits import make_dataset_folds


def make_outer_folds(objective: CrossValidation, n_folds: int) -> Folds:
    """Return the outer folds, and refuse now whatever a run inside one of them would refuse."""
    options = objective.options
    dataset = objective.dataset
    if isinstance(options.cv, list | tuple):
        raise InputError("Listed folds cannot be nested. Give cv as a number or a splitter.")
    seed = (options.seed + 1) % 2**32  # The outer folds must differ from those of the search.
    folds = make_dataset_folds(
        dataset, replace(options, cv_repeats=1), objective.rows.y, n_folds, seed
    )
    for fold in range(len(folds)):
        try:
            make_plan(dataset.take(folds.get_train(fold)), options)
        except InputError as error:
            raise InputError(
                f"Inside outer fold {fold + 1} of nested validation: {error}"
            ) from None
    return folds


def run_nested_validation(
    objective: CrossValidation,
    outer_folds: Folds,
    tune_and_test: Callable[[Dataset, Dataset], Result],
    announce: Callable[[str], None],
) -> NestedFacts:
    """Tune on each outer fold's training rows, and summarise the losses on its held-out rows."""
    dataset = objective.dataset
    values = []
    for fold, held_out in enumerate(outer_folds.tests):
        announce(f"Nested validation: fold {fold + 1} of {len(outer_folds)}")
        result = tune_and_test(dataset.take(outer_folds.get_train(fold)), dataset.take(held_out))
        if result.status == "interrupted":
            raise KeyboardInterrupt
        assert result.test is not None
        values.append(result.test["value"])
    losses = np.array(values, float)
    mean = float(np.nanmean(losses))
    return {
        "values": losses.tolist(),
        "value": mean,
        "score": objective.metric.quote(mean),
        "std": float(np.nanstd(losses, ddof=1)),
    }
