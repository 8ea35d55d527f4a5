import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hpo.data.building import make_dataset
from hpo.data.dataset import list_target_names
from hpo.data.series import make_series_dataset
from hpo.data.target_transform import IdentityTransform, SeriesTransform


@pytest.mark.parametrize("shape", [(4,), (4, 1)])
@pytest.mark.parametrize(
    "transform",
    [IdentityTransform(), SeriesTransform(np.arange(4.0)), SeriesTransform(np.arange(4.0), True)],
)
def test_any_rows_go_to_the_models_scale_and_back(transform, shape):
    values = np.array([5.0, 3.0, 8.0, 1.0]).reshape(shape)
    transformed = transform.transform(values)
    rows = np.array([3, 0, 3])
    assert transformed.shape == shape
    assert_array_equal(transform.take(rows).inverse_transform(transformed[rows]), values[rows])


def test_a_forecast_is_fitted_to_changes_and_its_baseline_is_no_change():
    series = np.arange(60.0) ** 2
    dataset = make_series_dataset(None, series, 3, 2, None, None, None)
    assert dataset.is_forecast and dataset.forecast_design.lags == 3 and dataset.forecast_gap == 1
    assert_array_equal(dataset.y, series[4:] - series[2:-2])
    assert_array_equal(dataset.take(slice(-5, None)).original_y, series[-5:])
    first_rows = dataset.take(slice(3))
    assert_array_equal(first_rows.target_transform.choose_baseline(np.ones((1, 3))), [[0, 0, 0]])
    levels = first_rows.with_target_form(1)
    assert_array_equal(levels.y, series[4:7])
    assert_array_equal(levels.target_transform.choose_baseline(np.ones((1, 3))), [series[2:5]])


def test_an_ordinary_table_keeps_its_target_and_its_baseline():
    X = np.random.default_rng(0).normal(size=(20, 2))
    dataset = make_dataset(X, X.sum(axis=1))
    assert not dataset.is_forecast and dataset.forecast_design is None and dataset.forecast_gap == 0
    assert_array_equal(dataset.original_y, X.sum(axis=1))
    assert_array_equal(dataset.target_transform.choose_baseline(np.ones((1, 3))), [[1, 1, 1]])


def test_several_targets_without_names_are_numbered_from_one():
    assert list_target_names({}, "y", 1) == ["y"]
    assert list_target_names({}, "y", 2) == ["1", "2"]
    assert list_target_names({"targets": ["a", "b"]}, "a, b", 2) == ["a", "b"]
