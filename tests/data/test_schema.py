import json

import numpy as np
import pandas as pd
import pytest

from hpo.core.errors import InputError
from hpo.data.schema import Schema

NAN = np.nan


@pytest.fixture
def frame():
    return pd.DataFrame(
        {
            "size": pd.array([1, None, 3], "Int64"),
            "site": ["South", " north", None],
            "wet": pd.array([True, False, None], "boolean"),
            "grade": pd.Categorical([2, 1, 2], categories=[3, 2, 1]),
            "price": ["1.5", "?", 2],
        }
    )


def test_encoding_survives_json(frame):
    schema = Schema.from_json(json.loads(json.dumps(Schema.learn(frame).to_json())))
    assert schema == Schema.learn(frame)
    assert schema.categorical.tolist() == [False, True, False, True, False]
    matrix = schema.encode(frame)
    expected = [[1, 1, 1, 1, 1.5], [NAN, 0, 0, 0, NAN], [3, NAN, NAN, 1, 2]]
    assert np.array_equal(matrix, expected, equal_nan=True)
    assert matrix.flags.c_contiguous


def test_names_and_unseen_categories(frame):
    schema = Schema.learn(frame)
    new = (
        frame.assign(site=["NORTH", "east", "east"], extra=0)
        .rename(columns=str.upper)
        .iloc[:, ::-1]
    )
    assert schema.encode(new)[:, 1].tolist() == [0, -1, -1]
    assert schema.count_unseen(schema.encode(new)) == {"site": 2}
    with pytest.raises(InputError, match="'wet'"):
        schema.encode(frame.drop(columns="wet"))


def test_names_that_differ_in_case_only():
    frame = pd.DataFrame({"t": [1.0], "T": [2.0]})
    assert Schema.learn(frame).encode(frame[["T", "t"]]).tolist() == [[1, 2]]
    with pytest.raises(InputError, match="'t'"):
        Schema.learn(frame).encode(frame[["T"]])


def test_a_float_array_is_not_copied():
    X = np.ones((3, 2))
    assert Schema.learn(X).encode(X) is X


def test_selection_takes_either_width():
    X = np.arange(6.0).reshape(2, 3)
    schema = Schema.learn(X).select(np.array([True, False, True]))
    assert schema.names == ("x1", "x3")
    for given in (X, X[:, ::2], pd.DataFrame(X), pd.DataFrame(X, columns=list("abc"))):
        assert schema.encode(given).tolist() == [[0, 2], [3, 5]]
    with pytest.raises(InputError, match="1 columns"):
        schema.encode(X[:, :1])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.array([[1, 2], [3, NAN]]), "NaN in row 2, column 'x2'.*DataFrame"),
        (pd.DataFrame({"a": [1, np.inf]}), "row 2, column 'a'"),
        (pd.DataFrame({"a": ["2024-01-01", "2024-01-02"]}), "dates"),
        (pd.DataFrame({"a": [f"note {i}" for i in range(30)]}), "free text"),
        (pd.DataFrame({"a": ["1", "2", "3o"]}), "row 3, column 'a'"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "Two columns"),
        (np.ones(3), "reshape"),
        ([[1, 2], [3]], "differ in length"),
    ],
)
def test_refusals(X, message):
    with pytest.raises(InputError, match=message):
        Schema.learn(X).encode(X)


def test_genotypes_stay_apart_but_stray_capitals_do_not():
    X = pd.DataFrame(
        {"gene": ["AA", "Aa", "aa"] * 8, "colour": ["red", "blue"] * 11 + ["Red", "BLUE "]}
    )
    matrix = Schema.from_json(Schema.learn(X).to_json()).encode(X)
    assert matrix[:, 0].tolist() == [0, 1, 2] * 8
    assert matrix[:, 1].tolist() == [1, 0] * 12


def test_a_row_alone_is_encoded_as_among_many():
    columns = {
        "float": [0.1, np.nan, -3.0, 1e305],
        "single": np.float32([0.1, 2, 3, 4]),
        "whole": pd.array([1, None, 2**53 + 1, 4], "Int64"),
        "flag": [True, False, True, False],
        "loose": pd.Series([1, "2.5", None, 0.1], dtype=object),
        "text": ["a", " B", None, "new"],
        "gaps": pd.array(["b.", "", "NA", None], "string"),
        "declared": pd.Categorical([1, 2, None, 7]),
        "mixed": pd.Series([1.0, "1", 2, "a"], dtype=object),
    }
    table = pd.concat([pd.DataFrame(columns)] * 10)
    known = (None,) * 5 + (("1", "2", "a", "b"),) * 4
    schema = Schema(tuple(columns), known, tuple(range(9)), 9, True)
    alone = np.concatenate([schema.encode(table.iloc[[row]]) for row in range(4)])
    np.testing.assert_array_equal(alone, schema.encode(table)[:4])
    np.testing.assert_array_equal(alone[:, 5], [2, 3, np.nan, -1])
    with pytest.raises(InputError, match=r"row 1, column 'float'.*infinite"):
        schema.encode(table.iloc[:1].assign(float=np.inf))


def test_categories_in_single_precision_are_known_again_as_plain_numbers():
    raw = pd.DataFrame({"dose": np.float32([0.1, 0.2, 0.3] * 30)})
    assert Schema.learn(raw.astype("category")).encode(raw)[:3, 0].tolist() == [0, 1, 2]
