import json

import numpy as np
import pandas as pd
import pytest

from hpo.core.errors import InputError
from hpo.data.building import make_dataset
from hpo.data.formats import delimited
from hpo.data.formats.raw import ReadOptions
from hpo.data.labels import match_labels
from hpo.data.reading.load import load_dataset
from hpo.data.reading.new_rows import read_rows
from hpo.data.schema import Schema

FEATURES = ["mass", "acid", "count"]


def predicted(training, path, keep=None, **options):
    """The encoded rows of `path` and its labels, by way of what a model file stores."""
    dataset = training if hasattr(training, "layout") else load_dataset(training)
    schema = Schema.learn(dataset.X)
    schema = schema if keep is None else schema.select(np.array(keep))
    layout = json.loads(json.dumps(dataset.layout))
    blocks = list(read_rows(path, schema, layout, ReadOptions(**options)))
    y = None if blocks[0].y is None else np.concatenate([block.y for block in blocks])
    return np.vstack([schema.encode(block.X) for block in blocks]), y


def test_names_in_any_order_and_case(table, saved):
    new = table[FEATURES[::-1]].rename(columns=str.upper).assign(extra="x")
    X, y = predicted(saved(table), saved(new))
    assert np.array_equal(X, table[FEATURES])
    assert y is None


def test_a_missing_column_is_named_unless_it_was_not_selected(table, saved):
    training, new = saved(table), saved(table.drop(columns="acid"))
    with pytest.raises(InputError, match="column 'acid'"):
        predicted(training, new)
    X, _ = predicted(training, new, [True, False, True])
    assert np.array_equal(X, table[["mass", "count"]])


@pytest.mark.parametrize("rows", [1, 2, 40])
@pytest.mark.parametrize("trained_header", [True, False])
@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("target", [[], ["label"]])
def test_with_or_without_header_and_target(rows, trained_header, header, target, table, saved):
    new = saved(table[FEATURES + target][:rows], header=header)
    X, y = predicted(saved(table, header=trained_header), new)
    assert np.array_equal(X, table[FEATURES][:rows])
    assert y.tolist() == table["label"][:rows].tolist() if target else y is None


def test_a_row_number_is_not_taken_for_a_feature(table, saved):
    training = saved(table.assign(label=table["acid"] * 2), header=False)
    X, y = predicted(training, saved(table[FEATURES], header=False, index=True))
    assert np.array_equal(X, table[FEATURES])
    assert y is None


def test_doubtful_positions_are_refused(table, saved):
    table["label"] = table["acid"] * 2
    new = saved(table, header=False)
    first_dropped = load_dataset(
        saved(table.assign(z=0.5)[["z", *table]]), ReadOptions(drop=("z",))
    )
    for training in (first_dropped, make_dataset(table[FEATURES], table["label"])):
        with pytest.raises(InputError, match="--target"):
            predicted(training, new)
        assert np.array_equal(predicted(training, new, target="4")[0], table[FEATURES])


def test_a_trailing_comma_cannot_shift_the_columns(table, saved):
    training = saved(table.assign(label=table["acid"] * 2)[["label", *FEATURES]])
    with pytest.raises(InputError, match="more than one way"):
        predicted(training, saved(table[FEATURES].assign(end=""), header=False))


def test_columns_keep_the_types_of_training(table, saved):
    training = saved(table.assign(site=["1", "b", "c", "d"] * 10))
    X, y = predicted(
        training, saved("site,mass,acid,count,label\n1.0,?,,3,\nz,1,2,3,9\n B ,1,2,3,2")
    )
    assert np.array_equal(X, [[np.nan, np.nan, 3, 0], [1, 2, 3, -1], [1, 2, 3, 1]], equal_nan=True)
    assert match_labels(y, [1, 2, 3]).tolist() == [-2, -1, 1]
    with pytest.raises(InputError, match="line 2, column 'acid'"):
        predicted(training, saved("site,mass,acid,count\nb,1,low,3\n"))


def test_a_first_row_of_known_categories_is_data(saved):
    training = saved("x,p,no\ny,q,yes\n" * 5)
    assert predicted(training, saved("x,p\ny,q\n"))[0].tolist() == [[0, 0], [1, 1]]


def test_blocks_give_every_row_in_order(monkeypatch, table, saved):
    monkeypatch.setattr(delimited, "BLOCK", 500)
    long = pd.concat([table] * 10)
    assert np.array_equal(predicted(saved(table), saved(long))[0], long[FEATURES])


@pytest.mark.parametrize(
    ("first", "new", "expected"),
    [
        (1, "1 1:5\n2\n", [[5, 0, 0], [0, 0, 0]]),
        (0, "1 1:5\n", [[0, 5, 0]]),
        (1, "1:5 3:6 9:7\n", [[5, 0, 6]]),
    ],
)
def test_libsvm_keeps_its_width_and_base(first, new, expected, saved):
    training = saved(f"1 {first}:0.5 {first + 1}:2\n2 {first + 2}:1.5\n" * 3)
    assert predicted(training, saved(new))[0].tolist() == expected


def test_match_labels():
    assert match_labels(["1.0", " 2", 1, None, "NA", 7], [1, 2]).tolist() == [0, 1, 0, -2, -2, -1]
    assert match_labels(["none ", "NA", "a", "A"], ["A", "None", "a"]).tolist() == [1, -1, 2, 0]
    assert match_labels(["TRUE", 0], np.array([False, True])).tolist() == [1, 0]


def test_the_decimal_mark_of_training_settles_a_row_unless_it_is_contradicted(saved):
    training = saved("a;b;label\n" + "0,5;1,25;x\n2,5;3,125;y\n" * 3)
    assert predicted(training, saved("a;b\n2;1,234\n"))[0].tolist() == [[2, 1.234]]
    with pytest.raises(InputError, match="--decimal"):
        predicted(training, saved("a;b\n0.5;1,234\n"))
