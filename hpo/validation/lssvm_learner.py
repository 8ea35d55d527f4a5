"""The LSSVM as a learner: its default space, and its fits on a fold."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hpo.lssvm.kernels import RADIAL, Kernel, Pairwise, check_positive
from hpo.lssvm.machine import Machine
from hpo.lssvm.rows import Rows
from hpo.lssvm.training import Method, default_sigma
from hpo.search.space import Choice, Integer, LogUniform, Params, Uniform, When
from hpo.validation.learner import FoldScorer
from hpo.validation.problem import Scales

# The kernels under which each parameter counts. A polynomial's sigma follows from the data.
USED_BY = {
    "sigma": ("rbf", "laplace", "sigmoid"),
    "degree": ("poly",),
    "offset": ("poly", "sigmoid"),
}


@dataclass(frozen=True)
class LssvmLearner:
    kernels: tuple[str, ...]
    method: Method
    regression: bool
    name = "lssvm"

    def space(self, scales: Scales) -> dict[str, Any]:
        typical, kernels = scales.typical, self.kernels
        narrowest = float(np.clip(scales.nearest / 3, typical / 200, typical / 12))
        if not set(kernels) & set(RADIAL):
            narrowest = typical / 3  # below that, tanh is saturated
        dimensions = {
            "sigma": LogUniform(narrowest, 30 * typical),
            "degree": Integer(2, 5),
            "offset": Uniform(0.0, 3.0) if "poly" in kernels else Uniform(-2.0, 1.0),
        }
        space: dict[str, Any] = {"kernel": Choice(kernels)} if len(kernels) > 1 else {}
        if kernels not in (("rbf",), ()):
            space.setdefault("kernel", kernels[0])
        lowest = 1e-4 if {"linear", "poly"} & set(kernels) else 1e-2
        space["C"] = LogUniform(lowest, 1e8 if self.regression else 1e6)
        for name, dimension in dimensions.items():
            users = [kernel for kernel in kernels if kernel in USED_BY[name]]
            if users:
                space[name] = (
                    dimension if len(users) == len(kernels) else When("kernel", users, dimension)
                )
        if self.method.multiclass == "ovo" and not self.regression:
            space["multiclass"] = "ovo"  # so that LSSVC(**best_params) is the tuned model
        return space

    def untuned(self, rows: Rows) -> Params:
        return {"kernel": "rbf", "C": 1.0, "sigma": default_sigma(rows.X)}

    def kernel(self, params: Params) -> Kernel:
        shape = {name: params[name] for name in USED_BY if name in params}
        return Kernel(params.get("kernel", self.kernels[0]), **shape)

    def fit(self, rows: Rows, params: Params) -> Machine:
        check_positive("C", params["C"])
        Cs = np.array([float(params["C"])])
        return self.method.fit(self.method.solver(rows), self.kernel(params), Cs).finished()

    def fold(self, train: Rows, held_out: np.ndarray, cache: bool) -> FoldScorer:
        solver = self.method.solver(train, cache)
        kept: dict[bool, list[Pairwise]] = {}

        def scores(params: Params) -> np.ndarray:
            kernel = self.kernel(params)
            machine = self.method.fit(solver, kernel, params["C"])
            if not cache or self.method.centres is not None:
                return machine.all_scores(machine.queries(held_out), len(held_out))
            if kernel.radial not in kept:
                kept[kernel.radial] = list(machine.queries(held_out, cache=True))
            return machine.all_scores(kept[kernel.radial], len(held_out))

        return scores
