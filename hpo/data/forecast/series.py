"""From a data set in time order to the one that a forecast is tuned on."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hpo.core.errors import InputError, check_whole
from hpo.core.words import counted, listed
from hpo.data.columns import DATE, left_out_notes
from hpo.data.dataset import Dataset, dataset_from, is_images
from hpo.data.forecast.clock import Clock, at_hours, is_clock
from hpo.data.forecast.lags import Lags
from hpo.data.labels import CLASSIFICATION, REGRESSION
from hpo.data.schema import as_table, column_names
from hpo.data.time_order import Timeline

FEWEST_ROWS = 20
LONGEST_SEASON = 2_100  # steps: a week of five-minute values


def series_from(
    X: Any, y: Any, lags: Any, horizon: Any, task: Any, groups: Any, weights: Any
) -> Dataset:
    """`dataset_from` for a forecast."""
    check_request(lags, horizon, task)
    table = with_times(X, y)
    if np.ndim(y) == 1 and len(y) == len(table) and not (known := np.asarray(pd.notna(y))).all():
        y, table = y[known] if isinstance(y, pd.Series) else np.asarray(y)[known], table[known]
        groups, weights = (np.asarray(s)[known] if np.ndim(s) else s for s in (groups, weights))
    with warnings.catch_warnings(action="ignore"):  # a column of dates is not left out after all
        plain = dataset_from(table, y, REGRESSION, groups, weights, forecast=True)
    return lagged(plain, lags, horizon)


def with_times(X: Any, y: Any) -> pd.DataFrame:
    """X, which may be None, with an index of dates as a column."""
    if X is not None and is_images(X):
        raise InputError("Lags are for a table, not for images. Leave them out.")
    X = X.to_frame() if isinstance(X, pd.Series) else X
    table = pd.DataFrame(index=range(len(y))) if X is None else pd.DataFrame(as_table(X))
    table = _named(table)
    for index in (table.index, getattr(y, "index", None)):
        if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex) and len(index) == len(table):
            name = str(index.name or "time")
            return table if name in table else table.reset_index(drop=True).assign(**{name: index})
    return table


def _named(table: pd.DataFrame) -> pd.DataFrame:
    names = column_names(table) if table.shape[1] else ()
    return table.set_axis(pd.Index(names, dtype=object), axis=1)


def check_request(lags: Any, horizon: Any, task: str | None) -> None:
    if lags is None:
        raise InputError("A horizon is for a forecast. Give the number of lags too, such as 24.")
    check_whole("lags", lags)
    check_whole("horizon", 1 if horizon is None else horizon)
    if task == CLASSIFICATION:
        raise InputError("Lags forecast a quantity, not a class. Leave out the lags or the task.")


def lagged(dataset: Dataset, lags: int, horizon: int | None) -> Dataset:
    """In time order, less the first rows, whose past is not in the data. y becomes the change."""
    if dataset.y[0].size > 1:
        raise InputError("A forecast is of one target. Tune each on its own.")
    if dataset.groups is not None and not dataset.inferred_groups:
        raise InputError("A forecast is of one series, without groups. Tune each on its own.")
    table = _named(dataset.X)
    name, times = _times(dataset, table)
    if hour := _hour(times, table):
        times = at_hours(times, table[hour])
    timing = [k for k, values in table.items() if k in (name, hour) or is_clock(values.array)]
    clock = Clock.of(times[~pd.isna(times)])
    order = in_order(times, clock, dataset.place)
    repeated, times, series = len(dataset) - len(order), times[order], dataset.take(order)
    steps, y = round(clock.places(times)[-1]) + 1, series.y.ravel()
    others = table.drop(columns=timing).iloc[order]
    seasons = {
        cycle: round(length)
        for cycle, length in clock.cycles(steps, 4).items()
        if length <= (53 if cycle == "year" else LONGEST_SEASON)
    }
    known = {str(column): kind.kind in "fiub" for column, kind in others.dtypes.items()}
    asked = int(lags), int(horizon or 1), dataset.target, name, clock
    design = Lags(*asked, list(clock.cycles(steps, 2)), seasons, known, steps > len(order), hour)
    rows = design.with_history(times, y)
    if len(rows) < FEWEST_ROWS + 8 * (design.horizon - 1):
        raise InputError(
            f"Looking back {counted(design.reach, 'step')} leaves {len(rows):,} rows, "
            "too few to tune on. Use fewer lags, a shorter horizon or a longer series."
        )
    X, anchors = design.table(times, y, others, rows)
    left_out = dataset.layout.get("left_out", {})
    stale = left_out_notes({k: why for k, why in left_out.items() if why == DATE})
    unused = left_out_notes({k: why for k, why in left_out.items() if why == DATE and k != name})
    return replace(
        series.take(rows),
        X=X,
        y=y[rows] - anchors,
        anchors=anchors,
        numbers=order[rows],
        timeline=Timeline(name or "step", times[rows], False),
        groups=None,
        inferred_groups=False,
        layout=dataset.layout | {"forecast": design.to_json()},
        notes=(),
    ).noting(
        *[note for note in dataset.notes if note not in stale],
        *unused,
        *_notes(design, dataset, len(y) - len(rows), steps - len(y), repeated),
    )


def in_order(times: np.ndarray, clock: Clock, place: Callable[[int], str]) -> np.ndarray:
    """The rows by time. Of two at one time, as when clocks go back, the first."""
    if (undated := pd.isna(times)).any():
        raise InputError(f"In {place(int(undated.argmax()))}, the time is not a date. Correct it.")
    places = clock.places(times)
    if (off := np.abs(places - places.round()) > 0.25).mean() > 0.05:
        raise InputError(
            f"The times are not in even steps of {clock.describe()}, first in "
            f"{place(int(off.argmax()))}. Resample the series to even steps."
        )
    order = np.unique(places.round(), return_index=True)[1]
    if len(times) - len(order) > max(1, 0.02 * len(times)):
        again = int(np.setdiff1d(np.arange(len(times)), order)[0])
        raise InputError(
            f"Several rows fall on one step of {clock.describe()}, first in {place(again)}. A "
            "forecast needs one row a step: give the time of day too, and keep one series."
        )
    return order


def _times(dataset: Dataset, table: pd.DataFrame) -> tuple[str | None, np.ndarray]:
    """The dates; or else a column that counts, such as years; or else the rows."""
    if timeline := dataset.timeline:
        dates = timeline.dates
        if dates.dtype.kind in "fiu" and 19_000_101 <= np.nanmin(dates) <= np.nanmax(dates) < 21e6:
            dates = pd.to_datetime(
                [f"{d:.0f}" for d in dates], "coerce", format="%Y%m%d"
            ).to_numpy()
        return timeline.name, dates
    if dated := [k for k, why in dataset.layout.get("left_out", {}).items() if why == DATE]:
        raise InputError(
            f"The dates in {dated[0]!r} are not in order, or cannot be read. Sort the rows by "
            "time; or leave that column out, and each row is taken as one step."
        )
    for name, column in table.select_dtypes("number").items():
        steps = np.diff(values := column.to_numpy(float))
        if (
            (step := np.median(steps))
            and (steps / step >= 1).all()
            and np.mean(steps == step) >= 0.8
        ):
            return str(name), values
    return None, np.arange(1.0, len(dataset) + 1)


def _hour(dates: np.ndarray, table: pd.DataFrame) -> str | None:
    """Where dates repeat, a column of times of day that tells the rows of each date apart."""
    if dates.dtype.kind != "M" or len(pd.unique(dates)) > 0.6 * len(dates):
        return None
    for name, column in table.items():
        hourly = column.dtype.kind in "fiu" and column.between(0, 24).all()
        if (hourly and not (column % 0.25).any()) or is_clock(column.array):
            times = at_hours(dates, column)
            if not pd.isna(times).any() and len(pd.unique(times)) >= 0.98 * len(times):
                return str(name)
    return None


def _notes(design: Lags, dataset: Dataset, early: int, missing: int, repeated: int) -> list[str]:
    by = " and ".join(repr(name) for name in (design.time, design.hour) if name)
    step = f"{design.clock.describe()}, by {by}" if design.time else "one row"
    parts = [f"its last {counted(design.lags, 'value')}"]
    parts += [f"that of a {season} before" for season in design.seasons]
    parts += ["the calendar"] * bool(design.cycles)
    notes = [
        f"Forecasting {design.target!r} {counted(design.horizon, 'step')} ahead from "
        f"{', '.join(parts)}. A step is {step}. Rows that only give history: {early:,}."
    ]
    if design.known:
        notes.append(
            f"Taken as known in advance: {listed(list(design.known), 30)}. Leave out any that will "
            f"not be{dataset.option(' with --drop', '')}, or the scores flatter the forecast."
        )
    if missing:
        notes.append(f"Missing time steps: {missing:,}. As lags, they take the value before them.")
    if repeated:
        notes.append(f"Left out {counted(repeated, 'row')} whose time repeats an earlier one's.")
    return notes
