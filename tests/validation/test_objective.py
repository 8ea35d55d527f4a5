import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics
from sklearn import model_selection as selection
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import hpo
from hpo import CrossValidation, InputError, Proposal
from hpo.search.workers import Workers
from hpo.validation.scoring import TIE_BREAK
from tests import textbook
from tests.textbook import close, held_out, some_weights, table

PARAMS = {"C": 4.0, "sigma": 1.5}


def g_mean(y, named, sample_weight=None):
    recalls = metrics.recall_score(y, named, average=None, sample_weight=sample_weight)
    return recalls.prod() ** (1 / len(recalls))


def macro_f1(y, named, sample_weight=None):
    return metrics.f1_score(y, named, average="macro", sample_weight=sample_weight)


QUOTED = {
    "error": metrics.accuracy_score,
    "balanced_error": metrics.balanced_accuracy_score,
    "macro_f1": macro_f1,
    "g_mean": g_mean,
    "auc": metrics.roc_auc_score,
    "rmse": metrics.root_mean_squared_error,
    "mse": metrics.mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "r2": metrics.r2_score,
    "mape": metrics.mean_absolute_percentage_error,
}


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    ("cv", "splitter"),
    [
        (5, selection.StratifiedKFold(5, shuffle=True, random_state=3)),
        (selection.KFold(4),) * 2,
        (selection.ShuffleSplit(3, test_size=0.3, random_state=1),) * 2,
        (selection.RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=1),) * 2,
    ],
)
def test_the_value_is_cross_val_score_of_the_pipeline(classes, cv, splitter):
    X, y = table(classes, 90)
    X *= [1, 100, 0.01, 5]
    pipeline = make_pipeline(StandardScaler(), textbook.Classifier(**PARAMS))
    accuracy = selection.cross_val_score(pipeline, X, y, cv=splitter).mean()
    close(CrossValidation(X, y, cv=cv, seed=3)(PARAMS), 1 - accuracy, 1e-12)


@pytest.mark.parametrize("name", QUOTED)
@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("weights", [np.ones(90), some_weights(90, zeros=True)])
@pytest.mark.parametrize("cv", [3, "loo"])
def test_metrics_equal_scikit_learns(name, outputs, weights, cv):
    classes = max(outputs, 2) * (list(QUOTED).index(name) < 5)
    X, y = table(classes, 90)
    y = y if classes or outputs == 1 else np.column_stack([y, y**2, X[:, 0] + 9])
    objective = CrossValidation(X, y, metric=name, sample_weight=weights, cv=cv)
    scores = held_out(objective, PARAMS)[np.argsort(objective.folds.held_out)]
    if name == "auc":
        y = np.eye(classes)[y][:, -outputs:]
    elif classes:
        scores = scores.argmax(axis=1) if outputs > 1 else (scores[:, 0] > 0).astype(int)
    tests = objective.folds.tests if cv == 3 else [np.arange(90)]
    expected = np.mean([QUOTED[name](y[t], scores[t], sample_weight=weights[t]) for t in tests])
    close(objective.metric.quote(objective(PARAMS)), expected, 1e-10)


def test_a_users_metric_sees_the_labels_and_may_be_a_score_or_a_loss():
    X, y = table(2)
    labels, options = np.array(["no", "yes"])[y], {"sample_weight": some_weights(60)}

    def hits(truth, named, sample_weight):
        assert set(truth) == {"no", "yes"}
        return np.average(truth == named, weights=sample_weight)

    error = CrossValidation(X, labels, **options)(PARAMS)
    close(CrossValidation(X, labels, metric=hits, **options)(PARAMS), error - 1)
    close(CrossValidation(X, labels, metric=metrics.zero_one_loss, **options)(PARAMS), error)


def test_equal_error_counts_are_ranked_by_the_margins():
    X, y = table(2)
    X[:, 0] -= 20 * y
    proposals = [Proposal({"C": 1.0, "sigma": sigma}) for sigma in (1.5, 9.0)]
    objective = CrossValidation(X, y)
    for proposal, found in zip(proposals, objective.evaluate(proposals, Workers(1)), strict=True):
        margins = held_out(objective, proposal.params)[:, 0] * (2 * y - 1)[objective.folds.held_out]
        assert found.value == 0
        scaled = margins / np.sqrt(np.mean(margins**2))
        brier = min(np.mean(expit(-a * scaled) ** 2) for a in np.geomspace(0.5, 16, 12))
        close(found.selection / TIE_BREAK, brier)


@pytest.mark.parametrize(
    "form",
    [
        lambda X: X.astype(int),
        lambda X: X.astype(np.float32),
        lambda X: X + 1e9,
        lambda X: X * 1e-12,
        lambda X: np.column_stack([X, np.full(len(X), 0.1)]),
        np.asfortranarray,
        np.ndarray.tolist,
    ],
)
def test_the_form_of_the_features_changes_nothing(form):
    X, y = table(3)
    X = np.round(X * 10)
    plain, other = CrossValidation(X, y), CrossValidation(form(X), y)
    close(held_out(other, PARAMS), held_out(plain, PARAMS), 1e-7)
    assert other.space.to_json() == plain.space.to_json()


def test_a_singular_trial_fails_alone():
    X, y = table(0)
    proposals = [Proposal({"C": C}) for C in (1.0, 1e30)]
    objective = CrossValidation(X, y, kernel="linear")
    good, bad = objective.evaluate(proposals, Workers(1))
    close(good.value, objective({"C": 1.0}))
    assert "singular" in bad.error


def test_a_space_object_keeps_its_conditions():
    space = hpo.Space({"kernel": ["rbf", "poly"], "degree": hpo.When("kernel", "poly", [2, 3])})
    assert CrossValidation(*table(2), estimator=SVC(), space=space).space.conditions


@pytest.mark.parametrize(
    ("params", "message"),
    [({"C": 1}, "'sigma' is missing"), (PARAMS | {"c": 1}, "Unknown"), (PARAMS | {"C": -1}, "-1")],
)
def test_a_bad_point_is_refused(params, message):
    with pytest.raises(InputError, match=message):
        CrossValidation(*table(2))(params)
