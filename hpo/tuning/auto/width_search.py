"""The search behind `auto`: how many columns to keep, if that is asked, and then the walk."""

import math
from collections.abc import Generator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from hpo.families.family import Scales
from hpo.families.lssvm.family import Lssvm
from hpo.lssvm.kernels import KERNELS
from hpo.search.optimizer import Run, StepRun, Steps
from hpo.search.space import Choice, Params, Space, as_dimension
from hpo.tuning.auto.walk import Walk
from hpo.validation.fold_transforms import KEPT, RANKING
from hpo.validation.objective import CrossValidation
from hpo.validation.ranking import RANKINGS, significant_columns

COUNT_STEP = 2.5
COUNTING_ROWS = 1_500  # a table of twice as many rows has its columns counted on so many
SPARSE = 0.25  # where at most this share of the columns is significant, their number is tried


def can_walk(family: Lssvm) -> bool:
    plain = all(KERNELS[name].radial or not KERNELS[name].searched for name in family.kernels)
    sigma = family.space(Scales()).get("sigma")
    listed = isinstance(as_dimension(getattr(sigma, "dimension", sigma)), Choice)
    return plain and not listed and family.solve_c is not False


@dataclass(frozen=True)
class WidthSearch:
    objective: CrossValidation
    family: Lssvm

    def start(self, space: Space, budget: int, seed: int) -> Run:
        return StepRun(self._steps(budget))

    def _steps(self, budget: int) -> Steps:
        columns: Params = {}
        if self.family.selects:
            columns, used = yield from self._count(budget // 2)
            budget -= used
        yield from Walk(self.objective, self.family, budget, columns).steps()

    def _count(self, spare: int) -> Generator[Any, Any, tuple[Params, int]]:
        """Each ranking at falling counts, then counts beside the best. Also the trials used.

        These trials name their rows even where that is all of them, and so never become the best.
        """
        total, size = self.objective.rows.X.shape[1], len(self.objective.rows)
        rows = COUNTING_ROWS if size >= 2 * COUNTING_ROWS else size
        steps = math.ceil(math.log(total, COUNT_STEP)) + 1
        counts = sorted(set(np.geomspace(1, total, steps).round().astype(int).tolist()))
        significant = significant_columns(self.objective.validator.pipeline)
        tested = [(RANKINGS[0], significant)] if 0 < significant <= SPARSE * total else []
        wanted = [(RANKINGS[0], total), *tested, *product(RANKINGS, counts[:-1])]
        losses: dict[tuple[str, int], float] = {}
        best, used = wanted[0], 0
        for factor in (1.6, 1.25, 1.0):
            for ranking, count in dict.fromkeys(pair for pair in wanted if pair not in losses):
                walk = Walk(self.objective, self.family, spare, {RANKING: ranking, KEPT: count})
                if used + len(proposals := walk.glance(rows)) <= spare:
                    losses[ranking, count] = min(found.selection for found in (yield proposals))
                    used += len(proposals)
            best = min(losses, key=losses.__getitem__, default=best)
            if tested and tested[0] in losses and self._ties(losses[tested[0]], losses[best], rows):
                best = tested[0]  # on few rows, the test is surer than the lowest loss
                break
            kept = best[1]
            beside = min(round(kept / factor), kept - 1), max(round(kept * factor), kept + 1)
            rankings = RANKINGS if kept == total else best[:1]
            wanted = [pair for pair in product(rankings, beside) if 0 < pair[1] < total]
        return {RANKING: best[0], KEPT: best[1]}, used

    def _ties(self, loss: float, lowest: float, rows: int) -> bool:
        """Whether it is within about a standard error of the lowest."""
        if self.objective.rows.n_classes:
            return loss <= lowest + math.sqrt(abs(lowest) / rows / 2) + 1 / rows
        return loss <= lowest + abs(lowest) / math.sqrt(rows)
