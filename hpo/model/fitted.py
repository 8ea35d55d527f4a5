"""The fitted state of a tuned model, and the predictions that follow from it.

Saving, updating, forecasting and exporting work on a `FittedModel`. The public `Model` extends it
with a method for each of those, so none of them has to import `Model`.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from hpo.core.errors import InputError
from hpo.core.rows import predict_codes, split_slice
from hpo.data.gap_codes import without_codes
from hpo.data.images.features import ImageFeatures
from hpo.data.labels import match_labels
from hpo.data.preprocess import FittedPipeline
from hpo.data.schema import Schema
from hpo.families.family import Predictor
from hpo.lssvm.incremental.state import IncrementalState
from hpo.model.seen_rows import SeenRows
from hpo.search.space import Params
from hpo.validation.calibration import Calibration


@dataclass(frozen=True, repr=False)
class FittedModel:
    """Everything that leads from raw columns or images to the original labels or units."""

    encoder: Schema | ImageFeatures
    transform: FittedPipeline
    predictor: Predictor
    params: Params
    target: str
    classes: np.ndarray | None = None
    calibration: Calibration | None = None
    abs_residuals: np.ndarray | None = None  # sorted out-of-fold |residuals|, a column a target
    layout: dict[str, Any] = field(default_factory=dict)
    seen: SeenRows | None = None  # None in a file of format 1
    growth: IncrementalState | None = None
    errors: np.ndarray | None = None  # the out-of-fold rows that were wrong, and all of them
    category_aliases: dict[str, list[str]] = field(default_factory=dict)  # of categories, by column
    positive: int | None = None  # the class that a threshold is about

    def __repr__(self) -> str:
        return (
            f"Model({self.task} of {self.target!r}, {len(self.features)} features, {self.params})"
        )

    @property
    def task(self) -> Literal["classification", "regression"]:
        return "regression" if self.classes is None else "classification"

    @property
    def features(self) -> tuple[str, ...]:
        """The input columns that prediction needs."""
        return self.encoder.names

    @property
    def kind(self) -> str:
        return getattr(self.predictor, "kind", "scikit-learn")

    def class_codes(self, y: np.ndarray) -> np.ndarray:
        """Each label's place in `classes`; negative for an unknown label or none."""
        classes: Any = self.classes
        if y.dtype.kind in "Mm" or y.dtype == np.float32:  # pandas would spell these otherwise
            classes, y = classes.astype(str), y.astype(str)
        return match_labels(y, classes)

    def scores(self, X: Any) -> np.ndarray:
        """The raw outputs, (rows, outputs). The other methods are views of these."""
        return self.encoded_scores(self.encoded(X))

    def encoded(self, X: Any) -> np.ndarray:
        matrix = self.encoder.encode(_as_rows(X) if isinstance(X, Mapping) else X)
        if isinstance(self.encoder, Schema) and (codes := self.layout.get("missing")):
            own = zip(matrix.T, self.features, strict=True)
            matrix = np.column_stack([without_codes(c, codes.get(name)) for c, name in own])
        return matrix

    def encoded_scores(self, matrix: np.ndarray) -> np.ndarray:
        width = matrix.shape[1] + self.transform.preprocessing.levels.shape[1]  # one-hot encoded
        blocks = list(split_slice(slice(0, len(matrix)), max(256, 2**21 // width)))
        if not blocks:
            raise InputError("There are no rows to predict. Pass at least one.")
        scores = np.concatenate([self.predictor.scores(self.transform(matrix[b])) for b in blocks])
        if not np.isfinite(scores).all():
            row = np.argwhere(~np.isfinite(scores))[0, 0] + 1
            raise InputError(f"Row {row} holds a number too large for the model. Correct it.")
        return scores

    def predict(self, X: Any) -> np.ndarray:
        self.refuse_forecast("predict")
        return self.predictions(self.scores(X))

    def refuse_forecast(self, action: str) -> None:
        if "forecast" in self.layout:
            raise InputError(
                f"This model forecasts from the past of {self.target!r}, which {action} does not "
                "take. Use hpo predict or model.forecast(X, y)."
            )

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        return _squeezed(scores) if self.classes is None else self.classes[predict_codes(scores.T)]

    def decision_function(self, X: Any) -> np.ndarray:
        self.refuse_forecast("decision_function")
        return _squeezed(self.scores(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """A column for each of `classes`."""
        if self.calibration is None:
            raise InputError("A regression model has no probabilities. Use predict_interval.")
        return self.calibration(self.scores(X))

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper bounds that hold the target for about `level` of new rows."""
        self.refuse_forecast("predict_interval")
        margin, scores = self.margin(level), self.scores(X)
        return _squeezed(scores - margin), _squeezed(scores + margin)

    def margin(self, level: float) -> np.ndarray:
        """Half the width of the conformal interval, for each target."""
        if self.abs_residuals is None:
            raise InputError("A classifier has no intervals. Use predict_proba.")
        count = len(self.abs_residuals)
        rank = math.ceil((count + 1) * level - 1e-9) if 0 < level < 1 else 0
        if not 0 < rank <= count:
            raise InputError(
                f"The level {level} is out of reach. With {count} validation rows, "
                f"give one above 0 and up to {math.floor(1e4 - 1e4 / (count + 1)) / 1e4}."
            )
        return self.abs_residuals[rank - 1]

    def on(self, device: str) -> Self:
        """This model, predicting on `device`."""
        if hasattr(self.predictor, "on"):
            return replace(self, predictor=self.predictor.on(device))
        if device != "cpu":
            raise InputError("This model predicts only on the CPU. Leave the device out.")
        return self


def _as_rows(given: Mapping[str, Any]) -> pd.DataFrame:
    """One row, or columns of equal length."""
    columns = {name: cell if np.ndim(cell) else [cell] for name, cell in given.items()}
    if len({len(column) for column in columns.values()}) > 1:
        raise InputError("The columns differ in length. Give each one value, or equally many.")
    return pd.DataFrame(columns)


def _squeezed(columns: np.ndarray) -> np.ndarray:
    return columns[:, 0] if columns.shape[1] == 1 else columns
