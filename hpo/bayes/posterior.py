"""Bayes' rule: from log(prior · density) to the scores and probabilities of a classifier.

SciPy is imported inside the functions, since it is slow to load and other models do not need it.
"""

import numpy as np

from hpo.core.rows import Rows

# Scores must be finite. A class without training rows trails all others by this much, which still
# gives it the probability 0, since exp(-750) underflows.
_ABSENT_CLASS_PENALTY = 750.0


class BayesClassifier:
    """A classifier that has a prior and a density for each class."""

    def compute_log_joint(self, X: np.ndarray) -> np.ndarray:
        """Return log(prior · density), of shape (rows, classes), up to a constant for each row."""
        raise NotImplementedError

    def scores(self, X: np.ndarray) -> np.ndarray:
        """Return the log posteriors (rows, classes) or, for two classes, the log odds (rows, 1)."""
        return compute_posterior_scores(self.compute_log_joint(X))

    def posterior(self, X: np.ndarray) -> np.ndarray:
        """Return the probability of each class under the fitted densities, without calibration.

        Parameters
        ----------
        X : ndarray of shape (rows, features)
            The rows, after the model's preprocessing.

        Returns
        -------
        ndarray of shape (rows, classes)
            The probabilities, of which each row sums to 1.
        """
        from scipy.special import softmax

        return softmax(self.compute_log_joint(X), axis=1)


def compute_posterior_scores(log_joint: np.ndarray) -> np.ndarray:
    """Return the log posteriors or, for two classes, the log odds of the second as one column."""
    from scipy.special import log_softmax

    absent = np.isneginf(log_joint).all(axis=0)
    if absent.any() and not absent.all():
        lowest = log_joint[:, ~absent].min(axis=1, keepdims=True)
        log_joint = np.where(absent, lowest - _ABSENT_CLASS_PENALTY, log_joint)
    if log_joint.shape[1] == 2:
        return log_joint[:, 1:] - log_joint[:, :1]
    return log_softmax(log_joint, axis=1)


def sort_by_class(rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return X, y and weights that sum to 1, for the rows of positive weight, sorted by class."""
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    order = np.argsort(rows.y, kind="stable")
    order = order[weights[order] > 0]
    return rows.X[order], rows.y[order], weights[order] / weights.sum()
