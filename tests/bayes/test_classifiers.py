from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import log_softmax, logsumexp
from scipy.stats import multivariate_normal
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KernelDensity, KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hpo
from hpo.bayes import parzen
from hpo.core.rows import Rows
from hpo.families import FAMILIES

PARAMS = {
    "lda": {"components": 4, "shrinkage": 0.2},
    "qda": {"components": 4, "shrinkage": 0.2},
    "parzen": {"bandwidth": 0.8},
}
each_model = pytest.mark.parametrize("name", PARAMS)


def blobs(sizes=(50, 30, 20), width=6, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    X = rng.normal(size=(len(y), width)) * (1 + y[:, None] / 2) + 2 * y[:, None]
    return Rows(X, y, len(sizes)), rng.normal(2, 2, size=(40, width))


def fit(name, rows, **params):
    return FAMILIES[name]().fit(rows, PARAMS[name] | params)


@pytest.mark.parametrize("shrinkage", [0.0, 0.3, 1.0])
def test_lda_is_scikit_learns(shrinkage):
    rows, queries = blobs()
    theirs = make_pipeline(PCA(4), LinearDiscriminantAnalysis("lsqr", shrinkage))
    expected = theirs.fit(rows.X, rows.y).predict_proba(queries)
    model = fit("lda", rows, shrinkage=shrinkage)
    np.testing.assert_allclose(model.posterior(queries), expected, atol=1e-9)
    np.testing.assert_allclose(np.exp(model.scores(queries)), expected, atol=1e-9)


def test_unshrunk_qda_decides_as_scikit_learns():
    rows, queries = blobs((500, 300, 200))
    expected = QuadraticDiscriminantAnalysis().fit(rows.X, rows.y).predict_proba(queries)
    model = fit("qda", rows, components=6, shrinkage=0)
    # Its versions differ in whether a covariance is divided by n or by n − 1.
    np.testing.assert_allclose(model.posterior(queries), expected, atol=0.01)


@pytest.mark.parametrize("name", ["lda", "qda"])
def test_weighted_gaussians_are_the_textbook_formula(name):
    rows, queries = blobs()
    weights = np.random.default_rng(1).uniform(0.1, 3, len(rows)) * (1 + rows.y)
    pca = PCA(4).fit(rows.X)
    parts = [(pca.transform(rows.X)[rows.y == c], weights[rows.y == c]) for c in range(3)]
    priors = np.bincount(rows.y, weights) / weights.sum()
    covariances = [np.cov(Z.T, aweights=w, bias=True) for Z, w in parts]
    pooled = np.average(covariances, 0, priors)
    joint = [
        np.log(prior)
        + multivariate_normal(
            np.average(Z, 0, w),
            0.8 * (pooled if name == "lda" else own) + 0.2 * pooled.trace() / 4 * np.eye(4),
        ).logpdf(pca.transform(queries))
        for prior, (Z, w), own in zip(priors, parts, covariances, strict=True)
    ]
    scores = fit(name, replace(rows, weights=weights)).scores(queries)
    np.testing.assert_allclose(scores, log_softmax(joint, axis=0).T, atol=1e-8)


def test_parzen_is_a_kernel_density_for_each_class(monkeypatch):
    monkeypatch.setattr(parzen, "_BLOCK", 1)  # so that the queries span several blocks
    rows, queries = blobs(width=2)
    weights = np.random.default_rng(1).uniform(0.1, 3, len(rows))
    joint = [
        np.log(weights[own].sum())
        + KernelDensity(bandwidth=2.0)
        .fit(rows.X[own], sample_weight=weights[own])
        .score_samples(queries)
        for own in (rows.y == c for c in range(3))
    ]
    scores = fit("parzen", replace(rows, weights=weights), bandwidth=2.0).scores(queries)
    np.testing.assert_allclose(scores, log_softmax(joint, axis=0).T, atol=1e-8)


def test_a_narrow_window_does_not_underflow():
    rows, queries = blobs(width=300)
    model = fit("parzen", rows, bandwidth=0.01)
    exponents = -cdist(queries, rows.X, "sqeuclidean") / 2e-4
    joint = [logsumexp(exponents[:, rows.y == c], axis=1) for c in range(3)]
    np.testing.assert_allclose(model.scores(queries), log_softmax(joint, axis=0).T, rtol=1e-8)
    nearest = KNeighborsClassifier(1).fit(rows.X, rows.y).predict(queries)
    np.testing.assert_array_equal(model.posterior(queries).argmax(axis=1), nearest)


@each_model
def test_two_classes_score_the_log_odds(name):
    rows, queries = blobs((30, 20))
    model = fit(name, rows)
    first, second = model.posterior(queries).T
    np.testing.assert_allclose(model.scores(queries), np.log(second / first)[:, None])


@each_model
def test_a_row_without_weight_is_absent(name):
    rows, queries = blobs()
    kept = np.arange(len(rows)) % 3 > 0
    weighted = fit(name, replace(rows, weights=kept * 2.0))
    np.testing.assert_allclose(
        weighted.scores(queries), fit(name, rows.take(kept)).scores(queries), atol=1e-9
    )


@each_model
@pytest.mark.parametrize("sizes", [(20, 0, 20), (20, 0), (0, 20)])
def test_a_missing_class_has_finite_scores_and_never_wins(name, sizes):
    rows, queries = blobs(sizes)
    model, missing = fit(name, rows), sizes.index(0)
    scores = model.scores(100 * queries)
    assert np.isfinite(scores).all()
    assert missing not in (scores[:, 0] > 0 if len(sizes) == 2 else scores.argmax(axis=1))
    assert not model.posterior(queries)[:, missing].any()


@each_model
@pytest.mark.parametrize(("sizes", "width"), [((1, 1, 1), 5), ((9, 1, 4), 60), ((2, 1, 2), 1)])
def test_degenerate_classes_still_know_their_own_rows(name, sizes, width):
    rows, _ = blobs(sizes, width)
    rows = replace(rows, X=np.column_stack([rows.X + 50 * rows.y[:, None], np.ones(len(rows))]))
    scores = fit(name, rows, components=100, shrinkage=0).scores(rows.X)
    assert np.isfinite(scores).all()
    np.testing.assert_array_equal(scores.argmax(axis=1), rows.y)


@each_model
def test_constant_columns_alone_give_the_priors(name):
    rows, _ = blobs()
    model = fit(name, replace(rows, X=np.full_like(rows.X, 7.0)))
    np.testing.assert_allclose(model.posterior(np.full((1, 6), 7.0)), [[0.5, 0.3, 0.2]])


@each_model
def test_a_fold_scores_as_a_fit_does_whatever_it_kept(name):
    rows, queries = blobs((90, 80, 70), width=170)
    learner = FAMILIES[name]()
    cached = learner.prepare_fold(rows, queries, True)
    for size in (3, 160, 1, 500, 3):
        params = {"components": size, "shrinkage": 0.1, "bandwidth": size / 10}
        scores = cached(params)
        np.testing.assert_array_equal(scores, learner.prepare_fold(rows, queries, False)(params))
        np.testing.assert_allclose(
            scores[0].T, learner.fit(rows, params).scores(queries), atol=1e-7
        )


def test_validation_equals_a_scikit_learn_pipeline():
    X, y = load_wine(return_X_y=True)
    cv = StratifiedKFold(5, shuffle=True, random_state=0)
    pipeline = make_pipeline(StandardScaler(), PCA(2), LinearDiscriminantAnalysis("lsqr", 0.2))
    error = hpo.CrossValidation(X, y, model="lda", cv=cv)({"components": 2, "shrinkage": 0.2})
    assert error == pytest.approx(1 - cross_val_score(pipeline, X, y, cv=cv).mean())


@each_model
def test_a_tuned_model_is_good_and_survives_its_file(name, tmp_path):
    X, y = load_wine(return_X_y=True)
    result = hpo.tune(X, y, model=name, budget=20, test_size=0.25)
    assert result.test["accuracy"] > 0.9
    result.model.save(tmp_path / "model.hpo")
    loaded = hpo.load(tmp_path / "model.hpo")
    np.testing.assert_array_equal(loaded.predict_proba(X), result.model.predict_proba(X))


@each_model
def test_one_feature_and_a_mask(name):
    rng = np.random.default_rng(0)
    y = np.arange(120) % 2
    X = np.column_stack([rng.normal(size=(120, 3)), rng.normal(size=120) + 5 * y])
    assert hpo.tune(X[:, 3:], y, model=name, budget=10).best_value < 0.05
    result = hpo.tune(X, y, model=name, optimizer="pso", budget=40, select_features=True)
    assert result.best_params["features"][3] == "1"
    assert (result.model.predict(X) == y).mean() > 0.95


@each_model
def test_class_weights_move_the_priors(name):
    rows, _ = blobs((190, 10), width=1)
    space = PARAMS[name]

    def found(**options):
        model = hpo.tune(rows.X, rows.y, model=name, space=space, **options).model
        return model.predict(rows.X[rows.y == 1]).sum()

    assert found(metric="balanced_error") > found()


@pytest.mark.parametrize(
    ("name", "space"),
    [("lda", {"shrinkage": 2}), ("qda", {"components": 0.5}), ("parzen", {"bandwidth": 0})],
)
def test_a_bad_value_is_named(name, space):
    rows, _ = blobs()
    with pytest.raises(hpo.InputError, match=f"{next(iter(space))} is .* Give"):
        hpo.tune(rows.X, rows.y, model=name, space=space, budget=4)
