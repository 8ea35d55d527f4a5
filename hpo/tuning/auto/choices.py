"""What the default tuner settles where the user left it open, and how it then searches."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hpo.core.errors import InputError
from hpo.data.dataset import Dataset
from hpo.families.lssvm.family import Lssvm
from hpo.families.lssvm.plan import cells_pay, exact_is_fast, pair_work
from hpo.lssvm.widths.learning import WIDTHS
from hpo.optimizers import make_optimizer
from hpo.search.journal import Record
from hpo.search.optimizer import Optimizer
from hpo.tuning.auto.width_search import WidthSearch, can_walk
from hpo.validation.metrics import metric_named
from hpo.validation.objective import CrossValidation
from hpo.validation.options import Options

GENERAL_BUDGET = 60
FEWEST_ROWS = 40  # from which widths can be learned


@dataclass(frozen=True)
class Auto:
    """docs/auto.md describes the method."""

    name = "auto"

    def check_resumable(self, folder: Path, records: Sequence[Record]) -> None:
        """`records` are those of a journal that holds trials of auto, and is to get more."""
        if records and records[0]["format"] == 1:
            raise InputError(
                f"{folder} holds trials of an earlier auto, which searched otherwise. They are "
                "left as they are. Go on with hpo 0.1.0, or start anew in another folder."
            )

    def configure(self, options: Options, dataset: Dataset) -> Options:
        if not isinstance(family := options.family, Lssvm):
            return options
        labels = dataset.y if dataset.task == "classification" else np.empty(0)
        sizes, chosen = np.unique(labels, return_counts=True)[1], dict[str, Any]()
        if len(sizes) and options.selection is None and _counts_mistakes(options.metric):
            chosen["selection"] = "smooth"  # which overfits the folds less
        # A width means another thing in any other model, so whoever gives one means the textbook's.
        free, widths, walks = "sigma" not in family.given, family.named_widths, can_walk(family)
        is_table = options.features is None and len(dataset) >= FEWEST_ROWS
        # Ramps would bend a linear kernel, and whoever names that means a linear model.
        if not widths and free and walks and is_table and family.is_radial:
            chosen["widths"] = widths = WIDTHS
        if not family.named_kernels and free:
            kernels = {"learned": ["matern"], "shared": ["rbf", "laplace"]}
            chosen["kernel"] = tuple(k for own in widths or ["shared"] for k in kernels[own])
        if options.select_features and walks:
            chosen["select_features"] = "ranked"
        if family.solve_c is None and (walks or not options.select_features):
            chosen["solve_c"] = True
        if family.multiclass is None and _one_vs_one_pays(sizes, family, "learned" in widths):
            chosen["multiclass"] = "ovo"
        return options.updated(**chosen)

    def bound(self, objective: Any) -> tuple[Optimizer, int | None]:
        """The optimizer for this objective, and its budget where the usual one does not suit."""
        if not isinstance(objective, CrossValidation):
            raise InputError(
                "The optimizer auto tunes models by cross-validation. For a function of your own, "
                'name another, such as "pso".'
            )
        if isinstance(family := objective.family, Lssvm) and can_walk(family):
            return WidthSearch(objective, family), None
        return make_optimizer("pso"), None if family.selects else GENERAL_BUDGET


def _counts_mistakes(metric: Any) -> bool:
    return not callable(metric) and metric_named(metric or "error").name.endswith("error")


def _one_vs_one_pays(sizes: np.ndarray, family: Lssvm, learned: bool) -> bool:
    """It is more accurate, but slow with very many tiny pairs, or in any but the exact model."""
    rows, classes = sizes.sum(), len(sizes)
    if classes < 3 or (classes > 12 and rows < 2 * classes**2):
        return False
    if family.solver is not None or family.centres is not None:
        return family.solver == "exact"
    if learned:
        return not cells_pay(pair_work(sizes), family.device)
    return exact_is_fast(pair_work(sizes), classes, family.device)
