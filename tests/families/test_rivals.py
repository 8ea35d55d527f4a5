import numpy as np
import pytest
from sklearn import ensemble, linear_model, neural_network, svm
from sklearn.preprocessing import StandardScaler

import hpo
from hpo.tuning.refit import compute_untuned_params

X = StandardScaler().fit_transform(np.random.default_rng(0).normal(size=(60, 3)))
Y = X[:, 0] * X[:, 1] + X[:, 2]
Y = (Y - Y.mean()) / Y.std()
DEFAULTS = {
    "svc": (svm.SVC, svm.SVR),
    "rf": (ensemble.RandomForestClassifier, ensemble.RandomForestRegressor),
    "boosting": (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor),
    "mlp": (neural_network.MLPClassifier, neural_network.MLPRegressor),
    "linear": (linear_model.LogisticRegression, linear_model.Ridge),
}


@pytest.mark.parametrize("regresses", [False, True])
@pytest.mark.parametrize("model", DEFAULTS)
def test_untuned_it_is_scikit_learns_default(model, regresses, recwarn):
    y, unit = (Y, 1000) if regresses else ((Y > 0).astype(int), 1)
    space = compute_untuned_params(hpo.CrossValidation(X, unit * y, model=model, cv=2))
    ours = hpo.tune(X, unit * y, model=model, space=space, cv=2).model
    assert not recwarn
    theirs = DEFAULTS[model][regresses]()
    theirs.set_params(**{key: 0 for key in theirs.get_params() if key == "random_state"})
    # A forest breaks ties between splits by rounding, which a change of unit moves.
    near = 0.2 if model == "rf" else 2e-3
    np.testing.assert_allclose(ours.predict(X) / unit, theirs.fit(X, y).predict(X), atol=near)


@pytest.mark.parametrize("model", DEFAULTS)
def test_its_space_is_searched_also_for_two_targets(model):
    targets = np.column_stack([Y, 500 * X[:, 0]])
    result = hpo.tune(X, targets, model=model, optimizer="random", budget=2, cv=2)
    assert result.trials["value"].nunique() == 2
    assert result.model.predict(X).shape == (60, 2)


def test_ctrl_c_in_a_network_is_no_finished_fit(monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(neural_network.MLPRegressor, "_backprop", interrupt)
    with pytest.raises(KeyboardInterrupt):
        hpo.tune(X, Y, model="mlp", budget=2, cv=2)
