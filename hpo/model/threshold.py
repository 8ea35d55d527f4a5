"""Predicting a class wherever its probability reaches a threshold."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hpo.core.errors import InputError, build_unknown_name_error
from hpo.core.options.interface import spell_option
from hpo.model.fitted import FittedModel
from hpo.validation.calibration import Calibration

# Two classes' scores are squeezed into (-1, 1) and moved this far from 0. Anything above 1 makes
# the sign that of the decision.
_DECISION_OFFSET = 2.0


@dataclass(frozen=True)
class Threshold:
    """The rule that chooses the class with index `positive` from `min_probability` on."""

    calibration: Calibration
    positive: int
    min_probability: float

    @classmethod
    def from_model(cls, model: FittedModel, min_probability: float, label: str | None) -> Self:
        """Build the rule for the class `label`, or by default for the model's positive class."""
        option = spell_option("threshold")
        if model.classes is None or model.calibration is None:
            raise InputError(f"A regression model has no probabilities. Leave out {option}.")
        if not 0 < min_probability < 1:
            raise InputError(f"{option} is {min_probability:g}. Give a probability such as 0.3.")
        positive = model.positive
        if label is not None:
            positive = int(model.encode_labels(np.array([label], object))[0])
        if positive is None:
            raise InputError(
                f"The model names no positive class. Add {spell_option('positive', 'LABEL')}."
            )
        if positive < 0:
            raise build_unknown_name_error("positive class", label, map(str, model.classes))
        return cls(model.calibration, positive, min_probability)

    def adjust_scores(self, scores: np.ndarray) -> np.ndarray:
        """Return scores of the same shape, (rows, outputs), that decide by the threshold.

        With two classes the rows keep their ranking, so that the AUC stays as it was.
        """
        is_positive = self.calibration(scores)[:, self.positive] >= self.min_probability
        if scores.shape[1] > 1:
            scores = scores.copy()
            scores[:, self.positive] = np.where(is_positive, np.inf, -np.inf)
            return scores
        is_second_class = is_positive if self.positive == 1 else ~is_positive
        offset = np.where(is_second_class, _DECISION_OFFSET, -_DECISION_OFFSET)
        return offset[:, None] + scores / (1 + np.abs(scores))
