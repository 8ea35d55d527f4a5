"""Predicted and true values, row by row or over time."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from hpo.core.rows import predict_codes
from hpo.data.layout import is_forecast
from hpo.reports import style
from hpo.reports.languages import translate
from hpo.reports.run import numbers
from hpo.reports.run.model_plots import get_target_values, label_target
from hpo.results.result import Result

MAX_SAMPLES = 100  # The markers of more rows would run together, so lines then go without them.
MAX_FORECAST_STEPS = 300  # A series still reads as a line at this length.
MAX_CLASS_TICKS = 25  # More labels than this would overlap on the vertical axis.

# These are the formats of a time axis whose ticks are years, months, days, hours, minutes or
# seconds. They replace Matplotlib's defaults, which have English names of months.
_TICK_FORMATS = ["%Y", "%Y-%m", "%m-%d", "%H:%M", "%H:%M", "%S.%f"]
_OFFSET_FORMATS = ["", "", "%Y", "%Y-%m-%d", "%Y-%m-%d", "%Y-%m-%d"]
_ZERO_FORMATS = ["", "%Y-%m", "%m-%d", "%m-%d", "%H:%M", "%H:%M"]


def plot_samples(
    result: Result, target: int = 0, most: int | None = None, ax: Axes | None = None
) -> Axes:
    """Plot the last held-out rows in order. See `hpo.Result.plot_samples`."""
    model = numbers.get_model(result)
    held_out = numbers.get_held_out(result, model.task)
    if not most:
        most = MAX_FORECAST_STEPS if is_forecast(model.layout) else MAX_SAMPLES
    in_order = np.unique(held_out.rows, return_index=True)[1]  # Repeated folds hold a row twice.
    shown = in_order[-most:]
    is_crowded = len(shown) > MAX_SAMPLES

    ax = style.ensure_axes(ax)
    if model.classes is None:
        y_label = label_target(result, target)
        true, predicted = get_target_values(result, target)
        true_format, predicted_format = ("-", "--") if is_crowded else ("o-", "x--")
    else:
        y_label = translate("class")
        true = held_out.truth
        predicted = predict_codes(held_out.scores)
        true_format, predicted_format = "o", "x"
        _set_class_ticks(ax, numbers.get_class_names(result))

    dataset = numbers.get_held_out_dataset(result)
    if dataset.is_forecast and dataset.timeline:
        x = dataset.timeline.dates[held_out.rows[shown]]
        x_label = style.escape_label(dataset.timeline.name)
    else:
        x = np.arange(1, len(in_order) + 1)[-most:]
        x_label = translate("out-of-fold sample" if result.test_rows is None else "test sample")

    line: style.Properties = {"lw": 1, "ms": 3 if is_crowded else 4.5}
    ax.plot(
        x, true[shown], true_format, color=style.BLUE, mfc="none", label=translate("true"), **line
    )
    ax.plot(
        x, predicted[shown], predicted_format, color=style.RED, label=translate("predicted"), **line
    )
    if x.dtype.kind == "M":
        set_date_ticks(ax)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    ax.set(xlabel=x_label, ylabel=y_label)
    style.add_legend_above(ax)
    return style.finish_plot(ax)


def _set_class_ticks(ax: Axes, class_names: list[str]) -> None:
    labels = style.shorten_labels(class_names, 18)
    step = len(labels) // MAX_CLASS_TICKS + 1
    ax.set_yticks(range(0, len(labels), step), labels[::step], size=10 if len(labels) < 13 else 7)


def set_date_ticks(ax: Axes) -> None:
    from matplotlib import dates

    locator = dates.AutoDateLocator(minticks=3, maxticks=7)
    formatter = dates.ConciseDateFormatter(
        locator, formats=_TICK_FORMATS, offset_formats=_OFFSET_FORMATS, zero_formats=_ZERO_FORMATS
    )
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(formatter)
