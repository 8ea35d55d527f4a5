"""The default tuner: it settles what the user left open, and searches as suits the model."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hpo.errors import InputError
from hpo.optimizers import make_optimizer
from hpo.search.optimizer import Optimizer

if TYPE_CHECKING:
    from hpo.data.dataset import Dataset
    from hpo.validation.setup import Setup

# Metrics that count mistakes, and so have a smooth form that overfits the folds less.
_COUNTS = (None, "error", "accuracy", "balanced_error", "balanced_accuracy")
GENERAL_BUDGET = 60


@dataclass(frozen=True)
class Auto:
    """docs/auto.md describes the method."""

    name = "auto"

    def configure(self, setup: "Setup", dataset: "Dataset") -> "Setup":
        from hpo.validation.learners import chosen_kernels, is_lssvm

        if not is_lssvm(setup):
            return setup
        labels = dataset.y if dataset.task == "classification" else np.empty(0)
        sizes = np.unique(labels, return_counts=True)[1]
        if len(sizes) and setup.selection is None and setup.metric in _COUNTS:
            setup = replace(setup, selection="smooth")
        # A width means another thing under another kernel, so whoever gives one means RBF's.
        if not chosen_kernels(setup) and "sigma" not in (setup.space or {}):
            setup = replace(setup, kernel=("rbf",) if setup.select_features else ("rbf", "laplace"))
        if setup.solve_c is None and not setup.select_features:
            setup = replace(setup, solve_c=True)
        if setup.multiclass is None and _one_vs_one_pays(sizes, setup):
            setup = replace(setup, multiclass="ovo")
        return setup

    def bound(self, objective: Any) -> tuple[Optimizer, int | None]:
        """The optimizer for this objective, and its budget where the usual one does not suit."""
        if not hasattr(objective, "setup"):
            raise InputError(
                "The optimizer auto tunes models by cross-validation. For a function of your own, "
                'name another, such as "pso".'
            )
        from hpo.tuning.width_search import WidthSearch

        if WidthSearch.suits(objective):
            return WidthSearch(objective), None
        return make_optimizer("pso"), None if objective.setup.select_features else GENERAL_BUDGET


def _one_vs_one_pays(sizes: np.ndarray, setup: "Setup") -> bool:
    """It is more accurate, but slow with very many tiny pairs, or with a fixed-size model."""
    from hpo.validation.plan import exact_is_fast, pair_work

    rows, classes = sizes.sum(), len(sizes)
    if classes < 3 or (classes > 12 and rows < 2 * classes**2):
        return False
    if setup.solver is not None or setup.centres is not None:
        return setup.solver == "exact"
    return exact_is_fast(pair_work(sizes), classes, setup.device)
