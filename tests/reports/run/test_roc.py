import numpy as np
from sklearn.metrics import roc_curve

from hpo.reports.run.class_plots import _compute_roc


def test_the_curve_is_that_of_scikit_learn_with_ties_and_weights():
    rng = np.random.default_rng(0)
    own, weights = rng.random(200) < 0.3, rng.uniform(0.1, 2, 200)
    scores = np.round(own + rng.normal(size=200), 1)
    expected = roc_curve(own, scores, sample_weight=weights, drop_intermediate=False)[:2]
    np.testing.assert_allclose(_compute_roc(own, scores, weights), expected)
