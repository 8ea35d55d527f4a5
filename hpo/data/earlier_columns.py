"""A stored run goes on without the columns that its release left out."""

from dataclasses import replace

import pandas as pd

from hpo.core.method import DATES_AND_MANY_TEXTS
from hpo.core.words import format_list
from hpo.data.columns import DATE, TEXT
from hpo.data.dataset import Dataset
from hpo.data.dates import leave_out_dates
from hpo.data.schema import list_column_names

# Up to release 0.2.0, a column of more different texts than this was free text.
_EARLIER_MAX_CATEGORIES = 1_000


def restore_earlier_columns(dataset: Dataset, method: int) -> Dataset:
    """Return the rows as they were for a run that began with this version of the method."""
    X = dataset.X
    if method >= DATES_AND_MANY_TEXTS or dataset.is_forecast or not isinstance(X, pd.DataFrame):
        return dataset
    left_out = dict.fromkeys(dataset.layout.get("dates", {}), DATE)
    labels = dict(zip(list_column_names(X), X.columns, strict=True))
    for name, label in labels.items():
        if X[label].dtype == "category" and X[label].nunique() > _EARLIER_MAX_CATEGORIES:
            left_out[name] = TEXT
    if not 0 < len(left_out) < len(labels):
        return dataset
    layout = leave_out_dates(dataset.layout)
    layout["left_out"] = layout.get("left_out", {}) | left_out
    X = X.drop(columns=[labels[name] for name in left_out])
    return replace(dataset, X=X, layout=layout, date_parts={}).add_notes(
        f"Left out {format_list(list(left_out))}, as the release that began this run did. To use "
        "every column, start anew in another folder."
    )
