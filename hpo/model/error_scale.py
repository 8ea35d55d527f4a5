"""How large each row's error is likely to be, which gives the row an interval of its own.

The scale has three parts. The first is a model of the noise: a gamma regression of the absolute
held-out errors on those features that clearly bear on them. The second grows as a row leaves the
training rows behind, where no held-out error can tell anything. The third is for what training did
not have: a new category, or a missing value in a column that was complete. The held-out errors,
each divided by its row's scale, then calibrate the intervals (normalised conformal prediction:
Papadopoulos, Gammerman and Vovk, 2008).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.linalg import block_diag
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist, pdist
from scipy.special import chdtri

from hpo.data.schema import UNSEEN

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
class ErrorScale:
    """The expected size of the error as a function of the row. The fields are a file's arrays.

    The noise model's inputs are the row's features, then its predictions, then its distance from
    the nearest anchor. With ramps = clip((inputs[columns] − starts) / spans, 0, 1), the scale is
    √(exp(intercepts + ramps · coef)² + (slopes · max(0, distance − near))² + u), where u is the
    sum of `category_effects`² over the columns in which the row has an unseen category, and of
    `missing_effects`² over those in which it has a missing value.

    Attributes
    ----------
    anchors : ndarray of shape (n_anchors, n_features)
        The features of some training rows.
    near : ndarray of shape ()
        The distance from the anchors that nearly all training rows stay within.
    slopes : ndarray of shape (n_targets,)
        How much the target usually changes over a unit of distance.
    category_effects : ndarray of shape (n_encoded_columns, n_targets)
        How much knowing a column's category usually moves the prediction. It is 0 for numbers.
    missing_effects : ndarray of shape (n_encoded_columns, n_targets)
        The same for knowing its value. It is 0 where held-out rows had missing values too.
    columns, starts, spans : ndarray of shape (n_ramps,)
        The input that each ramp reads, and where it rises from 0 to 1.
    intercepts : ndarray of shape (n_targets,)
    coef : ndarray of shape (n_ramps, n_targets)
    relative_errors : ndarray of shape (n_rows, n_targets)
        The absolute held-out errors, each divided by its row's scale, sorted.
    usual_scale : ndarray of shape (n_targets,)
        The median scale of the held-out rows.
    after_steps : ndarray of shape ()
        Whether the features are the predictor's own, and not those of the preprocessing.
    """

    anchors: np.ndarray
    near: np.ndarray
    slopes: np.ndarray
    category_effects: np.ndarray
    missing_effects: np.ndarray
    columns: np.ndarray
    starts: np.ndarray
    spans: np.ndarray
    intercepts: np.ndarray
    coef: np.ndarray
    relative_errors: np.ndarray
    usual_scale: np.ndarray
    after_steps: np.ndarray

    @classmethod
    def fit(
        cls,
        features: np.ndarray,
        truth: np.ndarray,
        scores: np.ndarray,
        category_effects: np.ndarray,
        missing_effects: np.ndarray,
        is_unseen: np.ndarray,
        clusters: np.ndarray | None = None,
        after_steps: bool = False,
    ) -> Self | None:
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
        scales = _add_extrapolation(held_out_noise, distances, near, slopes)
        scales = _add_unknowns(scales, is_unseen, category_effects)
        return cls(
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

    def __call__(self, features: np.ndarray, scores: np.ndarray, matrix: np.ndarray) -> np.ndarray:
        """Return each row's and target's scale, from features, predictions and encoded rows."""
        distances = cdist(features, self.anchors).min(axis=1)
        inputs = np.column_stack([features, scores, distances])
        ramps = _Ramps(self.columns, self.starts, self.spans)(inputs)
        noise = np.exp(self.intercepts + ramps @ self.coef)
        scales = _add_extrapolation(noise, distances, self.near, self.slopes)
        scales = _add_unknowns(scales, matrix == UNSEEN, self.category_effects)
        return _add_unknowns(scales, np.isnan(matrix), self.missing_effects)


@dataclass(frozen=True)
class _Ramps:
    """Functions that each rise from 0 to 1 between two neighbouring knots of one input."""

    columns: np.ndarray
    starts: np.ndarray
    spans: np.ndarray

    @classmethod
    def between_knots(cls, knots: np.ndarray, columns: list[int]) -> Self:
        """Return the ramps of some inputs, given the knots (n_knots, n_inputs) of all."""
        chosen = np.array(columns, int)
        spans = np.diff(knots[:, chosen], axis=0)
        steps, places = np.nonzero(spans)
        return cls(chosen[places], knots[steps, chosen[places]], spans[steps, places])

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return ((inputs[:, self.columns] - self.starts) / self.spans).clip(0, 1)


@dataclass(frozen=True)
class _NoiseModel:
    """The fit to one target's errors."""

    ramps: _Ramps
    coef: np.ndarray  # The intercept comes first.
    held_out_noise: np.ndarray  # Each row has this from a fit that did not see its error.


def number_runs(n_rows: int) -> np.ndarray:
    """Return the clusters of rows that are in time order."""
    return np.arange(n_rows) * _N_RUNS // n_rows


def _add_extrapolation(
    noise: np.ndarray, distances: np.ndarray, near: np.ndarray, slopes: np.ndarray
) -> np.ndarray:
    """Add to the noise what the target may have changed by since the training rows ended."""
    return np.hypot(noise, np.maximum(distances - near, 0)[:, None] * slopes)


def _add_unknowns(scales: np.ndarray, is_unknown: np.ndarray, effects: np.ndarray) -> np.ndarray:
    """Take an unknown value to move the target as much as the known ones of its column do."""
    return np.hypot(scales, np.sqrt(is_unknown @ effects**2))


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
        ramps = _Ramps.between_knots(knots, chosen)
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
