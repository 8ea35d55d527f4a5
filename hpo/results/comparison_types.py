"""The types of what a `Comparison` holds beside its table of runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypedDict

import pandas as pd

from hpo.validation.metrics import METRICS

# A run is identified by the name of its data set, the label of its optimizer, and its repeat.
RunKey = tuple[str, str, int]
# This ends the name of a test function whose optimum hpo has moved.
SHIFTED = " shifted"


class SearchedSpace(TypedDict):
    """What one entrant tuned on one data set, in its first finished repeat."""

    dataset: str
    optimizer: str  # The entrant's label.
    model: str
    tuned: bool  # False for a model at its defaults.
    space: dict[str, dict[str, object]]  # The space, in its JSON form.
    settled: dict[str, object]  # The options that were left open and that the tuner chose.


class ComparisonFacts(TypedDict, total=False):
    """How a comparison was set up, as `Comparison.facts`."""

    settings: dict[str, object]  # The design, data sets and optimizers, as the report lists them.
    versions: dict[str, str]
    searched: list[SearchedSpace]
    population: int | None
    iteration_size: int  # The number of trials that the figures count as one iteration.


@dataclass(frozen=True)
class Context:
    """What the statistical tests must know about a data set or an objective.

    Attributes
    ----------
    held_out : bool
        Whether runs are judged on held-out rows, as on a data set, and not by their best value.
    metric : str
        The name of the metric.
    overlap : float
        The ratio of test rows to training rows, by which `statistics.run_paired_test` allows for
        splits that overlap. It is infinite if every repeat scores the same rows.
    step : float
        About how far one test row can move the loss, or 0 if the loss counts no rows.
    notes : tuple of str
        Remarks about the data, for the summary.
    naive : mapping
        For a forecast, the held-out scores of each naive forecast.
    minimum : float or None
        The least value of a test function, where that is known.
    task : str or None
        A data set's task, "classification" or "regression".
    targets : tuple of str
        The names of a data set's targets.
    horizon : int or None
        For a forecast, how many steps ahead it is.
    series : str or None
        The name of the series, if the study forecasts it at several horizons.
    """

    held_out: bool
    metric: str = "value"
    overlap: float = 0.0
    step: float = 0.0
    notes: tuple[str, ...] = ()
    naive: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    minimum: float | None = None
    task: str | None = None
    targets: tuple[str, ...] = ()
    horizon: int | None = None
    series: str | None = None

    @property
    def deciding_column(self) -> str:
        """The column of `Comparison.runs` by which the runs are judged."""
        return "test_value" if self.held_out else "best_value"

    @property
    def label(self) -> str:
        """The words for the deciding loss, such as "held-out error"."""
        return f"held-out {self.loss_name}" if self.held_out else "best value"

    @property
    def loss_name(self) -> str:
        """The name of what is minimised. For a score such as AUC, that is 1 − AUC."""
        name = self.metric.replace("_", " ")
        metric = METRICS.get(self.metric)
        if metric is None:
            return name if name == "loss" else f"loss by {name}"
        if metric.origin is None or name.endswith("error"):
            return name
        return f"1 − {metric.label}"


@dataclass(frozen=True)
class Ranking:
    """The optimizers' ranks across data sets, and the tests on them.

    Attributes
    ----------
    ranks : pandas.DataFrame
        The ranks of the mean losses, 1 being best, with a column for each optimizer. It has a row
        for each data set on which all the runs of these optimizers finished.
    friedman : float
        The p-value of Friedman's test, or NaN if there is too little to test.
    pairs : pandas.DataFrame
        For each pair `a` and `b`, the `difference` in mean rank, `p`, `p_holm` and who is `better`.
    """

    ranks: pd.DataFrame
    friedman: float
    pairs: pd.DataFrame

    @property
    def mean(self) -> pd.Series:
        """Each optimizer's mean rank, the best first."""
        return self.ranks.mean().sort_values(kind="stable")
