"""Every way to held-out scores, against training each fold by the textbook."""

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import StandardScaler

from hpo import CrossValidation, Proposal
from hpo.lssvm.fixed_size import choose_centres
from hpo.search.workers import Workers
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
MODELS = {
    "regression": (0, {}),
    "two classes": (2, {}),
    "balanced": (3, {"class_weight": "balanced"}),
    "one-vs-one": (3, {"multiclass": "ovo"}),
    "weighted one-vs-one": (3, {"multiclass": "ovo", "class_weight": {0: 3.0}}),
    "balanced one-vs-one": (3, {"multiclass": "ovo", "class_weight": "balanced"}),
}


def by_hand(objective, X, y, classes, weights, **params):
    folds, shared, parts = objective.folds, objective.validator.shared({}), []
    for fold, test in enumerate(folds.tests):
        train = folds.train(fold)
        scaler = StandardScaler().fit(X if "preprocessing" in shared else X[train])
        Z = scaler.transform(X) if objective.options.scale else X
        if objective.family.centres:
            pool = Z if "centres" in shared else Z[train]
            params["centres"] = choose_centres(pool, objective.family.centres)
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
    assert objective.validator.shared({}) == tuple(WAYS[way][1])
    candidates = [kernel | {"C": C} for C in np.geomspace(0.01, 300, 12).tolist()]
    together = objective.evaluate([Proposal(params) for params in candidates], Workers(1))
    close([found.value / objective(p) for found, p in zip(together, candidates, strict=True)], 1)
    best = candidates[np.argmin([found.value for found in together])]
    close(held_out(objective, best), by_hand(objective, X, y, 0, weights, **best))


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
        train = objective.folds.train(fold)
        centres = choose_centres(X[train], 9) if way == "fixed-size" else None
        parts.append(
            textbook.robust_outputs(X[train], y[train], X[test], 4.0, None, centres=centres)
        )
    close(held_out(objective, {"C": 4.0, "sigma": 1.0})[:, 0], np.concatenate(parts))


def first_fold(way, X, y, like, **options):
    """The first fold's scores, with the folds that `like` has."""
    folds = like.folds
    listed = [(folds.train(fold), test) for fold, test in enumerate(folds.tests)]
    options = WAYS[way][0] | options | {"cv": listed, "cv_repeats": 1}
    scores = held_out(CrossValidation(X, y, **options), {"C": 6.0, "sigma": 1.5})
    return scores[: len(folds.tests[0])]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("way", WAYS)
def test_held_out_targets_change_nothing(way, model):
    classes, options = MODELS[model]
    X, y = table(classes, ROWS)
    like = CrossValidation(X, y, **WAYS[way][0])
    unseen = ~np.isin(np.arange(ROWS), like.folds.train(0))
    changed = np.where(unseen, (y + 1) % classes if classes else y + 5, y)
    before, after = (first_fold(way, X, labels, like, **options) for labels in (y, changed))
    close(after, before, 1e-10)


@pytest.mark.parametrize("way", [way for way in WAYS if not WAYS[way][1]])
def test_held_out_rows_change_nothing_that_is_learned(way):
    X, y = table(3, ROWS)
    X[::5, 1] = np.nan
    frame = pd.DataFrame(X).assign(kind=list("abcd") * 10).rename(columns=str)
    options = {"clip": 0.05, "pca": 0.9, "scale": "robust"}
    like = CrossValidation(frame, y, **WAYS[way][0], **options)
    assert like.validator.shared({}) == ()
    others = np.setdiff1d(np.arange(ROWS), [*like.folds.train(0), like.folds.tests[0][0]])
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
