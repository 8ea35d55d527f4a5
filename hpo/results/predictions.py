"""A tuned model's predictions for its training and test rows, and the scores that papers quote."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from hpo.assessment.held_out import HeldOut
from hpo.assessment.quoted import compute_quoted_scores
from hpo.data.dataset import Dataset
from hpo.model.model import Model
from hpo.validation.objective import CrossValidation


@dataclass(frozen=True)
class Predictions:
    """A model's outputs on the training rows of `objective`, and on the test rows if there are any.

    The training rows are predicted only when they are asked for, since that costs half a fit.
    """

    objective: CrossValidation
    model: Model
    test: tuple[Dataset, HeldOut] | None

    @cached_property
    def _splits(self) -> dict[str, tuple[Dataset, HeldOut]]:
        """The rows and the model's outputs on them, under "train" and "test"."""
        train = self.objective.dataset
        # The pipeline's rows are encoded already, which for images is most of the work.
        encoded = self.objective.validator.get_pipeline(self.model.params).rows
        outputs = HeldOut(
            truth=encoded.y,
            scores=self.model.score_encoded(encoded.X).T,
            weights=np.ones(len(train)) if train.sample_weight is None else train.sample_weight,
            rows=np.arange(len(train)),
        )
        splits = {"train": (train, to_original_units(outputs, train))}
        if self.test:
            splits["test"] = self.test
        return splits

    def compute_scores(self) -> dict[str, dict[str, float]]:
        """Return the number of rows and the quoted scores of each split."""
        return {
            split: {"rows": len(outputs.rows)} | compute_quoted_scores(outputs, dataset.task)
            for split, (dataset, outputs) in self._splits.items()
        }

    def to_frame(self) -> pd.DataFrame:
        """Return the content of predictions.csv, which docs/formats.md describes."""
        frames = [
            self._tabulate_split(split, dataset, outputs)
            for split, (dataset, outputs) in self._splits.items()
        ]
        return pd.concat(frames, ignore_index=True)

    def _tabulate_split(self, split: str, dataset: Dataset, outputs: HeldOut) -> pd.DataFrame:
        rows = outputs.rows
        row_numbers = rows if dataset.numbers is None else dataset.numbers[rows]
        columns = {"row": 1 + row_numbers, "split": split}
        values_by_kind = {
            "true": dataset.original_y[rows],
            "prediction": self.model.predictions(outputs.scores.T),
        }
        for kind, values in values_by_kind.items():
            names = name_target_columns(kind, dataset.targets)
            columns.update(zip(names, values.reshape(len(rows), -1).T, strict=True))
        if dataset.is_forecast and dataset.timeline:
            columns["time"] = dataset.timeline.dates[rows]
        return pd.DataFrame(columns)


def name_target_columns(kind: str, targets: Sequence[str]) -> list[str]:
    """Return the columns of predictions.csv that hold the "true" values or the "prediction"."""
    return [kind] if len(targets) == 1 else [f"{kind}_{name}" for name in targets]


def to_original_units(held_out: HeldOut, dataset: Dataset) -> HeldOut:
    """Return the truth and the outputs in the target's original units.

    A model is fitted to the transformed target, such as the changes in a forecast, but is judged
    on the target as it was given.
    """
    transform = dataset.target_transform.take(held_out.rows)
    return replace(
        held_out,
        truth=transform.inverse_transform(held_out.truth),
        scores=transform.to_predictions(held_out.scores.T).T,
    )
