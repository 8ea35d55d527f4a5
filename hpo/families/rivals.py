"""The models that papers compare with, as scikit-learn estimators, each with a ready space.

Untuned, each has its estimator's defaults. A regression's targets are standardised for the fit, so
that no result depends on their unit.
"""

import sys
import warnings
from collections.abc import Sequence
from typing import Any

from hpo.core.errors import check_positive
from hpo.core.rows import Rows
from hpo.core.threads import MapFn
from hpo.families.family import Scales
from hpo.families.scikit_learn import FittedEstimator, ScikitLearn
from hpo.lssvm.training import compute_default_sigma
from hpo.search.dimensions import Integer, LogUniform, Uniform
from hpo.search.space import Params

# Even spectra seldom gain from more components of partial least squares than these.
_MAX_COMPONENTS = 30


class Rival(ScikitLearn):
    """A scikit-learn model that hpo knows by name."""

    def list_parameters(self) -> Sequence[str]:
        return list(self.build_default_space(Scales()))

    def get_untuned_params(self, rows: Rows) -> Params:
        defaults = self.make_template().get_params()
        return {name: defaults[name] for name in self.list_parameters() if name in defaults}

    def build_estimator(self, params: Params, rows: Rows) -> Any:
        from sklearn.compose import TransformedTargetRegressor
        from sklearn.multioutput import MultiOutputRegressor
        from sklearn.preprocessing import StandardScaler

        estimator = super().build_estimator(params, rows)
        if rows.n_classes:
            return estimator
        estimator = MultiOutputRegressor(estimator) if rows.n_outputs > 1 else estimator
        return TransformedTargetRegressor(estimator, transformer=StandardScaler())


class Svc(Rival):
    """LIBSVM with the RBF kernel, searched over C and sigma like the LSSVM. It regresses as SVR."""

    name = "svc"
    parameters = ("C", "sigma", "epsilon")

    def make_template(self) -> Any:
        from sklearn.svm import SVC, SVR

        return SVR() if self.labels is None else SVC()

    def check_value(self, name: str, value: Any) -> None:
        check_positive(name, value)

    def build_default_space(self, scales: Scales) -> dict[str, Any]:
        sigmas = LogUniform(scales.median_distance / 20, 20 * scales.median_distance)
        if self.labels is None:  # With a larger C, one fit of SVR can take minutes.
            return {
                "C": LogUniform(2.0**-5, 2.0**8),
                "sigma": sigmas,
                "epsilon": LogUniform(0.01, 1),
            }
        return {"C": LogUniform(2.0**-5, 2.0**15), "sigma": sigmas}

    def get_untuned_params(self, rows: Rows) -> Params:
        return super().get_untuned_params(rows) | {"sigma": compute_default_sigma(rows.X)}

    def translate_params(self, params: Params) -> Params:
        others = {name: value for name, value in params.items() if name != "sigma"}
        return super().translate_params(others | {"gamma": 0.5 / params["sigma"] ** 2})


class Forest(Rival):
    """A random forest."""

    name = "rf"
    parameters = ("n_estimators", "max_features", "min_samples_leaf")

    def make_template(self) -> Any:
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        return RandomForestRegressor() if self.labels is None else RandomForestClassifier()

    def build_default_space(self, scales: Scales) -> dict[str, Any]:
        return {
            "n_estimators": Integer(100, 200),
            "max_features": Uniform(0.05, 1.0),
            "min_samples_leaf": Integer(1, 8),
        }


class Boosting(Rival):
    """Histogram gradient boosting."""

    name = "boosting"
    parameters = ("learning_rate", "max_iter", "max_leaf_nodes", "min_samples_leaf")

    def make_template(self) -> Any:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        if self.labels is None:
            return HistGradientBoostingRegressor()
        return HistGradientBoostingClassifier()

    def build_default_space(self, scales: Scales) -> dict[str, Any]:
        return {
            "learning_rate": LogUniform(0.02, 0.5),
            "max_iter": Integer(50, 300),
            "max_leaf_nodes": Integer(4, 64),
            "min_samples_leaf": Integer(2, 40),
        }

    def fit(self, rows: Rows, params: Params, map_fn: MapFn = map) -> FittedEstimator:
        from threadpoolctl import threadpool_limits

        # OpenMP's limit is each thread's own, and every fold's thread would take all the cores.
        with threadpool_limits(1, "openmp"):
            return super().fit(rows, params, map_fn)


class Iterative(Rival):
    """Stopping at the limit of iterations is part of the model, and no cause for a warning."""

    min_threaded_rows = sys.maxsize  # Warning filters are not safe among threads.

    def fit(self, rows: Rows, params: Params, map_fn: MapFn = map) -> FittedEstimator:
        from sklearn.exceptions import ConvergenceWarning

        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            # A network answers Ctrl-C with this warning and half a fit, which must not be scored.
            warnings.filterwarnings("error", "Training interrupted")
            try:
                return super().fit(rows, params, map_fn)
            except UserWarning as warning:
                raise warning.__context__ or warning from None


class Network(Iterative):
    """A perceptron with one hidden layer of `units`, trained by Adam."""

    name = "mlp"
    parameters = ("units", "alpha", "learning_rate_init")

    def make_template(self) -> Any:
        from sklearn.neural_network import MLPClassifier, MLPRegressor

        return MLPRegressor() if self.labels is None else MLPClassifier()

    def build_default_space(self, scales: Scales) -> dict[str, Any]:
        return {
            "units": Integer(8, 200),
            "alpha": LogUniform(1e-5, 10),
            "learning_rate_init": LogUniform(3e-4, 3e-2),
        }

    def get_untuned_params(self, rows: Rows) -> Params:
        return {"units": 100} | super().get_untuned_params(rows)

    def translate_params(self, params: Params) -> Params:
        others = {name: value for name, value in params.items() if name != "units"}
        return super().translate_params(others | {"hidden_layer_sizes": (params["units"],)})


class Linear(Iterative):
    """Logistic regression, or ridge regression with alpha = 1 / C."""

    name = "linear"
    parameters = ("C",)

    def make_template(self) -> Any:
        from sklearn.linear_model import LogisticRegression, Ridge

        return Ridge() if self.labels is None else LogisticRegression(max_iter=1000)

    def check_value(self, name: str, value: Any) -> None:
        check_positive(name, value)

    def build_default_space(self, scales: Scales) -> dict[str, Any]:
        return {"C": LogUniform(1e-4, 1e4)}

    def get_untuned_params(self, rows: Rows) -> Params:
        return {"C": 1.0}

    def translate_params(self, params: Params) -> Params:
        return super().translate_params(
            {"alpha": 1 / params["C"]} if self.labels is None else params
        )


class ExtremeLearningMachine(Rival):
    """A random hidden layer of `units`, with ridge regression on it at alpha = 1 / C."""

    name = "elm"
    parameters = ("units", "C")

    def make_template(self) -> Any:
        from hpo.families.rival_estimators import ElmClassifier, ElmRegressor

        return ElmRegressor() if self.labels is None else ElmClassifier()

    def check_value(self, name: str, value: Any) -> None:
        check_positive(name, value)

    def build_default_space(self, scales: Scales) -> dict[str, Any]:
        return {"units": Integer(10, 500), "C": LogUniform(1e-2, 1e6)}


class PartialLeastSquares(Rival):
    """PLS regression or, for classes, PLS discriminant analysis."""

    name = "pls"
    parameters = ("n_components",)

    def make_template(self) -> Any:
        from hpo.families.rival_estimators import PlsClassifier, PlsRegressor

        return PlsRegressor() if self.labels is None else PlsClassifier()

    def check_value(self, name: str, value: Any) -> None:
        check_positive(name, value)

    def build_default_space(self, scales: Scales) -> dict[str, Any]:
        return {"n_components": Integer(1, min(max(2, scales.n_features), _MAX_COMPONENTS))}
