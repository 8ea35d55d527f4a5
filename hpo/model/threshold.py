"""Predicting a class wherever its probability reaches a threshold."""

from dataclasses import dataclass

import numpy as np

from hpo.core.errors import InputError, unknown_name_error
from hpo.model.model import Model
from hpo.validation.calibration import Calibration


@dataclass(frozen=True)
class Threshold:
    calibration: Calibration
    positive: int
    least: float

    @classmethod
    def of(cls, model: Model, least: float, label: str | None) -> "Threshold":
        if model.classes is None or model.calibration is None:
            raise InputError("A regression model has no probabilities. Leave out --threshold.")
        if not 0 < least < 1:
            raise InputError(f"--threshold is {least:g}. Give a probability such as 0.3.")
        code = (
            model.positive
            if label is None
            else int(model.class_codes(np.array([label], object))[0])
        )
        if code is None:
            raise InputError("The model names no positive class. Add --positive LABEL.")
        if code < 0:
            raise unknown_name_error("positive class", label, map(str, model.classes))
        return cls(model.calibration, code, least)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Scores that decide by the threshold, and that rank two classes' rows as before."""
        reached = self.calibration(scores)[:, self.positive] >= self.least
        if scores.shape[1] > 1:
            scores = scores.copy()
            scores[:, self.positive] = np.where(reached, np.inf, -np.inf)
            return scores
        side = np.where(reached == bool(self.positive), 2.0, -2.0)
        return side[:, None] + scores / (1 + np.abs(scores))
