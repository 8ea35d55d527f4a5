"""A tuned model's predictions for its training and test rows, and the scores that papers quote."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from hpo.assessment.held_out import HeldOut
from hpo.assessment.quoted import quoted_scores
from hpo.data.dataset import Dataset
from hpo.model.model import Model
from hpo.validation.objective import CrossValidation


@dataclass(frozen=True)
class Predictions:
    """The training rows are predicted only when they are asked for: it costs half a fit."""

    objective: CrossValidation
    model: Model
    test: tuple[Dataset, HeldOut] | None

    @cached_property
    def _parts(self) -> dict[str, tuple[Dataset, HeldOut]]:
        """From the rows as they are encoded already, which for images is most of the work."""
        rows = self.objective.validator.pipeline_at(self.model.params).rows
        train, scores = self.objective.dataset, self.model.encoded_scores(rows.X).T
        weights = np.ones(len(train)) if train.sample_weight is None else train.sample_weight
        own = in_levels(HeldOut(rows.y, scores, weights, np.arange(len(train))), train)
        return {"train": (train, own)} | ({"test": self.test} if self.test else {})

    def scores(self) -> dict[str, dict[str, float]]:
        return {
            split: {"rows": len(held_out.rows)} | quoted_scores(held_out, rows.task)
            for split, (rows, held_out) in self._parts.items()
        }

    def frame(self) -> pd.DataFrame:
        """predictions.csv: docs/formats.md describes it."""
        frames = [self._frame(split, *part) for split, part in self._parts.items()]
        return pd.concat(frames, ignore_index=True)

    def _frame(self, split: str, rows: Dataset, held_out: HeldOut) -> pd.DataFrame:
        own, predicted = held_out.rows, self.model.predictions(held_out.scores.T)
        columns = {"row": 1 + (own if rows.numbers is None else rows.numbers[own]), "split": split}
        for kind, value in {"true": rows.levels[own], "prediction": predicted}.items():
            single = value.size == len(own)
            names = [kind] if single else [f"{kind}_{name}" for name in rows.targets]
            columns |= dict(zip(names, value.reshape(len(own), -1).T, strict=True))
        if rows.last_observed is not None and rows.timeline:
            columns["time"] = rows.timeline.dates[own]
        return pd.DataFrame(columns)


def in_levels(held_out: HeldOut, rows: Dataset) -> HeldOut:
    """A forecast is fitted to changes, and judged in the target's own values."""
    if rows.last_observed is None:
        return held_out
    last_observed = rows.last_observed[held_out.rows]
    return replace(
        held_out,
        truth=held_out.truth + last_observed[:, None],
        scores=held_out.scores + last_observed,
    )
