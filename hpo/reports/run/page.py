"""The report of one run: the finding, the model, the search, then settings and versions."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hpo.core.errors import InputError
from hpo.core.files import write_file
from hpo.core.words import format_list
from hpo.data.images.features import ImageFeatures
from hpo.reports import style
from hpo.reports.page import Page
from hpo.reports.run import class_plots, column_plots, model_plots, numbers, probe_plots, summary
from hpo.reports.run.requirements import explain_not_drawn
from hpo.reports.run.sample_plots import plot_samples
from hpo.reports.run.search_plots import (
    infer_population_size,
    plot_convergence,
    plot_parameter_importances,
)
from hpo.reports.run.share_bars import choose_bars_size
from hpo.reports.run.surface import plot_surface
from hpo.reports.tables import write_table
from hpo.results.result import Result

FORMATS = ("png", "svg", "pdf")
# These trade the completeness of the report against its length and the time to draw it.
MAX_TARGETS = 3
MAX_SLICES = 8
MAX_BEST_TRIALS = 10
MAX_FAILURE_REASONS = 5
MAX_LISTED_COLUMNS = 60
USUAL_PANELS = 2  # More effects would slow a small run, so they come only with figures as files.

# A plot is called as `plot(result, ax=ax)`.
Plot = Callable[..., Axes]
_PLOTS_ON_REQUEST: dict[str, Plot] = {
    "landscape": probe_plots.plot_landscape,
    "slices": probe_plots.plot_slices,
    "learning-curve": probe_plots.plot_learning_curve,
    "surface": plot_surface,
}
_TARGET_PLOTS: dict[str, Plot] = {
    "samples": plot_samples,
    "predictions": model_plots.plot_predictions,
    "residuals": model_plots.plot_residuals,
}
CAPTIONS = {
    "confusion": "The {rows} by true and predicted class. Shading is the share of the true class.",
    "roc": "ROC of the {rows}: a class against the rest.",
    "calibration": "Calibration of the {rows}, by tenths of probability, with 95% intervals. "
    "Larger points hold more rows. True probabilities lie on the diagonal.",
    "misread": "The {rows} that were misread by the widest margin, as the features see them: "
    "true → predicted.",
    "predictions": "True against predicted values of the {rows}.",
    "samples": "True and predicted, for the {rows} in order; of many, only the last.",
    "residuals": "Residuals of the {rows}.",
    "alphas": "Each training row's largest |α|: its weight in the model.",
    "importances": "Each column's share of the squared change in the model's {output} when columns "
    "are shuffled one at a time. Columns that tell the same divide their share.",
    "effects": "The mean prediction for training rows when one column is set to each value "
    "(partial dependence). Grey marks are deciles.{limits} An important column with a flat curve "
    "acts together with others. This shows the model, and proves no cause.",
    "surface": "What the model predicts on a plane through the data, with training rows. Where "
    "the axes are components, the rows lie off the plane and may be predicted otherwise.",
    "learning-curve": "Scores at the best parameters on subsamples of the training rows.",
    "convergence": "Each trial's value, and that of the best trial so far. {direction}",
    "parameter-importances": "Each parameter's share in the variation of the value over the whole "
    "space, by a Gaussian process of the trials. A wider range gives a parameter a larger share.",
    "convergence-iterations": "The same by iteration: as many trials as the population.",
    "landscape": "The value on a grid, with any other parameters at their best values. "
    "Trials that chose other options, such as another kernel, are left out. "
    "Colours step at quantiles of the value; white is where the fit failed.",
    "slices": "The value along one parameter, with the others at their best. The star is the best.",
    "swarm": "The population on the landscape, batch by batch.",
}


class RunPage:
    """The report of a run. It also saves into `out` the figures that are wanted as files."""

    def __init__(self, result: Result, out: Path, figures: tuple[str, ...]) -> None:
        self.result = result
        self.facts = result.facts
        self.out = out
        self.requested = figures
        if "model" in self.facts:
            self.page = Page(f"Tuning {self.facts['model']} on {self.facts['dataset']}")
        else:
            verb = "Maximising" if result.direction == "maximize" else "Minimising"
            self.page = Page(f"{verb} with {self.facts['optimizer']}")
        self._wants_files = any(suffix in figures for suffix in FORMATS)
        self._reasons_not_drawn: list[str] = []
        self._caption_fields = {
            "rows": numbers.describe_held_out(result),
            "direction": _explain_direction(result),
        }

    def write(self) -> list[str]:
        """Write report.html, and return why any figure that was asked for is not drawn."""
        self.page.add_headline(summary.format_headline(self.facts))
        self.page.add_finding(summary.format_summary(self.facts))
        self._add_scores()
        if self.result.held_out is not None:
            self._add_model_section()
            has_images = self.facts["options"]["features"] is not None
            if not has_images:
                self._add_columns_section()
        self._add_search_section()
        self._add_requested_figures()
        self._add_settings()
        self.page.add_versions(self.facts["versions"])
        self.page.write(self.out / "report.html")
        return self._reasons_not_drawn

    def _add_scores(self) -> None:
        train_and_test = summary.tabulate_train_and_test(self.facts)
        if len(train_and_test):
            caption = "The tuned model. Its training rows flatter it."
            if "F1" in train_and_test:
                caption += " Precision, recall and F1 are means over the classes."
            self._add_score_table(train_and_test, caption, "training-and-test")
        if self.facts.get("test"):
            test_scores = summary.tabulate_test_scores(self.facts)
            self._add_score_table(test_scores, "Scores on the test rows.", "scores")

    def _add_score_table(self, table: pd.DataFrame, caption: str, name: str) -> None:
        self.page.add_table(table, caption, name)
        if self._wants_files:  # Whoever wants the figures as files is writing a paper.
            write_table(table, self.out / name)

    def _add_plot(
        self,
        kind: str,
        plot: Plot,
        size: tuple[float, float] = style.SIZE,
        number: int | None = None,
    ) -> None:
        """Draw a plot and add it to the page, or else add the reason why it cannot be drawn."""
        try:
            ax = plot(self.result, ax=style.create_axes(size))
        except InputError as error:
            self._add_reason_not_drawn(kind, error)
            return
        self._add_figure(kind, style.get_figure(ax), number)

    def _add_reason_not_drawn(self, kind: str, reason: InputError) -> None:
        line = explain_not_drawn(kind, reason)
        self.page.add_paragraph(line)
        if kind in self.requested:
            self._reasons_not_drawn.append(line)

    def _add_figure(self, kind: str, figure: Figure, number: int | None) -> None:
        """Add a figure to the page, and save its files. A `number` tells those of a kind apart."""
        name = kind if number is None else f"{kind}-{number}"
        png = self.page.add_figure(figure, CAPTIONS[kind].format_map(self._caption_fields))
        if kind.startswith("convergence") or kind in self.requested or "png" in self.requested:
            write_file(self.out / f"{name}.png", png)
        figure.set_layout_engine("none")  # The first drawing has laid it out.
        for suffix in ("svg", "pdf"):
            if suffix in self.requested:
                style.save_figure(figure, self.out / f"{name}.{suffix}")

    def _add_model_section(self) -> None:
        self.page.add_heading("The model")
        if self.result.test_rows is None:
            self.page.add_paragraph(
                "Without test rows, this section shows out-of-fold predictions. They flatter the "
                "model, since its parameters, probabilities and intervals were fitted to them."
            )
        if numbers.get_objective(self.result).dataset.sample_weight is not None:
            self.page.add_paragraph("Rows count by their weights in scores, curves and confusions.")
        if classes := self.facts["classes"]:
            self._add_classification(len(classes))
        else:
            self._add_regression()
        if "pruning" in self.facts:
            self._add_plot("alphas", model_plots.plot_alphas)
        if self.facts.get("influential_rows"):
            self._add_influential_rows()

    def _add_classification(self, n_classes: int) -> None:
        result = self.result
        confusion_size = class_plots.choose_confusion_size(result)
        self._add_plot("confusion", class_plots.plot_confusion, confusion_size)
        self._add_plot("samples", plot_samples)
        self._add_plot("roc", class_plots.plot_roc)
        self._add_plot("calibration", class_plots.plot_calibration)
        if isinstance(numbers.get_model(result).encoder, ImageFeatures):
            n_errors = len(class_plots.find_worst_errors(result))
            if n_errors:
                gallery_size = class_plots.choose_gallery_size(n_errors)
                self._add_plot("misread", class_plots.plot_misread, gallery_size)
        caption = f"Each class, on the {numbers.describe_held_out(result)}."
        self.page.add_table(numbers.tabulate_classes(result), caption, "classes")
        if n_classes > 2:
            pairs = numbers.tabulate_confused_pairs(result)
            if len(pairs):
                self.page.add_table(pairs, "The most confused pairs.", "confused-pairs")

    def _add_regression(self) -> None:
        n_targets = len(numbers.get_target_names(self.result))
        for target in range(min(n_targets, MAX_TARGETS)):
            number = target if n_targets > 1 else None
            for kind, plot in _TARGET_PLOTS.items():
                self._add_plot(kind, partial(plot, target=target), number=number)
        if n_targets > 1:
            caption = f"Each target, on the {numbers.describe_held_out(self.result)}."
            if n_targets > MAX_TARGETS:
                caption += f" The figures show the first {MAX_TARGETS}."
            self.page.add_table(numbers.tabulate_targets(self.result), caption, "targets")

    def _add_influential_rows(self) -> None:
        table = pd.DataFrame(self.facts["influential_rows"]).rename(columns={"alpha": "|α|"})
        if self.facts["classes"]:  # Labels are shown as they are, even if they are numbers.
            table = table.astype({"target": str})
        caption = (
            "The most influential rows, counted from 1 among the usable rows. "
            "Wrong labels tend to show up here."
        )
        self.page.add_table(table, caption, "influential-rows")

    def _add_columns_section(self) -> None:
        result = self.result
        self.page.add_heading("The columns")
        if self.facts["forecast"] and not self.facts["forecast"].get("level"):
            self.page.add_paragraph(
                "The model predicts the change from the last known value, and sees the target's "
                "past as differences from that value."
            )
        n_classes = len(self.facts["classes"] or ())
        n_targets = 1 if n_classes else len(numbers.get_target_names(result))
        max_panels = column_plots.MAX_PANELS if self._wants_files else USUAL_PANELS
        try:
            effects_by_target = [
                column_plots.compute_leading_effects(result, target, max_panels)
                for target in range(min(n_targets, MAX_TARGETS))
            ]
        except InputError as error:
            self._add_reason_not_drawn("effects", error)
            return
        self._caption_fields["output"] = "probabilities" if n_classes else "predictions"
        if len(self.facts["features"]) > 1:
            size = choose_bars_size(len(numbers.get_model(result).features))
            self._add_plot("importances", column_plots.plot_importances, size)
        for target, effects in enumerate(effects_by_target):
            self._caption_fields["limits"] = column_plots.describe_omissions(effects, n_classes)
            figure = column_plots.draw_effect_panels(result, effects, target)
            self._add_figure("effects", figure, target if n_targets > 1 else None)

    def _add_search_section(self) -> None:
        self.page.add_heading("The search")
        self._add_plot("convergence", plot_convergence)
        if infer_population_size(self.result):
            self._add_plot("convergence-iterations", partial(plot_convergence, x="iterations"))
        self._add_parameter_importances()
        self._add_best_trials()
        reasons = Counter(self.result.trials["error"].dropna()).most_common(MAX_FAILURE_REASONS)
        if reasons:
            table = pd.DataFrame(reasons, columns=["reason", "trials"])
            self.page.add_table(table, "The commonest reasons why trials failed.")

    def _add_parameter_importances(self) -> None:
        if self.result.optimizer == "auto":  # It never has them, and its run stays quick.
            return
        with suppress(InputError):  # The trials cannot tell, and nobody asked for this figure.
            size = choose_bars_size(len(self.result.parameter_importances))
            self._add_plot("parameter-importances", plot_parameter_importances, size)

    def _add_best_trials(self) -> None:
        trials = self.result.trials
        best = trials[trials["state"] == "complete"].nsmallest(MAX_BEST_TRIALS, "selection")
        caption = "The best trials, numbered as in the figure; trials.csv has them all."
        hidden_columns = ["batch", "best_so_far", "state", "elapsed", "subsample", "error"]
        if self.result.direction == "maximize" or best["selection"].equals(best["value"]):
            hidden_columns.append("selection")
        else:
            caption += (
                " Selection is what ranks them: a smooth stand-in for the error, which chance "
                "moves less, or the value plus a penalty. So the lowest value need not win."
            )
        self.page.add_table(best.drop(columns=hidden_columns), caption, "best-trials")

    def _add_requested_figures(self) -> None:
        kinds = [kind for kind in self.requested if kind not in FORMATS]
        if kinds:
            self.page.add_heading("More figures")
        for kind in kinds:
            if kind == "swarm":
                self._add_swarm()
            elif kind == "slices" and self._has_numeric_parameters():
                self._add_slices()
            else:  # Without numeric parameters, the plot of the slices gives the reason.
                self._add_plot(kind, _PLOTS_ON_REQUEST[kind])

    def _has_numeric_parameters(self) -> bool:
        return self.result.objective is not None and bool(self.result.probes.ranges)

    def _add_slices(self) -> None:
        names = list(self.result.probes.ranges)[:MAX_SLICES]
        for number, name in enumerate(names, 1):
            plot = partial(probe_plots.plot_slices, parameter=name)
            self._add_plot("slices", plot, number=number)

    def _add_swarm(self) -> None:
        try:
            gif = probe_plots.render_swarm_gif(self.result)
        except InputError as error:
            self._add_reason_not_drawn("swarm", error)
            return
        self.page.add_image(gif, CAPTIONS["swarm"], "gif")
        write_file(self.out / "swarm.gif", gif)

    def _add_settings(self) -> None:
        facts = self.facts
        names = ("target", "task", "rows", "training_rows", "metric", "seed", "optimizer", "budget")
        settings = {name: facts.get(name) for name in names}
        if "features" in facts:
            settings["columns"] = format_list(facts["features"], MAX_LISTED_COLUMNS, str)
            settings["plan"] = facts["plan"]["summary"]
        for name, value in facts.get("options", {}).items():
            if value is not None and value is not False and name != "space":
                settings[name] = value
        for name, value in facts["optimizer_settings"].items():
            if name != "type":
                settings[f"{facts['optimizer']}: {name}"] = value
        for name, dimension in facts["space"].items():
            settings[f"range of {name}"] = _describe_dimension(dimension)
        self.page.add_settings(settings)
        for note in facts.get("notes", ()):
            self.page.add_paragraph(note)


def _explain_direction(result: Result) -> str:
    """Say which values are better, and why any trial looks better than the best so far."""
    if result.direction == "maximize":
        return "Higher is better."
    trials = result.trials
    states_below = set(trials["state"][trials["value"] < trials["best_so_far"]])
    causes = []
    if "subsample" in states_below:
        causes.append("it was scored on a subsample")
    if states_below - {"subsample"}:
        causes.append("trials are ranked by selection, not by value")
    if not causes:
        return "Lower is better."
    because = ", or because ".join(causes)
    return f"Lower is better. A trial can lie below the line because {because}."


def _describe_dimension(dimension: dict[str, Any]) -> str:
    """Put one entry of `facts["space"]` into words."""
    if "low" in dimension:
        scales = {"LogUniform": ", log scale", "Integer": ", whole numbers"}
        text = f"{dimension['low']:g} to {dimension['high']:g}{scales.get(dimension['type'], '')}"
        if dimension.get("log"):
            text += " on a log scale"
        if "step" in dimension:
            text += f" in steps of {dimension['step']}"
    elif "options" in dimension:
        text = ", ".join(map(str, dimension["options"]))
    elif "value" in dimension:
        text = f"fixed at {dimension['value']}"
    else:
        text = f"any of {dimension['size']}"
    if dimension.get("when"):
        parent, values = dimension["when"]
        text += f", where {parent} is {' or '.join(map(str, values))}"
    return text
