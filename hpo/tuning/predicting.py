"""Predictions for a whole source, a block at a time, so that memory stays small."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from hpo.data.columns import listed
from hpo.data.images.features import BlankImageError
from hpo.data.load import ReadOptions
from hpo.data.schema import Schema
from hpo.errors import InputError
from hpo.lssvm.rows import decide
from hpo.tuning.assessment import KEYS, Answers
from hpo.tuning.model import Model
from hpo.tuning.sources import Block, Source, read_new
from hpo.validation.metrics import METRICS


@dataclass(frozen=True)
class Extras:
    """The columns beside "prediction". `interval` is a level, such as 0.9."""

    proba: bool = False
    interval: float | None = None


class Prediction:
    """One pass over a source. The counts and `scores()` cover what `frames` has given so far."""

    def __init__(self, model: Model, extras: Extras) -> None:
        if extras.proba and model.classes is None:
            raise InputError("A regression model has no probabilities. Use --interval 0.9.")
        if extras.interval is not None and model.classes is not None:
            raise InputError("A classifier has no intervals. Use --proba.")
        if extras.interval is not None and not 0 < extras.interval < 1:
            raise InputError(f"--interval is {extras.interval:g}. Give a level such as 0.9.")
        self.model, self.extras = model, extras
        self.margin = None if extras.interval is None else model.margin(extras.interval)
        self.rows = 0
        self.notes: list[str] = []
        self.unseen: Counter[str] = Counter()  # cells with a new category, by column
        self._answers: list[Answers] = []
        # With a score for each class, only the decisions are kept.
        self._many = model.classes is not None and len(model.classes) > 2

    def frames(self, source: Source, options: ReadOptions) -> Iterator[pd.DataFrame]:
        """A row for each row or image of `source`, in its order."""
        encoder = self.model.encoder
        for block in read_new(source, encoder, self.model.layout, options):
            scores = self._scores(block)
            if isinstance(encoder, Schema) and not self.rows:
                self.notes += _other_units(self.model, block.X[:1000])
            self.rows += len(scores)
            self.notes += block.notes
            if isinstance(encoder, Schema):
                self.unseen.update(encoder.unseen(block.X))
            if block.y is not None:
                self._keep(scores, block.y)
            yield self._frame(scores, block)

    def scores(self) -> dict[str, Any] | None:
        """The usual scores on the rows that have a target, named as in result.json."""
        if not self._answers:
            return None
        parts, classes = self._answers, self.model.classes
        truth = np.concatenate([part.truth for part in parts])
        scores = np.concatenate([part.scores for part in parts], axis=1)
        found: dict[str, Any] = {"rows": len(truth)}
        if classes is not None:
            found["unknown_labels"] = int((truth == len(classes)).sum())
        elif self.margin is not None:
            found["coverage"] = float((np.abs(truth - scores.T) <= self.margin).mean())
        weights: np.ndarray = np.ones(len(truth))
        if classes is not None and self._many:  # each cell of the confusion matrix, weighted
            cells, weights = np.unique(truth * len(classes) + scores[0], return_counts=True)
            truth, decided = np.divmod(cells, len(classes))
            scores = np.arange(len(classes))[:, None] == decided
        answers = Answers(truth, scores, weights, np.arange(len(truth)))
        metrics = [METRICS[name] for name in KEYS if not (self._many and name == "auc")]
        usual = [metric for metric in metrics if metric.task == self.model.task]
        return found | {KEYS[m.name]: m.quote(answers.loss(m)) for m in usual}

    def _scores(self, block: Block) -> np.ndarray:
        try:
            return self.model.scores(block.X)
        except BlankImageError as error:
            raise BlankImageError([self.rows + index for index in error.indices]) from None
        except InputError as error:
            if not self.rows:
                raise
            raise InputError(f"Counting on from row {self.rows:,}: {error}") from None

    def _keep(self, scores: np.ndarray, y: np.ndarray) -> None:
        if self.model.classes is None and scores.shape[1] > 1:
            return  # a file has one target column, and this model several targets
        with suppress(InputError):  # raised where no row of the block has a label
            answers = Answers.of(self.model, scores, y)
            kept = decide(answers.scores)[None] if self._many else answers.scores
            self._answers.append(replace(answers, scores=kept))

    def _frame(self, scores: np.ndarray, block: Block) -> pd.DataFrame:
        model = self.model
        columns: dict[str, Any] = {} if block.files is None else {"file": block.files}
        if model.classes is None:
            columns |= _by_target("prediction", scores)
        else:
            columns["prediction"] = model.predictions(scores)
        if self.extras.proba and model.classes is not None and model.calibration:
            names = [f"probability_{label}" for label in model.classes]
            columns |= dict(zip(names, model.calibration(scores).T, strict=True))
        if self.margin is not None:
            columns |= _by_target("lower", scores - self.margin)
            columns |= _by_target("upper", scores + self.margin)
        return pd.DataFrame(columns)


def _other_units(model: Model, X: Any) -> list[str]:
    """Name the columns in which most rows lie over 20 training spreads from the training centre."""
    transform = model.transform
    if not transform.scale.size:
        return []
    numbers = model.encoder.encode(X)[:, transform.numeric]
    far = (np.abs(numbers - transform.shift) > 20 * transform.scale).sum(axis=0)
    names = [model.features[j] for j in transform.numeric[2 * far > np.isfinite(numbers).sum(0)]]
    if not names:
        return []
    return [f"Most values of {listed(names)} are far from those in training. Check the units."]


def _by_target(name: str, values: np.ndarray) -> dict[str, np.ndarray]:
    if values.shape[1] == 1:
        return {name: values[:, 0]}
    return {f"{name}_{j}": column for j, column in enumerate(values.T, 1)}
