"""Bayes' rule: from log(prior · density) to the scores and probabilities of a classifier."""

import numpy as np

# Scores must be finite. A class without training rows trails all others by this much, which still
# gives it the probability 0: exp(-750) underflows.
_ABSENT = 750.0


class BayesClassifier:
    def log_joint(self, X: np.ndarray) -> np.ndarray:
        """log(prior · density), (rows, classes), up to a constant for each row."""
        raise NotImplementedError

    def scores(self, X: np.ndarray) -> np.ndarray:
        return scores_from(self.log_joint(X))

    def posterior(self, X: np.ndarray) -> np.ndarray:
        """The probability of each class, (rows, classes)."""
        from scipy.special import softmax

        return softmax(self.log_joint(X), axis=1)


def scores_from(joint: np.ndarray) -> np.ndarray:
    """Log posteriors or, for two classes, the log odds of the second."""
    from scipy.special import log_softmax  # slow to load, and other models predict without it

    absent = np.isneginf(joint).all(axis=0)
    if absent.any() and not absent.all():
        joint = np.where(absent, joint[:, ~absent].min(axis=1, keepdims=True) - _ABSENT, joint)
    return joint[:, 1:] - joint[:, :1] if joint.shape[1] == 2 else log_softmax(joint, axis=1)


def weighted_rows(
    X: np.ndarray, y: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows that count, sorted by class, with weights that sum to 1."""
    weights = np.ones(len(y)) if weights is None else weights
    order = np.argsort(y, kind="stable")
    order = order[weights[order] > 0]
    return X[order], y[order], weights[order] / weights.sum()
