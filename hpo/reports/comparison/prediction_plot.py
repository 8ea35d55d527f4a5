"""Every entrant's test predictions in one figure, against the truth."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from hpo.core.errors import InputError
from hpo.reports import style
from hpo.reports.comparison.plots import get_line_style, label_entrants
from hpo.reports.languages import translate
from hpo.reports.run.sample_plots import set_date_ticks
from hpo.results.comparison import Comparison
from hpo.results.predictions import name_target_columns

# Lines and dots can be told apart over this many rows, and coloured cells over this many.
_MAX_LINE_ROWS = 100
_MAX_CELL_ROWS = 300
# The colours of more classes than this are not explained, as the legend would crowd out the plot.
_MAX_LEGEND_CLASSES = 12
# The legend has columns of this many letters in all.
_LEGEND_LETTERS = 66
_MAX_LABEL_LENGTH = 28
# A right prediction is this opaque, so that the wrong ones stand out.
_RIGHT_ALPHA = 0.2


def draw_predictions(
    comparison: Comparison, dataset: str, repeat: int | None, target: int, ax: Axes | None
) -> Axes:
    """Draw one repeat's predictions: lines for a forecast, dots for numbers, cells for classes."""
    context = comparison.contexts[dataset]
    table = comparison.predictions
    table = table[(table["dataset"] == dataset) & table["optimizer"].isin(comparison.optimizers)]
    if table.empty:
        raise InputError(f"No run on {dataset} has predictions. Compare on a data set anew.")
    if repeat is None:
        repeat = table.groupby("repeat")["optimizer"].nunique().idxmax()
    if repeat not in set(table["repeat"]):
        raise InputError(f"Repeat {repeat!r} has no predictions. Try {table['repeat'].min()}.")
    if target not in range(len(context.targets)):
        raise InputError(f"There is no target {target!r}. Give 0 to {len(context.targets) - 1}.")

    table = table[table["repeat"] == repeat]
    true_column = name_target_columns("true", context.targets)[target]
    predicted_column = name_target_columns("prediction", context.targets)[target]
    names = list(dict.fromkeys(table["optimizer"]))
    predicted = table.pivot(index="row", columns="optimizer", values=predicted_column)[names]
    rows = table.drop_duplicates("row").set_index("row").sort_index()
    ax = style.ensure_axes(ax)
    if context.task == "classification":
        _draw_classes(ax, rows[true_column], predicted)
    else:
        draw = _draw_forecasts if context.horizon else _draw_regressions
        draw(
            comparison,
            ax,
            rows.assign(true=rows[true_column].astype(float)),
            predicted.astype(float),
        )
        ax.set_ylabel(style.escape_label(context.targets[target]))
        _add_legend(ax, list(ax.lines))
    if len(comparison.contexts) > 1:
        ax.set_xlabel(f"{ax.get_xlabel()}, {style.escape_label(dataset)}")
    return style.finish_plot(ax)


def _draw_forecasts(
    comparison: Comparison, ax: Axes, rows: pd.DataFrame, predicted: pd.DataFrame
) -> None:
    """Draw the last steps of the series, with a line for each entrant."""
    has_times = "time" in rows and rows["time"].notna().all()
    x = (rows["time"] if has_times else rows.index.to_series()).sort_values().tail(_MAX_LINE_ROWS)
    ax.plot(x, rows.loc[x.index, "true"], color="black", lw=1.6, label=translate("true"))
    _draw_entrants(comparison, ax, x.to_numpy(), predicted.loc[x.index], {"marker": "", "lw": 0.9})
    if has_times:
        set_date_ticks(ax)
    ax.set_xlabel(translate("time"))


def _draw_regressions(
    comparison: Comparison, ax: Axes, rows: pd.DataFrame, predicted: pd.DataFrame
) -> None:
    """Draw the true values as a rising line, and each entrant's predictions as dots around it."""
    truth = rows["true"].iloc[style.sample_indices(len(rows), _MAX_LINE_ROWS)].sort_values()
    x = np.arange(1, len(truth) + 1)
    ax.plot(x, truth, color="black", lw=1.6, label=translate("true"))
    dots = {"linestyle": "none", "ms": 3, "mfc": "none", "mew": 0.7}
    _draw_entrants(comparison, ax, x, predicted.loc[truth.index], dots)
    _label_samples(ax, translate("test sample, by true value"), is_sample=len(truth) < len(rows))


def _draw_entrants(
    comparison: Comparison, ax: Axes, x: np.ndarray, predicted: pd.DataFrame, look: style.Properties
) -> None:
    labels = label_entrants(predicted.columns, _MAX_LABEL_LENGTH)
    for name, label in zip(predicted.columns, labels, strict=True):
        ax.plot(x, predicted[name], label=label, **get_line_style(comparison, name) | look)


def _label_samples(ax: Axes, label: str, is_sample: bool) -> None:
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    ax.set_xlabel(translate("{} (sample)", label) if is_sample else label)


def _draw_classes(ax: Axes, truth: pd.Series, predicted: pd.DataFrame) -> None:
    """Draw a band for the truth and for each entrant, with a cell for each row in class order."""
    labels = np.column_stack([truth, predicted]).T
    classes, codes = np.unique(labels, return_inverse=True)
    codes = codes.reshape(labels.shape)[:, style.sample_indices(len(truth), _MAX_CELL_ROWS)]
    codes = codes[:, codes[0].argsort(kind="stable")]
    if len(classes) <= len(style.COLOURS):
        colours = to_rgba_array(style.COLOURS[: len(classes)])
    else:
        colours = colormaps["turbo"](np.linspace(0, 1, len(classes)))
    cells = colours[codes]
    cells[1:, :, 3] = np.where(codes[1:] == codes[0], _RIGHT_ALPHA, 1)
    n_bands, n_shown = codes.shape
    extent = (0.5, n_shown + 0.5, n_bands - 0.5, -0.5)
    ax.imshow(cells, aspect="auto", interpolation="nearest", extent=extent)
    ax.hlines(np.arange(n_bands - 1) + 0.5, *extent[:2], color="white", lw=3)
    names = label_entrants(predicted.columns, _MAX_LABEL_LENGTH)
    ax.set_yticks(range(n_bands), [translate("true"), *names])
    _label_samples(ax, translate("test sample, by class"), is_sample=n_shown < len(truth))
    if len(classes) <= _MAX_LEGEND_CLASSES:
        class_names = style.shorten_labels(classes, _MAX_LABEL_LENGTH // 2)
        _add_legend(
            ax, [Patch(color=c, label=n) for c, n in zip(colours, class_names, strict=True)]
        )


def _add_legend(ax: Axes, handles: Sequence[Artist]) -> None:
    """Add a legend above the axes, with as many columns as its longest label leaves room for."""
    # An entry's line or patch is about as wide as five letters.
    entry_width = 5 + max(len(str(handle.get_label())) for handle in handles)
    style.add_legend_above(ax, handles=handles, n_columns=max(1, _LEGEND_LETTERS // entry_width))
