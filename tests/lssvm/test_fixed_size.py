import numpy as np
import pytest

from hpo import LSSVC, LSSVR
from hpo.lssvm.fixed_size import choose_centres
from tests import textbook
from tests.textbook import DEVICES, KERNELS, close, some_weights, table

QUERIES = np.random.default_rng(9).normal(size=(50, 4))
pytestmark = pytest.mark.parametrize("device", DEVICES)


@pytest.mark.parametrize("kernel", KERNELS[:-1], ids=lambda kernel: kernel["kernel"])
@pytest.mark.parametrize("count", [15, 60])
@pytest.mark.parametrize("weights", [None, some_weights(60, zeros=True)])
def test_equals_nystrom_ridge_and_with_every_row_the_exact_model(device, kernel, count, weights):
    for classes, multiclass in [(0, "ovr"), (2, "ovr"), (4, "ovr"), (4, "ovo")]:
        X, y = table(classes)
        options = {"multiclass": multiclass, "class_weight": "balanced"} if classes else {}
        model = (LSSVC if classes else LSSVR)(7.0, centres=count, device=device)
        model.set_params(**options, **kernel).fit(X, y, weights)
        found = model.decision_function(QUERIES) if classes else model.predict(QUERIES)
        options["centres"] = choose_centres(X, count) if count < len(X) else None
        expected = textbook.scores(X, y, QUERIES, classes, 7.0, weights, **options, **kernel)
        close(found.reshape(expected.shape), expected, 1e-7)


def test_duplicate_centres_change_nothing(device):
    X, y = table(0, rows=30)
    X, y = np.tile(X, (3, 1)), np.concatenate([y, y + 0.1, y - 0.3])
    found = LSSVR(1e3, 2.0, centres=90, device=device).fit(X, y).predict(QUERIES)
    close(found, textbook.outputs(X, y, QUERIES, 1e3, sigma=2.0), 1e-7)


def test_a_kernel_of_low_numerical_rank_stays_accurate(device):
    X, y = table(0, rows=300, columns=2)
    found = LSSVR(1e4, 5.0, centres=300, device=device).fit(X, y).predict(X)
    close(found, textbook.outputs(X, y, X, 1e4, sigma=5.0), 1e-5)


def test_sums_over_several_blocks_of_rows(device):
    (X, y), weights = table(0, rows=4500), some_weights(4500)
    found = LSSVR(2.0, 2.0, centres=20, device=device).fit(X, y, weights).predict(QUERIES)
    close(found, textbook.outputs(X, y, QUERIES, 2.0, weights, choose_centres(X, 20), sigma=2.0))
