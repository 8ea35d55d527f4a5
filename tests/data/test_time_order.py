import numpy as np
import pandas as pd
import pytest

import hpo
from hpo.data.building import make_dataset
from hpo.data.reading.load import load_dataset

DAYS = pd.date_range("2024-01-05", periods=40)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%Y %H:%M", "%Y%m%d"])
def test_falling_dates_are_noticed_in_any_spelling(form, table, saved):
    table.insert(0, "when", DAYS.strftime(form))
    assert not load_dataset(saved(table)).newest_first
    assert load_dataset(saved(table[::-1])).newest_first
    assert not load_dataset(saved(table.sample(frac=1, random_state=0))).newest_first


def test_a_newest_first_table_is_validated_on_its_newest_rows(table):
    X, y = table.drop(columns="label").assign(when=DAYS[::-1]), table["label"]
    folds = hpo.CrossValidation(X, y, ordered=True).folds
    assert all(folds.get_train(k).min() > test.max() for k, test in enumerate(folds.tests))
    assert not make_dataset(X.assign(sold=DAYS), y).newest_first


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%Y年%m月%d日"])
def test_the_dates_are_kept_for_each_row(form, table, saved):
    dataset = load_dataset(saved(table.assign(when=DAYS.strftime(form))))
    assert np.array_equal(dataset.take([3, 30]).timeline.dates, DAYS[[3, 30]])
