"""Class probabilities, calibrated on out-of-fold scores, that never contradict the model.

A class's gap is how far its score trails the winner's. The winner gets the logit 0, and any other
class `offset − slope · gap`, with a slope and an offset for each class: Platt scaling, for many
classes. Dividing by the class weights turns these into probabilities at the real frequencies. A
loser's logit is kept below 0, so probability times weight is largest for the class that the model
predicts, and the validation score remains the score of what is predicted.
"""

from dataclasses import dataclass

import numpy as np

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
        return _softmax(logits - np.log(self.class_weights))


def calibrate(
    scores: np.ndarray, y: np.ndarray, weights: np.ndarray | None, class_weights: np.ndarray
) -> Calibration:
    """Maximum likelihood by Newton's method, with a prior that draws the slopes together."""
    rows = np.random.default_rng(0).permutation(len(y))[:MOST_ROWS]
    gaps, loses = _gaps(scores[rows])
    y, k, unit = y[rows], len(class_weights), float(gaps.mean()) or 1.0
    weights = np.ones(len(y)) if weights is None else weights[rows] / weights.mean()
    # Platt's softened targets keep the slopes finite where the classes are fully separated.
    doubt = 1 / (np.bincount(y, minlength=k)[y, None] + 2)
    targets = np.where(y[:, None] == np.arange(k), 1 - doubt, doubt / (k - 1))
    features = np.stack([-gaps / unit, loses], axis=1)
    prior = np.zeros((2 * k, 2 * k))
    prior[:k, :k], prior[k:, k:] = 0.25 * (np.eye(k) - 1 / k) + 1e-6 * np.eye(k), 0.25 * np.eye(k)

    def fitted(theta: np.ndarray) -> tuple[np.ndarray, float]:
        p = _softmax(theta[:k] * features[:, 0] + theta[k:] * loses - np.log(class_weights))
        return p, theta @ prior @ theta / 2 - weights @ (targets * np.log(p + 1e-300)).sum(axis=1)

    theta, same_class = np.repeat([1.0, 0.0], k), np.tile(np.eye(k), (2, 2))
    p, loss = fitted(theta)
    for _ in range(50):
        gradient = np.einsum("i,ic,ifc->fc", weights, p - targets, features).ravel() + prior @ theta
        pulled = (features * p[:, None]).reshape(len(y), -1)
        curvature = (pulled.T * weights) @ features.reshape(len(y), -1) * same_class
        step = np.linalg.solve(curvature - (pulled.T * weights) @ pulled + prior, gradient)
        if gradient @ step < 1e-4:
            break
        while (after := fitted(theta - step))[1] > loss and np.abs(step).max() > 1e-9:
            step /= 2
        theta, (p, loss) = theta - step, after
    return Calibration(np.maximum(theta[:k], 1e-3) / unit, theta[k:], class_weights)


def _gaps(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if scores.shape[1] == 1:
        scores = np.hstack([-scores, scores])
    loses = np.arange(scores.shape[1]) != scores.argmax(axis=1)[:, None]
    return scores.max(axis=1, keepdims=True) - scores, loses


def _softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
