import pandas as pd
import pytest

import hpo
from hpo.data.dataset import dataset_from
from hpo.data.reading.load import load_dataset

DAYS = pd.date_range("2024-01-05", periods=40)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%Y %H:%M", "%Y%m%d"])
def test_falling_dates_are_noticed_in_any_spelling(form, table, saved):
    table.insert(0, "when", DAYS.strftime(form))
    assert load_dataset(saved(table)).newest_first is None
    assert load_dataset(saved(table[::-1])).newest_first == "when"
    assert load_dataset(saved(table.sample(frac=1, random_state=0))).newest_first is None


def test_time_ordered_folds_refuse_them_unless_other_dates_rise(table):
    X, y = table.drop(columns="label").assign(when=DAYS[::-1]), table["label"]
    with pytest.raises(hpo.InputError, match="'when' run from newest to oldest"):
        hpo.tune(X, y, ordered=True, test_size=0.2)
    assert dataset_from(X.assign(sold=DAYS), y).newest_first is None
