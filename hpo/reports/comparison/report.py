"""The files of a comparison: tables first, then the figures and report.html."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from hpo.core.files import write_file
from hpo.reports import style
from hpo.reports.comparison import tables, words
from hpo.reports.page import Page
from hpo.reports.tables import to_csv, write_table
from hpo.results.comparison import Comparison

_DOTS = "A dot for each repeat, and a bar at the mean."
_BAND = "Median over the repeats, with the quartiles as a band."
_TESTS = (
    "The difference is a minus b, with its 95% interval before any correction for the number of "
    "pairs. Repeated splits of a table overlap, so they get a t-test with Nadeau and Bengio's "
    "correction. Runs on an objective get Wilcoxon's rank-sum test, and their difference is the "
    "median over all pairs of runs. Holm's method corrects p for all the pairs on one data set, "
    "and names a better one below 0.05."
)
_EFFORT = (
    "The rank is that of the mean. Trials to best is the median trial from which a run stayed near "
    "the best value that anyone found in its repeat."
)
_SEARCHED = "In the first repeat; default ranges follow the spread of its training rows."


def write_comparison(comparison: Comparison, folder: Path) -> None:
    write_file(folder / "runs.csv", to_csv(comparison.runs))
    page, (headline, *finding) = Page("Comparison of optimizers"), comparison.summary.splitlines()
    page.headline(headline)
    page.finding(finding)
    _add_tables(page, comparison, folder)
    if len(comparison.contexts) > 1 and not comparison.ranking.ranks.empty:
        _add_ranks(page, comparison, folder)
    for number, dataset in enumerate(comparison.contexts, 1):
        several = len(comparison.contexts) > 1
        suffix = f"-{number}-{re.sub(r'[^A-Za-z0-9]+', '-', dataset)[:40]}".rstrip("-") * several
        _add_dataset(page, comparison, dataset, folder, suffix)
    page.heading("How the pairs are tested")
    page.paragraph(_TESTS)
    failed = comparison.runs[comparison.runs["state"] == "failed"]
    if len(failed):
        page.heading("Failed runs")
        page.table(failed[["dataset", "optimizer", "repeat", "error"]])
    page.settings(comparison.facts["settings"])
    page.versions(comparison.facts["versions"])
    page.write(folder / "report.html")


def _add_tables(page: Page, comparison: Comparison, folder: Path) -> None:
    keys = tables.keys(comparison)

    def add(name: str, raw: Any, shown: pd.DataFrame, caption: str, keys: int = keys) -> None:
        write_table(shown if raw is None else raw, folder / name, shown, keys)
        page.table(shown, caption, name, keys)

    write_table(comparison.pairs, folder / "pairs", tables.pairs(comparison), keys)
    page.heading("Results")
    add("summary", comparison.table, tables.results(comparison), words.legend(comparison))
    if (comparison.signs["sign"] != "").any():
        caption = (
            f"Corrected p-values: + where {comparison.reference} is better, − where it is worse, "
            "and = where the test cannot tell."
        )
        add("signs", comparison.signs, tables.signs(comparison), caption, 1)
    page.table(tables.effort(comparison), _EFFORT, "effort", keys)
    if len(comparison.scores):
        page.heading("Scores")
        more = " Precision, recall and F1 are means over the classes." * (
            "test_f1" in comparison.runs
        )
        for name, part, rows in (
            ("scores", "test", "held-out"),
            ("scores-training", "train", "training"),
        ):
            raw = comparison.scores.filter(regex=f"^(dataset|optimizer|{part}_)")
            add(name, raw, tables.scores(comparison, part), f"On the {rows} rows.{more}")
    if len(searched := tables.searched(comparison)):
        page.heading("Who searched what")
        add("searched", None, searched, _SEARCHED)


def _add_ranks(page: Page, comparison: Comparison, folder: Path) -> None:
    page.heading("Across data sets")
    caption = "A dot for each data set, and a bar at the mean rank."
    _add_figure(page, comparison.plot_ranks, caption, folder / "ranks.png")
    if len(pairs := comparison.ranking.pairs):
        page.table(pairs, "Differences in mean rank, with exact tests on the rank sums.", "ranks")


def _add_dataset(
    page: Page, comparison: Comparison, dataset: str, folder: Path, suffix: str
) -> None:
    page.heading(dataset)
    if comparison.losses(dataset).empty:
        page.paragraph("No run has a loss to show.")
        return
    held_out = partial(comparison.plot_held_out, dataset)
    _add_figure(page, held_out, _DOTS, folder / f"held-out{suffix}.png")
    for x in ("trials", "iterations", "seconds"):
        stem = "convergence" if x == "trials" else f"convergence-{x}"
        curves = partial(comparison.plot_convergence, dataset, x=x)
        _add_figure(page, curves, _BAND, folder / f"{stem}{suffix}.png")
    if len(own := tables.pairs(comparison, dataset)):
        caption = f"Differences in {comparison.contexts[dataset].label}."
        page.table(own, caption, "pairs", tables.keys(comparison))


def _add_figure(page: Page, plot: Callable[..., Any], caption: str, path: Path) -> None:
    figure = plot(ax=style.new_axes()).figure
    write_file(path, page.figure(figure, caption))
    figure.set_layout_engine(None)  # it is laid out; with "none", each file is drawn twice
    for suffix in (".svg", ".pdf"):
        style.save_figure(figure, path.with_suffix(suffix))
