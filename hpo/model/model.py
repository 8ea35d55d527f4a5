"""A tuned model: everything from raw columns or images to the original labels or units."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from hpo.core.errors import InputError
from hpo.model.fitted import FittedModel


@dataclass(frozen=True, repr=False)
class Model(FittedModel):
    def forecast(self, X: Any, y: Any, level: float | None = None) -> Any:
        """For a model with lags: a DataFrame of times and predictions, along y and past its end."""
        from hpo.model.forecasting import forecast

        return forecast(self, X, y).frame(None if level is None else self.margin(level))

    def save(self, path: str | Path) -> None:
        from hpo.model.archive import save

        save(self, path)

    def update(
        self, X: Any, y: Any, sample_weight: Any = None, window: int | None = None
    ) -> "Model":
        """A model that has learned these rows too, or only the newest `window` rows of all."""
        from hpo.model.updating import check_updatable, labelled_rows, updated

        check_updatable(self)
        return updated(self, labelled_rows(self, self.encoded(X), y, sample_weight), window)

    def export(self, to: str, path: str | Path, precision: str = "double") -> None:
        """Write it as "c", "onnx" or "matlab"."""
        from hpo.model.export.writing import export

        export(self, to, path, precision)

    # What scikit-learn's tools ask of a fitted estimator.

    @property
    def classes_(self) -> np.ndarray | None:
        return self.classes

    def fit(self, X: Any, y: Any = None) -> NoReturn:
        raise InputError(
            "A tuned model is already fitted. Wrap it in sklearn.frozen.FrozenEstimator, refit "
            "with result.estimator(), or add rows with update."
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, or R²."""
        from sklearn.metrics import accuracy_score, r2_score

        measure = r2_score if self.classes is None else accuracy_score
        return measure(y, self.predict(X), sample_weight=sample_weight)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, RegressorTags, Tags, TargetTags

        if self.classes is None:
            return Tags("regressor", TargetTags(True), regressor_tags=RegressorTags())
        return Tags("classifier", TargetTags(True), classifier_tags=ClassifierTags())
