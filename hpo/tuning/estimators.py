"""AutoLSSVC and AutoLSSVR: scikit-learn estimators that tune inside `fit`."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from hpo.core.errors import check_known
from hpo.data.schema import column_names
from hpo.tuning.tune import tune


class _Auto(BaseEstimator):
    """`fit` takes `sample_weight` among its `params`, as scikit-learn's searches do. Naming it
    would claim that a weight equals repeated rows, which folds and scaling do not bear out."""

    task: ClassVar[str]
    __metadata_request__fit: ClassVar[dict[str, Any]] = {"sample_weight": None}

    def __init__(
        self,
        *,
        metric: Any = None,
        cv: Any = None,
        timeout: float | None = None,
        options: Mapping[str, Any] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.metric, self.cv, self.timeout, self.options = metric, cv, timeout, options
        self.random_state, self.n_jobs, self.verbose = random_state, n_jobs, verbose

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _tune(self, X: Any, y: Any, groups: Any, params: dict[str, Any]) -> Self:
        for name in params:
            check_known("parameter of fit", name, ["groups", "sample_weight"])
        table, seed = self._table(X, True), self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = int(seed.randint(2**31))
        named = ("metric", "cv", "timeout", "n_jobs", "verbose")
        given = {name: getattr(self, name) for name in named} | {"seed": seed}
        by_row = {k: own for k, own in (params | {"groups": groups}).items() if own is not None}
        chosen: dict[str, Any] = {**given, **(self.options or {}), **by_row, "task": self.task}
        result = tune(table, y, **chosen)
        self._columns = column_names(table)
        assert result.model is not None
        # Not the result itself, whose objective holds the rows and their caches.
        self.model_, self.trials_ = result.model, result.trials
        self.best_params_, self.best_value_ = result.best_params, result.best_value
        return self

    def _table(self, X: Any, fitting: bool) -> Any:
        """A DataFrame stays whole. Any other X is numbers, with NaN for a gap."""
        if isinstance(X, Mapping) and not fitting:
            return X
        X = X.to_pandas() if hasattr(X, "to_pandas") else X
        if isinstance(X, pd.DataFrame):
            return validate_data(self, X, reset=fitting, skip_check_array=True)
        checks = {"ensure_all_finite": "allow-nan", "ensure_min_samples": 2 if fitting else 1}
        return pd.DataFrame(validate_data(self, X, reset=fitting, **checks))

    def _ask(self, method: str, X: Any, *more: Any) -> Any:
        check_is_fitted(self, "model_")
        table = self._table(X, False)
        if isinstance(table, pd.DataFrame):  # by these names the model finds those that it kept
            table = table.set_axis(self._columns, axis=1)
        return getattr(self.model_, method)(table, *more)

    def predict(self, X: Any) -> np.ndarray:
        return self._ask("predict", X)


class AutoLSSVC(ClassifierMixin, _Auto):
    """An LSSVM classifier that `hpo.tune` tunes inside `fit`, on numbers or a mixed DataFrame.

    Parameters
    ----------
    metric, cv, timeout, n_jobs, verbose : as for `hpo.tune`.
    options : any other options of `hpo.tune`, as a dict.
    random_state : its seed.

    Attributes
    ----------
    model_ : the `hpo.Model`, to save, update or export.
    best_params_, best_value_, trials_ : as in a `hpo.Result`.
    """

    task = "classification"

    def fit(self, X: Any, y: Any, groups: Any = None, **params: Any) -> Self:
        labels = _targets(column_or_1d(y, warn=True) if y is not None else y, None)
        check_classification_targets(labels)
        self._tune(X, y if isinstance(y, pd.Series) else labels, groups, params)
        self.classes_ = self.model_.classes
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        return self._ask("decision_function", X)

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._ask("predict_proba", X)


class AutoLSSVR(MultiOutputMixin, RegressorMixin, _Auto):
    """As `AutoLSSVC`, for one quantity or several."""

    task = "regression"

    def fit(self, X: Any, y: Any, groups: Any = None, **params: Any) -> Self:
        values = _targets(y, float)
        named = isinstance(y, pd.Series | pd.DataFrame)
        return self._tune(X, y if named else values, groups, params)

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        return self._ask("predict_interval", X, level)


def _targets(y: Any, dtype: Any) -> np.ndarray:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    return check_array(y, ensure_2d=False, dtype=dtype, input_name="y")
