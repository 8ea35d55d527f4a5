"""The choice among the forms of a regression target, such as a series' change and its level.

The choice between a target and its logarithm is made in the same way.

A quick kernel ridge regression is cross-validated on each form, with the run's own folds and
metric, and is judged in the target's own units. It is the same for every optimizer and model, so
the runs of a comparison share their form.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from hpo.core.folds import Folds
from hpo.core.method import TARGET_FORMS
from hpo.core.rows import Rows
from hpo.core.threads import limit_blas_threads
from hpo.data.dataset import Dataset
from hpo.data.series import rests_at_zero, set_floor
from hpo.validation.held_out_logs import HeldOutLogs
from hpo.validation.metrics import Metric
from hpo.validation.options import Options
from hpo.validation.pipeline import Pipeline

# These bound the work of one fold, so that the choice takes about as long on any table.
MAX_FOLDS = 5
MAX_FITTED_ROWS = 1_000
MAX_SCORED_ROWS = 1_000
N_CENTRES = 60
# The kernel's widths are multiples of the median distance. The ridge is per unit of row weight.
WIDTHS = (0.5, 2.0, 8.0)
RIDGES = np.logspace(-9, 0, 10)
RANK_TOLERANCE = 1e-10  # A smaller eigenvalue, relative to the largest, is rounding.
# Many idle features drown a few telling ones, so a second set of fits sees only this many.
N_LEADING_FEATURES = 2
N_RANGES = 15  # This many show a bend or a jump, and still hold several rows each.
# Neighbouring errors are alike, so forms are compared on this many stretches of held-out rows.
N_STRETCHES = 10
# The logarithm must gain this many standard errors. A few large targets inflate the standard
# error, so that a whole one would miss a quarter of truly log-normal tables of 500 rows.
MIN_LOG_GAIN = 0.5


@limit_blas_threads(1)
def choose_target_form(train: Dataset, options: Options, folds: Folds, metric: Metric) -> int:
    """Return the index of the best of `train.target_forms`, judged on the rows of `train` alone.

    The first form is the default. Another replaces it only if its loss is lower by more than one
    standard error of the paired differences.
    """
    if options.method < TARGET_FORMS:
        return 0
    forms = [pose_target(train, train, index) for index in range(len(train.target_forms))]
    return pick_clear_winner(
        [
            _compute_stretch_losses(form, Pipeline.from_dataset(form, options), folds, metric)
            for form in forms
        ]
    )


@limit_blas_threads(1)
def validates_better_logged(train: Dataset, options: Options, folds: Folds, metric: Metric) -> bool:
    """Return whether a model of the logarithm predicts the target clearly better."""
    logged = Pipeline.from_dataset(train, replace(options, logs_target=True))
    pipelines = (replace(logged, log_target=None), logged)
    losses = [_compute_stretch_losses(train, pipeline, folds, metric) for pipeline in pipelines]
    return bool(pick_clear_winner(losses, MIN_LOG_GAIN))


def pick_clear_winner(losses_by_candidate: list[np.ndarray], min_gain: float = 1.0) -> int:
    """Return the index of what gains most over the first, or 0 below `min_gain` standard errors."""
    losses = np.array(losses_by_candidate)
    if losses.shape[1] < 2:
        return 0
    gains = losses[0] - losses
    standard_errors = gains.std(axis=1, ddof=1) / np.sqrt(gains.shape[1])
    mean_gains = gains.mean(axis=1)
    return int(np.where(mean_gains > min_gain * standard_errors, mean_gains, 0).argmax())


def pose_target(rows: Dataset, train: Dataset, form: int) -> Dataset:
    """Return `rows` in one of their target's forms, with what that takes from the training rows."""
    rows = rows.with_target_form(form)
    return set_floor(rows, rests_at_zero(train.with_target_form(0))) if rows.is_forecast else rows


def sample_folds(
    folds: Folds, weights: np.ndarray | None
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Yield each of the last folds, with samples of its rows to fit and of its rows to score.

    Rows without weight are not drawn, and a fold that leaves either sample empty is skipped.
    """
    rng = np.random.default_rng(0)

    def draw(rows: np.ndarray, most: int) -> np.ndarray:
        return rng.permutation(rows if weights is None else rows[weights[rows] > 0])[:most]

    for fold in range(len(folds))[-MAX_FOLDS:]:
        fitted = draw(folds.get_train(fold), MAX_FITTED_ROWS)
        scored = np.sort(draw(folds.tests[fold], MAX_SCORED_ROWS))
        if len(fitted) and len(scored):
            yield fold, fitted, scored


def _compute_stretch_losses(
    train: Dataset, pipeline: Pipeline, folds: Folds, metric: Metric
) -> np.ndarray:
    """Return the loss on each stretch of held-out rows, for the best of the quick fits."""
    weights = np.ones(len(train)) if train.sample_weight is None else train.sample_weight
    trained_on = []
    held_out = []
    scores = []
    for fold, fitted_rows, scored_rows in sample_folds(folds, train.sample_weight):
        preprocess, rows = pipeline.take(fitted_rows).fitted
        X = preprocess(pipeline.rows.X[scored_rows])
        leading = _find_leading_features(rows)
        on_leading = predict_on_grid(replace(rows, X=rows.X[:, leading]), X[:, leading])
        # With the baseline among the fits, no form wins that does worse than having no model.
        transform = train.target_transform.take(scored_rows)
        baseline = transform.choose_baseline(rows.make_constant_scores(len(X))).T
        scores.append(np.concatenate([predict_on_grid(rows, X), on_leading, [baseline]]))
        trained_on.append(folds.get_train(fold))
        held_out.append(scored_rows)
    if not held_out:
        return np.empty(0)

    scored = train.take(np.concatenate(held_out))
    truth = scored.original_y.reshape(len(scored), -1)
    scored_weights = weights[np.concatenate(held_out)]
    fits = np.concatenate(scores, axis=1)
    if pipeline.log_target is not None:
        sampled_folds = Folds(len(train), held_out, trained_on)
        fits = HeldOutLogs(pipeline.rows, sampled_folds, corrects_bias=True)(fits)
    predictions = np.array([scored.target_transform.to_predictions(fit).T for fit in fits])
    stretches = np.array_split(np.arange(len(scored)), min(N_STRETCHES, len(scored)))
    losses = np.array(
        [metric.loss(truth[s], predictions[..., s], scored_weights[s]) for s in stretches]
    )
    return losses[:, losses.mean(axis=0).argmin()]


def _find_leading_features(rows: Rows) -> np.ndarray:
    """Return the indices of the features that each explain most of the targets, in any shape.

    A feature is cut into ranges of equally many rows, and judged by the targets' means in those.
    """
    centred = rows.y - rows.y.mean(axis=0)
    ranges = np.array_split(np.argsort(rows.X, axis=0, kind="stable"), min(N_RANGES, len(rows)))
    strengths = np.sum([centred[members].mean(axis=0) ** 2 for members in ranges], axis=(0, 2))
    return np.argsort(-strengths, kind="stable")[:N_LEADING_FEATURES]


def predict_on_grid(rows: Rows, X: np.ndarray) -> np.ndarray:
    """Return predictions (widths × ridges, n_rows, n_targets) for X by kernel ridge regressions.

    The kernel is Matérn 3/2, and the first of the `rows` are its centres (Nyström's method).
    """
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    shares = weights / weights.sum()
    mean = shares @ rows.y
    distances = cdist(np.vstack([rows.X, X]), rows.X[:N_CENTRES])
    among_centres = distances[: distances.shape[1]]
    usual_distance = np.median(among_centres[among_centres > 0]) if among_centres.any() else 1.0

    predictions = []
    for width in WIDTHS:
        scaled = distances * (np.sqrt(3) / (width * usual_distance))
        kernel = (1 + scaled) * np.exp(-scaled)
        # In these features, the squared norm of the coefficients is the kernel's penalty.
        values, vectors = np.linalg.eigh(kernel[: len(among_centres)])
        is_kept = values > RANK_TOLERANCE * values[-1]
        features = kernel @ (vectors[:, is_kept] / np.sqrt(values[is_kept]))
        features -= shares @ features[: len(rows)]
        fitted, new = np.split(features, [len(rows)])
        weighted = fitted.T * shares
        variances, axes = np.linalg.eigh(weighted @ fitted)
        covariances = axes.T @ (weighted @ (rows.y - mean))
        rotated = new @ axes
        predictions += [
            mean + rotated @ (covariances / (variances + ridge)[:, None]) for ridge in RIDGES
        ]
    return np.array(predictions)
