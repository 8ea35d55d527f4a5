"""The report of one run: the finding, the model, the search, then settings and versions."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from hpo import reports
from hpo.core.errors import InputError
from hpo.core.files import write_file
from hpo.core.words import format_list
from hpo.reports.page import Page
from hpo.reports.run import class_plots, column_plots, numbers
from hpo.reports.run.report import not_drawn
from hpo.reports.run.search_plots import population
from hpo.reports.run.summary import headline, score_table, side_by_side, summary_lines
from hpo.reports.style import SIZE, new_axes, save_figure
from hpo.reports.tables import write_table
from hpo.results.result import Result

FORMATS = ("png", "svg", "pdf")
MOST_TARGETS = 3
MOST_SLICES = 8
USUAL_PANELS = 2  # of effects, unless the figures are wanted as files: they slow a small run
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
    "convergence": "Each trial's value, and that of the best trial so far. Lower is better.{below}",
    "convergence-iterations": "The same by iteration: as many trials as the population.",
    "landscape": "The loss on a grid, with any other parameters at their best values. "
    "Trials that chose other options, such as another kernel, are left out. "
    "Colours step at quantiles of the loss; white is where the fit failed.",
    "slices": "The loss along one parameter, with the others at their best. The star is the best.",
    "swarm": "The population on the landscape, batch by batch.",
}


class RunPage:
    """Builds the page, and saves into `out` the figures that are also wanted as files."""

    def __init__(self, result: Result, out: Path, figures: tuple[str, ...]) -> None:
        self.result, self.facts, self.out, self.asked = result, result.facts, out, figures
        title = (
            "Tuning {model} on {dataset}"
            if "model" in self.facts
            else "Minimising with {optimizer}"
        )
        self.page = Page(title.format_map(result.facts))
        self._missing: list[str] = []
        self._words = {"rows": numbers.source(result), "below": _why_below(result.trials)}

    def write(self) -> list[str]:
        """Returns why any figure that was asked for is not drawn."""
        self.page.headline(headline(self.facts))
        self.page.finding(summary_lines(self.facts))
        if len(both := side_by_side(self.facts)):
            more = " Precision, recall and F1 are means over the classes." * ("F1" in both)
            caption = f"The tuned model. Its training rows flatter it.{more}"
            self._scores(both, caption, "training-and-test")
        if self.facts.get("test"):
            self._scores(score_table(self.facts), "Scores on the test rows.", "scores")
        if self.result.held_out is not None:
            self._model()
        if self.result.held_out is not None and self.facts["options"]["features"] is None:
            self._columns()
        self._search()
        self._on_request()
        self._settings()
        self.page.versions(self.facts["versions"])
        self.page.write(self.out / "report.html")
        return self._missing

    def _scores(self, table: pd.DataFrame, caption: str, name: str) -> None:
        """Whoever asks for the figures as files is writing a paper, and gets these as files too."""
        self.page.table(table, caption, name)
        if {*FORMATS} & {*self.asked}:
            write_table(table, self.out / name)

    def _skip(self, kind: str, reason: InputError) -> None:
        self.page.paragraph(line := not_drawn(kind, reason))
        self._missing += [line] * (kind in self.asked)

    def _figure(
        self, kind: str, plot: Callable[..., Any], size: Any = SIZE, number: int | None = None
    ) -> None:
        try:
            figure = plot(self.result, ax=new_axes(size)).figure
        except InputError as error:
            self._skip(kind, error)
            return
        self._show(kind, figure, number)

    def _show(self, kind: str, figure: Any, number: int | None) -> None:
        name = kind if number is None else f"{kind}-{number}"
        png = self.page.figure(figure, CAPTIONS[kind].format_map(self._words))
        if kind.startswith("convergence") or {kind, "png"} & set(self.asked):
            write_file(self.out / f"{name}.png", png)
        figure.set_layout_engine("none")  # the first drawing has laid it out
        for suffix in {"svg", "pdf"} & set(self.asked):
            save_figure(figure, self.out / f"{name}.{suffix}")

    def _model(self) -> None:
        page, result = self.page, self.result
        page.heading("The model")
        if result.test_rows is None:
            page.paragraph(
                "Without test rows, this section shows out-of-fold predictions. They flatter the "
                "model, since its parameters, probabilities and intervals were fitted to them."
            )
        if result.objective.dataset.sample_weight is not None:
            page.paragraph("Rows count by their weights in scores, curves and confusions.")
        if self.facts["classes"]:
            self._classes()
        else:
            self._targets()
        if "pruning" in self.facts:
            self._figure("alphas", reports.plot_alphas)
        if rows := self.facts.get("influential_rows"):
            caption = "The most influential rows, counted from 1 among the usable rows."
            table = pd.DataFrame(rows).rename(columns={"alpha": "|α|"})
            table = table.astype({"target": str}) if self.facts["classes"] else table
            page.table(table, f"{caption} Wrong labels tend to show up here.", "influential-rows")

    def _classes(self) -> None:
        result, rows = self.result, numbers.source(self.result)
        self._figure("confusion", reports.plot_confusion, class_plots.confusion_size(result))
        self._figure("samples", reports.plot_samples)
        self._figure("roc", reports.plot_roc)
        self._figure("calibration", reports.plot_calibration)
        images = hasattr(numbers.model_of(result).encoder, "prepare")
        if images and (count := len(class_plots.misread(result))):
            self._figure("misread", reports.plot_misread, class_plots.gallery_size(count))
        self.page.table(numbers.class_table(result), f"Each class, on the {rows}.", "classes")
        if len(self.facts["classes"]) > 2 and len(pairs := numbers.confused_pairs(result)):
            self.page.table(pairs, "The most confused pairs.", "confused-pairs")

    def _targets(self) -> None:
        count = len(numbers.target_names(self.result))
        for target in range(min(count, MOST_TARGETS)):
            for kind in ("samples", "predictions", "residuals"):
                plot = partial(getattr(reports, f"plot_{kind}"), target=target)
                self._figure(kind, plot, number=target if count > 1 else None)
        if count > 1:
            caption = f"Each target, on the {numbers.source(self.result)}."
            caption += f" The figures show the first {MOST_TARGETS}." * (count > MOST_TARGETS)
            self.page.table(numbers.target_table(self.result), caption, "targets")

    def _columns(self) -> None:
        result, classes = self.result, self.facts["classes"]
        self.page.heading("The columns")
        if self.facts["forecast"]:
            self.page.paragraph(
                "The model predicts the change from the last known value, and sees the target's "
                "past as differences from that value."
            )
        count = 1 if classes else len(numbers.target_names(result))
        most = column_plots.MOST_PANELS if {*FORMATS} & {*self.asked} else USUAL_PANELS
        try:
            targets = range(min(count, MOST_TARGETS))
            each = [column_plots.leading_effects(result, target, most) for target in targets]
        except InputError as error:
            self._skip("effects", error)
            return
        self._words["output"] = "probabilities" if classes else "predictions"
        if len(self.facts["features"]) > 1:
            size = column_plots.bars_size(result)
            self._figure("importances", column_plots.plot_importances, size)
        for target, effects in enumerate(each):
            self._words["limits"] = column_plots.left_out(effects, len(classes or ()))
            figure = column_plots.effects_figure(result, effects, target)
            self._show("effects", figure, target if count > 1 else None)

    def _search(self) -> None:
        page, trials = self.page, self.result.trials
        page.heading("The search")
        self._figure("convergence", reports.plot_convergence)
        if population(self.result):
            by_iteration = partial(reports.plot_convergence, x="iterations")
            self._figure("convergence-iterations", by_iteration)
        best = trials[trials["state"] == "complete"].nsmallest(10, "selection")
        caption = "The best trials, numbered as in the figure; trials.csv has them all."
        hidden = ["batch", "best_so_far", "state", "elapsed", "subsample", "error"]
        if best["selection"].equals(best["value"]):
            hidden.append("selection")
        else:
            caption += (
                " Selection is what ranks them: a smooth stand-in for the error, which chance "
                "moves less, or the value plus a penalty. So the lowest value need not win."
            )
        page.table(best.drop(columns=hidden), caption, "best-trials")
        if reasons := Counter(trials["error"].dropna()).most_common(5):
            table = pd.DataFrame(reasons, columns=["reason", "trials"])
            page.table(table, "The commonest reasons why trials failed.")

    def _on_request(self) -> None:
        kinds = [kind for kind in self.asked if kind not in FORMATS]
        if kinds:
            self.page.heading("More figures")
        for kind in kinds:
            if kind == "swarm":
                self._swarm()
            elif (
                kind == "slices" and self.result.objective is not None and self.result.probes.ranges
            ):
                for number, name in enumerate(list(self.result.probes.ranges)[:MOST_SLICES], 1):
                    self._figure(kind, partial(reports.plot_slices, parameter=name), number=number)
            else:
                self._figure(kind, getattr(reports, f"plot_{kind.replace('-', '_')}"))

    def _swarm(self) -> None:
        from hpo.reports.run.probe_plots import swarm_gif

        try:
            gif = swarm_gif(self.result)
        except InputError as error:
            self._skip("swarm", error)
            return
        self.page.image(gif, CAPTIONS["swarm"], "gif")
        write_file(self.out / "swarm.gif", gif)

    def _settings(self) -> None:
        facts = self.facts
        shown = ("target", "task", "rows", "training_rows", "metric", "seed", "optimizer", "budget")
        settings = {name: facts.get(name) for name in shown}
        if "features" in facts:
            settings |= {
                "columns": format_list(facts["features"], 60, str),
                "plan": facts["plan"]["summary"],
            }
        options = facts.get("options", {}).items()
        settings |= {k: v for k, v in options if v is not None and v is not False and k != "space"}
        own = facts["optimizer_settings"].items()
        settings |= {f"{facts['optimizer']}: {k}": v for k, v in own if k != "type"}
        settings |= {f"range of {k}": _range(entry) for k, entry in facts["space"].items()}
        self.page.settings(settings)
        for line in facts.get("notes", ()):
            self.page.paragraph(line)


def _why_below(trials: pd.DataFrame) -> str:
    below = set(trials["state"][trials["value"] < trials["best_so_far"]])
    causes = ["it was scored on a subsample"] * ("subsample" in below)
    causes += ["trials are ranked by selection, not by value"] * bool(below - {"subsample"})
    return f" A trial can lie below the line because {', or because '.join(causes)}." * bool(causes)


def _range(entry: dict[str, Any]) -> str:
    if "low" in entry:
        scale = {"LogUniform": ", log scale", "Integer": ", whole numbers"}.get(entry["type"], "")
        text = f"{entry['low']:g} to {entry['high']:g}{scale}"
    elif "options" in entry:
        text = ", ".join(map(str, entry["options"]))
    else:
        text = f"fixed at {entry['value']}" if "value" in entry else f"any of {entry['size']}"
    if when := entry.get("when"):
        text += f", where {when[0]} is {' or '.join(map(str, when[1]))}"
    return text
