import warnings

import numpy as np
import pytest
from sklearn.model_selection import KFold, StratifiedKFold, TimeSeriesSplit

from hpo import CrossValidation, InputError
from hpo.validation.folds import hold_out, make_folds
from tests.textbook import table


def splits(X, y, **options):
    folds = CrossValidation(X, y, **options).folds
    return [
        (folds.get_train(fold).tolist(), test.tolist()) for fold, test in enumerate(folds.tests)
    ]


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize(("rows", "size"), [(60, 5), (1200, 2)])
@pytest.mark.parametrize("options", [{}, {"cv_repeats": 2}, {"ordered": True}])
def test_a_group_never_spans_folds_or_the_test_split(classes, rows, size, options):
    X, y = table(classes, rows)
    groups = np.array([f"g{(row + 1) // size}" for row in range(rows)])
    apart = hold_out(y, bool(classes), 0.25, 0, groups, "ordered" in options)
    for train, test in [*splits(X, y, groups=groups, **options), apart]:
        assert not set(groups[train]) & set(groups[test])
        assert "ordered" not in options or max(train) < min(test)


def test_leave_one_out_with_groups_leaves_out_a_group():
    found = splits(*table(2), cv="loo", groups=np.arange(60) // 6)
    assert [test for _, test in found] == np.arange(60).reshape(10, 6).tolist()


def test_repeats_are_different_partitions():
    tests = [test for _, test in splits(*table(2), cv=3, cv_repeats=2)]
    assert tests[:3] != tests[3:]
    for partition in (tests[:3], tests[3:]):
        assert sorted(np.concatenate(partition)) == list(range(60))


def test_a_splitter_without_a_seed_gets_the_runs():
    first, again, other = (splits(*table(2), cv=KFold(3, shuffle=True), seed=s) for s in (0, 0, 1))
    assert first == again != other


def test_the_names_of_the_classes_change_no_split():
    X, y = table(3)
    renamed = np.array(["z", "a", "m"])[y]
    assert splits(X, y) == splits(X, renamed)
    assert (hold_out(y, True, 0.2, 0)[1] == hold_out(renamed, True, 0.2, 0)[1]).all()


@pytest.mark.parametrize("seed", range(5))
def test_the_test_split_is_stratified_and_leaves_each_class_a_training_row(seed):
    y = np.repeat([0, 1, 2], [160, 39, 1])
    train, test = hold_out(y, True, 0.2, seed)
    assert sorted([*train, *test]) == list(range(200))
    assert np.abs(np.bincount(y[test], minlength=3) - [32, 7.8, 0]).max() <= 1
    assert 2 in y[train]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 1}, "cv to at least 2"),
        ({"cv": 61}, "61 folds of 60 rows"),
        ({"cv": "five"}, "cv gave no folds"),
        ({"groups": np.arange(60) % 3}, "5 folds of 3 groups"),
        ({"cv": TimeSeriesSplit(3), "cv_repeats": 2}, "cv_repeats"),
        ({"cv": "loo", "ordered": True}, "future"),
        ({"cv": KFold(3), "ordered": True}, "future"),
        ({"cv": [(range(30), range(30, 60))], "groups": np.arange(60) % 9}, "split a group"),
        ({"cv": [(range(40), range(30, 60))]}, "trains on rows that it holds out"),
    ],
)
def test_folds_that_are_impossible_or_leak_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        CrossValidation(*table(2), **options)


@pytest.mark.parametrize("seed", range(40))
def test_the_usual_folds_are_those_of_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    n, k = int(rng.integers(30, 200)), int(rng.integers(2, 8))
    y = 2 * rng.choice(4, n, p=rng.dirichlet(np.full(4, 0.5)))  # rare and absent classes
    peers = {
        (True, False): StratifiedKFold(k, shuffle=True, random_state=seed),
        (False, False): KFold(k, shuffle=True, random_state=seed),
        (False, True): TimeSeriesSplit(k),
    }
    for (stratify, ordered), peer in peers.items():
        folds = make_folds(k, y, stratify, seed, ordered=ordered)
        with warnings.catch_warnings(action="ignore"):
            expected = [(train.tolist(), test.tolist()) for train, test in peer.split(y, y)]
        assert [
            (folds.get_train(i).tolist(), folds.tests[i].tolist()) for i in range(k)
        ] == expected
