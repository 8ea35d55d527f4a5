"""Class probabilities, calibrated on out-of-fold scores, that never contradict the model.

A class's gap is how far its score trails the winner's. The winner gets the logit 0, and any other
class `offset − slope · gap`, with a slope and an offset for each class: Platt scaling, for many
classes. Dividing by the class weights turns these into probabilities at the real frequencies. A
loser's logit is kept below 0, so probability times weight is largest for the class that the model
predicts, and the validation score remains the score of what is predicted.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax, softmax

MOST_ROWS = 20_000


@dataclass(frozen=True)
class Calibration:
    slopes: np.ndarray
    offsets: np.ndarray
    class_weights: np.ndarray

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Probabilities (rows, classes) for scores (rows, outputs)."""
        gaps, loses = _gaps(scores)
        falls = self.slopes * gaps
        logits = np.minimum(self.offsets - falls, -1e-3 * falls - 1e-9) * loses
        return softmax(logits - np.log(self.class_weights), axis=1)


def calibrate(
    scores: np.ndarray, y: np.ndarray, weights: np.ndarray | None, class_weights: np.ndarray
) -> Calibration:
    """Maximum likelihood, with a prior that draws the slopes together."""
    from scipy.optimize import minimize  # a saved model predicts without it

    rows = np.random.default_rng(0).permutation(len(y))[:MOST_ROWS]
    gaps, loses = _gaps(scores[rows])
    y, k, unit = y[rows], len(class_weights), float(gaps.mean()) or 1.0
    weights = np.ones(len(y)) if weights is None else weights[rows] / weights.mean()
    # Platt's softened targets keep the slopes finite where the classes are fully separated.
    doubt = 1 / (np.bincount(y, minlength=k)[y, None] + 2)
    targets = np.where(y[:, None] == np.arange(k), 1 - doubt, doubt / (k - 1))
    falls, priors = gaps / unit, np.log(class_weights)

    def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        slopes, offsets = theta[:k], theta[k:]
        logs = log_softmax(offsets * loses - slopes * falls - priors, axis=1)
        pull = np.r_[0.25 * (slopes - slopes.mean()) + 1e-6 * slopes, 0.25 * offsets]
        misses = np.exp(logs) - targets
        gradient = np.r_[-weights @ (misses * falls), weights @ (misses * loses)]
        return theta @ pull / 2 - weights @ (targets * logs).sum(axis=1), gradient + pull

    theta = minimize(loss, np.repeat([1.0, 0.0], k), jac=True, method="L-BFGS-B").x
    return Calibration(np.maximum(theta[:k], 1e-3) / unit, theta[k:], class_weights)


def _gaps(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if scores.shape[1] == 1:
        scores = np.hstack([-scores, scores])
    loses = np.arange(scores.shape[1]) != scores.argmax(axis=1)[:, None]
    return scores.max(axis=1, keepdims=True) - scores, loses
