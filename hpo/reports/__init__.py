"""Summaries, figures, tables and pages. They read results, and never run a search.

The names here are what a Result or Comparison calls. Each loads on first use, since most need
matplotlib. docs/figures.md describes the plots.
"""

from hpo.core.lazy import lazy_names

__all__, __getattr__ = lazy_names(
    __name__,
    {
        "run.class_plots": "plot_calibration plot_confusion plot_misread plot_roc",
        "run.column_plots": "plot_effect plot_importances",
        "run.model_plots": "plot_alphas plot_predictions plot_residuals",
        "run.probe_plots": "plot_landscape plot_learning_curve plot_slices plot_swarm",
        "run.sample_plots": "plot_samples",
        "run.search_plots": "plot_convergence",
        "run.surface": "plot_surface",
        "languages": "language",
        "comparison.plots": "draw_curves draw_held_out draw_ranks",
        "comparison.report": "write_comparison",
        "notebook": "comparison_html result_html",
        "comparison.words": "paragraphs",
    },
)
