"""The files of a comparison: tables first, then the figures and report.html."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from hpo.core.files import write_file
from hpo.reports import style
from hpo.reports.page import Page
from hpo.reports.tables import to_csv, write_table
from hpo.results.comparison import Comparison

_DOTS = "A dot for each repeat, and a bar at the mean."
_BAND = "Median over the repeats, with the quartiles as a band."
_TESTS = (
    "The difference is a minus b, with its 95% interval before any correction for the number of "
    "pairs. Repeated splits of a table overlap, so the t-test has Nadeau and Bengio's correction; "
    "runs on an objective are independent and need none. p_holm corrects for all the pairs on one "
    "data set, and names a better one below 0.05."
)


def shown_table(comparison: Comparison) -> pd.DataFrame:
    """The main table for people, best first. A * marks trials of unequal cost."""
    table = comparison.table
    order = table["dataset"].map({name: i for i, name in enumerate(comparison.contexts)})
    table = table.assign(order=order).sort_values(["order", "rank"], kind="stable")
    columns = {
        "data set": table["dataset"],
        "optimizer": table["optimizer"] + table["unequal_cost"].map({True: " *", False: ""}),
        "rank": [_number(rank, "g") for rank in table["rank"]],
        "held-out": list(map(_spread, table["test_mean"], table["test_std"])),
        "validation": list(map(_spread, table["validation_mean"], table["validation_std"])),
        "gap": [_number(gap, "+.2g") for gap in table["gap"]],
        "seconds": [_number(s, ".0f" if s >= 100 else ".3g") for s in table["seconds"]],
        "trials to best": [
            f"{_number(row.trials_to_best, 'g') or '–'} ({row.reached}/{row.runs})"
            for row in table.itertuples()
        ],
    }
    shown = pd.DataFrame(columns)
    if not any(context.held_out for context in comparison.contexts.values()):
        shown = shown.drop(columns=["held-out", "gap"]).rename(columns={"validation": "best value"})
    return shown if len(comparison.contexts) > 1 else shown.drop(columns="data set")


def _number(value: float, form: str) -> str:
    return "" if pd.isna(value) else format(value, form)


def _spread(mean: float, std: float) -> str:
    return _number(mean, "#.4g") + ("" if pd.isna(std) else f" ± {std:.2g}")


def write_comparison(comparison: Comparison, folder: Path) -> None:
    write_file(folder / "runs.csv", to_csv(comparison.runs))
    write_table(comparison.table, folder / "summary")
    write_table(comparison.pairs, folder / "pairs")
    page = Page("Comparison of optimizers")
    page.finding(comparison.summary.splitlines())
    page.heading("Results")
    page.table(shown_table(comparison), _caption(comparison), "results")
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


def _caption(comparison: Comparison) -> str:
    metrics = ", ".join(dict.fromkeys(context.metric for context in comparison.contexts.values()))
    return (
        f"Losses ({metrics}) as mean ± standard deviation over the repeats; lower is better. "
        "Trials to best is the median trial from which a run stayed near the best value that "
        "anyone found in its repeat, and in brackets how many runs got there."
        + " A * marks trials of unequal cost."
        * bool(comparison.table["unequal_cost"].any())
    )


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
    for x, stem in (("trials", "convergence"), ("seconds", "convergence-seconds")):
        curves = partial(comparison.plot_convergence, dataset, x=x)
        _add_figure(page, curves, _BAND, folder / f"{stem}{suffix}.png")
    pairs = comparison.pairs
    if len(own := pairs[pairs["dataset"] == dataset].drop(columns="dataset")):
        page.table(own, f"Paired differences in {comparison.contexts[dataset].label}.", "pairs")


def _add_figure(page: Page, plot: Callable[..., Any], caption: str, path: Path) -> None:
    figure = plot(ax=style.new_axes()).figure
    write_file(path, page.figure(figure, caption))
    figure.set_layout_engine("none")  # the first drawing has laid it out
    style.save_figure(figure, path.with_suffix(".svg"))
