"""From a data set in time order to the one that a forecast is tuned on."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hpo.core.errors import InputError, check_whole
from hpo.core.words import format_count, format_list
from hpo.data.columns import DATE, ID, TEXT, is_id_name, is_remarks_name, left_out_notes
from hpo.data.dataset import Dataset, dataset_from, is_images
from hpo.data.forecast.clock import Clock, at_hours, is_clock
from hpo.data.forecast.lags import Lags
from hpo.data.forecast.stamps import from_digits, from_parts, from_stamps, part_columns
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
    table, lines = with_times(X, y), None
    if np.ndim(y) == 1 and len(y) == len(table) and not (known := np.asarray(pd.notna(y))).all():
        y, table = y[known] if isinstance(y, pd.Series) else np.asarray(y)[known], table[known]
        groups, weights = (np.asarray(s)[known] if np.ndim(s) else s for s in (groups, weights))
        lines = np.flatnonzero(known) + 1
    with warnings.catch_warnings(action="ignore"):  # a column of dates is not left out after all
        plain = dataset_from(table, y, REGRESSION, groups, weights, forecast=True)
    return lagged(replace(plain, lines=lines), lags, horizon)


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
    names, times = _times(dataset, table)
    if hour := _hour(times, table.drop(columns=names, errors="ignore")):
        times = at_hours(times, table[hour])
    timing = [k for k, values in table.items() if k in (*names, hour) or is_clock(values.array)]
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
    asked = int(lags), int(horizon or 1), dataset.target, names, clock
    design = Lags(*asked, list(clock.cycles(steps, 2)), seasons, known, steps > len(order), hour)
    rows = design.with_history(times, y)
    if len(rows) < FEWEST_ROWS + 8 * (design.horizon - 1):
        raise InputError(
            f"Looking back {format_count(design.reach, 'step')} leaves {len(rows):,} rows, "
            "too few to tune on. Use fewer lags, a shorter horizon or a longer series."
        )
    X, transform = design.build_features(times, y, others, rows)
    left_out = dataset.layout.get("left_out", {})
    stale = left_out_notes({k: why for k, why in left_out.items() if why == DATE})
    unused = left_out_notes(
        {k: why for k, why in left_out.items() if why == DATE and k not in names}
    )
    return replace(
        series.take(rows),
        X=X,
        y=transform.transform(y[rows]),
        target_transform=transform,
        numbers=order[rows],
        timeline=Timeline(
            names[0] if len(names) == 1 else "time" if names else "step", times[rows], False
        ),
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
        raise InputError(
            f"In {place(int(undated.argmax()))}, the time cannot be read. Write it like "
            "2024-01-31 13:00."
        )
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


def _times(dataset: Dataset, table: pd.DataFrame) -> tuple[list[str], np.ndarray]:
    """The dates and their columns; or else a column that counts, such as years; or the rows."""
    if timeline := dataset.timeline:
        dates = timeline.dates
        return [timeline.name], _dated(dates.astype(float)) if dates.dtype.kind in "fiu" else dates
    numbers = {str(k): v.to_numpy(float) for k, v in table.select_dtypes("number").items()}
    if parts := part_columns(numbers):
        times = from_parts([numbers[name] for name in parts])
        if len(pd.unique(times)) >= 0.9 * len(times) or _hour(times, table.drop(columns=parts)):
            return parts, times
    for name, values in numbers.items():
        if _counts(values) or (_runs_one_way(values) and from_digits(values) is not None):
            return [name], _dated(values)
    # Rows taken as steps may run backwards, so a column that could tell is not passed over.
    for name, why in dataset.layout.get("left_out", {}).items():
        if why == DATE or (why in (ID, TEXT) and not (is_id_name(name) or is_remarks_name(name))):
            raise InputError(
                f"Column {name!r} is not in order, or cannot be read as times. Sort the rows by "
                "time, and write it like 2024-01-31 13:00. Or leave that column out, and each row "
                "is one step, the oldest first."
            )
    # A row that was left out for its empty target is still a step.
    rows = np.arange(len(dataset)) if dataset.lines is None else dataset.lines - dataset.lines[0]
    return [], 1.0 + (rows if np.median(np.diff(rows)) == 1 else np.arange(len(dataset)))


def _dated(numbers: np.ndarray) -> np.ndarray:
    return numbers if (dates := from_stamps(numbers)) is None else dates


def _runs_one_way(values: np.ndarray) -> bool:
    signs = np.sign(np.diff(values))
    return bool(np.ptp(signs) <= 1 and abs(signs.mean()) >= 0.9)


def _counts(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return _runs_one_way(values) and np.isclose(steps, np.median(steps), atol=0).mean() >= 0.8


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
    by = format_list(design.time_columns)
    step = f"{design.clock.describe()}, by {by}" if by else "one row, the oldest first"
    parts = [f"its last {format_count(design.lags, 'value')}"]
    parts += [f"that of a {season} before" for season in design.seasons]
    parts += ["the calendar"] * bool(design.cycles)
    notes = [
        f"Forecasting {design.target!r} {format_count(design.horizon, 'step')} ahead from "
        f"{', '.join(parts)}. A step is {step}. Rows that only give history: {early:,}."
    ]
    if design.known:
        notes.append(
            f"Taken as known in advance: {format_list(list(design.known), 30)}. Leave out any that will "
            f"not be{dataset.option(' with --drop', '')}, or the scores flatter the forecast."
        )
    return notes + step_notes(missing, repeated)


def step_notes(missing: int, repeated: int) -> list[str]:
    notes = []
    if missing:
        notes.append(f"Missing time steps: {missing:,}. As lags, they take the value before them.")
    if repeated:
        notes.append(
            f"Left out {format_count(repeated, 'row')} whose time repeats an earlier one's."
        )
    return notes
