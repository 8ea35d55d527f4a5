"""Class probabilities, calibrated on out-of-fold scores, that never contradict the model.

A class's gap is how far its score trails the winner's, and its drop how far its logit does. Platt
scaling makes that `slope · gap − offset`, which is not 0 where two classes tie. So the line is bent
near the tie, to rise strictly from 0. With x = slope · gap, the drop d is given by

    d = x + |offset| · x / (x + bend)   for a negative offset, and else by
    x = d + offset · d / (d + bend).

Dividing by the class weights gives probabilities at the real frequencies. Probability times weight
is then largest for the predicted class, so the validation score is that of what is predicted.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

MOST_ROWS = 20_000
BEND = 0.05


@dataclass(frozen=True)
class Calibration:
    slopes: np.ndarray
    offsets: np.ndarray
    class_weights: np.ndarray
    bend: Any = 0.0  # 0 in files of format 1, whose line is cut off at the tie

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Probabilities (rows, classes) for scores (rows, outputs)."""
        gaps = _gaps(scores)
        falls = self.slopes[:, None] * gaps
        if self.bend:
            drops = _bent(falls, self.offsets[:, None], self.bend)[0]
        else:
            drops = np.maximum(falls - self.offsets[:, None], 1e-3 * falls)
        # Of classes that tie exactly, the first is predicted.
        drops = (drops + 1e-12) * (np.arange(len(gaps))[:, None] != gaps.argmin(axis=0))
        return np.exp(_log_shares(drops, self.class_weights)).T


def calibrate(
    scores: np.ndarray, y: np.ndarray, weights: np.ndarray | None, class_weights: np.ndarray
) -> Calibration:
    """Maximum likelihood. Two classes get one line, as from Platt; more get one each, with a prior
    that draws the slopes together."""
    from scipy.optimize import minimize  # a saved model predicts without it

    rows = np.random.default_rng(0).permutation(len(y))[:MOST_ROWS]
    gaps, y, k = _gaps(scores[rows]), y[rows], len(class_weights)
    falls = gaps / (unit := float(gaps.mean()) or 1.0)
    weights = np.ones(len(y)) if weights is None else weights[rows] / weights.mean()
    # Platt's softened targets keep the slopes finite where the classes are fully separated.
    doubt = 1 / (np.bincount(y, minlength=k)[y] + 2)
    targets = np.where(y == np.arange(k)[:, None], 1 - doubt, doubt / (k - 1))
    lines, stiffness = (1, 1e-3) if k == 2 else (k, 0.25)
    tied = np.array([[1.0, 0], [1, 0], [0, 1], [0, -1]]) if k == 2 else np.eye(2 * k)

    def loss(free: np.ndarray) -> tuple[float, np.ndarray]:
        theta = tied @ free
        slopes, offsets = theta[:k], theta[k:]
        drops, by_fall, by_offset = _bent(slopes[:, None] * falls, offsets[:, None], BEND)
        logs = _log_shares(drops, class_weights)
        pull = np.concatenate(
            [0.25 * (slopes - slopes.mean()) + 1e-6 * slopes, stiffness * offsets]
        )
        misses = targets - np.exp(logs)
        gradient = np.concatenate([misses * by_fall * falls, misses * by_offset]) @ weights
        return theta @ pull / 2 - (targets * logs).sum(axis=0) @ weights, (gradient + pull) @ tied

    bounds = [(1e-3, None)] * lines + [(None, None)] * lines
    found = minimize(loss, np.repeat([1.0, 0.0], lines), jac=True, method="L-BFGS-B", bounds=bounds)
    theta = tied @ found.x
    return Calibration(theta[:k] / unit, theta[k:], class_weights, BEND)


def _bent(falls: np.ndarray, offsets: np.ndarray, bend: float) -> tuple[np.ndarray, ...]:
    """The drops, and their derivatives by the fall and by the offset."""
    late, size = offsets > 0, np.abs(offsets)
    half = (falls - size - bend) / 2
    larger = np.abs(half) + np.sqrt(half**2 + bend * falls)  # of the quadratic's roots, in size
    lesser = np.where(late, np.where(half > 0, larger, bend * falls / larger), falls)
    share, rate = lesser / (lesser + bend), 1 + size * bend / (lesser + bend) ** 2
    drops = np.where(late, lesser, falls + size * share)
    return drops, np.where(late, 1 / rate, rate), -np.where(late, share / rate, share)


def _log_shares(drops: np.ndarray, class_weights: np.ndarray) -> np.ndarray:
    logits = -drops - np.log(class_weights)[:, None]
    return logits - np.log(np.exp(logits).sum(axis=0))  # the winner's drop is 0: nothing overflows


def _gaps(scores: np.ndarray) -> np.ndarray:
    """(classes, rows)."""
    scores = np.vstack([-scores.T, scores.T]) if scores.shape[1] == 1 else scores.T.copy()
    return scores.max(axis=0) - scores
