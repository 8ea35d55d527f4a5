"""What a machine needs beside its centres to learn more rows, and the fastest way to that fit."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from hpo.core.errors import InputError, check_whole
from hpo.core.memory import format_size, machine_memory
from hpo.core.rows import ClassWeight, Rows
from hpo.lssvm.devices import is_safe
from hpo.lssvm.exact import Exact, exact_bytes
from hpo.lssvm.incremental.cells import refitted_cells, suits
from hpo.lssvm.incremental.factor import Factor
from hpo.lssvm.kernels import Kernel
from hpo.lssvm.machine import Machine
from hpo.lssvm.one_vs_one import count_ovo_classes, pairs
from hpo.lssvm.training import Trainer, robust_weights


@dataclass(frozen=True)
class IncrementalState:
    """`y` and `weights`, which are without those of the classes, go from the oldest row to the
    newest, unless the first fit had them `newest_first`. `later` rows have come since that fit, and
    `changed` have come or gone since the last validation. `factors` holds, in this process only,
    those of the last update."""

    kind: ClassVar[str] = "growth"
    trainer: Trainer
    C: float
    classes: int
    y: np.ndarray
    weights: np.ndarray
    class_weight: ClassWeight = None
    newest_first: bool = False
    later: int = 0
    changed: int = 0
    factors: tuple[Factor, ...] = field(default=(), repr=False)

    @classmethod
    def of(
        cls, trainer: Trainer, C: float, rows: Rows, class_weight: ClassWeight
    ) -> "IncrementalState":
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        held = weights > 0 if trainer.cells else np.ones(len(rows), bool)
        on_cpu = replace(trainer, device="cpu")
        return cls(on_cpu, float(C), rows.n_classes, rows.y[held], weights[held], class_weight)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"factors": ()}

    def rows_of(self, fit: Any) -> Rows:
        X = fit.centres
        if fit.n_ovo_classes and not self.trainer.cells:  # which sorts its centres by class
            X = X[np.argsort(np.argsort(self.y, kind="stable"))]
        return Rows(X, self.y, self.classes, self.weights)

    def added(
        self, fit: Any, new: Rows, window: int | None = None
    ) -> tuple[Any, "IncrementalState"]:
        """The fit on the old rows and the new, or on the last `window` of them, and its growth."""
        old, more = self.rows_of(fit), self.of(self.trainer, self.C, new, None)
        old = old.take(slice(None, None, -1)) if self.newest_first else old
        X = new.X[new.weights > 0] if len(more.y) < len(new) and new.weights is not None else new.X
        X, y = np.concatenate([old.X, X]), np.concatenate([old.y, more.y])
        weights = np.concatenate([np.asarray(old.weights), more.weights])
        dropped = 0 if window is None else max(0, len(y) - check_whole("window", window, 2))
        rows = Rows(X, y, self.classes, weights).take(slice(dropped, None))
        if not weights[dropped:].any():
            raise InputError("No row in the window has any weight. Give a longer window.")
        count = min(len(more.y), len(rows))
        grown = replace(self, y=rows.y, weights=weights[dropped:], newest_first=False, factors=())
        grown = replace(grown, later=self.later + count, changed=self.changed + max(count, dropped))
        rows = rows.weighted(self.class_weight)
        before: Any = old.weighted(self.class_weight).weights
        after: Any = rows.weights
        # Balanced class weights move with every row, and robust weights with every fit.
        steady = np.array_equal(before[dropped:], after[: max(0, len(old) - dropped)])
        if self.trainer.cells:
            same = steady and not (self.trainer.robust or self.newest_first)
            if not (same and suits(fit, len(rows))):
                fit, dropped = self.fresh(fit.kernel, rows), 0
                if np.isin(np.arange(len(rows) - count, len(rows)), fit.members).all():
                    return fit, grown
                if self.trainer.robust:  # the cells that make room must not heed outliers either
                    damping = robust_weights(rows.y - fit.scores(rows.X), after)
                    rows = replace(rows, weights=after * damping)
            return refitted_cells(fit, rows, dropped, count, self.C).on("cpu"), grown
        check_fits(rows, self.trainer)
        if not self.trainer.robust and self._has_factor(fit.kernel, rows):
            machine, factors = self._extended(fit.kernel, rows, steady and not dropped)
            return machine, replace(grown, factors=factors)
        return self.fresh(fit.kernel, rows), grown

    def fresh(self, kernel: Kernel, rows: Rows) -> Any:
        return self.trainer.fit(self.trainer.solver(rows), kernel, np.array([self.C])).on("cpu")

    def _has_factor(self, kernel: Kernel, rows: Rows) -> bool:
        trace = float(kernel_diagonal(kernel, rows.X) @ np.asarray(rows.weights))
        return is_safe(trace, np.array([1 / self.C]), kernel.definite)

    def _extended(
        self, kernel: Kernel, rows: Rows, reuse: bool
    ) -> tuple[Machine, tuple[Factor, ...]]:
        n_ovo_classes, root = (
            count_ovo_classes(self.trainer.multiclass, self.classes),
            np.sqrt(np.asarray(rows.weights)),
        )
        factors = list(self.factors if reuse else ()) or [Factor()] * max(
            1, len(pairs(n_ovo_classes)[0])
        )
        if not n_ovo_classes:
            factor, coef, bias = factors[0].fit(kernel, self.C, rows, root)
            return Machine(kernel, rows.X, coef[None], bias[None]), (factor,)
        coef, bias = np.zeros((n_ovo_classes, len(rows))), np.zeros(len(factors))
        for pair, (a, b) in enumerate(zip(*pairs(n_ovo_classes), strict=True)):
            index = np.flatnonzero((rows.y == a) | (rows.y == b))
            if root[index].any():
                first = rows.y[index] == a
                own = Rows(rows.X[index], first.astype(int), 2)
                found = factors[pair].fit(kernel, self.C, own, root[index])
                factors[pair], (alpha,), (bias[pair],) = found
                coef[b, index[first]], coef[a, index[~first]] = alpha[first], -alpha[~first]
        by_class = Exact(rows, n_ovo_classes)
        parts = by_class.rows.X, coef.take(by_class.order, axis=1)[None], bias[None]
        return Machine(kernel, *parts, n_ovo_classes, by_class.bounds), tuple(factors)

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        how = {name: getattr(self.trainer, name) for name in ("multiclass", "robust", "cells")}
        weight = self.class_weight
        settings = {"trainer": how, "C": self.C, "classes": self.classes}
        settings["class_weight"] = weight.tolist() if isinstance(weight, np.ndarray) else weight
        settings |= {name: getattr(self, name) for name in ("newest_first", "later", "changed")}
        return settings, {"y": self.y, "weights": self.weights}

    @classmethod
    def from_state(
        cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]
    ) -> "IncrementalState":
        weight = settings["class_weight"]
        weight = np.array(weight) if isinstance(weight, list) else weight
        parts: dict[str, Any] = {"trainer": Trainer(**settings["trainer"]), "class_weight": weight}
        parts = settings | parts | dict[str, Any](arrays)
        return cls(**parts)


def kernel_diagonal(kernel: Kernel, X: np.ndarray) -> np.ndarray:
    base = np.zeros(len(X)) if kernel.radial else np.einsum("ij,ij->i", X, X, dtype=float)
    return kernel.apply(base, np.empty(len(X)), np)


def check_fits(rows: Rows, trainer: Trainer) -> None:
    n_ovo_classes = count_ovo_classes(trainer.multiclass, rows.n_classes)
    needed = exact_bytes(len(rows), np.bincount(rows.y) if n_ovo_classes else None)
    if needed > 2**28 and needed > 0.9 * (total := machine_memory()):
        raise InputError(
            f"An exact fit of {len(rows):,} rows needs {format_size(needed)} for its kernel "
            f"matrix, and this machine has {format_size(total)}. Use solver='cells', the "
            "fixed-size model with centres=2000 say, or fewer rows."
        )
