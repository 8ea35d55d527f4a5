"""The forecasts that need no model, which a tuned one has to beat."""

from typing import cast

import numpy as np
import pandas as pd

from hpo.data.dataset import Dataset
from hpo.data.target_transform import SeriesTransform

PERSISTENCE = "persistence"
MEAN = "training mean"


def forecast_naively(rows: Dataset, train: Dataset) -> dict[str, np.ndarray]:
    """Return, by name, each naive forecast of `rows`, in the user's units.

    They repeat the last observed value, the value of a season before, or the mean of `train`.
    """
    design = rows.forecast_design
    assert design is not None
    transform = cast(SeriesTransform, rows.target_transform)
    forecasts = {PERSISTENCE: transform.last_observed}
    for season in design.seasons:
        feature = cast(pd.DataFrame, rows.X)[design.name_seasonal_feature(season)].to_numpy()
        forecasts[f"seasonal naive ({season})"] = transform.inverse_transform(feature)
    forecasts[MEAN] = np.full(len(rows), np.average(train.original_y, weights=train.sample_weight))
    return forecasts
