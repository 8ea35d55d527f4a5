"""A model as a graph, from a row of numbers and category codes to its prediction."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hpo.core.errors import InputError
from hpo.data.preprocess import FittedPreprocessor
from hpo.data.schema import Schema
from hpo.lssvm.cells import CellMachine
from hpo.lssvm.kernels import Kernel
from hpo.lssvm.machine import Machine
from hpo.lssvm.one_vs_one import pairs
from hpo.lssvm.partition import BLENDED, Partition
from hpo.lssvm.widths.expansion import SOFT_LIMIT, Expansion
from hpo.model.export.category_aliases import Spellings, spellings_of
from hpo.model.export.graph import (
    Value,
    against,
    counting,
    dots_by_owner,
    each,
    in_order,
    join,
    value,
)
from hpo.model.file import stored_labels
from hpo.model.model import Model
from hpo.validation.calibration import Calibration

HUGE, TINY = 1e30, 1e-30  # both fit a float
MARK = "Written by hpo export"  # near the start of every file, so that no other is replaced


@dataclass(frozen=True)
class Description:
    """`outputs` has "prediction", a class's place or the targets, and for classes "probabilities".

    The row holds NaN for a gap, and for a category the code that its `category_aliases` give.
    """

    columns: tuple[str, ...]
    category_aliases: dict[int, Spellings]  # by column
    target: str
    labels: list[Any] | None
    outputs: dict[str, Value]

    @cached_property
    def nodes(self) -> list[Value]:
        return in_order(self.outputs.values())

    @property
    def numbers(self) -> int:
        return sum(node.size for node in self.nodes if node.op == "constant")


def describe(model: Model) -> Description:
    model.refuse_forecast("export")
    if not isinstance(model.encoder, Schema):
        raise InputError(
            "A model of image features cannot be exported. Predict in Python, or tune on a table "
            "of features that your program can compute."
        )
    if type(model.predictor) not in _PREDICTORS:
        raise InputError(
            f"Only an LSSVM can be exported, and this is a {model.kind} model. Tune with the "
            "default model, or predict in Python."
        )
    row = _without_codes(Value("row", len(model.features)), model)
    features = _preprocessed(row, model.transform.preprocessing)
    for step in model.transform.steps:
        features = _expanded(features, step)
    scores = _PREDICTORS[type(model.predictor)](features, model.on("cpu").predictor)
    outputs = {"prediction": scores}
    if model.calibration is not None:
        outputs = _decided(scores, model.calibration)
    labels = stored_labels(model.classes)
    return Description(model.features, spellings_of(model), model.target, labels, outputs)


def _without_codes(row: Value, model: Model) -> Value:
    codes = [model.layout.get("missing", {}).get(name, []) for name in model.features]
    for rank in range(max(map(len, codes))):
        code = [own[rank] if rank < len(own) else math.nan for own in codes]
        row = each("where", each("equal", row, code), math.nan, row)
    return row


def _filled(numbers: Value, known: Any, gap: Any) -> Value:
    return each("where", each("equal", numbers, numbers), known, gap)


def _preprocessed(row: Value, learned: FittedPreprocessor) -> Value:
    parts = []
    if learned.numeric.size:
        z = row[learned.numeric]
        z = _filled(z, z, learned.fill)
        z = z.clip(*learned.limits) if learned.limits.size else z
        parts.append((z - learned.shift) / learned.scale if learned.scale.size else z)
    if learned.levels.size:
        codes = row[learned.levels[0]]
        parts.append(each("equal", _filled(codes, codes, -2), learned.levels[1]))
    if learned.gaps.size:
        parts.append(_filled(row[learned.gaps], 0, 1))
    z = join(*parts or [_filled(row[0], 0, 0)])
    if learned.components.size:
        return against("dots", learned.components.T, z - learned.centre)
    return z


def _expanded(x: Value, step: Expansion) -> Value:
    z = ((x[step.columns] - step.shifts) / step.spans).clip(-1e15, 1e15)
    soft = z / each("sqrt", z * z / SOFT_LIMIT**2 + 1)
    return each("where", counting(z.size) > step.values - 1, z.clip(0, 1), soft) * step.weights


def _matern(kernel: Kernel, squares: Value) -> Value:
    r = each("sqrt", squares) * (math.sqrt(3) / kernel.sigma)
    return (r + 1) * _falling(r)


def _falling(exponent: Value) -> Value:
    return each("exp", each("min", exponent, 60) * -1)


_KERNELS: dict[str, Callable[[Kernel, Value], Value]] = {
    "rbf": lambda k, squares: _falling(squares * (0.5 / k.sigma**2)),
    "laplace": lambda k, squares: _falling(each("sqrt", squares) / k.sigma),
    "matern": _matern,
    "linear": lambda k, dots: dots,
    "poly": lambda k, dots: each("pow", dots / k.sigma**2 + k.offset, k.degree),
    "sigmoid": lambda k, dots: each("tanh", dots / k.sigma**2 + k.offset),
}


def _similarities(kernel: Kernel, centres: Any, x: Value, rows: Value | None = None) -> Value:
    base = against("distances" if kernel.radial else "dots", centres, x, rows)
    return _KERNELS[kernel.name](kernel, base)


def _machine(x: Value, fit: Machine) -> Value:
    similar, coef = _similarities(fit.kernel, fit.centres, x), value(fit.coef[0])
    if fit.bounds:
        sums = _duels(coef, similar, counting(fit.n_ovo_classes), value(_owners(fit.bounds)))
    else:
        sums = against("dots", coef, similar)
    return _voted(sums + fit.bias[0], fit.n_ovo_classes)


def _cells(x: Value, fit: CellMachine) -> Value:
    _, _, height, size = fit.coef.shape
    centres, coef = value(fit.centres), value(fit.coef.reshape(-1, size))
    members, bias, outputs = value(fit.members.ravel()), value(fit.bias.ravel()), fit.bias.shape[2]
    owners = value(np.concatenate(list(map(_owners, fit.bounds)))) if fit.n_ovo_classes else None
    parts = []
    for cell, share in _shares(x, fit.partition):
        own, rows = cell * size + counting(size), cell * height + counting(height)
        similar = _similarities(fit.kernel, centres, x, members[own])
        if owners is None:
            sums = against("dots", coef, similar, rows)
        else:
            sums = _duels(coef, similar, rows, owners[own])
        parts.append(
            _voted(sums + bias[cell * outputs + counting(outputs)], fit.n_ovo_classes) * share
        )
    return sum(parts[1:], parts[0])


_PREDICTORS: dict[type, Callable[[Value, Any], Value]] = {Machine: _machine, CellMachine: _cells}


def _shares(x: Value, partition: Partition) -> list[tuple[Value, Any]]:
    count = len(partition.sites)
    if count == 1:
        return [(value(0), 1.0)]
    point = against("dots", partition.axes.T, x - partition.origin)
    squares, nearest = against("distances", partition.sites, point), []
    for _ in range(BLENDED):
        nearest.append((cell := squares.reduce("first_least"), squares.reduce("least")))
        squares = each("where", each("equal", counting(count), cell), HUGE, squares)
    beyond, reach, shares = squares.reduce("least"), value(partition.reach), []
    for cell, square in nearest:
        fade = each("max", reach[cell] - (square - nearest[0][1]), 0.0) / reach[cell]
        shares.append(fade * (beyond - square + TINY) if count > BLENDED else fade)
    total = sum(shares[1:], shares[0])
    return [(cell, share / total) for (cell, _), share in zip(nearest, shares, strict=True)]


def _owners(bounds: Any) -> np.ndarray:
    return np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))


def _duels(coef: Value, similar: Value, rows: Value, owners: Value) -> Value:
    sums, (first, second) = dots_by_owner(coef, similar, rows, owners), pairs(rows.size)
    return sums[first * rows.size + second] - sums[second * rows.size + first]


def _voted(outputs: Value, classes: int) -> Value:
    """As `one_vs_one.class_scores`."""
    if not classes:
        return outputs
    (first, second), places = pairs(classes), np.zeros((classes, classes), int)
    places[first, second] = 1 + np.arange(len(first))
    places[second, first] = 1 + len(first) + np.arange(len(first))
    where = value(places.ravel())
    duels = join(0, outputs, outputs * -1)[where]
    worst = each("where", where > 0, duels, HUGE).reduce("least", classes)
    margins = duels.reduce("sum", classes)
    votes = (duels > 0).reduce("sum", classes) + margins / ((each("abs", margins) + 1) * 3)
    lifted = each("equal", counting(classes), (votes * -1).reduce("first_least"))
    return each("where", lifted > (worst > 0).reduce("sum"), 1e-12, worst)


def _decided(scores: Value, fit: Calibration) -> dict[str, Value]:
    """As `Calibration` has it."""
    losses = join(scores, scores * -1) if scores.size == 1 else scores * -1
    falls, size = (losses - losses.reduce("least")) * fit.slopes, np.abs(fit.offsets)
    if fit.bend:
        half = (falls - (size + fit.bend)) / 2
        larger = each("abs", half) + each("sqrt", half * half + falls * fit.bend)
        late = each("where", half > 0, larger, falls * fit.bend / larger)
        drops = each("where", fit.offsets > 0, late, falls + falls / (falls + fit.bend) * size)
    else:
        drops = each("max", falls - fit.offsets, falls * 1e-3)
    best = losses.reduce("first_least")
    drops = each("where", each("equal", counting(drops.size), best), 0, drops)
    odds = each("exp", drops * -1) / fit.class_weights
    return {"prediction": best, "probabilities": odds / odds.reduce("sum")}
