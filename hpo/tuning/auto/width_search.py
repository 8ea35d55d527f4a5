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
from hpo.validation.lessons import KEPT, RANKING
from hpo.validation.objective import CrossValidation
from hpo.validation.ranking import RANKINGS

COUNT_STEP = 2.5
COUNTING_ROWS = 1_500  # a table of twice as many rows has its columns counted on so many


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
        """Each ranking at falling counts, then two counts beside the best. Also the trials used."""
        total, size = self.objective.rows.X.shape[1], len(self.objective.rows)
        rows = COUNTING_ROWS if size >= 2 * COUNTING_ROWS else None
        steps = math.ceil(math.log(total, COUNT_STEP)) + 1
        counts = sorted(set(np.geomspace(1, total, steps).round().astype(int).tolist()))
        wanted = [(RANKINGS[0], total), *product(RANKINGS, counts[:-1])]
        losses: dict[tuple[str, int], float] = {}
        best, used = wanted[0], 0
        for factor in (1.6, 1.25, 1.0):
            for ranking, count in dict.fromkeys(pair for pair in wanted if pair not in losses):
                walk = Walk(self.objective, self.family, spare, {RANKING: ranking, KEPT: count})
                if used + len(proposals := walk.glance(rows)) <= spare:
                    losses[ranking, count] = min(found.selection for found in (yield proposals))
                    used += len(proposals)
            best = min(losses, key=losses.__getitem__, default=best)
            beside = math.floor(best[1] / factor), math.ceil(best[1] * factor)
            wanted = [(best[0], count) for count in beside if 0 < count < total]
        return {RANKING: best[0], KEPT: best[1]}, used
