"""How much each input column tells of the target, by two quick measures."""

from dataclasses import replace

import numpy as np

from hpo.core.errors import check_known
from hpo.data.preprocess import Preprocessing
from hpo.lssvm.widths.learning import WidthLearning
from hpo.validation.pipeline import Pipeline

RANKINGS = ("linear", "widths")


def relevance(pipeline: Pipeline, ranking: str) -> np.ndarray:
    """A number for each column. "linear" is the squared correlation, which ranks like an F-test and
    is the surer among very many columns. "widths" also sees curves and interactions."""
    check_known("ranking", ranking, RANKINGS)
    learned, rows = replace(pipeline, preprocessing=Preprocessing(), steps=()).fitted
    sources, X = learned.preprocessing.sources, rows.X
    assert sources is not None
    if ranking == "widths":
        widths = WidthLearning().fit(X, rows)
        sources, found = sources[widths.columns], widths(X[:: len(X) // 2_000 + 1]).var(axis=0)
    else:
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        X, Y = (_standardised(part, weights / weights.sum()) for part in (X, rows.targets().T))
        found = ((X.T @ Y) ** 2).sum(axis=1)
    return np.bincount(sources, found, pipeline.rows.X.shape[1])


def best_columns(relevances: np.ndarray, count: int) -> str:
    """As a mask such as "0110"."""
    places = np.argsort(np.argsort(-relevances, kind="stable"))
    return "".join("01"[int(place < count)] for place in places)


def _standardised(columns: np.ndarray, shares: np.ndarray) -> np.ndarray:
    centred = (columns - shares @ columns) * np.sqrt(shares)[:, None]
    return centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-150)
