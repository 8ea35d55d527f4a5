"""Every figure of a run. `result.plot_x(...)` calls `plot_x(result, ...)` here.

Each takes `ax=` and returns the Axes. docs/figures.md describes them.
"""

from hpo.reports.class_plots import plot_calibration, plot_confusion, plot_misread, plot_roc
from hpo.reports.model_plots import plot_alphas, plot_predictions, plot_residuals
from hpo.reports.probe_plots import plot_landscape, plot_learning_curve, plot_slices, plot_swarm
from hpo.reports.search_plots import plot_convergence
from hpo.reports.surface import plot_surface

__all__ = [
    "plot_alphas",
    "plot_calibration",
    "plot_confusion",
    "plot_convergence",
    "plot_landscape",
    "plot_learning_curve",
    "plot_misread",
    "plot_predictions",
    "plot_residuals",
    "plot_roc",
    "plot_slices",
    "plot_surface",
    "plot_swarm",
]
