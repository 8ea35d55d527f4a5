"""The choice of what each column of dates gives: the time itself, its season, weekday or hour.

A part that tells nothing costs a kernel accuracy, and the time itself can mislead it on later rows.
So a quick kernel ridge regression is cross-validated, and a part is added only if it helps.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from hpo.core.folds import Folds
from hpo.core.rows import Rows
from hpo.core.threads import limit_blas_threads
from hpo.data.calendar_features import TIME, DateFeatures, DateParts, list_supported_parts
from hpo.data.preprocess import Preprocessing
from hpo.data.schema import Schema
from hpo.validation.pipeline import Pipeline
from hpo.validation.target_choice import (
    N_STRETCHES,
    pick_clear_winner,
    predict_on_grid,
    sample_folds,
)

# From this many rows on, learned widths switch off an idle cycle themselves, and they find a weak
# one that the quick regression misses.
MIN_ROWS_TO_TRUST_WIDTHS = 400


@limit_blas_threads(1)
def choose_date_parts(
    pipeline: Pipeline, folds: Folds, learns_widths: bool, timeless: Collection[str] = ()
) -> DateParts:
    """Return the parts of each column of dates that become features, judged on these rows alone.

    A part is added if it lowers the squared error by more than one standard error of the paired
    differences. The `timeless` columns never give the time itself.
    """
    schema = pipeline.encoder
    assert isinstance(schema, Schema)
    X = pipeline.rows.X
    candidates = [
        (column, part)
        for column in schema.date_columns
        for part in list_supported_parts(X[:, column])
        if part != TIME or schema.names[column] not in timeless
    ]
    chosen = _find_helpful_parts(pipeline, folds, candidates)
    if learns_widths and len(X) >= MIN_ROWS_TO_TRUST_WIDTHS:
        chosen += [(column, part) for column, part in candidates if part != TIME]
    chosen = [candidate for candidate in candidates if candidate in chosen]
    return {
        schema.names[column]: tuple(part for owner, part in chosen if owner == column)
        for column in schema.date_columns
    }


def _find_helpful_parts(
    pipeline: Pipeline, folds: Folds, candidates: list[tuple[int, str]]
) -> list[tuple[int, str]]:
    """Add each candidate, a column and a part, in turn, and keep it if it helps.

    A strong season can hide a trend, so one that failed is tried again after another was kept.
    """
    splits = _draw_splits(replace(pipeline, date_parts={}), folds)
    if not splits:
        return []
    losses = _compute_stretch_losses(splits)
    helpful = []
    failed: list[tuple[int, str]] = []
    waiting = list(candidates)
    while waiting:
        candidate = waiting.pop(0)
        extended = [split.add(*candidate) for split in splits]
        new_losses = _compute_stretch_losses(extended)
        if pick_clear_winner([losses, new_losses]):
            helpful.append(candidate)
            splits = extended
            losses = new_losses
            waiting += failed
            failed = []
        else:
            failed.append(candidate)
    return helpful


@dataclass(frozen=True)
class _Split:
    """A fold's rows: the first `n_fitted` are fitted, and the others are scored."""

    encoded: np.ndarray
    rows: Rows  # They hold the features so far, and the targets of a least-squares fit.
    n_fitted: int

    def add(self, column: int, part: str) -> "_Split":
        """Return the split with the features of one more part."""
        date = DateFeatures.fit(self.encoded[: self.n_fitted], column, [part], mark_missing=True)
        features = np.hstack([self.rows.X, date(self.encoded)])
        return replace(self, rows=replace(self.rows, X=features))

    def compute_errors(self) -> np.ndarray:
        """Return each scored row's weighted squared error under each fit, as (n_fits, n_rows)."""
        scored = self.rows.take(slice(self.n_fitted, None))
        predictions = predict_on_grid(self.rows.take(slice(self.n_fitted)), scored.X)
        errors = ((predictions - scored.y) ** 2).sum(axis=2)
        return errors if scored.weights is None else errors * scored.weights


def _draw_splits(pipeline: Pipeline, folds: Folds) -> list[_Split]:
    """Return a sample of each of the last folds, with the other columns standardised."""
    pipeline = replace(pipeline, preprocessing=Preprocessing())
    splits = []
    for _, fitted, scored in sample_folds(folds, pipeline.rows.weights):
        transform, fitted_rows = pipeline.take(fitted).fitted
        both = pipeline.rows_to_fit.take(np.concatenate([fitted, scored]))
        features = np.vstack([fitted_rows.X, transform(pipeline.rows.X[scored])])
        rows = Rows(features, both.encode_targets().T, weights=both.weights)
        splits.append(_Split(both.X, rows, len(fitted)))
    return splits


def _compute_stretch_losses(splits: list[_Split]) -> np.ndarray:
    """Return the loss on each stretch of held-out rows, for the best of the quick fits."""
    errors = np.hstack([split.compute_errors() for split in splits])
    best = errors[errors.sum(axis=1).argmin()]
    return np.array([rows.mean() for rows in np.array_split(best, min(N_STRETCHES, len(best)))])
