"""Extra evaluations around a finished search, for the figures that are drawn on request."""

import math
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from hpo.assessment.held_out import HeldOut
from hpo.core.errors import InputError, check_known
from hpo.search.history import History
from hpo.search.objective import Proposal
from hpo.search.space import Fixed, Integer, Mask, Params, Space, Uniform
from hpo.search.workers import Workers
from hpo.validation.fold_transforms import KEPT
from hpo.validation.objective import CrossValidation

SMALLEST_SHARE = 0.1


@dataclass
class Probes:
    """Losses away from the best point. They never become trials. A failure is NaN."""

    objective: Any
    history: History
    space: Space
    _known: dict[str, float] = field(default_factory=dict)

    @cached_property
    def best(self) -> Params:
        """The best point, less what the objective derives from it, such as sigma from a width."""
        assert self.history.best is not None
        trial = self.history.best
        return {k: v for k, v in trial.params.items() if k in self.space} | trial.proposal.params

    @cached_property
    def ranges(self) -> dict[str, Uniform]:
        """The numeric parameters of the best point, each with a range that holds its like."""
        ranges = {}
        alike = [t.params for t in self.history.trials if self.is_like_best(t.params, KEPT)]
        for name, dimension in self.space.items():
            if isinstance(dimension, Uniform) and name in self.best:
                tried = [params.get(name, dimension.low) for params in alike]
                low, high = min(dimension.low, *tried), max(dimension.high, *tried)
                ranges[name] = replace(dimension, low=low, high=high)
        return ranges

    def choices(self, params: Params, *varied: str) -> Params:
        """What makes a trial another model: options such as its kernel, and how many columns."""
        return {
            name: value
            for name, value in params.items()
            if name not in varied
            and not isinstance(value, float)
            and (name == KEPT or not isinstance(self.space.get(name), Uniform | Mask | Fixed))
        }

    def is_like_best(self, params: Params, *varied: str) -> bool:
        assert self.history.best is not None
        return self.choices(params, *varied) == self.choices(self.history.best.params, *varied)

    def steps(self, name: str, points: int) -> list[Any]:
        """Evenly spaced values of a parameter, on its own scale."""
        check_known("numeric parameter", name, self.ranges)
        if points < 2:
            raise InputError(f"points is {points}. Give 2 or more.")
        dimension = self.ranges[name]
        values = dimension.decode(np.linspace(0, 1, points))
        return sorted(set(values)) if isinstance(dimension, Integer) else values

    def landscape(self, x: str, y: str, points: int) -> tuple[list[Any], list[Any], np.ndarray]:
        """The values of `x` and `y`, and the loss with a row for each `y`."""
        xs, ys = self.steps(x, points), self.steps(y, points)
        losses = self._losses([self.best | {x: a, y: b} for b in ys for a in xs])
        return xs, ys, losses.reshape(len(ys), len(xs))

    def slice(self, name: str, points: int) -> tuple[list[Any], np.ndarray]:
        """Values of one parameter, the best among them, and the loss at each."""
        values = sorted({*self.steps(name, points), self.best[name]})
        return values, self._losses([self.best | {name: value} for value in values])

    def learning_curve(self, points: int) -> np.ndarray:
        """A row a subsample: the rows that a fold trains on, training loss, validation loss."""
        objective = self.objective
        if not isinstance(objective, CrossValidation):
            raise InputError("A learning curve needs a model. Use hpo.tune or CrossValidation.")
        rows = objective.rows
        fewest = min(len(rows), max(SMALLEST_SHARE * len(rows), 20, 5 * rows.n_classes))
        sizes = np.unique(np.linspace(len(rows), fewest, points).astype(int)).tolist()
        with closing(Workers()) as workers:
            curve = [self._learned(size, workers) for size in sizes]
        objective.release()
        return np.array(curve)

    def _learned(self, size: int, workers: Workers) -> tuple[float, float, float]:
        assert self.history.best is not None
        params, objective = self.history.best.params, self.objective
        part = None if size == len(objective.rows) else size
        try:
            validator = objective.validator.subsampled(part) if part else objective.validator
            train = validator.folds.train(len(validator.folds) - 1)
            learned, predictor = validator.fit(params, workers, train)
        except ValueError:  # too few rows for these folds or this model
            return math.nan, math.nan, math.nan
        rows = validator.pipeline_at(params).rows.take(train)
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        training = HeldOut(rows.y, predictor.scores(learned(rows.X)).T, weights, train)
        validation = objective.evaluate([Proposal(params, part)], workers)[0].value
        return len(rows), training.loss(objective.metric), validation

    def _losses(self, points: list[Params]) -> np.ndarray:
        fresh = {repr(p): Proposal(p) for p in points if repr(p) not in self._known}
        if fresh:
            with closing(Workers()) as workers:
                evaluations = self.objective.evaluate(list(fresh.values()), workers)
            self._known.update(zip(fresh, (e.value for e in evaluations), strict=True))
            if isinstance(self.objective, CrossValidation):
                self.objective.release()
        return np.array([self._known[repr(params)] for params in points])
