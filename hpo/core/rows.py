"""Training rows, and how their labels and weights enter the linear system."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from hpo.core.errors import InputError, unknown_name_error

# The weight of a class is (rows / (classes · its rows)) to this power.
BALANCES = {"balanced": 1.0, "half-balanced": 0.5}
ClassWeight = str | np.ndarray | None


@dataclass(frozen=True, eq=False)
class Rows:
    """`y` holds codes from 0 to `n_classes` − 1 or, where `n_classes` is 0, a column a target."""

    X: np.ndarray
    y: np.ndarray
    n_classes: int = 0
    weights: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def outputs(self) -> int:
        """The scores a row gets: one for two classes, else one a class or target."""
        return (
            self.y.shape[1] if not self.n_classes else self.n_classes if self.n_classes > 2 else 1
        )

    def take(self, index: Any) -> "Rows":
        weights = None if self.weights is None else self.weights[index]
        return Rows(self.X[index], self.y[index], self.n_classes, weights)

    def targets(self) -> np.ndarray:
        """A row an output: ±1, one class against the rest, or the targets themselves."""
        if not self.n_classes:
            return self.y.T
        positive = np.arange(self.n_classes - self.outputs, self.n_classes)
        return np.where(self.y == positive[:, None], 1.0, -1.0)

    def counts(self) -> np.ndarray:
        """The rows of each class, a row counting as much as it weighs."""
        return np.bincount(self.y, self.weights, self.n_classes)

    def constant_scores(self, count: int) -> np.ndarray:
        """Scores (outputs, count) that always name the majority class, or the mean."""
        if not self.n_classes:
            return np.repeat(np.average(self.y, 0, self.weights)[:, None], count, axis=1)
        return replace(self, y=np.full(count, self.counts().argmax())).targets()

    def weighted(self, class_weight: ClassWeight) -> "Rows":
        """These rows, with each weight multiplied by the weight of its class."""
        if class_weight is None:
            return self
        weights = class_weights(class_weight, self.counts())[self.y]
        return replace(self, weights=weights if self.weights is None else weights * self.weights)


def class_weights(class_weight: ClassWeight, counts: np.ndarray) -> np.ndarray:
    """A weight for each class, given the training rows that each has."""
    if not isinstance(class_weight, str):
        return np.ones(len(counts)) if class_weight is None else class_weight
    even = counts.sum() / np.count_nonzero(counts)
    return (even / np.where(counts > 0, counts, even)) ** BALANCES[class_weight]


def encode_class_weight(class_weight: Any, classes: np.ndarray) -> ClassWeight:
    """A user's `class_weight`, checked, with a dict of labels turned into an array by code."""
    if class_weight is None:
        return None
    if not isinstance(class_weight, Mapping):
        if not isinstance(class_weight, str) or class_weight not in BALANCES:
            raise unknown_name_error(
                "class_weight", class_weight, [*BALANCES, "a dict of label: weight"]
            )
        return class_weight
    codes = {
        key: code for code, label in enumerate(classes.tolist()) for key in (label, str(label))
    }
    if not all(isinstance(w, Real) and 0 < float(w) < np.inf for w in class_weight.values()):
        raise InputError("Each class weight must be a positive number.")
    given = {codes[label]: weight for label, weight in class_weight.items() if label in codes}
    # Where every class has its weight, a further label is a class that these rows happen to lack.
    for label in class_weight.keys() - codes.keys() if len(given) < len(classes) else ():
        raise unknown_name_error("class in class_weight", label, map(str, classes))
    return np.array([given.get(code, 1.0) for code in range(len(classes))], float)


def predict_codes(scores: np.ndarray) -> np.ndarray:
    """The class codes for scores of shape (..., outputs, rows)."""
    return (scores[..., 0, :] > 0).astype(np.intp) if scores.shape[-2] == 1 else scores.argmax(-2)


def split_slice(span: slice, step: int) -> Iterator[slice]:
    """`span` cut into pieces of at most `step`."""
    for start in range(span.start, span.stop, step):
        yield slice(start, min(start + step, span.stop))
