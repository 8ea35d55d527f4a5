import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.model_selection import KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hpo

X, Y = make_moons(150, noise=0.3, random_state=0)


@pytest.mark.parametrize("options", [{}, {"prune": 0.2}, {"solve_c": True}])
def test_the_landscape_holds_the_validation_losses(options):
    result = hpo.tune(X, Y, optimizer="random", budget=6, **options)
    Cs, sigmas, losses = result.probes.compute_landscape("C", "sigma", 3)
    objective = hpo.CrossValidation(X, Y)
    assert np.allclose(losses, [[objective({"C": C, "sigma": s}) for C in Cs] for s in sigmas])
    assert np.ptp(losses) > 0.1


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"optimizer": "auto"}, "sigma"),
        ({"select_features": True}, "width"),
        ({"model": "svc"}, "C"),
    ],
)
def test_a_slice_passes_through_the_best_trial(options, name):
    result = hpo.tune(X, Y, **{"optimizer": "random", "budget": 8} | options)
    values, losses = result.probes.compute_slice(name, 4)
    assert losses[values.index(result.best_params[name])] == pytest.approx(result.best_value)
    assert np.ptp(losses) > 0


def test_the_learning_curve_ends_at_scikit_learns_scores():
    result = hpo.tune(X, Y, optimizer="random", budget=8, cv=KFold(5))
    curve = result.probes.compute_learning_curve(3)
    model = make_pipeline(StandardScaler(), hpo.LSSVC(**result.best_params))
    scores = cross_validate(model, X, Y, cv=KFold(5), return_train_score=True)
    expected = [120, 1 - scores["train_score"][-1], 1 - scores["test_score"].mean()]
    assert np.allclose(curve[-1], expected)
    assert (np.diff(curve[:, 0]) > 0).all() and np.isfinite(curve).all()
    assert len(result.objective.rows) == 150


def test_failures_are_gaps_and_no_point_is_computed_twice():
    calls, space = [], {"a": hpo.Integer(0, 2)}
    result = hpo.minimize(lambda p: calls.append(p) or 1 / p["a"], space, optimizer="grid")
    calls.clear()
    for _ in range(2):
        assert np.array_equal(
            result.probes.compute_slice("a", 9)[1], [np.nan, 1, 0.5], equal_nan=True
        )
    assert len(calls) == 3
    with pytest.raises(hpo.InputError, match="Unknown numeric parameter 'b'"):
        result.probes.compute_slice("b", 9)
