import json

import numpy as np
import pytest

from hpo.core.errors import InputError
from hpo.search.dimensions import Choice, Fixed, Integer, LogUniform, Mask, Uniform, When
from hpo.search.space import Space

NESTED = {
    "kernel": ["rbf", "poly"],
    "degree": When("kernel", "poly", Integer(2, 3)),
    "offset": When("degree", [3], Uniform(0, 1)),
    "C": LogUniform(0.1, 10),
    "kept": Mask(2),
    "cache": None,
}


def decoded(dimension, unit):
    return [params["x"] for params in Space({"x": dimension}).decode(np.c_[unit])]


@pytest.mark.parametrize("kind", [Uniform, LogUniform])
def test_ranges_reach_their_ends_and_never_pass_them(kind):
    rng = np.random.default_rng(0)
    for low, high in np.sort(10 ** rng.uniform(-9, 9, (100, 2))):
        dimension = kind(low, high)
        values = decoded(dimension, [-1, 0, 1e-17, 0.3, 1 - 1e-16, 1, np.inf])
        assert values[:2] == [low, low] and values[-2:] == [high, high]
        assert low <= min(values) and max(values) <= high
        assert dimension.position(values[3]) == pytest.approx(0.3)


def test_the_middle_of_a_log_range_is_the_geometric_mean():
    assert decoded(LogUniform(1, 10_000), [0.5]) == pytest.approx([100])


@pytest.mark.parametrize("dimension", [Integer(-1, 2), Choice(np.arange(-1, 3)), range(-1, 3)])
def test_discrete_values_get_equal_shares_and_plain_types(dimension):
    values = decoded(dimension, np.linspace(0, 1, 40))
    assert values == np.repeat([-1, 0, 1, 2], 10).tolist()
    assert {type(value) for value in values} == {int}


def test_a_mask_is_never_empty_and_starts_sparse():
    assert decoded(Mask(3), [[0.1, 0.3, 0.2], [0.9, 0.1, 0.6]]) == ["010", "101"]
    masks = decoded(Mask(40), np.random.default_rng(0).random((200, 40)))
    assert "".join(masks).count("1") / 8000 == pytest.approx(0.2, abs=0.02)


def test_conditions_chain():
    points = np.array([[0, 1, 1, 0, 1, 0], [1, 0, 1, 0, 1, 0], [1, 1, 1, 0, 1, 0]], dtype=float)
    always = {"C": 0.1, "kept": "10", "cache": None}
    assert Space(NESTED).decode(points) == [
        {"kernel": "rbf", **always},
        {"kernel": "poly", "degree": 2, **always},
        {"kernel": "poly", "degree": 3, "offset": 1.0, **always},
    ]


@pytest.mark.parametrize("values", [3, [3], np.int64(3), np.array([3]), range(3, 4)])
def test_a_condition_takes_one_value_or_several(values):
    space = Space({"degree": [2, 3], "offset": When("degree", values, 1.0)})
    assert space.decode(np.c_[[0.0, 1.0]]) == [{"degree": 2}, {"degree": 3, "offset": 1.0}]
    assert json.dumps(space.to_json()["offset"]["when"]) == '["degree", [3]]'


def test_bare_values_are_fixed():
    space = Space({"a": 2, "b": ["only"], "c": "text"})
    assert (space.size, list(space.values())) == (0, [Fixed(2), Fixed("only"), Fixed("text")])


def test_a_space_survives_copying_and_json():
    space = Space(NESTED)
    assert Space(space).entries() == space.entries()
    assert Space.from_json(json.loads(json.dumps(space.to_json()))).entries() == space.entries()


def test_edges_name_only_real_parameters_at_an_end():
    space = Space({"a": LogUniform(1, 1e4), "b": Uniform(0, 1), "n": Integer(1, 3)})
    assert space.edges({"a": 1.1, "b": 0.99, "n": 3}) == {"a": "lower", "b": "upper"}
    assert space.edges({"a": 2, "n": 1}) == {}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Uniform(1, 1), "empty"),
        (lambda: Uniform(0, np.inf), "finite"),
        (lambda: Uniform("0", 1), "finite"),
        (lambda: LogUniform(0, 1), "cannot start at 0"),
        (lambda: Integer(1, 2.5), "whole"),
        (lambda: Choice("ab"), "list of options"),
        (lambda: Mask(0), "at least 1"),
        (lambda: Mask(2.5), "whole"),
        (lambda: Space({"a": []}), "list of options"),
        (lambda: Space({"a": (1, 2, 3)}), "LogUniform"),
        (lambda: Space([1]), "dict"),
        (lambda: Space({"a": When("b", [1], 2), "b": [1, 2]}), "put b first"),
    ],
)
def test_bad_spaces_name_the_remedy(make, message):
    with pytest.raises(InputError, match=message):
        make()
