"""A result or a comparison as a notebook shows it. Every text is escaped."""

from collections.abc import Iterable
from html import escape

import pandas as pd

from hpo.reports.comparison.tables import format_results
from hpo.reports.comparison.words import compose_legend
from hpo.reports.run.summary import format_summary, tabulate_test_scores
from hpo.reports.tables import format_cells
from hpo.results.comparison import Comparison
from hpo.results.result import Result


def format_result_html(result: Result) -> str:
    """Return a run's summary and its test scores as HTML."""
    return _format_html(format_summary(result.facts), tabulate_test_scores(result.facts))


def format_comparison_html(comparison: Comparison) -> str:
    """Return a comparison's summary and its table of results as HTML."""
    lines = [*comparison.summary.splitlines(), compose_legend(comparison)]
    return _format_html(lines, format_results(comparison))


def _format_html(lines: Iterable[str], frame: pd.DataFrame) -> str:
    elements = [f"<p>{escape(line)}</p>" for line in lines]
    if len(frame):
        header, *rows = format_cells(frame)
        elements.append(pd.DataFrame(rows, columns=header).to_html(index=False, border=0))
    # The classes keep Jupyter from reading text between two dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(elements)}</div>'
