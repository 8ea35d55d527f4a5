"""The models that papers compare with, from scikit-learn, each with a ready space.

Untuned, each has scikit-learn's defaults. A regression's targets are standardised for the fit, so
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
from hpo.families.scikit_learn import Foreign, ScikitLearn
from hpo.lssvm.training import default_sigma
from hpo.search.space import Integer, LogUniform, Params, Uniform


class Rival(ScikitLearn):
    def accepted(self) -> Sequence[str]:
        return list(self.default_space(Scales()))

    def untuned(self, rows: Rows) -> Params:
        defaults = self.template().get_params()
        return {name: defaults[name] for name in self.accepted() if name in defaults}

    def unfitted(self, params: Params, rows: Rows) -> Any:
        from sklearn.compose import TransformedTargetRegressor
        from sklearn.multioutput import MultiOutputRegressor
        from sklearn.preprocessing import StandardScaler

        estimator = super().unfitted(params, rows)
        if rows.n_classes:
            return estimator
        estimator = MultiOutputRegressor(estimator) if rows.outputs > 1 else estimator
        return TransformedTargetRegressor(estimator, transformer=StandardScaler())


class Svc(Rival):
    """LIBSVM with the RBF kernel, searched over C and sigma like the LSSVM. It regresses as SVR."""

    name = "svc"
    parameters = ("C", "sigma", "epsilon")

    def template(self) -> Any:
        from sklearn.svm import SVC, SVR

        return SVR() if self.labels is None else SVC()

    def check(self, name: str, value: Any) -> None:
        check_positive(name, value)

    def default_space(self, scales: Scales) -> dict[str, Any]:
        widths = LogUniform(scales.typical / 20, 20 * scales.typical)
        if self.labels is None:  # with a larger C, one fit of SVR can take minutes
            return {
                "C": LogUniform(2.0**-5, 2.0**8),
                "sigma": widths,
                "epsilon": LogUniform(0.01, 1),
            }
        return {"C": LogUniform(2.0**-5, 2.0**15), "sigma": widths}

    def untuned(self, rows: Rows) -> Params:
        return super().untuned(rows) | {"sigma": default_sigma(rows.X)}

    def settings(self, params: Params) -> Params:
        own = {name: value for name, value in params.items() if name != "sigma"}
        return super().settings(own | {"gamma": 0.5 / params["sigma"] ** 2})


class Forest(Rival):
    name = "rf"
    parameters = ("n_estimators", "max_features", "min_samples_leaf")

    def template(self) -> Any:
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        return RandomForestRegressor() if self.labels is None else RandomForestClassifier()

    def default_space(self, scales: Scales) -> dict[str, Any]:
        trees, shares = Integer(100, 200), Uniform(0.05, 1.0)
        return {"n_estimators": trees, "max_features": shares, "min_samples_leaf": Integer(1, 8)}


class Boosting(Rival):
    name = "boosting"
    parameters = ("learning_rate", "max_iter", "max_leaf_nodes", "min_samples_leaf")

    def template(self) -> Any:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        regresses = self.labels is None
        return HistGradientBoostingRegressor() if regresses else HistGradientBoostingClassifier()

    def default_space(self, scales: Scales) -> dict[str, Any]:
        return {
            "learning_rate": LogUniform(0.02, 0.5),
            "max_iter": Integer(50, 300),
            "max_leaf_nodes": Integer(4, 64),
            "min_samples_leaf": Integer(2, 40),
        }

    def fit(self, rows: Rows, params: Params, map_fn: MapFn = map) -> Foreign:
        from threadpoolctl import threadpool_limits

        # OpenMP's limit is each thread's own, and every fold's thread would take all the cores.
        with threadpool_limits(1, "openmp"):
            return super().fit(rows, params, map_fn)


class Iterative(Rival):
    """Stopping at the limit of iterations is part of the model, and no cause for a warning."""

    threaded_rows = sys.maxsize  # warning filters are not safe among threads

    def fit(self, rows: Rows, params: Params, map_fn: MapFn = map) -> Foreign:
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

    def template(self) -> Any:
        from sklearn.neural_network import MLPClassifier, MLPRegressor

        return MLPRegressor() if self.labels is None else MLPClassifier()

    def default_space(self, scales: Scales) -> dict[str, Any]:
        rates = LogUniform(3e-4, 3e-2)
        return {
            "units": Integer(8, 200),
            "alpha": LogUniform(1e-5, 10),
            "learning_rate_init": rates,
        }

    def untuned(self, rows: Rows) -> Params:
        return {"units": 100} | super().untuned(rows)

    def settings(self, params: Params) -> Params:
        own = {name: value for name, value in params.items() if name != "units"}
        return super().settings(own | {"hidden_layer_sizes": (params["units"],)})


class Linear(Iterative):
    """Logistic regression, or ridge regression with alpha = 1 / C."""

    name = "linear"
    parameters = ("C",)

    def template(self) -> Any:
        from sklearn.linear_model import LogisticRegression, Ridge

        return Ridge() if self.labels is None else LogisticRegression(max_iter=1000)

    def check(self, name: str, value: Any) -> None:
        check_positive(name, value)

    def default_space(self, scales: Scales) -> dict[str, Any]:
        return {"C": LogUniform(1e-4, 1e4)}

    def untuned(self, rows: Rows) -> Params:
        return {"C": 1.0}

    def settings(self, params: Params) -> Params:
        return super().settings({"alpha": 1 / params["C"]} if self.labels is None else params)
