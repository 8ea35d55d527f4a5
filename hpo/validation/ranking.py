"""How much each input column tells of the target, by two quick measures."""

from dataclasses import replace

import numpy as np
from scipy.special import betainc

from hpo.core.errors import check_known
from hpo.core.rows import Rows
from hpo.core.threads import blas_threads
from hpo.data.preprocess import Preprocessing
from hpo.lssvm.widths.expansion import expand
from hpo.lssvm.widths.learning import WidthLearning
from hpo.validation.pipeline import Pipeline

RANKINGS = ("linear", "widths")
FENCE = 1.5  # interquartile ranges beyond the quartiles
FALSE_DISCOVERIES = 0.1  # their expected share among the significant columns


@blas_threads(1)
def relevance(pipeline: Pipeline, ranking: str) -> np.ndarray:
    """A number for each column. "linear" is the squared correlation, which ranks like an F-test and
    is the surer among very many columns. "widths" also sees curves and interactions."""
    check_known("ranking", ranking, RANKINGS)
    rows, sources = _features(pipeline)
    if ranking == "widths":
        widths = WidthLearning().fit(rows.X, rows)
        kept, found = widths.columns, widths(rows.X[:: len(rows) // 2_000 + 1]).var(axis=0)
    else:
        kept, squares, size = _correlations(rows)
        found = (squares - 1 / size).sum(axis=1)  # or chance would add up over many categories
    count = pipeline.rows.X.shape[1]
    relevances = np.bincount(sources[kept], found, count)
    return np.where(np.isin(np.arange(count), sources[kept]), relevances, -np.inf)


def significant_columns(pipeline: Pipeline) -> int:
    """How many pass an F-test, by the rule of Benjamini and Hochberg."""
    rows, sources = _features(pipeline)
    kept, squares, size = _correlations(rows)
    tests = np.bincount(sources[kept])[sources[kept]] * squares.shape[1]
    chances = betainc(max(size - 2, 1) / 2, 0.5, 1 - squares.max(axis=1).clip(0, 1))
    by_column = np.ones(pipeline.rows.X.shape[1])
    np.minimum.at(by_column, sources[kept], tests * chances)
    counts = np.arange(1, len(by_column) + 1)
    passing = np.sort(by_column) <= FALSE_DISCOVERIES * counts / len(counts)
    return int(counts[passing].max(initial=0))


def best_columns(relevances: np.ndarray, count: int) -> str:
    """As a mask such as "0110"."""
    places = np.argsort(np.argsort(-relevances, kind="stable"))
    return "".join("01"[int(place < count)] for place in places)


def _features(pipeline: Pipeline) -> tuple[Rows, np.ndarray]:
    """The rows that count, plainly preprocessed, and the input column of each feature. Outlying
    quantities count as merely large, or the columns that chance ties to them would come first."""
    learned, rows = replace(pipeline, preprocessing=Preprocessing(), steps=()).fitted
    assert learned.preprocessing.sources is not None
    rows = rows if rows.weights is None else rows.take(rows.weights > 0)
    if not rows.n_classes:
        low, high = np.quantile(rows.y, [0.25, 0.75], axis=0)
        reach = np.where(high > low, FENCE * (high - low), np.inf)
        rows = replace(rows, y=rows.y.clip(low - reach, high + reach))
    return rows, learned.preprocessing.sources


def _correlations(rows: Rows) -> tuple[np.ndarray, np.ndarray, float]:
    """The features that vary, their squared correlation with each output, and how many rows of
    equal weight these are worth. Values are softened, so that a wild cell hides no column."""
    shares = np.ones(len(rows)) if rows.weights is None else rows.weights
    shares, Y = shares / shares.sum(), rows.targets().T
    Y = Y - Y[0]  # so that a constant target is exactly 0
    soft = expand(rows.X, 0, 0)
    X, Y = (_standardised(part, shares) for part in (soft(rows.X), Y))
    return soft.columns, (X.T @ Y) ** 2, 1 / float(shares @ shares)


def _standardised(columns: np.ndarray, shares: np.ndarray) -> np.ndarray:
    centred = (columns - shares @ columns) * np.sqrt(shares)[:, None]
    return centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-150)
