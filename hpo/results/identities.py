"""The identities of options, data and objectives, for tune, compare and minimize alike."""

from typing import Any

import numpy as np
import pandas as pd

from hpo.core.describing import digest
from hpo.data.dataset import Dataset, is_images
from hpo.search.identity import Identity
from hpo.validation.dependence import resuming_advice
from hpo.validation.objective import CrossValidation
from hpo.validation.options import Options


def of_options(options: Options, *without: str) -> Identity:
    """The memory budget may change, since a journal keeps the plan."""
    chosen = {k: v for k, v in options.flat().items() if k not in ("seed", "memory", *without)}
    code = {"the metric's code": _code_digest(options.metric)}
    chosen["ordered"] = bool(options.ordered)
    return Identity(chosen | code, Options.defaults() | {"ordered": False})


def of_objective(objective: Any) -> Identity:
    if not isinstance(objective, CrossValidation):
        function = getattr(objective, "function", objective)
        code = {"the objective's code": _code_digest(function)}
        return Identity({"objective": function, "space": objective.space} | code)
    pipeline, rows = objective.validator.pipeline, objective.rows
    names = repr((pipeline.encoder.names, np.asarray(pipeline.labels).tolist())).encode()
    arrays = [np.ascontiguousarray(a) for a in (rows.X, rows.y, rows.weights) if a is not None]
    data = Identity(
        {"data": digest([names, *arrays]), "folds": objective.validator.all_folds.digest()}
    )
    data |= Identity({}, advice=resuming_advice(objective.dataset))
    scorer = objective.validator.scorer
    scoring = {"pooling of small folds": scorer.small_folds, "ranking of a rare class": scorer.rare}
    return (
        data
        | _of_forecast(objective.dataset)
        | Identity(scoring, dict.fromkeys(scoring, False))
        | of_options(objective.options, "cv")
    )


def of_test_rows(objective: CrossValidation, test: Dataset) -> Identity:
    matrix = objective.validator.pipeline.encoder.encode(test.X)
    return Identity({"test rows": digest([matrix.tobytes(), repr(test.y.tolist()).encode()])})


def of_dataset(dataset: Dataset) -> Identity:
    """Before it is split or encoded, which a study does anew for each run."""
    images = dataset.X if is_images(dataset.X) else None
    parts = [
        image.read_bytes() if hasattr(image, "__fspath__") else np.asarray(image).tobytes()
        for image in (() if images is None else images)
    ]
    features = dataset.X if images is None else None
    for table in (features, dataset.y, dataset.groups, dataset.sample_weight):
        rows = [] if table is None else pd.util.hash_pandas_object(pd.DataFrame(table), index=False)
        parts.append(np.asarray(rows).tobytes() + b"|")
    found = Identity({"data": digest(parts), "task": dataset.task}, advice=resuming_advice(dataset))
    return found | _of_forecast(dataset)


def _of_forecast(dataset: Dataset) -> Identity:
    design = dataset.layout.get("forecast", {})
    return Identity({name: design.get(name) for name in ("lags", "horizon")})


def _code_digest(function: Any) -> str | None:
    """Of its outermost code, which is all that a journal of format 1 knows of it."""
    code = getattr(getattr(function, "func", function), "__code__", None)
    if code is None:
        return None
    constants = [value for value in code.co_consts if isinstance(value, str | int | float)]
    return digest([repr((code.co_code, code.co_names, constants)).encode()], 8)
