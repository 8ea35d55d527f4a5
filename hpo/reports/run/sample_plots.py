"""Predicted and actual values, row by row or over time."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from hpo.core.rows import predict_codes
from hpo.reports import style
from hpo.reports.languages import worded
from hpo.reports.run import numbers
from hpo.reports.run.model_plots import one_target
from hpo.results.result import Result

MOST_SAMPLES, MOST_STEPS = 100, 300


def plot_samples(
    result: Result, target: int = 0, most: int | None = None, ax: Axes | None = None
) -> Axes:
    """The last `most` held-out rows in the order of the data; those of a forecast, by time."""
    model = numbers.model_of(result)
    held_out = numbers.held_out_of(result, model.task)
    most = most or (MOST_STEPS if "forecast" in model.layout else MOST_SAMPLES)
    shown = np.unique(held_out.rows, return_index=True)[1]  # repeated folds hold a row twice
    at = np.arange(1, len(shown) + 1)[-most:]
    shown, label = (
        shown[-most:],
        "out-of-fold sample" if result.test_rows is None else "test sample",
    )
    ax, size = style.axes(ax), 4.5 if len(shown) <= 100 else 3
    if model.classes is None:
        true, predicted, name = one_target(result, target)
        looks = ("-", "--") if len(shown) > 100 else ("o-", "x--")
    else:
        true, predicted, looks = held_out.truth, predict_codes(held_out.scores), ("o", "x")
        names, name = style.distinct(numbers.class_names(result), 18), worded("class")
        step = len(names) // 25 + 1
        ax.set_yticks(range(0, len(names), step), names[::step], size=10 if len(names) < 13 else 7)
    rows = result.objective.dataset if result.test_rows is None else result.test_rows
    if rows.last_observed is not None and rows.timeline:
        at, label = rows.timeline.dates[held_out.rows[shown]], style.literal(rows.timeline.name)
    else:
        label = worded(label)
    ax.plot(
        at, true[shown], looks[0], color=style.BLUE, lw=1, ms=size, mfc="none", label=worded("true")
    )
    ax.plot(
        at, predicted[shown], looks[1], color=style.RED, lw=1, ms=size, label=worded("predicted")
    )
    if at.dtype.kind == "M":
        from matplotlib import dates

        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=7))
        forms = ["%Y", "%Y-%m", "%m-%d", "%H:%M", "%H:%M", "%S.%f"]  # no English names of months
        starts, ends = (
            ["", "%Y-%m", "%m-%d", "%m-%d", *forms[3:5]],
            ["", "", "%Y", *["%Y-%m-%d"] * 3],
        )
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, None, forms, ends, starts))
    else:
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    ax.set(xlabel=label, ylabel=name)
    style.legend_above(ax)
    return style.finished(ax)
