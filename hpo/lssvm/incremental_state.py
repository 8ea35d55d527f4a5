"""What a fitted machine needs beside its centres in order to learn more rows."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from hpo.core.errors import InputError, check_whole
from hpo.core.rows import ClassWeight, Rows
from hpo.lssvm.incremental.updates import Factors, Update
from hpo.lssvm.kernels import Kernel
from hpo.lssvm.losses import FittedMachine, RobustLoss, make_loss
from hpo.lssvm.solvers import CellSolver, solver_from_json
from hpo.lssvm.training import Trainer


@dataclass(frozen=True)
class IncrementalState:
    """How a machine was fitted, and the targets and sample weights of the rows that it holds.

    The rows go from the oldest to the newest, unless the first fit had them `newest_first`.
    """

    kind: ClassVar[str] = "growth"
    trainer: Trainer
    C: float
    n_classes: int
    y: np.ndarray
    weights: np.ndarray  # These do not include the class weights.
    class_weight: ClassWeight = None
    newest_first: bool = False
    n_rows_since_tuning: int = 0
    n_changed_rows: int = 0  # These have come or gone since the last validation.
    factors: Factors = field(default=(), repr=False)  # They are kept in this process only.

    @classmethod
    def from_rows(cls, trainer: Trainer, C: float, rows: Rows, class_weight: ClassWeight) -> Self:
        """Return the state of a fit on `rows`, whose weights lack those of the classes."""
        rows = _with_weights(trainer.solver.select_rows(rows))
        return cls(
            trainer=replace(trainer, device="cpu"),
            C=float(C),
            n_classes=rows.n_classes,
            y=rows.y.copy(),
            weights=np.array(rows.weights),
            class_weight=class_weight,
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"factors": ()}

    def get_rows(self, machine: FittedMachine) -> Rows:
        """Return the rows that `machine` was fitted on."""
        X = self.trainer.solver.get_features(machine, self.y)
        return Rows(X, self.y, self.n_classes, self.weights)

    def fit_anew(self, kernel: Kernel, rows: Rows) -> FittedMachine:
        """Fit `rows` from scratch, in the way that the machine was fitted."""
        return self.trainer.fit(rows, kernel, self.C).on("cpu")

    def add_rows(
        self, machine: FittedMachine, new_rows: Rows, window: int | None = None
    ) -> tuple[FittedMachine, Self]:
        """Return the fit on the old and new rows, or on the last `window`, and its state."""
        old_rows = self.get_rows(machine)
        if self.newest_first:
            old_rows = old_rows.take(slice(None, None, -1))
        new_rows = _with_weights(self.trainer.solver.select_rows(new_rows))
        all_rows = Rows(
            X=np.concatenate([old_rows.X, new_rows.X]),
            y=np.concatenate([old_rows.y, new_rows.y]),
            n_classes=self.n_classes,
            weights=np.concatenate([np.asarray(old_rows.weights), np.asarray(new_rows.weights)]),
        )
        n_dropped = 0
        if window is not None:
            n_dropped = max(0, len(all_rows) - check_whole("window", window, 2))
        rows = all_rows.take(slice(n_dropped, None))
        sample_weight = np.asarray(rows.weights)
        if not sample_weight.any():
            raise InputError("No row in the window has any weight. Give a longer window.")

        # Balanced class weights move with every row that comes or goes.
        weighted_rows = rows.with_class_weight(self.class_weight)
        weights_before = np.asarray(old_rows.with_class_weight(self.class_weight).weights)[
            n_dropped:
        ]
        weights_after = np.asarray(weighted_rows.weights)[: len(weights_before)]
        n_new = min(len(new_rows), len(rows))
        update = Update(
            machine=machine,
            rows=weighted_rows,
            n_new=n_new,
            n_dropped=n_dropped,
            is_reusable=np.array_equal(weights_before, weights_after) and not self.newest_first,
            C=self.C,
            loss=self.trainer.loss,
            factors=self.factors,
            fit_anew=lambda fitted_rows: self.fit_anew(machine.kernel, fitted_rows),
        )
        updated_machine, factors = self.trainer.solver.update(update)
        return updated_machine, replace(
            self,
            y=rows.y,
            weights=sample_weight,
            newest_first=False,
            n_rows_since_tuning=self.n_rows_since_tuning + n_new,
            n_changed_rows=self.n_changed_rows + max(n_new, n_dropped),
            factors=factors,
        )

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Return the settings and the arrays that a model file stores."""
        is_array = isinstance(self.class_weight, np.ndarray)
        settings = {
            "trainer": {
                "multiclass": self.trainer.multiclass,
                "robust": isinstance(self.trainer.loss, RobustLoss),
                "cells": isinstance(self.trainer.solver, CellSolver),
            },
            "C": self.C,
            "classes": self.n_classes,
            "class_weight": np.asarray(self.class_weight).tolist()
            if is_array
            else self.class_weight,
            "newest_first": self.newest_first,
            "later": self.n_rows_since_tuning,
            "changed": self.n_changed_rows,
        }
        return settings, {"y": self.y, "weights": self.weights}

    @classmethod
    def from_state(cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        """Rebuild the state from what `state` returned."""
        stored_trainer = settings["trainer"]
        class_weight = settings["class_weight"]
        return cls(
            trainer=Trainer(
                solver=solver_from_json(stored_trainer),
                loss=make_loss(stored_trainer["robust"]),
                multiclass=stored_trainer["multiclass"],
            ),
            C=settings["C"],
            n_classes=settings["classes"],
            y=arrays["y"],
            weights=arrays["weights"],
            class_weight=np.array(class_weight) if isinstance(class_weight, list) else class_weight,
            newest_first=settings["newest_first"],
            n_rows_since_tuning=settings["later"],
            n_changed_rows=settings["changed"],
        )


def _with_weights(rows: Rows) -> Rows:
    return replace(rows, weights=np.ones(len(rows))) if rows.weights is None else rows
