"""The LSSVM's options, space and fits."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from hpo.core.errors import InputError, check_known, check_positive
from hpo.core.folds import Folds
from hpo.core.rows import ClassWeight, Rows
from hpo.core.threads import MapFn
from hpo.core.words import parse_names
from hpo.families.family import Family, FoldScorer, Scales, Shortcut, Step
from hpo.families.lssvm.plan import CostModel, make_plan
from hpo.families.lssvm.shortcuts import OneFactorisation, SharedSums, has_closed_form
from hpo.families.plan import Plan, Workload
from hpo.lssvm.cells import CellMachine
from hpo.lssvm.devices import SINGULAR
from hpo.lssvm.exact import Exact
from hpo.lssvm.incremental.state import IncrementalState
from hpo.lssvm.kernels import KERNELS, Kernel, Pairwise
from hpo.lssvm.machine import Machine
from hpo.lssvm.one_vs_one import count_ovo_classes
from hpo.lssvm.training import SOLVERS, Trainer, default_sigma
from hpo.lssvm.widths.expansion import Expansion
from hpo.lssvm.widths.learning import WIDTHS, WidthLearning
from hpo.search.space import Integer, LogUniform, Params, Uniform, When, extremes, in_place_of

SMALL_SUBSAMPLE = 1_500  # up to here a subsample is solved exactly, if that fits
LEARNED = Scales(typical=1.0, nearest=0.1, norm=2.0)  # learned widths bring their own scale
_SHAPE = ("sigma", "degree", "offset")


@dataclass(frozen=True)
class Lssvm(Family):
    name = "lssvm"
    title = "the LSSVM"
    parameters = ("widths", "ramps", "kernel", "C", *_SHAPE)
    path = "C"
    threaded_rows = 220
    stored = (Machine, CellMachine, Expansion, IncrementalState)

    widths: Any = None
    kernel: Any = None
    multiclass: str | None = None
    robust: bool = False
    solve_c: bool | None = None
    solver: str | None = None
    centres: int | None = None
    device: str = "cpu"

    def __post_init__(self) -> None:
        check_known("solver", self.solver, SOLVERS)
        if self.solver == "exact" and self.centres is not None:
            raise InputError("The exact solver has no centres. Leave out one of the two options.")
        for name in (*parse_names(self.kernel), *self.named_kernels):
            Kernel(name)
        for name in self.named_widths:
            check_known("widths", name, WIDTHS)
        if self.solver == "cells" and not self.is_radial:
            raise InputError("Cells need a kernel of distances. Use rbf, matern or laplace.")
        _ = self.trainer

    @cached_property
    def trainer(self) -> Trainer:
        cells = self.solver == "cells"
        return Trainer(self.multiclass or "ovr", self.robust, self.centres, self.device, cells)

    @property
    def is_radial(self) -> bool:
        return all(KERNELS[name].radial for name in self.kernels)

    @property
    def may_learn(self) -> bool:
        return "learned" in self.named_widths

    @cached_property
    def named_kernels(self) -> tuple[str, ...]:
        return self._named("kernel")

    @cached_property
    def named_widths(self) -> tuple[str, ...]:
        return self._named("widths")

    def _named(self, option: str) -> tuple[str, ...]:
        """As the user gave them, in the space or else as the option."""
        entry = self.given.get(option)
        if entry is None:
            return parse_names(getattr(self, option))
        return parse_names(entry if isinstance(entry, str) else extremes(entry))

    @property
    def kernels(self) -> tuple[str, ...]:
        return self.named_kernels or ("rbf",)

    def kernel_at(self, params: Params) -> Kernel:
        shape = {name: params[name] for name in _SHAPE if name in params}
        return Kernel(params.get("kernel", self.kernels[0]), **shape)

    def default_space(self, scales: Scales) -> dict[str, Any]:
        kinds = {name: KERNELS[name] for name in self.kernels}
        each = [LEARNED if name == "learned" else scales for name in self.named_widths or [None]]
        typical = max(own.typical for own in each)
        narrowest = min(
            float(np.clip(s.nearest / 3, s.typical / 200, s.typical / 12)) for s in each
        )
        if not any(kind.radial for kind in kinds.values()):
            narrowest = min(own.typical for own in each) / 3  # below that, tanh is saturated
        space: dict[str, Any] = {"widths": list(self.named_widths), "kernel": list(kinds)}
        lowest = min(kind.lowest_c for kind in kinds.values())
        highest = 1e8 if self.labels is None else 1e6
        if self.solve_c:  # a path reaches its end, where a black-box search rarely does
            highest = max(min(highest, self.highest_c(scales)), 100 * lowest)
        space["C"] = LogUniform(lowest, highest)
        offsets = max(kind.offsets for kind in kinds.values())
        ranges = (LogUniform(narrowest, 30 * typical), Integer(2, 5), Uniform(*offsets))
        for name, dimension in zip(_SHAPE, ranges, strict=True):
            if users := [kernel for kernel, kind in kinds.items() if name in kind.searched]:
                always = len(users) == len(kinds)
                space[name] = dimension if always else When("kernel", users, dimension)
        if self.multiclass == "ovo" and self.labels is not None:
            space["multiclass"] = "ovo"  # so that LSSVC(**best_params) is the tuned model
        return space

    def highest_c(self, scales: Scales) -> float:
        """Up to here no system is singular: not a fold's, nor the refit's with a few more rows."""
        diagonal = 1.0 if self.is_radial else max(1.0, scales.norm**2)
        return float(f"{0.2 / (SINGULAR * scales.weight * diagonal):.1g}")

    def space(self, scales: Scales) -> dict[str, Any]:
        entries = super().space(scales)
        entries |= {"widths": list(self.named_widths), "kernel": list(self.kernels)}
        for name, usual in (("widths", ["shared"]), ("kernel", ["rbf"])):
            if entries[name] in ([], usual):
                del entries[name]
        if self.selects is True and "sigma" in entries and "sigma" not in self.given:
            entries["width"] = in_place_of(entries.pop("sigma"), LogUniform(0.05, 5.0))
        return entries

    def accepted(self) -> Sequence[str]:
        used = {name for k in self.kernels for name in KERNELS[k].searched + KERNELS[k].derived}
        coding = ["multiclass"] if self.multiclass == "ovo" else []
        return [
            "widths",
            "ramps",
            "kernel",
            "C",
            *(name for name in _SHAPE if name in used),
            *coding,
        ]

    def check(self, name: str, value: Any) -> None:
        if name == "C":
            check_positive(name, value)
        elif name == "ramps" and not isinstance(value, bool | np.bool_):
            raise InputError(f"ramps is {value!r}. Give True or False.")
        elif name in _SHAPE:
            Kernel(**{name: value})

    def check_task(self, classifies: bool) -> None:
        if self.robust and classifies:
            raise InputError("robust is for regression. Leave it out, or set the task.")

    def default_metric(self) -> str:
        return "mae" if self.robust else super().default_metric()

    def untuned(self, rows: Rows) -> Params:
        return {"kernel": "rbf", "C": 1.0, "sigma": default_sigma(rows.X)}

    def steps(self, params: Params) -> tuple[Step, ...]:
        if params.get("widths") != "learned":
            return ()
        return (WidthLearning(bool(params.get("ramps", True)), self.robust),)

    def for_baseline(self) -> Self:
        """In cells wherever a model with learned widths would be."""
        return replace(
            self, widths=WIDTHS, given={k: v for k, v in self.given.items() if k != "widths"}
        )

    def solves_path(self) -> bool:
        return bool(self.solve_c)

    def derived(self, params: Params, scales: Callable[[], Scales]) -> Params:
        """Sigma, from a `width` in typical distances, or else from the length of the rows."""
        kind = KERNELS[Kernel(params.get("kernel", self.kernels[0])).name]
        if "sigma" in params or "sigma" not in kind.searched + kind.derived:
            return {}
        own = LEARNED if self.steps(params) else scales()
        return {"sigma": params["width"] * own.typical if "width" in params else own.norm}

    def fit(self, rows: Rows, params: Params, map_fn: MapFn = map) -> Machine:
        check_positive("C", params["C"])
        solver, Cs = self.trainer.solver(rows, map_fn=map_fn), np.array([float(params["C"])])
        return self.trainer.fit(solver, self.kernel_at(params), Cs).on(self.device)

    def fold(
        self, train: Rows, held_out: np.ndarray, cache: bool, map_fn: MapFn = map
    ) -> FoldScorer:
        solver = self.trainer.solver(train, cache, map_fn)
        kept: dict[bool, list[Pairwise]] = {}

        def scores(params: Params) -> np.ndarray:
            kernel = self.kernel_at(params)
            machine = self.trainer.fit(solver, kernel, params["C"])
            if not cache or self.centres is not None:
                return machine.path_scores(held_out)
            if kernel.radial not in kept:
                kept[kernel.radial] = list(machine.queries(held_out, cache=True))
            return machine.path_scores(held_out, kept[kernel.radial])

        return scores

    def needs(self, load: Workload) -> CostModel:
        n_ovo_classes, closed = (
            count_ovo_classes(self.multiclass, load.rows.n_classes),
            has_closed_form(load, self.trainer),
        )
        return CostModel(load, n_ovo_classes, closed, self.device, self.may_learn)

    def plan(self, load: Workload) -> Plan:
        reason, local = self._exact_only(load.folds), self.may_learn and self.is_radial
        if reason and self.solver == "cells":
            raise InputError(f"Cells cannot be used with {reason}. Change either.")
        return make_plan(self.needs(load), self.trainer, self.solver, reason, local)

    def _exact_only(self, folds: Folds) -> str | None:
        for name in self.kernels:
            if KERNELS[name].definite_from == math.inf:
                return f"the {name} kernel"
        return "leave-one-out" if folds.leave_one_out else None

    def following(self, choice: Mapping[str, Any]) -> Self:
        centres = choice["centres"]
        solver = "cells" if choice.get("cells") else None if centres else "exact"
        return replace(self, centres=centres, solver=solver)

    def on_subsample(self, rows: int) -> list[Self]:
        if self.centres is None:
            small = self.trainer.cells and rows <= SMALL_SUBSAMPLE
            return [self.following({"centres": None}), self] if small else [self]
        fewer = replace(self, centres=min(self.centres, max(self.centres // 2, 200)))
        return [self.following({"centres": None}), fewer] if rows <= SMALL_SUBSAMPLE else [fewer]

    def shortcut(
        self, load: Workload, plan: Plan, shared: Callable[[Params], Rows]
    ) -> Shortcut | None:
        parts = self.trainer, self.kernel_at, load, plan.cache and not self.selects, shared
        if self.trainer.cells:
            return None
        if self.centres is None:
            return OneFactorisation(*parts) if has_closed_form(load, self.trainer) else None
        return SharedSums(*parts) if load.folds.trains is None and not self.robust else None

    def blas_pays(self, rows: Rows) -> bool:
        # Many small steps alternate between NumPy's BLAS and SciPy's, whose threads then fight.
        one_system = self.solver == "exact" and not count_ovo_classes(
            self.multiclass, rows.n_classes
        )
        return one_system and super().blas_pays(rows)

    def pruned(self, tuned: Params, folds: Folds) -> Family:
        if self.centres is not None or self.trainer.cells:
            raise InputError(
                "Pruning is for the exact LSSVM. For a small model of many rows, give centres."
            )
        if reason := self._exact_only(folds):
            raise InputError(f"Pruning cannot use {reason}. Change that, or do not prune.")
        from hpo.families.lssvm.pruned import Pruned  # a subclass of this

        return Pruned(**{own.name: getattr(self, own.name) for own in fields(self)}, tuned=tuned)

    def growth(
        self, rows: Rows, class_weight: ClassWeight, params: Params
    ) -> IncrementalState | None:
        if self.centres is not None or "keep" in params:
            return None
        return IncrementalState.of(self.trainer, params["C"], rows, class_weight)

    def influence(self, predictor: Any, rows: Rows) -> np.ndarray | None:
        """Each row's largest |α|."""
        if self.centres is not None:
            return None
        if self.trainer.cells:
            counted = np.arange(len(rows)) if rows.weights is None else np.flatnonzero(rows.weights)
            sizes = np.zeros(len(rows))
            np.maximum.at(sizes, counted[predictor.members], np.abs(predictor.coef[0]).max(axis=1))
            return sizes
        sizes = np.abs(predictor.on("cpu").coef[0]).max(axis=0)
        return sizes[np.argsort(Exact(rows, predictor.n_ovo_classes).order)]

    def facts(self, predictor: Any, params: Params) -> dict[str, Any]:
        return {"centres": len(predictor.centres)}
