"""A model as a graph, from a row of numbers and category codes to its prediction.

Each function restates a step of the Python model, which its docstring names.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hpo.core.errors import InputError
from hpo.data.preprocess import FittedPreprocessor
from hpo.data.schema import UNSEEN, Schema
from hpo.lssvm.cells import CellMachine
from hpo.lssvm.kernels import Kernel
from hpo.lssvm.machine import Machine
from hpo.lssvm.one_vs_one import TIE_BREAK_DIVISOR, VOTE_WINNER_SCORE, list_pairs
from hpo.lssvm.partition import BLENDED, Partition
from hpo.lssvm.precision import DOUBLE
from hpo.lssvm.widths.expansion import SOFT_LIMIT, Expansion
from hpo.model.archive import convert_labels_to_json
from hpo.model.export.category_aliases import CategoryAliases, list_category_aliases
from hpo.model.export.describe_features import (
    choose_by_missing,
    correct_spectra,
    expand_date,
    look_up_levels,
)
from hpo.model.export.graph import (
    Operand,
    Value,
    apply,
    arange,
    as_value,
    compare_rows,
    dot_by_owner,
    join,
    sort_topologically,
)
from hpo.model.fitted import FittedModel
from hpo.validation.calibration import Calibration
from hpo.validation.decision import DecisionRule

# This stands near the start of every exported file, so that no other file is ever replaced.
MARK = "Written by hpo export"
# These stand in for infinity and for nearly zero. Both fit a C float.
_HUGE = 1e30
_TINY = 1e-30
# The square of a standardised value of this size still fits a C float.
_MAX_STANDARDISED = 1e15
# The preprocessing gives a missing category this code.
_MISSING_CATEGORY = -2


@dataclass(frozen=True)
class Description:
    """All that a writer needs to know of a model.

    Attributes
    ----------
    columns : tuple of str
        The names of the input row's elements. The row holds NaN for a missing value.
    category_aliases : dict of int to CategoryAliases
        For each categorical column, the codes that the row holds in place of its texts.
    date_columns : list of int
        The columns that hold a date, as the seconds since 1970.
    target : str
        The name of the target.
    labels : list or None
        The class labels, or None for regression.
    outputs : dict of str to Value
        "prediction" is the index of a class, or the regression targets. A classifier also has
        "probabilities".
    interval : float or None
        The level of the intervals, whose lower and then upper ends follow the targets.
    """

    columns: tuple[str, ...]
    category_aliases: dict[int, CategoryAliases]
    date_columns: list[int]
    target: str
    labels: list[bool | int | float | str] | None
    outputs: dict[str, Value]
    interval: float | None = None

    @cached_property
    def nodes(self) -> list[Value]:
        """Every value of the graph, each after its arguments."""
        return sort_topologically(self.outputs.values())

    @property
    def n_numbers(self) -> int:
        """How many numbers the graph's constants hold."""
        return sum(node.size for node in self.nodes if node.op == "constant")


def describe(model: FittedModel, interval: float | None = None) -> Description:
    """Return the model as a graph, or raise InputError if it cannot be exported."""
    model.refuse_forecast("export")
    if not isinstance(model.encoder, Schema):
        raise InputError(
            "A model of image features cannot be exported. Predict in Python, or tune on a table "
            "of features that your program can compute."
        )
    machine = get_machine(model)
    row = encoded = _mask_missing_codes(Value("row", len(model.features)), model)
    if model.transform.spectra is not None:
        row = correct_spectra(row, model.transform.spectra)
    features = _preprocess(row, model.transform.preprocessing)
    dates = [expand_date(row, date) for date in model.transform.dates]
    features = preprocessed = join(features, *dates)
    if model.transform.level_effects is not None:
        features = join(features, look_up_levels(row, model.transform.level_effects))
    for step in model.transform.steps:
        assert isinstance(step, Expansion)  # An LSSVM has no other kind of step.
        features = _expand(features, step)
    if isinstance(machine, CellMachine):
        scores = _score_cells(features, machine)
    else:
        scores = _score_machine(features, machine)
    if model.decision is not None:
        scores = _decide(scores, model.decision)
    if (log_target := model.log_target) is not None:
        scores = (scores + np.log(log_target.factors)).clip(*np.log(log_target.prediction_limits))
    if interval is not None:
        margins = _compute_margins(model, interval, encoded, preprocessed, features, scores)
        outputs = {"prediction": join(*_bound(model, interval, scores, margins))}
    elif model.calibration is None:
        outputs = {"prediction": scores if log_target is None else apply("exp", scores)}
    else:
        outputs = _classify(scores, model.calibration)
    return Description(
        columns=model.features,
        category_aliases=list_category_aliases(model),
        date_columns=model.encoder.date_columns,
        target=model.target,
        labels=convert_labels_to_json(model.classes),
        outputs=outputs,
        interval=interval,
    )


def get_machine(model: FittedModel) -> Machine | CellMachine:
    """Return the model's LSSVM on the CPU, or raise InputError if it is another kind of model."""
    if not isinstance(model.predictor, Machine | CellMachine):
        raise InputError(
            f"Only an LSSVM can be exported, and this is a {model.kind} model. Tune with the "
            "default model, or predict in Python."
        )
    return model.predictor.on("cpu")


def _bound(model: FittedModel, level: float, scores: Value, margins: Operand) -> list[Value]:
    """Return the predictions and their lower and upper bounds, from scores on the model's scale."""
    if model.log_target is None:
        return [scores, scores - margins, scores + margins]
    limits = model.log_target.bound_limits
    predictions = apply("exp", scores)
    if model.find_scale_factors(level) is None:  # These margins are in the target's own units.
        return [predictions, apply("max", predictions - margins, limits[0]), predictions + margins]
    ends = (scores - margins, scores + margins)
    return [predictions, *(apply("exp", end.clip(*np.log(limits))) for end in ends)]


def _compute_margins(
    model: FittedModel,
    level: float,
    row: Value,
    preprocessed: Value,
    features: Value,
    scores: Value,
) -> Operand:
    """Return half the width of each target's interval, as `FittedModel.compute_bounds` does."""
    factors = model.find_scale_factors(level)
    scale = model.error_scale
    if scale is None or factors is None:
        return model.margin(level)
    x = features if scale.after_steps else preprocessed
    distance = apply("sqrt", compare_rows("distances", scale.anchors, x).reduce("least"))
    log_noise = as_value(scale.intercepts)
    if scale.columns.size:
        inputs = join(x, scores, distance)[scale.columns]
        ramps = ((inputs - scale.starts) / scale.spans).clip(0, 1)
        log_noise = log_noise + compare_rows("dots", scale.coef.T, ramps)
    extrapolation = apply("max", distance - scale.near, 0) * scale.slopes
    variances = apply("exp", log_noise * 2) + extrapolation * extrapolation
    for is_unknown, effects in [
        (apply("equal", row, UNSEEN), scale.category_effects),
        (choose_by_missing(row, 0, 1), scale.missing_effects),
    ]:
        if effects.any():
            variances = variances + compare_rows("dots", effects.T**2, is_unknown)
    return apply("sqrt", variances) * factors


def _mask_missing_codes(row: Value, model: FittedModel) -> Value:
    """Return the row with NaN in place of each missing-value code, such as -999."""
    codes_by_column = [model.layout.get("missing", {}).get(name, []) for name in model.features]
    for rank in range(max(map(len, codes_by_column))):
        # A column with fewer codes is compared with NaN, which equals nothing.
        ranked = [codes[rank] if rank < len(codes) else math.nan for codes in codes_by_column]
        row = apply("where", apply("equal", row, ranked), math.nan, row)
    return row


def _preprocess(row: Value, fitted: FittedPreprocessor) -> Value:
    """Return the preprocessed row, as calling a `FittedPreprocessor` does."""
    blocks = []
    if fitted.numeric.size:
        numbers = row[fitted.numeric]
        numbers = choose_by_missing(numbers, numbers, fitted.fill)
        if fitted.limits.size:
            numbers = numbers.clip(*fitted.limits)
        if fitted.scale.size:
            numbers = (numbers - fitted.shift) / fitted.scale
        blocks.append(numbers)
    if fitted.levels.size:
        columns, levels = fitted.levels
        codes = row[columns]
        blocks.append(apply("equal", choose_by_missing(codes, codes, _MISSING_CATEGORY), levels))
    if fitted.gaps.size:
        blocks.append(choose_by_missing(row[fitted.gaps], 0, 1))
    if not blocks:  # One feature that is always 0 stands in, and still reads the row.
        blocks.append(choose_by_missing(row[0], 0, 0))
    features = join(*blocks)
    if fitted.components.size:
        return compare_rows("dots", fitted.components.T, features - fitted.centre)
    return features


def _expand(x: Value, expansion: Expansion) -> Value:
    """Return the weighted features, as calling an `Expansion` does."""
    z = (x[expansion.columns] - expansion.shifts) / expansion.spans
    z = z.clip(-_MAX_STANDARDISED, _MAX_STANDARDISED)
    softened = z / apply("sqrt", z * z / SOFT_LIMIT**2 + 1)
    is_ramp = arange(z.size) > expansion.values - 1
    return apply("where", is_ramp, z.clip(0, 1), softened) * expansion.weights


def _decay(x: Value) -> Value:
    """Return exp(−x), with the floor that the kernels have in Python."""
    return apply("exp", apply("min", x, -DOUBLE.lowest_exponent) * -1)


def _evaluate_matern(kernel: Kernel, squares: Value) -> Value:
    r = apply("sqrt", squares) * (math.sqrt(3) / kernel.sigma)
    return (r + 1) * _decay(r)


_KERNELS: dict[str, Callable[[Kernel, Value], Value]] = {
    "rbf": lambda kernel, squares: _decay(squares * (0.5 / kernel.sigma**2)),
    "laplace": lambda kernel, squares: _decay(apply("sqrt", squares) / kernel.sigma),
    "matern": _evaluate_matern,
    "linear": lambda kernel, dots: dots,
    "poly": lambda kernel, dots: apply(
        "pow", dots / kernel.sigma**2 + kernel.offset, kernel.degree
    ),
    "sigmoid": lambda kernel, dots: apply("tanh", dots / kernel.sigma**2 + kernel.offset),
}


def _evaluate_kernel(
    kernel: Kernel, centres: Operand, x: Value, rows: Value | None = None
) -> Value:
    """Return the kernel between x and each centre, or each of the centres that `rows` lists."""
    base = compare_rows("distances" if kernel.radial else "dots", centres, x, rows)
    return _KERNELS[kernel.name](kernel, base)


def _score_machine(x: Value, machine: Machine) -> Value:
    """Return the scores, as `Machine.scores` does."""
    kernel_values = _evaluate_kernel(machine.kernel, machine.centres, x)
    coef = as_value(machine.coef[0])
    if machine.bounds:
        centre_classes = as_value(_list_centre_classes(machine.bounds))
        sums = _sum_pairs(coef, kernel_values, arange(machine.n_ovo_classes), centre_classes)
    else:
        sums = compare_rows("dots", coef, kernel_values)
    return _vote(sums + machine.bias[0], machine.n_ovo_classes)


def _score_cells(x: Value, machine: CellMachine) -> Value:
    """Return the blended scores, as `CellMachine.scores` does.

    The arrays of all cells lie end to end, and a cell's index picks its stretch of each.
    """
    _, _, n_coef_rows, n_members = machine.coef.shape
    n_outputs = machine.bias.shape[2]
    centres = as_value(machine.centres)
    coef = as_value(machine.coef.reshape(-1, n_members))
    members = as_value(machine.members.ravel())
    bias = as_value(machine.bias.ravel())
    member_classes = None
    if machine.n_ovo_classes:
        by_cell = [_list_centre_classes(bounds) for bounds in machine.bounds]
        member_classes = as_value(np.concatenate(by_cell))
    terms = []
    for cell, share in _compute_shares(x, machine.partition):
        member_indices = cell * n_members + arange(n_members)
        coef_rows = cell * n_coef_rows + arange(n_coef_rows)
        kernel_values = _evaluate_kernel(machine.kernel, centres, x, members[member_indices])
        if member_classes is None:
            sums = compare_rows("dots", coef, kernel_values, coef_rows)
        else:
            sums = _sum_pairs(coef, kernel_values, coef_rows, member_classes[member_indices])
        outputs = sums + bias[cell * n_outputs + arange(n_outputs)]
        terms.append(_vote(outputs, machine.n_ovo_classes) * share)
    return sum(terms[1:], start=terms[0])


def _compute_shares(x: Value, partition: Partition) -> list[tuple[Value, Operand]]:
    """Return each blended cell and its share, as `Partition.compute_shares` does."""
    n_cells = len(partition.sites)
    if n_cells == 1:
        return [(as_value(0), 1.0)]
    point = compare_rows("dots", partition.axes.T, x - partition.origin)
    squares = compare_rows("distances", partition.sites, point)
    cells = []
    cell_squares = []
    for _ in range(BLENDED):
        cell = squares.reduce("first_least")
        cells.append(cell)
        cell_squares.append(squares.reduce("least"))
        squares = apply("where", apply("equal", arange(n_cells), cell), _HUGE, squares)
    next_square = squares.reduce("least")
    reach = as_value(partition.reach)
    shares = []
    for cell, square in zip(cells, cell_squares, strict=True):
        excess = square - cell_squares[0]
        share = apply("max", reach[cell] - excess, 0.0) / reach[cell]
        if n_cells > BLENDED:
            share = share * (next_square - square + _TINY)
        shares.append(share)
    total = sum(shares[1:], start=shares[0])
    return [(cell, share / total) for cell, share in zip(cells, shares, strict=True)]


def _list_centre_classes(bounds: Sequence[int] | np.ndarray) -> np.ndarray:
    """Return the class of each centre, from where each class starts."""
    return np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))


def _sum_pairs(coef: Value, kernel_values: Value, rows: Value, centre_classes: Value) -> Value:
    """Return each one-vs-one pair's output without its bias. `rows` has one for each class."""
    n_classes = rows.size
    sums = dot_by_owner(coef, kernel_values, rows, centre_classes)
    first, second = list_pairs(n_classes)
    return sums[first * n_classes + second] - sums[second * n_classes + first]


def _vote(outputs: Value, n_ovo_classes: int) -> Value:
    """Return scores as `compute_class_scores` does. Without one-vs-one they are the outputs."""
    if not n_ovo_classes:
        return outputs
    first, second = list_pairs(n_ovo_classes)
    # The matrix of margins is gathered from [0, outputs, −outputs], with the 0 on its diagonal.
    index_matrix = np.zeros((n_ovo_classes, n_ovo_classes), int)
    index_matrix[first, second] = 1 + np.arange(len(first))
    index_matrix[second, first] = 1 + len(first) + np.arange(len(first))
    indices = as_value(index_matrix.ravel())
    margins = join(0, outputs, outputs * -1)[indices]
    worst = apply("where", indices > 0, margins, _HUGE).reduce("least", n_ovo_classes)
    totals = margins.reduce("sum", n_ovo_classes)
    tie_breaks = totals / ((apply("abs", totals) + 1) * TIE_BREAK_DIVISOR)
    votes = (margins > 0).reduce("sum", n_ovo_classes) + tie_breaks
    has_most_votes = apply("equal", arange(n_ovo_classes), (votes * -1).reduce("first_least"))
    n_outright_winners = (worst > 0).reduce("sum")
    return apply("where", has_most_votes > n_outright_winners, VOTE_WINNER_SCORE, worst)


def _decide(outputs: Value, rule: DecisionRule) -> Value:
    """Return scores as calling a `DecisionRule` does, but for a shift that all classes share."""
    margins = outputs if outputs.size == 1 else outputs + (outputs * -1).reduce("least")
    if np.isfinite(rule.limit):
        ratios = (margins / rule.limit).clip(-_MAX_STANDARDISED, _MAX_STANDARDISED)
        margins = ratios / apply("sqrt", ratios * ratios + 1) * rule.limit
    if outputs.size == 1:  # Two classes share their slope, and the loser's gap is 2·|margin|.
        return margins * (2 * rule.slopes[0]) + (rule.offsets[1] - rule.offsets[0])
    return margins * rule.slopes + rule.offsets


def _classify(scores: Value, calibration: Calibration) -> dict[str, Value]:
    """Return the predicted class and the probabilities, as calling a `Calibration` does.

    A class's drop is how far its logit trails the winner's. The calibration's module derives it.
    """
    losses = join(scores, scores * -1) if scores.size == 1 else scores * -1
    x = (losses - losses.reduce("least")) * calibration.slopes
    offsets = calibration.offsets
    bend = calibration.bend
    if bend:
        # For a positive offset, the drop is the positive root of d² − 2·half·d − x·bend. Each
        # sign of `half` has a form of it that does not cancel.
        half = (x - (np.abs(offsets) + bend)) / 2
        larger_root = apply("abs", half) + apply("sqrt", half * half + x * bend)
        if_positive = apply("where", half > 0, larger_root, x * bend / larger_root)
        if_negative = x + x / (x + bend) * np.abs(offsets)
        drops = apply("where", offsets > 0, if_positive, if_negative)
    else:  # Without a bend, the line is cut off near the tie.
        drops = apply("max", x - offsets, x * 1e-3)
    winner = losses.reduce("first_least")
    drops = apply("where", apply("equal", arange(drops.size), winner), 0, drops)
    odds = apply("exp", drops * -1) / calibration.class_weights
    return {"prediction": winner, "probabilities": odds / odds.reduce("sum")}
