import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from hpo.validation.calibration import BEND, Calibration, calibrate
from tests.textbook import close, fitted, table


def normals(shares, rows, seed):
    """Classes around the corners of a simplex, and their true probabilities."""
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), rows, p=shares)
    X = rng.normal(size=(rows, len(shares))) + 1.5 * np.eye(len(shares))[y]
    return X, y, softmax(1.5 * X + np.log(shares), axis=1)


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.93, 0.07), (0.6, 0.3, 0.1)], ids=str)
@pytest.mark.parametrize(
    "options",
    [{}, {"multiclass": "ovo"}, {"class_weight": "balanced"}, {"class_weight": {1: 4.0}}],
    ids=str,
)
def test_probabilities_are_near_the_true_ones_and_agree_with_predict(shares, options):
    (X, y, _), (new, truth, true) = normals(shares, 600, 0), normals(shares, 4000, 1)
    model = fitted(X, y, C=1.0, sigma=3.0, cv=3, **options).model
    found = model.predict_proba(new)
    close(found.sum(axis=1), 1)
    close(found.mean(axis=0), np.bincount(y) / 600, 0.025)
    assert log_loss(truth, found) < log_loss(truth, true) + 0.05
    weights = np.ones(len(shares))
    if options.get("class_weight") == "balanced":
        weights /= np.bincount(y)
    elif "class_weight" in options:
        weights[1] = 4.0
    assert ((found * weights).argmax(axis=1) == model.predict(new)).all()


def test_separated_classes_are_not_claimed_as_certain():
    X, y = table(2)
    X[:, 0] -= 30 * y
    found = fitted(X, y).model.predict_proba(X)[np.arange(60), y]
    assert 0.8 < found.min() < found.max() < 0.9999


def test_features_without_information_give_the_class_frequencies():
    y = np.repeat([0, 1, 2], [70, 20, 10])
    found = fitted(np.ones((100, 2)), y).model.predict_proba(np.ones((1, 2)))
    close(found, [[0.7, 0.2, 0.1]], 0.04)


@pytest.mark.parametrize("weight", [1.0, 4.0])
@pytest.mark.parametrize("offset", [-0.5, 0.0, 0.5])
def test_probabilities_rise_without_plateau_or_hole_and_are_as_good_as_platts(offset, weight):
    rng = np.random.default_rng(0)
    margins = rng.normal(size=(21_000, 1))
    y = (rng.random(21_000) < expit(2 * margins[:, 0] + offset - np.log(weight))).astype(int)
    calibration = calibrate(margins[:1000], y[:1000], None, np.array([1, weight]))
    platt = LogisticRegression(C=1e6).fit(margins[:1000], y[:1000]).predict_proba(margins[1000:])
    assert log_loss(y[1000:], calibration(margins[1000:])) < 1.01 * log_loss(y[1000:], platt)
    grid = np.linspace(-3, 3, 60_001)[:, None]
    found = calibration(grid)
    assert 1e-8 < np.diff(found[:, 1]).min() < np.diff(found[:, 1]).max() < 1e-3
    assert ((found * [1, weight]).argmax(axis=1) == (grid[:, 0] > 0)).all()


def test_probabilities_of_many_classes_do_not_jump_where_the_winner_changes():
    calibration = Calibration(np.array([1.0, 2, 3]), np.array([0.6, -0.6, 0]), np.ones(3), BEND)
    path = np.linspace(0, 2 * np.pi, 50_000)[:, None]
    assert np.abs(np.diff(calibration(np.cos(path + np.array([0, 2, 4]))), axis=0)).max() < 0.005
