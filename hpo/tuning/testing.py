"""The one look at the test rows: the tuned model beside a constant guess and an untuned model."""

from dataclasses import replace
from typing import Any

import numpy as np

from hpo.assessment.held_out import HeldOut
from hpo.assessment.intervals import interval
from hpo.core.errors import InputError
from hpo.data.copies import equal_rows
from hpo.data.dataset import Dataset
from hpo.data.forecast.lags import Lags
from hpo.families.family import Family
from hpo.model.fitting import fit
from hpo.model.model import Model
from hpo.results.predictions import in_levels
from hpo.search.workers import Workers
from hpo.tuning.refit import refit, untuned_params
from hpo.validation.metrics import METRICS
from hpo.validation.objective import CrossValidation


def scored(model: Model, test: Dataset) -> HeldOut:
    return in_levels(HeldOut.of(model, model.scores(test.X), test.y, test.sample_weight), test)


def naive_forecasts(test: Dataset, held_out: HeldOut) -> dict[str, HeldOut]:
    assert test.last_observed is not None
    design = Lags.from_json(test.layout["forecast"])
    changes = {"persistence": np.zeros(len(test))}
    changes |= {f"seasonal naive ({s})": test.X[design.seasonal(s)] for s in design.seasons}
    return {
        name: replace(
            held_out, scores=(test.last_observed + np.asarray(change))[None, held_out.rows]
        )
        for name, change in changes.items()
    }


def untuned_on_test(
    objective: CrossValidation, family: Family, test: Dataset, workers: Workers
) -> dict[str, Any] | None:
    """`family` holds the user's options, and none of an optimizer's choices."""
    family = replace(family, labels=objective.family.labels)
    try:
        try:
            plain = objective.using(family.for_baseline())
        except InputError:  # its usual solver has no room
            plain = objective.using(family)
        parts, metric = (plain, untuned_params(plain), workers), objective.metric
        model = refit(*parts)[0] if metric.probabilities else fit(*parts)
        return scored(model, test).summary(metric)
    except ValueError:  # a foreign estimator's defaults need not suit the data
        return None


def report_on_test(
    objective: CrossValidation, test: Dataset, model: Model, held_out: HeldOut, validation: HeldOut
) -> dict[str, Any]:
    metric, rows, groups = objective.metric, objective.rows, (test.groups, objective.dataset.groups)
    if test.groups is None and objective.options.ordered:  # errors near in time are alike
        stretch = round(len(test) ** 0.55)
        groups = np.arange(len(test)) // stretch, np.arange(len(rows)) // stretch
    beside = groups[0], validation, groups[1]
    usual = METRICS["error" if rows.n_classes else "rmse"]
    report: dict[str, Any] = {}
    report["interval"] = interval(held_out, metric, *beside)
    own = report["interval"] if metric is usual else interval(held_out, usual, *beside)
    report[f"{usual.key}_interval"] = own
    guess = replace(held_out, scores=rows.constant_scores(len(held_out.rows)))
    if metric.probabilities:
        constant = rows.constant_scores(len(validation.rows))
        guess = replace(guess, calibration=objective.validator.scorer.calibration(constant))
    report["baseline"] = guess.summary(metric)
    if rows.n_classes:
        report["unknown_labels"] = int((held_out.truth == rows.n_classes).sum())
    elif model.abs_residuals is not None and len(model.abs_residuals) >= 9:
        report["coverage_90"] = held_out.coverage(model.margin(0.9))
    if test.last_observed is not None:
        naive = {name: own.summary(metric) for name, own in naive_forecasts(test, held_out).items()}
        return report | {"baseline": naive["persistence"], "naive": naive}
    twins = _twins(objective, test)[held_out.rows]
    report["twins"] = int(twins.sum())
    if twins.any() and held_out.weights[~twins].any():
        report["without_twins"] = held_out.take(~twins).summary(metric)
    return report


def _twins(objective: CrossValidation, test: Dataset) -> np.ndarray:
    """Which test rows have exactly the features of a training row."""
    train, encoder = objective.rows.X, objective.validator.pipeline.encoder
    ids = equal_rows(np.concatenate([train, encoder.encode(test.X)]))
    return ids[len(train) :] <= ids[: len(train)].max()
