"""A result or a comparison as a notebook shows it. Every text is escaped."""

from collections.abc import Iterable
from html import escape
from typing import Any

import pandas as pd

from hpo.reports.comparison.tables import results
from hpo.reports.comparison.words import legend
from hpo.reports.run.summary import score_table, summary_lines
from hpo.reports.tables import cells


def result_html(result: Any) -> str:
    return _html(summary_lines(result.facts), score_table(result.facts))


def comparison_html(comparison: Any) -> str:
    return _html([*comparison.summary.splitlines(), legend(comparison)], results(comparison))


def _html(lines: Iterable[str], frame: pd.DataFrame) -> str:
    parts = [f"<p>{escape(line)}</p>" for line in lines]
    if len(frame):
        head, *rows = cells(frame)
        parts.append(pd.DataFrame(rows, columns=head).to_html(index=False, border=0))
    # The classes keep Jupyter from reading text between two dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
