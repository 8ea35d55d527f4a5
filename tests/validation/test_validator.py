"""Every way to held-out scores, against training each fold by the textbook."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import StandardScaler

from hpo import LSSVC, CrossValidation, Proposal
from hpo.lssvm.fixed_size import choose_centres
from hpo.search.workers import Workers
from hpo.validation.plan import Strategy
from tests import textbook
from tests.textbook import DEVICES, KERNELS, close, held_out, some_weights, table

ROWS = 40
# The options, the engine that they select where it applies, and what its folds then share.
WAYS = {
    "k-fold": ({"cv": 4}, []),
    "repeated": ({"cv": 3, "cv_repeats": 2}, []),
    "ordered": ({"cv": 2, "ordered": True}, []),
    "closed form": ({"cv": 10, "scale": None}, ["preprocessing"]),
    "ten folds": ({"cv": 10}, []),
    "leave-one-out": ({"cv": "loo"}, ["preprocessing"]),
    "fixed-size": ({"cv": 4, "centres": 9}, ["preprocessing", "centres"]),
    "ordered fixed-size": ({"cv": 2, "ordered": True, "centres": 9}, []),
}
ALL_WAYS = {way: options for way, (options, _) in WAYS.items()} | {
    "ten fixed-size folds": {"cv": 10, "centres": 9},
    "cells": {"cv": 4, "solver": "cells"},
}
# What a fold learns from its targets before the model: the options, and the trial's parameters.
LESSONS = {
    "nothing": ({}, {}),
    "widths": ({"widths": "learned"}, {"widths": "learned"}),
    "linear ranking": ({"select_features": "ranked"}, {"ranking": "linear", "kept": 15}),
    "ranking by widths": ({"select_features": "ranked"}, {"ranking": "widths", "kept": 15}),
}
MODELS = {
    "regression": (0, {}),
    "two classes": (2, {}),
    "balanced": (3, {"class_weight": "balanced"}),
    "one-vs-one": (3, {"multiclass": "ovo"}),
    "weighted one-vs-one": (3, {"multiclass": "ovo", "class_weight": {0: 3.0}}),
    "balanced one-vs-one": (3, {"multiclass": "ovo", "class_weight": "balanced"}),
}


def by_hand(objective, X, y, classes, weights, **params):
    folds, shared, parts = objective.folds, objective.validator.list_shared({}), []
    for fold, test in enumerate(folds.tests):
        train = folds.get_train(fold)
        scaler = StandardScaler().fit(X if "preprocessing" in shared else X[train])
        Z = scaler.transform(X) if objective.options.scale else X
        if objective.plan.solver.n_centres:
            pool = Z if "centres" in shared else Z[train]
            params["centres"] = choose_centres(pool, objective.plan.solver.n_centres)
        own = None if weights is None else weights[train]
        parts.append(textbook.scores(Z[train], y[train], Z[test], classes, weights=own, **params))
    return np.concatenate(parts)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("way", WAYS)
def test_scores_equal_training_each_fold(way, model, device):
    (classes, options), params = MODELS[model], {"C": 6.0, "sigma": 1.5}
    X, y = table(classes, ROWS)
    for weights in (None, some_weights(ROWS), some_weights(ROWS, zeros=True)):
        objective = CrossValidation(
            X, y, sample_weight=weights, device=device, **WAYS[way][0], **options
        )
        expected = by_hand(objective, X, y, classes, weights, **params, **options)
        close(held_out(objective, params), expected)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel["kernel"])
@pytest.mark.parametrize("way", ["k-fold", "closed form", "leave-one-out", "fixed-size"])
def test_many_values_of_c_at_once_equal_each_alone(way, kernel, device):
    if (way, kernel["kernel"]) == ("fixed-size", "sigmoid"):
        kernel = KERNELS[0]
    X, y = table(0, ROWS)
    y, weights = np.column_stack([y, X[:, 2] ** 2]), some_weights(ROWS)
    options = {"kernel": kernel["kernel"], "metric": "mse", "device": device} | WAYS[way][0]
    objective = CrossValidation(X, y, sample_weight=weights, **options)
    assert objective.validator.list_shared({}) == tuple(WAYS[way][1])
    candidates = [kernel | {"C": C} for C in np.geomspace(0.01, 300, 12).tolist()]
    together = objective.evaluate([Proposal(params) for params in candidates], Workers(1))
    close([found.value / objective(p) for found, p in zip(together, candidates, strict=True)], 1)
    best = candidates[np.argmin([found.value for found in together])]
    close(held_out(objective, best), by_hand(objective, X, y, 0, weights, **best))


GROUPINGS = {
    "a few pairs": np.r_[np.arange(ROWS - 4), np.arange(4)],
    "uneven groups of mixed classes": np.random.default_rng(0).integers(0, 24, ROWS),
}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("grouping", GROUPINGS)
def test_leaving_out_a_group_in_closed_form_equals_training_without_it(grouping, model, device):
    (classes, options), params = MODELS[model], {"C": 6.0, "sigma": 1.5}
    X, y = table(classes, ROWS)
    for weights in (None, some_weights(ROWS)):
        objective = CrossValidation(
            X,
            y,
            cv="loo",
            groups=GROUPINGS[grouping],
            sample_weight=weights,
            device=device,
            **options,
        )
        if options.get("class_weight") != "balanced":  # Which may need too many inverses to pay.
            assert objective.plan.validation.strategy is Strategy.SHORTCUT
        close(
            held_out(objective, params),
            by_hand(objective, X, y, classes, weights, **params, **options),
        )


@pytest.mark.parametrize("multiclass", ["ovr", "ovo"])
def test_a_group_that_is_left_out_teaches_its_own_scores_nothing(multiclass):
    X, y = table(4, ROWS)
    groups = np.arange(ROWS) // 3
    y[:3] = [0, 1, 2]
    changed = np.r_[[3, 3, 1], y[3:]]
    before, after = (
        held_out(
            CrossValidation(X, labels, cv="loo", groups=groups, multiclass=multiclass),
            {"C": 6.0, "sigma": 1.5},
        )
        for labels in (y, changed)
    )
    close(after[:3], before[:3], 1e-9)
    assert np.abs(after[3:] - before[3:]).max() > 0.01


def test_a_pair_of_classes_that_lies_in_one_group_is_left_out_whole():
    X, y = table(2, ROWS)
    y[:2], groups = [2, 3], np.r_[0, 0, 0, np.arange(3, ROWS)]
    objective = CrossValidation(X, y, cv="loo", groups=groups, multiclass="ovo", scale=None)
    listed = [(objective.folds.get_train(i), test) for i, test in enumerate(objective.folds.tests)]
    refitted = CrossValidation(X, y, cv=listed, groups=groups, multiclass="ovo", scale=None)
    assert refitted.plan.validation.strategy is Strategy.FOLDS_IN_PARALLEL
    params = {"C": 6.0, "sigma": 1.5}
    close(held_out(objective, params), held_out(refitted, params))


@pytest.mark.parametrize("way", ["k-fold", "leave-one-out"])
@pytest.mark.parametrize("device", DEVICES)
def test_many_values_of_c_for_one_vs_one(way, device):
    X, y = table(4, ROWS)
    options = {"multiclass": "ovo", "selection": "smooth", "device": device} | WAYS[way][0]
    objective = CrossValidation(X, y, **options)
    proposals = [Proposal({"C": C, "sigma": 1.5}) for C in np.geomspace(0.1, 1e3, 12).tolist()]
    alone = [objective.evaluate([proposal], Workers(1))[0].selection for proposal in proposals]
    close([found.selection for found in objective.evaluate(proposals, Workers(1))], alone)


@pytest.mark.parametrize("way", ["k-fold", "closed form", "fixed-size"])
def test_robust_folds_reweight_on_their_own_rows(way):
    X, y = table(0, ROWS)
    y[::9] += 12
    objective = CrossValidation(X, y, robust=True, **WAYS[way][0] | {"scale": None})
    parts = []
    for fold, test in enumerate(objective.folds.tests):
        train = objective.folds.get_train(fold)
        centres = choose_centres(X[train], 9) if way == "fixed-size" else None
        parts.append(
            textbook.robust_outputs(X[train], y[train], X[test], 4.0, None, centres=centres)
        )
    close(held_out(objective, {"C": 4.0, "sigma": 1.0})[:, 0], np.concatenate(parts))


def first_fold(way, X, y, like, params=None, **options):
    """The first fold's scores, with the folds that `like` has."""
    folds = like.folds
    listed = [(folds.get_train(fold), test) for fold, test in enumerate(folds.tests)]
    options = ALL_WAYS[way] | options | {"cv": listed, "cv_repeats": 1}
    scores = held_out(CrossValidation(X, y, **options), {"C": 6.0, "sigma": 1.5} | (params or {}))
    return scores[: len(folds.tests[0])]


@pytest.mark.parametrize(
    ("lesson", "model"),
    [
        *product(["nothing"], MODELS),
        *product(["widths"], ["regression", "balanced", "weighted one-vs-one"]),
        ("linear ranking", "balanced"),
        ("ranking by widths", "regression"),
    ],
)
@pytest.mark.parametrize("way", ALL_WAYS)
def test_held_out_targets_change_nothing(way, lesson, model):
    (classes, options), (more, params) = MODELS[model], LESSONS[lesson]
    X, y = table(classes, ROWS, 30 if "kept" in params else 4)  # one target can reorder so many
    like = CrossValidation(X, y, **ALL_WAYS[way])
    unseen = ~np.isin(np.arange(ROWS), like.folds.get_train(0))
    changed = np.where(unseen, (y + 1) % classes if classes else y + 5, y)
    before, after = (
        first_fold(way, X, labels, like, params, **options, **more) for labels in (y, changed)
    )
    close(after, before, 1e-10)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("way", ["k-fold", "ordered", "ten folds"])
def test_a_fold_learns_the_widths_that_its_rows_alone_would(way, device):
    (X, y), weights = table(3, ROWS), some_weights(ROWS, zeros=True)
    options = {"widths": "learned", "kernel": "matern", "class_weight": "balanced"}
    objective = CrossValidation(
        X, y, sample_weight=weights, scale="minmax", device=device, **options, **ALL_WAYS[way]
    )
    folds, parts = objective.folds, []
    for fold, test in enumerate(folds.tests):
        train = folds.get_train(fold)
        model = LSSVC(6.0, 1.5, **options).fit(X[train], y[train], weights[train])
        parts.append(model.decision_function(X[test]))
    params = {"widths": "learned", "kernel": "matern", "sigma": 1.5}
    held_out(objective, params | {"C": 1.0})  # the next trial finds the widths in a cache
    close(held_out(objective, params | {"C": 6.0}), np.concatenate(parts), 1e-4)


@pytest.mark.parametrize("way", ["k-fold", "ten fixed-size folds"])
def test_a_trial_inherits_no_columns_from_the_one_before(way):
    X, y = table(3, ROWS, 8)
    options = {"select_features": "ranked", "widths": "learned"} | ALL_WAYS[way]
    used = CrossValidation(X, y, **options)
    for ranking, kept in [("linear", 4), ("widths", 4), ("widths", 2), ("widths", 2)]:
        params = {"C": 6.0, "sigma": 1.5, "widths": "learned", "ranking": ranking, "kept": kept}
        close(held_out(used, params), held_out(CrossValidation(X, y, **options), params))


@pytest.mark.parametrize(
    ("way", "lesson"),
    [*product(ALL_WAYS, ["widths"]), *product(["k-fold", "fixed-size"], ["linear ranking"])],
)
def test_noise_with_more_columns_than_rows_validates_at_chance(way, lesson):
    """The classes go in as ±1, since an error rate of so few rows would hide a small leak."""
    (options, params), rng = LESSONS[lesson], np.random.default_rng(0)
    X, y = rng.normal(size=(80, 150)), rng.permutation(80) % 2 * 2.0 - 1
    objective = CrossValidation(X, y, task="regression", **ALL_WAYS[way], **options)
    sigma = 3.0 if "kept" in params else 1.0
    assert objective({"C": 6.0, "sigma": sigma} | params) > 0.97  # the mean misses by 1


@pytest.mark.parametrize("way", [way for way in WAYS if not WAYS[way][1]])
def test_held_out_rows_change_nothing_that_is_learned(way):
    X, y = table(3, ROWS)
    X[::5, 1] = np.nan
    frame = pd.DataFrame(X).assign(kind=list("abcd") * 10).rename(columns=str)
    options = {"clip": 0.05, "pca": 0.9, "scale": "robust"}
    like = CrossValidation(frame, y, **WAYS[way][0], **options)
    assert like.validator.list_shared({}) == ()
    others = np.setdiff1d(np.arange(ROWS), [*like.folds.get_train(0), like.folds.tests[0][0]])
    changed = frame.copy()
    changed.iloc[others, :4] = changed.iloc[others, :4] * 9 + 100
    changed.loc[others, "kind"] = "aa"
    before, after = (first_fold(way, rows, y, like, **options) for rows in (frame, changed))
    close(after[0], before[0], 1e-12)
    assert np.abs(after[1:] - before[1:]).max() > 0.01


@pytest.mark.parametrize("way", ["k-fold", "closed form", "leave-one-out", "fixed-size"])
@pytest.mark.parametrize("multiclass", ["ovr", "ovo"])
def test_a_class_of_one_row_is_missed_and_harms_no_other(way, multiclass):
    X, y = table(3, ROWS)
    y[7], X[7] = 3, 9.0
    objective = CrossValidation(X, y, multiclass=multiclass, **WAYS[way][0])
    named = held_out(objective, {"C": 1.0, "sigma": 1.5}).argmax(axis=1)
    assert 3 not in named
    assert (named == y[objective.folds.held_out]).mean() > 0.6
