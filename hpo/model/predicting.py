"""Predictions for a whole source, a block at a time, so that memory stays small."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from hpo.core.errors import InputError
from hpo.core.words import format_list
from hpo.data.dataset import target_names
from hpo.data.formats.raw import ReadOptions
from hpo.data.images.features import BlankImageError
from hpo.data.reading.new_rows import NewRows
from hpo.data.reading.sources import Source, read_new
from hpo.data.schema import Schema
from hpo.model.model import Model
from hpo.model.threshold import Threshold


class Prediction:
    """One pass over a source. `interval` is a level, such as 0.9."""

    def __init__(
        self,
        model: Model,
        proba: bool = False,
        interval: float | None = None,
        threshold: Threshold | None = None,
    ) -> None:
        if proba and model.classes is None:
            raise InputError("A regression model has no probabilities. Use --interval 0.9.")
        if interval is not None and model.classes is not None:
            raise InputError("A classifier has no intervals. Use --proba.")
        if interval is not None and not 0 < interval < 1:
            raise InputError(f"--interval is {interval:g}. Give a level such as 0.9.")
        self.model, self.proba = model, proba
        self._deciding = threshold or (lambda scores: scores)
        self.margin = None if interval is None else model.margin(interval)
        self.rows = 0
        self.notes: list[str] = []
        self.unseen: Counter[str] = Counter()  # cells with a new category, by column
        self._seen, self._labelled = np.zeros(2, int), 0

    def familiar(self) -> list[str]:
        """A warning against reading scores on training rows as a test."""
        found, checked = self._seen.tolist()
        if not found:
            return []
        sample = f"a sample of {checked:,}" if checked < self._labelled else f"the {checked:,}"
        return [
            f"The model was trained on {found:,} of {sample} rows, or on rows equal to them. "
            "Scores on such rows are no test of it."
        ]

    def frames(
        self,
        source: Source,
        options: ReadOptions,
        labelled: Callable[[np.ndarray, np.ndarray], None],
    ) -> Iterator[pd.DataFrame]:
        """A row for each row or image, in order. `labelled` gets scores and any true targets."""
        encoder = self.model.encoder
        if "forecast" in self.model.layout:
            yield self._forecast(source, options, labelled)
            return
        for block in read_new(source, encoder, self.model.layout, options):
            scores = self._scores(block)
            if isinstance(encoder, Schema) and not self.rows:
                self.notes += other_units(self.model, block.X[:1000])
            self.rows += len(scores)
            self.notes += block.notes
            if isinstance(encoder, Schema):
                self.unseen.update(encoder.unseen(block.X))
            if block.y is not None:
                labelled(self._deciding(scores), block.y)
            yield self._frame(scores, block)

    def _forecast(
        self, source: Source, options: ReadOptions, labelled: Callable[..., None]
    ) -> pd.DataFrame:
        from hpo.model.forecasting import forecast_file

        found = forecast_file(self.model, source, options)
        self.rows, self.notes = int(np.isfinite(found.predicted).sum()), found.notes
        if (both := np.isfinite(found.true + found.predicted)).any():
            labelled(found.predicted[both, None], found.true[both])
            self.unseen.update(self.model.encoder.unseen(found.features))
            self._count_seen(self.model.encoder.encode(found.features))
        return found.frame(self.margin)

    def _count_seen(self, matrix: np.ndarray) -> None:
        self._labelled += len(matrix)
        if self.model.seen:
            self._seen += self.model.seen.among(matrix)

    def _scores(self, block: NewRows) -> np.ndarray:
        try:
            matrix = self.model.encoder.encode(block.X)
            if block.y is not None:
                self._count_seen(matrix)
            return self.model.encoded_scores(matrix)
        except BlankImageError as error:
            raise BlankImageError([self.rows + index for index in error.indices]) from None
        except InputError as error:
            if not self.rows:
                raise
            raise InputError(f"Counting on from row {self.rows:,}: {error}") from None

    def _frame(self, scores: np.ndarray, block: NewRows) -> pd.DataFrame:
        model = self.model
        columns: dict[str, Any] = {} if block.files is None else {"file": block.files}
        if model.classes is None:
            columns |= self._by_target("prediction", scores)
        else:
            columns["prediction"] = model.predictions(self._deciding(scores))
        if self.proba and model.classes is not None and model.calibration:
            names = [f"probability_{label}" for label in model.classes]
            columns |= dict(zip(names, model.calibration(scores).T, strict=True))
        if self.margin is not None:
            columns |= self._by_target("lower", scores - self.margin)
            columns |= self._by_target("upper", scores + self.margin)
        return pd.DataFrame(columns)

    def _by_target(self, name: str, values: np.ndarray) -> dict[str, np.ndarray]:
        if values.shape[1] == 1:
            return {name: values[:, 0]}
        targets = target_names(self.model.layout, self.model.target, values.shape[1])
        return {f"{name}_{own}": column for own, column in zip(targets, values.T, strict=True)}


def other_units(model: Model, X: Any) -> list[str]:
    """Name the columns in which most rows lie over 20 training spreads from the training centre."""
    transform = model.transform.preprocessing
    if not transform.scale.size:
        return []
    numbers = model.encoder.encode(X)[:, transform.numeric]
    far = (np.abs(numbers - transform.shift) > 20 * transform.scale).sum(axis=0)
    names = [model.features[j] for j in transform.numeric[2 * far > np.isfinite(numbers).sum(0)]]
    if not names:
        return []
    return [f"Most values of {format_list(names)} are far from those in training. Check the units."]
