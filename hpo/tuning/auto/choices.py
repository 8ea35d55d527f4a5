"""What the default tuner settles where the user left it open, and how it then searches."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hpo.core.errors import InputError
from hpo.data.dataset import Dataset
from hpo.families.lssvm.family import Lssvm
from hpo.families.lssvm.plan import exact_is_fast, pair_work
from hpo.optimizers import make_optimizer
from hpo.search.optimizer import Optimizer
from hpo.tuning.auto.width_search import WidthSearch
from hpo.validation.metrics import metric_named
from hpo.validation.objective import CrossValidation
from hpo.validation.options import Options

GENERAL_BUDGET = 60


@dataclass(frozen=True)
class Auto:
    """docs/auto.md describes the method."""

    name = "auto"

    def configure(self, options: Options, dataset: Dataset) -> Options:
        if not isinstance(family := options.family, Lssvm):
            return options
        labels = dataset.y if dataset.task == "classification" else np.empty(0)
        sizes, chosen = np.unique(labels, return_counts=True)[1], dict[str, Any]()
        if len(sizes) and options.selection is None and _counts_mistakes(options.metric):
            chosen["selection"] = "smooth"  # which overfits the folds less
        # A width means another thing under another kernel, so whoever gives one means RBF's.
        if not family.named_kernels and "sigma" not in family.given:
            chosen["kernel"] = ("rbf",) if options.select_features else ("rbf", "laplace")
        if family.solve_c is None and not options.select_features:
            chosen["solve_c"] = True
        if family.multiclass is None and _one_vs_one_pays(sizes, family):
            chosen["multiclass"] = "ovo"
        return options.updated(**chosen)

    def bound(self, objective: Any) -> tuple[Optimizer, int | None]:
        """The optimizer for this objective, and its budget where the usual one does not suit."""
        if not isinstance(objective, CrossValidation):
            raise InputError(
                "The optimizer auto tunes models by cross-validation. For a function of your own, "
                'name another, such as "pso".'
            )
        if isinstance(family := objective.family, Lssvm) and WidthSearch.suits(objective, family):
            return WidthSearch(objective, family), None
        return make_optimizer("pso"), None if family.selects else GENERAL_BUDGET


def _counts_mistakes(metric: Any) -> bool:
    return not callable(metric) and metric_named(metric or "error").name.endswith("error")


def _one_vs_one_pays(sizes: np.ndarray, family: Lssvm) -> bool:
    """It is more accurate, but slow with very many tiny pairs, or with a fixed-size model."""
    rows, classes = sizes.sum(), len(sizes)
    if classes < 3 or (classes > 12 and rows < 2 * classes**2):
        return False
    if family.solver is not None or family.centres is not None:
        return family.solver == "exact"
    return exact_is_fast(pair_work(sizes), classes, family.device)
