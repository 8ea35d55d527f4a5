"""The report of one run."""

from pathlib import Path
from typing import TYPE_CHECKING

from hpo.reports.page import Page
from hpo.reports.search_plots import plot_convergence
from hpo.reports.style import new_axes, save_figure
from hpo.reports.summary import summary_lines

if TYPE_CHECKING:
    from hpo.tuning.result import Result


class RunPage:
    def __init__(self, result: "Result", out: Path, figures: tuple[str, ...]) -> None:
        self.result, self.out, self.figures = result, out, figures

    def write(self) -> None:
        page = Page("Tuning report")
        page.finding(summary_lines(self.result.facts))
        figure = plot_convergence(self.result, ax=new_axes()).figure
        save_figure(figure, self.out / "convergence.png")
        page.figure(figure, "Convergence.")
        page.write(self.out / "report.html")
