"""How much each input column tells about the target, by two quick measures."""

from dataclasses import replace

import numpy as np
from scipy.special import betainc

from hpo.core.errors import check_known
from hpo.core.rows import Rows
from hpo.core.threads import limit_blas_threads
from hpo.data.preprocess import Preprocessing
from hpo.lssvm.widths.expansion import expand
from hpo.lssvm.widths.learning import WidthLearning
from hpo.validation.pipeline import Pipeline

RANKINGS = ("linear", "widths")
FENCE = 1.5  # Tukey's fences lie this many interquartile ranges beyond the quartiles.
FALSE_DISCOVERY_RATE = 0.1
VARIANCE_SAMPLE_ROWS = 2_000  # This many rows show a feature's variance well enough to rank it.


@limit_blas_threads(1)
def compute_relevance(pipeline: Pipeline, ranking: str) -> np.ndarray:
    """Return a number for each input column, which is higher the more the column tells.

    "linear" is the squared correlation. It ranks like an F-test, and is the surer among very many
    columns. "widths" also sees curves and interactions.
    """
    check_known("ranking", ranking, RANKINGS)
    rows, source_columns = _preprocess(pipeline)
    if ranking == "widths":
        expansion = WidthLearning().fit(rows.X, rows)
        features = expansion.columns
        by_feature = expansion(rows.X[:: len(rows) // VARIANCE_SAMPLE_ROWS + 1]).var(axis=0)
    else:
        features, r_squared, effective_rows = _correlate(rows)
        # What chance alone gives is taken off, or it would add up over many categories.
        by_feature = (r_squared - 1 / effective_rows).sum(axis=1)
    n_columns = pipeline.rows.X.shape[1]
    by_column = np.bincount(source_columns[features], by_feature, n_columns)
    varies = np.isin(np.arange(n_columns), source_columns[features])
    return np.where(varies, by_column, -np.inf)


def count_significant_columns(pipeline: Pipeline) -> int:
    """Return how many columns pass an F-test, by the rule of Benjamini and Hochberg."""
    rows, source_columns = _preprocess(pipeline)
    features, r_squared, effective_rows = _correlate(rows)
    columns = source_columns[features]
    p_values = betainc(max(effective_rows - 2, 1) / 2, 0.5, 1 - r_squared.max(axis=1).clip(0, 1))
    # A column's p-value is that of its best feature and output, with Bonferroni's correction.
    n_tests = np.bincount(columns)[columns] * r_squared.shape[1]
    column_p_values = np.ones(pipeline.rows.X.shape[1])
    np.minimum.at(column_p_values, columns, n_tests * p_values)
    ranks = np.arange(1, len(column_p_values) + 1)
    passes = np.sort(column_p_values) <= FALSE_DISCOVERY_RATE * ranks / len(ranks)
    return int(ranks[passes].max(initial=0))


def mask_best_columns(relevances: np.ndarray, n_kept: int) -> str:
    """Return the `n_kept` most relevant columns as a mask such as "0110"."""
    ranks = np.argsort(np.argsort(-relevances, kind="stable"))
    return "".join("1" if rank < n_kept else "0" for rank in ranks)


def _preprocess(pipeline: Pipeline) -> tuple[Rows, np.ndarray]:
    """Return the rows with any weight, standardised, and the input column of each feature.

    Outlying regression targets are clipped, or the columns that chance ties to them would come
    first.
    """
    transform, rows = replace(pipeline, preprocessing=Preprocessing(), steps=()).fitted
    assert transform.sources is not None
    if rows.weights is not None:
        rows = rows.take(rows.weights > 0)
    if not rows.n_classes:
        lower, upper = np.quantile(rows.y, [0.25, 0.75], axis=0)
        margin = np.where(upper > lower, FENCE * (upper - lower), np.inf)
        rows = replace(rows, y=rows.y.clip(lower - margin, upper + margin))
    return rows, transform.sources


def _correlate(rows: Rows) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the features that vary, their R² with each output, and the effective number of rows.

    The features are softened first, so that one outlying value hides no column.
    """
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    weights = weights / weights.sum()
    targets = rows.encode_targets().T
    targets = targets - targets[0]  # A constant target is then exactly 0.
    soften = expand(rows.X, 0, 0)
    correlations = _standardise(soften(rows.X), weights).T @ _standardise(targets, weights)
    return soften.columns, correlations**2, 1 / float(weights @ weights)


def _standardise(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    centred = (columns - weights @ columns) * np.sqrt(weights)[:, None]
    return centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-150)
