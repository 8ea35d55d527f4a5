"""Smaller models, on the rows that matter most."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hpo.core.rows import Rows
from hpo.core.threads import MapFn
from hpo.families.family import FoldScorer
from hpo.families.lssvm.family import Lssvm
from hpo.families.plan import Plan, Workload
from hpo.lssvm.fixed_size import FixedSize
from hpo.lssvm.machine import Machine
from hpo.lssvm.one_vs_one import count_ovo_classes
from hpo.search.space import Params


@dataclass(frozen=True)
class Pruned(Lssvm):
    """The rows with the largest |α| at `tuned` are the centres, and it is fitted on all the rows.

    Refitting on the kept rows alone loses accuracy, because they are the hardest ones.
    """

    tuned: Params = field(default_factory=dict)

    def _fitter(self, rows: Rows) -> Callable[[Params], Machine]:
        sizes: Any = self.influence(super().fit(rows, self.tuned), rows)
        ranked, n_ovo_classes = (
            np.argsort(-sizes, kind="stable"),
            count_ovo_classes(self.multiclass, rows.n_classes),
        )

        def fit(params: Params) -> Machine:
            centres = rows.X[ranked[: max(1, int(params["keep"] * len(rows)))]]
            solver = FixedSize(rows, n_ovo_classes, centres, self.device)
            return self.trainer.fit(solver, self.kernel_at(params), np.atleast_1d(params["C"]))

        return fit

    def fit(self, rows: Rows, params: Params, map_fn: MapFn = map) -> Machine:
        return self._fitter(rows)(params).on(self.device)

    def fold(
        self, train: Rows, held_out: np.ndarray, cache: bool, map_fn: MapFn = map
    ) -> FoldScorer:
        fit = self._fitter(train)
        return lambda params: fit(params).path_scores(held_out)

    def plan(self, load: Workload) -> Plan:
        return replace(super().plan(load), cache=True)  # a fold keeps its ranking, no distances

    def shortcut(self, load: Workload, plan: Plan, shared: Callable[[Params], Rows]) -> None:
        return None
