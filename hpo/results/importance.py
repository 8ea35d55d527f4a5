"""What a tuned model makes of each input column: how much it relies on it, and to what effect.

Both come from predicting altered rows, so they hold for any family. The mean squared change of
the output when a column is shuffled is twice Sobol's total effect of that column. For a model that
is right it is also the rise in squared error, which permutation importance measures, but without
the noise of the targets: a few hundred rows are enough.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hpo.core.errors import InputError, check_known
from hpo.core.rows import split_slice
from hpo.core.threads import blas_threads
from hpo.data.parsing import key
from hpo.model.model import Model
from hpo.validation.objective import CrossValidation
from hpo.validation.ranking import RANKINGS, relevance

POOL = 1_024  # draws from the training rows, on which everything here rests
SHUFFLED_ROWS, FEWEST_SHUFFLED = 5_000, 160  # of all columns together, and of each
MOST_COLUMNS, STAND_INS = 64, 12  # that are shuffled: the likeliest, and some of the rest
EFFECT_ROWS, FEWEST_ROWS = 64, 32
MOST_CATEGORIES, MOST_VALUES = 8, 24
_BATCH = 2**21  # cells that are predicted at once

Change = tuple[int, Any]  # a column, and what it is set to


@dataclass(frozen=True)
class Effect:
    """A column's partial dependence: the mean output with the column set to each of `values`."""

    column: str
    values: np.ndarray  # numbers, or the codes of categories; NaN, for a gap, comes last
    means: np.ndarray  # (values, classes or targets)
    categories: Sequence[str] | None  # by code
    known: np.ndarray  # a sorted sample of the column, without its gaps


class PermutationImportance:
    """Of a model of a table, on the training rows of its `objective`."""

    def __init__(self, model: Model, objective: CrossValidation) -> None:
        self.model, self.objective = model, objective
        drawn, self._weights = _drawn(objective)
        self._numbers, self._pool = np.unique(drawn, return_inverse=True)
        self._X = model.encoder.encode(objective.dataset.take(self._numbers).X)
        # What a prediction costs, against a usual one. Classes may meet in pairs.
        self._dear = max(1, self._X.shape[1] / 500, (objective.rows.n_classes / 32) ** 2)

    def shares(self, target: int | None = None) -> dict[str, float]:
        """By input column, the largest first. They add up to 1, unless the model is constant."""
        own = self._by_output.sum(axis=1) if target is None else self._by_output[:, target]
        shares = dict.fromkeys(self.objective.validator.pipeline.encoder.names, 0.0)
        shares |= zip(self.model.features, (own / (own.sum() or 1)).tolist(), strict=True)
        return dict(sorted(shares.items(), key=lambda entry: -entry[1]))

    @blas_threads(1)
    def effects(self, names: Sequence[str]) -> list[Effect]:
        for name in names:
            check_known("column of the model", name, self.model.features)
        columns = [self.model.features.index(name) for name in names]
        categories = [self._categories(j) for j in columns]
        fair = self._pool[_evenly(self._weights, POOL)]
        samples = [np.sort(self._X[fair, j]) for j in columns]
        most = MOST_VALUES if self._dear < 8 else MOST_VALUES // 2
        grids = [_grid(s, c is not None, most) for s, c in zip(samples, categories, strict=True)]
        X, _, weights = self._sample(EFFECT_ROWS)
        changes = [(j, value) for j, grid in zip(columns, grids, strict=True) for value in grid]
        means = weights @ self._outputs(X, changes) / weights.sum()
        parts = np.split(means, np.cumsum([len(grid) for grid in grids[:-1]], dtype=int))
        known = [sample[~np.isnan(sample)] for sample in samples]
        return [Effect(*own) for own in zip(names, grids, parts, categories, known, strict=True)]

    def _categories(self, column: int) -> list[str] | None:
        """As the rows wrote them."""
        known = self.model.encoder.categories[column]
        written = {
            key(text): text
            for text in self.model.category_aliases.get(self.model.features[column], ())
        }
        return None if known is None else [written.get(text, text) for text in known]

    @cached_property
    @blas_threads(1)
    def _by_output(self) -> np.ndarray:
        """The mean squared change (columns, classes or targets)."""
        single, rest = self._screened()
        # A few stand in for the rest. Shuffling all of those at once would not do: their joint
        # effect can be far more than the sum of their own.
        step = len(rest) // STAND_INS + 1
        changes = self._changes(np.r_[single, rest[step // 2 :: step]])
        own = np.zeros((self._X.shape[1], changes.shape[1]))
        own[single] = changes[: len(single)]
        if len(rest):
            own[rest] = changes[len(single) :].mean(axis=0)
        return own

    def _changes(self, columns: np.ndarray) -> np.ndarray:
        """The mean squared change of each output, when each of these columns is shuffled."""
        X, donors, weights = self._sample(
            np.clip(SHUFFLED_ROWS // len(columns), FEWEST_SHUFFLED, POOL)
        )
        rng = np.random.default_rng(0)
        orders = np.array([rng.permutation(len(X)) for _ in columns])
        shuffles = [(j, donors[order, j]) for j, order in zip(columns, orders, strict=True)]
        outputs = self._outputs(X, [(0, X[:, 0]), *shuffles])
        if self.model.classes is None:  # each target counts alike, whatever its unit
            spread = self.objective.rows.y[self._numbers].std(axis=0)
            outputs /= np.where(spread > 0, spread, np.inf)
        moves = outputs[1:] - outputs[0]
        moves[np.abs(moves) <= 1e-12 * np.abs(outputs[0]).max(axis=0)] = 0  # only rounding
        both = weights * weights[orders]  # of the row, and of the one that lends its cell
        return np.einsum("gr,gro->go", both / both.sum(axis=1, keepdims=True), moves**2)

    def _screened(self) -> tuple[np.ndarray, np.ndarray]:
        """The likeliest columns, and the rest of those that vary, the likelier first."""
        columns = np.arange(self._X.shape[1])
        if len(columns) <= MOST_COLUMNS:
            return columns, columns[:0]
        pipeline = self.objective.validator.pipeline.take(self._numbers)
        used = set(self.model.features)
        mask = "".join("01"[name in used] for name in pipeline.encoder.names)
        found = np.array([relevance(pipeline.variant(mask), ranking) for ranking in RANKINGS])
        places = np.argsort(np.argsort(-found, kind="stable"))
        order = np.argsort(places.min(axis=0), kind="stable")
        rest = order[MOST_COLUMNS:]
        return order[:MOST_COLUMNS], rest[np.isfinite(found[0, rest])]

    def _sample(self, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rows like new ones, the training rows that they stem from, and their weights.

        A model may have a spike at each training row, off which any column would move it, even a
        useless one. So a row takes half of its cells from its nearest neighbour.
        """
        picks = _evenly(np.ones(POOL), max(FEWEST_ROWS, round(count / self._dear)))
        own, neighbours = self._X[self._pool[picks]], self._X[self._nearest[self._pool[picks]]]
        mixed = np.where(np.random.default_rng(1).random(own.shape) < 0.5, own, neighbours)
        return mixed, own, self._weights[picks]

    @cached_property
    def _nearest(self) -> np.ndarray:
        seen = self.model.transform(self._X)
        seen = seen - np.median(seen[:: len(seen) // 16 + 1], axis=0)
        far = seen @ (-2 * seen.T)
        far += np.einsum("ij,ij->i", seen, seen)
        np.fill_diagonal(far, np.inf)
        return far.argmin(axis=1)

    def _outputs(self, X: np.ndarray, changes: list[Change]) -> np.ndarray:
        """Probabilities or predictions (changes, rows, classes or targets), in few batches."""
        model, found = self.model, []
        for batch in split_slice(slice(0, len(changes)), max(1, _BATCH // X.size)):
            copies = np.tile(X, (len(changes[batch]), 1, 1))
            for copy, (column, cells) in zip(copies, changes[batch], strict=True):
                copy[:, column] = cells
            try:
                scores = model.encoded_scores(copies.reshape(-1, X.shape[1]))
            except ValueError as error:
                raise InputError(f"The model fails on rows with altered columns: {error}") from None
            found.append(model.calibration(scores) if model.calibration else scores)
        return np.concatenate(found).reshape(len(changes), len(X), -1)


def _drawn(objective: CrossValidation) -> tuple[np.ndarray, np.ndarray]:
    """`POOL` rows, spread evenly over the targets, and the weights that make them a fair sample.

    Heavy rows are drawn more often. So are those of a rare class, which a small sample would miss.
    """
    rows = objective.rows
    order = np.random.default_rng(0).permutation(len(rows))
    order = order[np.argsort(rows.y.reshape(len(rows), -1)[order, 0], kind="stable")]
    weights = np.sqrt(rows.counts())[rows.y] if rows.n_classes else np.ones(len(rows))
    chances = (1 if rows.weights is None else rows.weights) / np.where(weights > 0, weights, 1)
    drawn = order[_evenly(chances[order], POOL)]
    return drawn, weights[drawn]


def _evenly(chances: np.ndarray, count: int) -> np.ndarray:
    """Systematic sampling: `count` places, each as often as its chance says."""
    ends = chances.cumsum()
    return ends.searchsorted((np.arange(count) + 0.5) / count * ends[-1])


def _grid(ordered: np.ndarray, categorical: bool, most: int) -> np.ndarray:
    """Values that the column has: its commonest categories, or numbers but for the outer 1%."""
    known = ordered[~np.isnan(ordered)]
    values, counts = np.unique(known, return_counts=True)
    if categorical:
        values = np.sort(values[np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]])
    elif len(values) > most:
        cut = len(known) // 100
        inner = known[cut : len(known) - cut]
        # Half of the points follow the rows, and half the axis, so that no long tail is left bare.
        places = np.linspace(0, 1, len(inner)) + (inner - inner[0]) / np.ptp(inner)
        values = np.unique(inner[places.searchsorted(np.linspace(0, 2, most)[:-1])])
        values = np.union1d(values, inner[-1:])
    return np.r_[values, ordered[len(known) :][:1]]
