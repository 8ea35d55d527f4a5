"""An exported model of the logarithm predicts in the target's own units, as Python does."""

from functools import cache

import numpy as np
import pytest

import hpo
from tests.model.export.test_export import in_c, in_octave, in_onnx, table


@cache
def make_case(n_rows):
    """Return a model of two targets, and new rows of which one reaches the limits."""
    X, y = table(n_rows, 0)
    options = {"optimizer": "random", "budget": 1, "kernel": "linear", "space": {"C": 5.0}}
    model = hpo.tune(X, np.exp(np.c_[y, -y / 2]), target_transform="log", **options).model
    assert (model.error_scale is None) == (n_rows < 20)
    new = table(40, 1)[0]
    new.loc[1, "mass"] = 1e4
    return model, new


@pytest.mark.parametrize("target", [in_c, in_onnx, in_octave])
@pytest.mark.parametrize("n_rows", [18, 200])
def test_predictions_and_intervals_equal_pythons(n_rows, target, tmp_path):
    model, X = make_case(n_rows)
    expected = np.column_stack([model.predict(X), *model.predict_interval(X, 0.8)])
    np.testing.assert_allclose(target(model, X, tmp_path, interval=0.8)[1], expected, rtol=1e-7)


def test_single_precision_suffices(tmp_path):
    model, X = make_case(200)
    np.testing.assert_allclose(in_c(model, X, tmp_path, "float")[1], model.predict(X), rtol=1e-3)
