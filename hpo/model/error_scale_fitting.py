"""The fit of an `ErrorScale` to held-out errors."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.linalg import block_diag
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist, pdist
from scipy.special import chdtri

from hpo.model.error_scale import ErrorScale, Ramps, add_extrapolation, add_unknowns

# The scale is fitted to a sample of this many held-out rows. That places a 90% quantile within
# half a point of coverage.
MAX_ROWS = 5_000
# With fewer held-out rows, neither the noise nor the usual distance can be told.
MIN_ROWS = 20
# A row's distance from the training rows is that to the nearest of this many of them.
N_ANCHORS = 100
# A row is far if it is further from the anchors than this share of the held-out rows.
_NEAR_SHARE = 0.99
# A feature bears on the noise if the errors differ between the ranges that these quantiles part.
_RANGE_QUANTILES = np.array([0.1, 0.3, 0.7, 0.9])
# The log of the noise is piecewise linear in such a feature, with knots at these quantiles.
_KNOT_QUANTILES = np.linspace(0.01, 0.99, 15)
# Where the noise is even, this is about the chance that some feature is taken to bear on it.
_FALSE_ALARM_RATE = 0.05
_MAX_NOISE_FEATURES = 8
# This is a normal prior on the height of each ramp, with a standard deviation of about 0.5.
_RAMP_PENALTY = 2.0
# An error counts as at most this many times its expected size, so that outliers steer nothing.
_MAX_RELATIVE_ERROR = 5.0
# This share of the mean error is added to each, so that exact predictions do not give a scale of 0.
_ERROR_FLOOR = 0.05
_MAX_ITERATIONS = 50
_TOLERANCE = 1e-3  # The fit ends when no coefficient, a logarithm, moves by more than this.
_N_FOLDS = 5
# Rows in time order have errors like their neighbours'. This many runs of them count as clusters.
_N_RUNS = 25


@dataclass(frozen=True)
class _NoiseModel:
    """The fit to one target's errors."""

    ramps: Ramps
    coef: np.ndarray  # The intercept comes first.
    held_out_noise: np.ndarray  # Each row has this from a fit that did not see its error.


def fit_error_scale(
    features: np.ndarray,
    truth: np.ndarray,
    scores: np.ndarray,
    category_effects: np.ndarray,
    missing_effects: np.ndarray,
    is_unseen: np.ndarray,
    clusters: np.ndarray | None = None,
    after_steps: bool = False,
) -> ErrorScale | None:
    """Fit held-out rows, whose `truth` and `scores` have the shape (n_rows, n_targets).

    `is_unseen` (n_rows, n_encoded_columns) marks the categories that a row's fold did not train
    on. `clusters` labels the rows whose errors are not independent, such as a group's.
    Return None if the rows are too few, or a target was predicted without any error.
    """
    errors = np.abs(truth - scores)
    if len(errors) < MIN_ROWS or not errors.any(axis=0).all():
        return None
    anchor_rows = np.random.default_rng(0).permutation(len(features))[:N_ANCHORS]
    anchors = features[anchor_rows]
    to_anchors = cdist(features, anchors)
    # A new row is from a new cluster, so distances are measured to the anchors of others.
    has_clusters = clusters is not None and len(set(clusters[anchor_rows])) > 1
    codes = pd.factorize(clusters)[0] if has_clusters else np.arange(len(errors))
    to_anchors[codes[:, None] == codes[anchor_rows]] = np.inf
    distances = to_anchors.min(axis=1)
    near = np.quantile(distances, _NEAR_SHARE)
    slopes = _estimate_slopes(anchors, truth[anchor_rows])

    inputs = np.column_stack([features, scores, distances])
    noise_models = _fit_noise_models(inputs, errors + _ERROR_FLOOR * errors.mean(axis=0), codes)
    held_out_noise = np.column_stack([model.held_out_noise for model in noise_models])
    scales = add_extrapolation(held_out_noise, distances, near, slopes)
    scales = add_unknowns(scales, is_unseen, category_effects)
    return ErrorScale(
        anchors=anchors,
        near=np.asarray(near),
        slopes=slopes,
        category_effects=category_effects,
        missing_effects=missing_effects,
        columns=np.concatenate([model.ramps.columns for model in noise_models]),
        starts=np.concatenate([model.ramps.starts for model in noise_models]),
        spans=np.concatenate([model.ramps.spans for model in noise_models]),
        intercepts=np.array([model.coef[0] for model in noise_models]),
        coef=block_diag(*[model.coef[1:, None] for model in noise_models]),
        relative_errors=np.sort(errors / scales, axis=0),
        usual_scale=np.median(scales, axis=0),
        after_steps=np.asarray(after_steps),
    )


def number_runs(n_rows: int) -> np.ndarray:
    """Return the clusters of rows that are in time order."""
    return np.arange(n_rows) * _N_RUNS // n_rows


def _estimate_slopes(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return how much each target differs between two rows, divided by how far apart they lie."""
    distances = pdist(features)
    if not distances.any():
        return np.zeros(targets.shape[1])
    differences = np.array([pdist(target[:, None]).mean() for target in targets.T])
    return differences / np.median(distances[distances > 0])


def _fit_noise_models(
    inputs: np.ndarray, errors: np.ndarray, clusters: np.ndarray
) -> list[_NoiseModel]:
    """Return a noise model for each column of `errors`, which are above 0."""
    ordered = np.sort(inputs, axis=0)
    knots = ordered[np.rint(_KNOT_QUANTILES * (len(inputs) - 1)).astype(int)]
    edges = ordered[np.rint(_RANGE_QUANTILES * (len(inputs) - 1)).astype(int)]
    ranges = sum((inputs > edge).astype(np.int8) for edge in edges)
    members = np.array([ranges == index for index in range(len(edges) + 1)])
    return [_fit_noise_model(inputs, knots, members, column, clusters) for column in errors.T]


def _fit_noise_model(
    inputs: np.ndarray,
    knots: np.ndarray,
    members: np.ndarray,
    errors: np.ndarray,
    clusters: np.ndarray,
) -> _NoiseModel:
    """Add inputs to the regression one at a time, as long as one clearly bears on what is left."""
    chosen: list[int] = []
    while True:
        ramps = Ramps.between_knots(knots, chosen)
        design = np.column_stack([np.ones(len(inputs)), ramps(inputs)])
        coef = fit_gamma_regression(design, errors)
        column = _find_telling_input(members, _compute_excess(design @ coef, errors), clusters)
        if column is None or column in chosen or len(chosen) == _MAX_NOISE_FEATURES:
            break
        chosen.append(column)

    log_noise = design @ coef
    if chosen:  # A single number, the mean error, needs no folds.
        fold_of = clusters % _N_FOLDS
        for fold in range(_N_FOLDS):
            is_fitted = fold_of != fold
            fold_coef = fit_gamma_regression(design[is_fitted], errors[is_fitted])
            log_noise[~is_fitted] = design[~is_fitted] @ fold_coef
    return _NoiseModel(ramps, coef, np.exp(log_noise))


def _compute_excess(log_noise: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Return by what share each error exceeds its expected size. It is the likelihood's slope."""
    return np.minimum(errors / np.exp(log_noise), _MAX_RELATIVE_ERROR) - 1


def _find_telling_input(
    members: np.ndarray, excess: np.ndarray, clusters: np.ndarray
) -> int | None:
    """Return the input whose ranges differ most in `excess`, if a χ² test rules out chance.

    `members`, of shape (n_ranges, n_rows, n_inputs), says which rows lie in each range.
    `clusters` numbers each row's cluster from 0.
    """
    counts = members.sum(axis=1)
    centred = excess - excess.mean()
    sums = np.array([centred @ in_range for in_range in members])
    variances = counts * centred.var()
    if clusters.max() + 1 < len(clusters):
        # The rows of a cluster err together, so a sum varies more than its count of rows suggests.
        by_cluster = csr_array((centred, (clusters, np.arange(len(clusters)))))
        robust = [((by_cluster @ in_range) ** 2).sum(axis=0) for in_range in members]
        variances = np.maximum(variances, robust)
    explained = (sums**2 / np.where(variances > 0, variances, np.inf)).sum(axis=0)
    degrees_of_freedom = np.maximum((counts > 0).sum(axis=0) - 1, 1)
    by_chance = chdtri(np.arange(1, len(members)), _FALSE_ALARM_RATE / members.shape[2])
    surplus = explained - by_chance[degrees_of_freedom - 1]
    return int(surplus.argmax()) if surplus.max() > 0 else None


def fit_gamma_regression(design: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Return the coefficients of log(expected error), by Fisher scoring.

    The first column of `design` is the intercept's, and the others' coefficients are penalised.
    With the log link every row has the same weight, so that all steps share one matrix.
    """
    penalty = np.full(design.shape[1], _RAMP_PENALTY)
    penalty[0] = 0
    inverse = np.linalg.inv(design.T @ design + np.diag(penalty))
    coef = inverse @ (design.T @ np.log(errors))
    for _ in range(_MAX_ITERATIONS):
        step = inverse @ (design.T @ _compute_excess(design @ coef, errors) - penalty * coef)
        coef += step
        if np.abs(step).max() < _TOLERANCE:
            break
    return coef
