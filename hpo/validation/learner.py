"""What a family of models must offer in order to be tuned."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from hpo.lssvm.rows import Rows
from hpo.search.space import Params
from hpo.validation.problem import Scales

# Given parameters, scores (fits, outputs, rows) for a fold's held-out rows. There is one fit,
# except for the LSSVM, whose "C" is an array with a value for each.
FoldScorer = Callable[[Params], np.ndarray]


class Predictor(Protocol):
    def scores(self, X: np.ndarray) -> np.ndarray:
        """(rows, outputs): the targets, a score a class, or for two classes the second's lead."""
        ...


class Learner(Protocol):
    """Its rows are preprocessed, and their weights include those of the classes."""

    @property
    def name(self) -> str: ...

    def space(self, scales: Scales) -> dict[str, Any]:
        """The default search space."""
        ...

    def untuned(self, rows: Rows) -> Params:
        """The parameters that someone who does not tune would use."""
        ...

    def fit(self, rows: Rows, params: Params) -> Predictor: ...

    def fold(self, train: Rows, held_out: np.ndarray, cache: bool) -> FoldScorer:
        """The scorer of one fold. With `cache` it is kept, and called from several threads."""
        ...
