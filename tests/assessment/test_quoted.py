import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support

from hpo.assessment.quoted import _class_means


def test_class_means_are_those_of_scikit_learn():
    rng = np.random.default_rng(0)
    truth, predicted = rng.choice([0, 1, 2, 5], 60), rng.choice([0, 1, 3], 60)
    weights = rng.choice([0, 0.5, 2], 60)
    expected = precision_recall_fscore_support(
        truth, predicted, average="macro", sample_weight=weights, zero_division=0
    )
    assert _class_means(truth, predicted, weights) == pytest.approx(expected[:3])
