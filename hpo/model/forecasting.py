"""Forecasts along a series and past its end, by a model that was tuned with lags."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from hpo.core.errors import InputError
from hpo.core.words import format_count, format_list
from hpo.data.columns import series_numbers
from hpo.data.forecast.clock import Clock, at_hours
from hpo.data.forecast.lags import Lags
from hpo.data.forecast.series import in_order, step_notes, with_times
from hpo.data.forecast.stamps import from_parts, from_stamps, respelled
from hpo.data.formats.raw import ReadOptions
from hpo.data.reading.sources import Source, read_new
from hpo.data.schema import Schema, find_names
from hpo.data.time_order import parsed_dates
from hpo.model.model import Model


@dataclass(frozen=True)
class Forecast:
    """A row for each time, in order. NaN where there is no forecast, or no true value."""

    times: np.ndarray
    true: np.ndarray
    predicted: np.ndarray
    validated: np.ndarray  # whether it was made as those were that the intervals come from
    features: pd.DataFrame  # of the rows with both values
    notes: list[str]

    def frame(self, margin: np.ndarray | None) -> pd.DataFrame:
        columns = {"time": self.times, "prediction": self.predicted}
        if margin is not None:
            half = np.where(self.validated, margin[0], np.nan)
            columns |= {"lower": self.predicted - half, "upper": self.predicted + half}
        return pd.DataFrame(columns)


def forecast_file(model: Model, source: Source, options: ReadOptions) -> Forecast:
    design = _design(model)
    kinds = dict.fromkeys(design.time, design.clock.unit == "number" or len(design.time) > 1)
    kinds |= ({design.hour: False} if design.hour else {}) | design.known
    if not (model.layout["header"] or options.target) and "target" in model.layout:
        options = replace(options, target=str(model.layout["target"] + 1))
    categories = tuple(None if numeric else () for numeric in kinds.values())
    schema = Schema(tuple(kinds), categories, tuple(range(len(kinds))), len(kinds), True)
    left_out = {name: why for name, why in model.layout["left_out"].items() if name not in kinds}
    blocks = list(read_new(source, schema, model.layout | {"left_out": left_out}, options))
    values = [block.y for block in blocks if block.y is not None]
    if not values:
        raise InputError(
            f"A forecast needs the past values of {design.target!r}, and {source} lacks that "
            "column. Add it, and leave it empty in the rows to come."
        )
    y, table = np.concatenate(values), pd.concat([block.X for block in blocks], ignore_index=True)
    found = forecast(model, table if kinds else None, y)
    found.notes[:0] = [note for block in blocks for note in block.notes]
    return found


def forecast(model: Model, X: Any, y: Any) -> Forecast:
    design, table = _design(model), with_times(X, y)
    if np.ndim(y) != 1 or len(y) != len(table):
        raise InputError("Give one value of the series for each row of X, with NaN for the future.")
    true, times = series_numbers(pd.Series(y), design.target), _times(design, table)
    order = in_order(times, design.clock, lambda row: f"row {row + 1}")
    others = table.iloc[order, find_names(tuple(design.known), list(table.columns))]
    others = others.set_axis(list(design.known), axis=1)
    for name in [name for name, numeric in design.known.items() if numeric]:
        others[name] = series_numbers(others[name], name)
    times, true, given = times[order], true[order], len(order)
    notes = _step_notes(design, times, true, len(table) - given) + _zone_notes(design, table)
    if not np.isnan(true[-1]):
        times = np.r_[times, design.clock.after(times[-1], design.horizon)]
        true = np.r_[true, np.full(design.horizon, np.nan)]
        others = others.iloc[np.r_[np.arange(given), _stand_ins(design, times, given)]]
        notes.append(f"The output goes on for {format_count(design.horizon, 'step')} past the end.")
        if design.known:
            notes.append(
                f"There, earlier values stand in for {format_list(list(design.known))}. To give "
                f"their own, add rows with {design.target!r} left empty."
            )
    rows = design.with_history(times, true)
    places, valued = design.clock.places(times).round(), ~np.isnan(true)
    beyond = places - places[valued].max(initial=0)
    if not len(rows) or places[valued].max() - places[valued].min() < design.reach - 1:
        raise InputError(
            f"The model looks back {format_count(design.reach, 'step')} of {design.clock.describe()}, "
            "and the series is shorter. Add earlier rows."
        )
    # Further than the horizon past the last value, forecasts stand in for the values between.
    rounds = np.maximum(np.ceil(beyond[rows] / design.horizon), 1)
    predicted, history = np.full(len(times), np.nan), true.copy()
    for number in np.unique(rounds):
        own = rows[rounds == number]
        features, last_observed = design.table(times, history, others, own)
        predicted[own] = last_observed + model.scores(features)[:, 0]
        history = np.where(beyond > 0, predicted, true)
    if far := int((rounds > 1).sum()):
        notes.append(
            f"Beyond the horizon: {format_count(far, 'row')}, built on earlier forecasts. The model's "
            "scores and intervals do not hold there."
        )
    if rows[0]:
        notes.append(f"Rows at the start that only give history: {rows[0]:,}.")
    validated = (beyond <= design.horizon) & ((np.arange(len(times)) < given) | (not design.known))
    scored = design.table(times, true, others, rows[valued[rows]])[0]
    whole = times.dtype.kind == "f" and not (times % 1).any()
    return Forecast(
        times.astype(int) if whole else times, true, predicted, validated, scored, notes
    )


def _design(model: Model) -> Lags:
    if "forecast" not in model.layout:
        raise InputError("This model was tuned without lags, and makes no forecasts. Use predict.")
    return Lags.from_json(model.layout["forecast"])


def _step_notes(design: Lags, times: np.ndarray, true: np.ndarray, repeated: int) -> list[str]:
    """Of the series' past, which must keep the model's step."""
    past = design.clock.places(times).round()[~np.isnan(true)]
    if len(past) > 1 and np.diff(past).min() > 1:
        raise InputError(
            f"The model takes steps of {design.clock.describe()}, and this series has steps of "
            f"{Clock.of(times[~np.isnan(true)]).describe()}. Give one like that it was tuned on."
        )
    return step_notes(int((np.diff(past) - 1).sum()), repeated)


def _zone_notes(design: Lags, table: pd.DataFrame) -> list[str]:
    texts = [t for c in _columns(table, design.time) for t in c.iloc[:1] if isinstance(t, str)]
    offset = any(re.search(r":\d\d(\.\d+)? ?[+-]\d\d:?\d\d$", text) for text in texts)
    return ["The output's times are in UTC."] * offset


def _columns(table: pd.DataFrame, names: list[str]) -> list[pd.Series]:
    return [table.iloc[:, j] for j in find_names(tuple(names), list(table.columns))]


def _readings(design: Lags, table: pd.DataFrame) -> list[np.ndarray]:
    column, *more = columns = _columns(table, design.time)
    if more or design.clock.unit == "number":
        numbers = list(map(series_numbers, columns, design.time))
        return [from_parts(numbers)] if more else numbers
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return [parsed_dates(column.array, False)]
    stamps = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(float)
    if not np.isnan(stamps).all() and (dates := from_stamps(stamps)) is not None:
        return [dates]
    return [
        parsed_dates(respelled(pd.Categorical(column)), day_first) for day_first in (False, True)
    ]


def _times(design: Lags, table: pd.DataFrame) -> np.ndarray:
    """Of day first and month first, the reading that keeps to the model's step."""
    if not design.time:
        return np.arange(1.0, len(table) + 1)
    readings = _readings(design, table)
    if design.hour:
        (hours,) = _columns(table, [design.hour])
        readings = [at_hours(dates, hours) for dates in readings]

    def faults(times: np.ndarray) -> int:
        steps = np.abs(np.diff(design.clock.ticks(times))) / design.clock.step
        return int(pd.isna(times).sum() * len(times) + (steps.round() != 1).sum())

    return min(readings, key=faults)


def _stand_ins(design: Lags, times: np.ndarray, given: int) -> np.ndarray:
    """For each time past the end, the row of a season before, or else the last."""
    places = design.clock.places(times).round()
    back = min(map(design.back, design.seasons), default=0)
    return (places[:given].searchsorted(places[given:] - back, "right") - 1).clip(0)
