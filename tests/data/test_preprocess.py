import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, RobustScaler, StandardScaler

from hpo import InputError
from hpo.data.preprocess import Preprocessing
from tests.textbook import close

SCALERS = {"standard": StandardScaler(), "minmax": MinMaxScaler(), "robust": RobustScaler()}


def tables(columns=5, gaps=0.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(70, columns)) @ rng.normal(size=(columns, columns)) + 20
    X[:, 1] = 0.1
    X[rng.random(X.shape) < gaps] = np.nan
    return X[:40], X[40:]


def learned(X, **settings):
    return Preprocessing(**settings).fit(X, np.zeros(X.shape[1], bool))


@pytest.mark.parametrize("scale", [*SCALERS, None])
@pytest.mark.parametrize("gaps", [0, 0.2])
def test_imputation_and_scaling_equal_scikit_learns(scale, gaps):
    train, new = tables(gaps=gaps)[0], tables(gaps=0.3)[1]
    untouched = new.copy()
    peer = make_pipeline(SimpleImputer(strategy="median"), SCALERS.get(scale), "passthrough")
    close(learned(train, scale=scale)(new), peer.fit(train).transform(new))
    assert np.array_equal(new, untouched, equal_nan=True)


@pytest.mark.parametrize("columns", [8, 90])
@pytest.mark.parametrize("size", [1, 3, 0.5, 0.95])
def test_pca_equals_scikit_learns_up_to_signs(columns, size):
    train, new = tables(columns)
    peer = make_pipeline(StandardScaler(), PCA(size, svd_solver="full")).fit(train)
    close(np.abs(learned(train, pca=size)(new)), np.abs(peer.transform(new)))


def test_more_components_than_there_are_keep_every_distance():
    train, _ = tables()
    close(pdist(learned(train, pca=50)(train)), pdist(learned(train)(train)))


def test_clipping_comes_before_scaling_and_uses_the_training_limits():
    train, new = tables()
    limits = np.percentile(train, [10, 90], axis=0)
    peer = StandardScaler().fit(train.clip(*limits))
    close(learned(train, clip=0.1)(new * 3), peer.transform((new * 3).clip(*limits)))


def test_one_hot_has_a_column_for_gaps_and_none_for_the_unseen():
    train = np.array([[1.0, 0], [2, 2], [3, np.nan], [4, 0]])
    new = np.array([[1.0, 2], [2, 1], [3, -1], [4, np.nan]])
    found = Preprocessing(None).fit(train, np.array([False, True]))(new)
    peer = OneHotEncoder(handle_unknown="ignore", sparse_output=False).fit(train[:, 1:])
    close(found, np.hstack([new[:, :1], np.roll(peer.transform(new[:, 1:]), 1, axis=1)]))


def test_a_column_without_values_becomes_zero():
    train, _ = tables()
    train[:, 0] = np.nan
    assert not learned(train)(train)[:, :2].any()


@pytest.mark.parametrize(
    "settings", [{"scale": "zscore"}, {"clip": 5}, {"pca": 0}, {"pca": 2.5}, {"pca": True}]
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError, match=next(iter(settings))[:4]):
        Preprocessing(**settings)
