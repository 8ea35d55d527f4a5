"""`keep`, and options that imply the task, through every way in."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import hpo
from hpo.comparing.problems import read_problems

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FIXED = {"space": {"C": 100.0, "sigma": 1.0}, "optimizer": "grid"}
X = pd.DataFrame({"heat": np.arange(60), "a": np.random.default_rng(0).normal(size=60)})
Y = X["heat"].to_numpy() / 7
CODES = np.repeat(np.arange(12), [2, 3, 4, 6, 8, 12, 9, 5, 4, 3, 2, 2])


def test_keep_works_in_every_function():
    assert list(hpo.tune(X, Y, **FIXED).model.features) == ["a"]
    result = hpo.tune(X, Y, keep=["heat"], **FIXED)
    assert list(result.model.features) == ["heat", "a"]
    assert clone(result.estimator()).fit(X, Y).score(X, Y) > 0.99
    assert hpo.AutoLSSVR(keep="heat", options=FIXED).fit(X, Y).score(X, Y) > 0.99
    assert hpo.CrossValidation(X, Y, keep="heat").rows.X.shape[1] == 2
    found = hpo.compare(X, Y, keep="heat", optimizers=["random"], budget=5, repeats=2, n_jobs=1)
    assert found.runs["best_value"].max() < Y.std() / 2
    shuffled = X.assign(heat=X["a"].rank())
    forecast = hpo.tune(shuffled, np.sin(Y), keep="heat", lags=2, **FIXED)
    assert "heat" in " ".join(forecast.model.features)


def test_an_unknown_column_to_keep_is_refused():
    with pytest.raises(hpo.InputError, match="Did you mean 'heat'"):
        hpo.tune(X, Y, keep=["haet"])


@pytest.mark.parametrize(
    ("y", "options", "task"),
    [
        (CODES, {}, "regression"),
        (CODES, {"metric": "error"}, "classification"),
        (CODES, {"metric": "f1_macro"}, "classification"),
        (CODES % 4, {"metric": "neg_median_absolute_error"}, "regression"),
        (CODES, {"class_weight": "balanced"}, "classification"),
        (CODES, {"model": "lda"}, "classification"),
        (CODES % 4, {}, "classification"),
        (CODES % 4, {"metric": "mae"}, "regression"),
        (CODES % 4, {"robust": True}, "regression"),
    ],
)
def test_an_option_that_implies_the_task_settles_it(y, options, task):
    assert hpo.CrossValidation(X, y, **options).dataset.task == task


def test_it_settles_the_task_of_a_file_too(tmp_path):
    path = tmp_path / "codes.csv"
    X.assign(vowel=CODES).to_csv(path, index=False)
    for options, task in (({}, "regression"), ({"metric": "error"}, "classification")):
        assert read_problems(str(path), "codes", {}, options)[0].source.task == task
