"""The test predictions of a study's runs: what a run stores, and the table of them all."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from hpo.assessment.held_out import HeldOut
from hpo.comparing.records import Outcome, StoredPredictions
from hpo.data.dataset import Dataset
from hpo.model.model import Model
from hpo.results.comparison_types import RunKey
from hpo.results.predictions import name_target_columns


def build_stored_predictions(
    model: Model, test: Dataset, held_out: HeldOut, naive: Mapping[str, HeldOut]
) -> StoredPredictions:
    """Return the predictions with their row numbers. The data set has all else about the rows."""
    return StoredPredictions(
        rows=_get_row_numbers(test)[held_out.rows].tolist(),
        values=model.predictions(held_out.scores.T).tolist(),
        naive={name: forecast.scores[0].tolist() for name, forecast in naive.items()},
    )


def tabulate_predictions(runs: Iterable[tuple[RunKey, Dataset, Outcome]]) -> pd.DataFrame:
    """Return the content of predictions.csv. Runs of release 0.2.0 and before have none."""
    frames = []
    naive_frames: dict[RunKey, pd.DataFrame] = {}
    for key, dataset, outcome in runs:
        stored = outcome.get("predictions")
        if stored is None:
            continue
        frames.append(_tabulate_run(key, dataset, stored["rows"], stored["values"]))
        for name, values in stored["naive"].items():
            naive_key = (key[0], name, 0)
            if naive_key not in naive_frames:
                naive_frames[naive_key] = _tabulate_run(naive_key, dataset, stored["rows"], values)
    frames += naive_frames.values()
    if not frames:
        return pd.DataFrame(columns=["dataset", "optimizer", "repeat", "row"])
    if len({tuple(frame.dtypes.items()) for frame in frames}) > 1:
        # Beside another data set's numbers or gaps, the class 1 would become 1.0.
        frames = [
            frame.astype(dict.fromkeys(frame.filter(regex="^(true|prediction)"), object))
            for frame in frames
        ]
    return pd.concat(frames, ignore_index=True)


def _tabulate_run(
    key: RunKey, dataset: Dataset, row_numbers: list[int], values: list[object]
) -> pd.DataFrame:
    rows = pd.Index(_get_row_numbers(dataset)).get_indexer(row_numbers)
    columns: dict[str, object] = dict(zip(("dataset", "optimizer", "repeat"), key, strict=True))
    columns["row"] = 1 + np.array(row_numbers)
    if dataset.is_forecast and dataset.timeline:
        columns["time"] = dataset.timeline.dates[rows]
    predicted = np.array(values, float if dataset.task == "regression" else dataset.y.dtype)
    for kind, table in {"true": dataset.original_y[rows], "prediction": predicted}.items():
        names = name_target_columns(kind, dataset.targets)
        columns.update(zip(names, table.reshape(len(rows), -1).T, strict=True))
    if dataset.sample_weight is not None:
        columns["weight"] = dataset.sample_weight[rows]
    return pd.DataFrame(columns)


def _get_row_numbers(dataset: Dataset) -> np.ndarray:
    return np.arange(len(dataset)) if dataset.numbers is None else dataset.numbers
