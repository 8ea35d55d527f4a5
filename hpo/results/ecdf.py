"""The share of targets that each optimizer has reached, over the trials.

This is the empirical cumulative distribution (ECDF) of run lengths by which BBOB results are shown.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from hpo.results.comparison_types import RunKey
from hpo.search.curve import Curve

# A target is this far above a function's minimum: five for each power of ten, from 100 to 1e-8.
TARGETS = np.logspace(2, -8, 51)


def compute_ecdf(
    runs: pd.DataFrame, curves: Mapping[RunKey, Curve], minima: Mapping[str, float]
) -> pd.DataFrame:
    """Return a column of shares for each optimizer, and a row for each trial at which one rises.

    Only the problems in `minima` count. A run that failed has reached no target.
    """
    counted = runs[runs["dataset"].isin(list(minima)) & (runs["state"] != "pending")]
    n_runs = counted.groupby("optimizer", sort=False).size()
    hits: dict[str, list[float]] = {optimizer: [] for optimizer in n_runs.index}
    steps = set()
    for (dataset, optimizer, _), curve in curves.items():
        if dataset in minima:
            first_hits = _find_first_hits(curve, minima[dataset])
            hits[optimizer] += first_hits
            steps.update([1, *first_hits, curve.trials[-1]])
    trials = pd.Index(sorted(steps), name="trials")
    shares = {
        optimizer: np.searchsorted(np.sort(hits[optimizer]), trials, "right") / n_targets
        for optimizer, n_targets in (n_runs * len(TARGETS)).items()
    }
    return pd.DataFrame(shares, index=trials)


def _find_first_hits(curve: Curve, minimum: float) -> list[int]:
    """Return the trial at which the run first reached each of the targets that it did reach."""
    is_reached = np.array(curve.values, float) - minimum <= TARGETS[:, None]
    first_entries = is_reached.argmax(axis=1)[is_reached.any(axis=1)]
    return [curve.trials[entry] for entry in first_entries]
