"""The identities of options, data and objectives, for tune, compare and minimize alike."""

from typing import Any

import numpy as np
import pandas as pd

from hpo.core.describing import digest
from hpo.core.options.interface import spell_option
from hpo.data.dataset import Dataset, is_images
from hpo.search.identity import Identity
from hpo.search.objective import Objective, is_maximized
from hpo.validation.objective import CrossValidation
from hpo.validation.options import Options
from hpo.validation.pipeline import Pipeline


def identify_options(options: Options, *ignored: str) -> Identity:
    """Identify the options. The memory may change, since a journal keeps the solver."""
    ignored = ("seed", "memory", *ignored)
    settings = {name: value for name, value in options.to_dict().items() if name not in ignored}
    settings["ordered"] = bool(options.ordered)
    settings["the metric's code"] = _digest_outer_code(options.metric)
    return Identity(settings, Options.defaults() | {"ordered": False})


def identify_objective(objective: Objective) -> Identity:
    """Return the identity of a user's function, or of a cross-validation's rows and options."""
    if not isinstance(objective, CrossValidation):
        function = getattr(objective, "function", objective)
        code = _digest_outer_code(function)
        settings = {"objective": function, "space": objective.space, "the objective's code": code}
        direction = "maximize" if is_maximized(objective) else "minimize"
        return Identity(settings | {"direction": direction}, {"direction": "minimize"})

    validation = objective.plan.validation
    dataset, pipeline = _get_given_rows(objective)
    rows = pipeline.rows
    labels = np.asarray(pipeline.labels).tolist()
    names = repr((pipeline.encoder.names, labels)).encode()
    targets = [np.ascontiguousarray(array) for array in (rows.y, rows.weights) if array is not None]
    scorer = objective.validator.scorer
    scoring = {
        "pooling of small folds": scorer.pools_small_folds,
        "ranking of a rare class": scorer.ranks_rare_class,
    }
    return (
        _identify_rows("data", dataset, rows.X, before=[names], after=targets)
        | Identity({"folds": validation.all_folds.compute_digest()})
        | _identify_forecast(objective.dataset)
        | Identity(scoring, dict.fromkeys(scoring, False), _advise_on_splits(objective.dataset))
        | identify_options(objective.options, "cv")
    )


def identify_test_rows(objective: CrossValidation, test: Dataset) -> Identity:
    """Return the identity of the rows that are scored after the search."""
    test = test.with_target_form(0)
    matrix = _get_given_rows(objective)[1].encoder.encode(test.X)
    labels = repr(test.y.tolist()).encode()
    return _identify_rows("test rows", test, matrix, before=[], after=[labels])


def identify_dataset(dataset: Dataset) -> Identity:
    """Return the identity of rows before they are split or encoded, as a study needs it."""
    dataset = dataset.with_target_form(0)
    has_images = is_images(dataset.X)
    contents = _read_images(dataset) if has_images else []
    tables = (None if has_images else dataset.X, dataset.y, dataset.groups, dataset.sample_weight)
    for table in tables:
        hashes = []
        if table is not None:
            hashes = pd.util.hash_pandas_object(pd.DataFrame(table), index=False)
        contents.append(np.asarray(hashes).tobytes() + b"|")
    settings = {"data": digest(contents), "task": dataset.task}
    return _identify_forecast(dataset) | Identity(settings, advice=_advise_on_splits(dataset))


def _get_given_rows(objective: CrossValidation) -> tuple[Dataset, Pipeline]:
    """Return the rows in the target's first form, since the choice of another follows from them."""
    if not objective.plan.target_form:
        return objective.dataset, objective.plan.validation.pipeline
    dataset = objective.dataset.with_target_form(0)
    return dataset, Pipeline.from_dataset(dataset, objective.options)


def _identify_rows(
    name: str, dataset: Dataset, matrix: np.ndarray, before: list[Any], after: list[Any]
) -> Identity:
    """Digest the encoded rows `matrix`, between other contents.

    The features of images and a forecast's calendar are computed, and their last digits depend on
    the processor. So the images themselves are digested, and a forecast in single precision.
    """
    exact_digest = digest([*before, np.ascontiguousarray(matrix), *after])
    if is_images(dataset.X):
        portable: list[Any] = _read_images(dataset)
    elif dataset.is_forecast:
        portable = [np.ascontiguousarray(matrix, np.float32)]
    else:
        return Identity({name: exact_digest})
    return Identity(
        {name: digest([*before, *portable, *after])}, earlier_digests={name: exact_digest}
    )


def _read_images(dataset: Dataset) -> list[bytes]:
    images: Any = dataset.X
    return [
        image.read_bytes() if hasattr(image, "__fspath__") else np.asarray(image).tobytes()
        for image in images
    ]


def _identify_forecast(dataset: Dataset) -> Identity:
    design = dataset.forecast_design
    if design is None:
        return Identity({})
    advice = ""
    if design.past:
        advice = (
            " If it took the other columns as known in advance, name them with "
            f"{spell_option('known')}."
        )
    return Identity({"lags": design.lags, "horizon": design.horizon}, advice=advice)


def _advise_on_splits(dataset: Dataset) -> str:
    """Return how to go on with a stored run that split rows otherwise."""
    remedies = []
    if dataset.may_infer_groups and dataset.groups is not None:
        remedies.append(spell_option("groups", False))
    if dataset.has_time_order:
        remedies.append(spell_option("ordered", False))
    if not remedies:
        return ""
    options = " and ".join(remedies)
    return f" If it took the rows to be independent, as hpo 0.1 did, add {options}."


def _digest_outer_code(function: object) -> str | None:
    """Digest a function's own code, which is all that a journal of format 1 knows of it."""
    code = getattr(getattr(function, "func", function), "__code__", None)
    if code is None:
        return None
    constants = [value for value in code.co_consts if isinstance(value, str | int | float)]
    return digest([repr((code.co_code, code.co_names, constants)).encode()], 8)
