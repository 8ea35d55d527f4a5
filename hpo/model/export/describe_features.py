"""Spectra, dates and the effects of many levels, as parts of a model's graph."""

import math

import numpy as np

from hpo.data.calendar_features import CYCLE_SECONDS, DateFeatures
from hpo.data.level_effects import MISSING_CODE, N_SPECIAL_ROWS, LevelEffects
from hpo.data.spectra import MIN_VARIANCE, Spectra, list_neighbours
from hpo.model.export.graph import Operand, Value, apply, as_value, join

# 1970 began on a Thursday, so Sunday began three days later. Less a millisecond, which keeps
# midnight clear of rounding, that is the middle of a weekend.
_MID_WEEKEND_SECONDS = 3 * CYCLE_SECONDS["day"] - 1e-3


def choose_by_missing(numbers: Value, if_present: Operand, if_missing: Operand) -> Value:
    """Return `if_missing` where a number is NaN, which alone differs from itself."""
    return apply("where", apply("equal", numbers, numbers), if_present, if_missing)


def correct_spectra(row: Value, spectra: Spectra) -> Value:
    """Return the row with each series transformed, as calling `Spectra` does."""
    for columns in spectra.series:
        values = _fill_from_neighbours(row[columns])
        for method in spectra.methods:
            if method == "snv":
                values = _standardise(values)
            else:
                windows, weights = spectra.get_filter(method, len(columns))
                values = (values[windows.ravel()] * weights.ravel()).reduce("sum", len(columns))
        # The new values are appended to the row, and then picked in place of the old.
        positions = np.arange(row.size)
        positions[list(columns)] = row.size + np.arange(len(columns))
        row = join(row, values)[positions]
    return row


def expand_date(row: Value, date: DateFeatures) -> Value:
    """Return the features of a column of dates, as calling `DateFeatures` does.

    Only the sine is used, as older ONNX runtimes have no cosine or floor for doubles.
    """
    given = row[date.column]
    seconds = choose_by_missing(given, given, date.shift)
    features = [(seconds.clip(*date.limits) - date.shift) / date.scale] if date.limits else []
    for cycle in date.cycles:
        speed = 2 * math.pi / CYCLE_SECONDS[cycle]
        circle = apply("sin", seconds * speed + [0, math.pi / 2])
        features.append(choose_by_missing(given, circle, 0))
        if cycle == "week":  # A weekend reaches a seventh of a turn each way from its middle.
            nearness = apply("sin", (seconds - _MID_WEEKEND_SECONDS) * speed + math.pi / 2)
            features.append(choose_by_missing(given, nearness > math.cos(2 * math.pi / 7), 0))
    if date.marks_missing:
        features.append(choose_by_missing(given, 0, 1))
    return join(*features)


def look_up_levels(row: Value, effects: LevelEffects) -> Value:
    """Return the features of the columns of many levels, as calling `LevelEffects` does."""
    n_features = effects.table.shape[1]
    codes = row[effects.sources]
    first_rows = np.repeat(effects.starts + N_SPECIAL_ROWS, n_features)
    table_rows = choose_by_missing(codes, codes, MISSING_CODE) + first_rows
    offsets = np.tile(np.arange(n_features), len(effects.columns))
    return as_value(effects.table.ravel())[table_rows * n_features + offsets]


def _fill_from_neighbours(values: Value) -> Value:
    before, after = (values[columns] for columns in list_neighbours(values.size))
    sums = choose_by_missing(before, before, after) + choose_by_missing(after, after, before)
    return choose_by_missing(values, values, sums / 2)


def _standardise(values: Value) -> Value:
    n_known = apply("max", choose_by_missing(values, 1, 0).reduce("sum"), 1)
    mean = choose_by_missing(values, values, 0).reduce("sum") / n_known
    centred = values - mean
    variance = choose_by_missing(centred, centred * centred, 0).reduce("sum") / n_known
    scale = apply("sqrt", apply("max", variance, mean * mean * MIN_VARIANCE))
    return centred / apply("where", apply("equal", scale, 0), 1, scale)
