import numpy as np
from scipy.spatial.distance import pdist

from hpo.lssvm.widths.expansion import expand
from tests.textbook import close

X = np.random.default_rng(0).normal(size=(201, 3))


def test_a_column_is_its_softened_value_and_ramps_between_quartiles():
    x = X[:, 0]
    inner = x.clip(*np.sort(x)[[3, -4]])  # 1% of the rows, rounded up
    z, knots = (x - inner.mean()) / inner.std(), np.quantile(inner, np.linspace(0, 1, 5))
    ramps = np.column_stack([np.interp(x, knots[k : k + 2], [0, 1]) for k in range(4)])
    ramps /= np.sqrt(ramps.var(axis=0).sum())
    expected = np.column_stack([z / np.sqrt(1 + (z / 3) ** 2), ramps]) / np.sqrt(2)
    close(expand(X[:, :1], 4, 100)(X[:, :1]), expected)


def test_units_and_offsets_change_nothing():
    other = X * [1e-9, 1, 1e9] + [0, 1e6, 0]
    close(expand(other, 4, 100)(other), expand(X, 4, 100)(X))


def test_tied_quartiles_give_way_to_those_of_the_distinct_values():
    x = np.r_[np.zeros(360), np.repeat([1.0, 2, 5, 9], 10)][:, None]
    expansion = expand(x, 4, 100)
    close(expansion.shifts[1:], [0, 1, 2, 5])
    close(expansion.spans[1:], [1, 1, 3, 4])


def test_two_values_are_one_step_and_a_constant_is_left_out():
    rows = np.column_stack([np.full(201, 7.0), np.where(np.arange(201) == 5, 30.0, 10.0)])
    features = expand(rows, 4, 100)(rows)
    close(features, np.sqrt(2) * (rows[:, 1:] == 30))
    assert not expand(rows[:, :1], 4, 100)(X[:, :1]).any()


def test_a_wild_cell_moves_no_other_row_and_stays_near():
    wild = X.copy()
    wild[X[:, 1].argmax(), 1] = 1e300
    close(expand(wild, 4, 100)(X), expand(X, 4, 100)(X))
    assert pdist(expand(wild, 4, 100)(wild)).max() < 1.3 * pdist(expand(X, 4, 100)(X)).max()


def test_many_columns_share_the_room_for_ramps():
    assert [len(expand(X, 4, room).columns) for room in (12, 8, 5)] == [15, 9, 3]


def test_features_that_are_taken_stay_what_they_were():
    expansion, keep = expand(X, 4, 100), np.arange(15) % 3 != 1
    close(expansion.take(keep)(X), expansion(X)[:, keep])


def test_no_ramp_lies_between_values_that_differ_only_by_rounding():
    x = np.cos(2 * np.pi * (np.arange(240) % 8) / 8)[:, None]
    assert len(np.unique(x)) > len(np.unique(x.round(9)))
    expansion = expand(x, 8, 100)
    close(expansion(x.round(14)), expansion(x))
