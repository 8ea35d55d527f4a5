"""From the outputs of all pairs of classes to one score a class."""

from functools import cache

import numpy as np


@cache
def pairs(classes: int) -> tuple[np.ndarray, np.ndarray]:
    """The two classes of each pair. A positive output speaks for the first."""
    first, second = np.triu_indices(classes, 1)
    return first, second


def class_scores(outputs: np.ndarray, classes: int) -> np.ndarray:
    """Scores (fits, classes, rows) from pair outputs (fits, pairs, rows).

    A class scores its worst margin against any other, which is positive only if it wins every
    duel. Where no class does, the one with the most wins is lifted to 0, and the sum of margins
    breaks ties. So the highest score is the usual vote, and yet the scores are smooth.
    """
    first, second = pairs(classes)
    duels = np.full((len(outputs), classes, classes, outputs.shape[2]), np.inf)
    duels[:, first, second], duels[:, second, first] = outputs, -outputs
    scores = duels.min(axis=2)
    fit, row = np.nonzero(scores.max(axis=1) <= 0)
    if len(fit):
        open_duels = duels[fit, :, :, row]
        open_duels[:, np.arange(classes), np.arange(classes)] = 0
        margins = open_duels.sum(axis=2)
        votes = (open_duels > 0).sum(axis=2) + margins / (3 * (np.abs(margins) + 1))
        scores[fit, votes.argmax(axis=1), row] = 1e-12
    return scores


def count_ovo_classes(multiclass: str | None, classes: int) -> int:
    """The classes that meet in pairs: all under one-vs-one, unless they are only two; else 0."""
    return classes if multiclass == "ovo" and classes > 2 else 0
