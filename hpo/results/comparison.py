"""The result of comparing optimizers: its runs, and the tables and tests that follow from them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hpo.assessment import statistics
from hpo.assessment.quoted import HEADINGS
from hpo.core.errors import InputError, check_known
from hpo.results.lazy_reports import reports
from hpo.search.curve import Curve
from hpo.search.history import History
from hpo.validation.metrics import METRICS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BASELINE = "untuned"
_PAIR_COLUMNS = ["dataset", "a", "b", "repeats", "difference", "low", "high", "p"]


@dataclass(frozen=True)
class Context:
    """What the tests must know of a data set or objective. `statistics.paired_test` explains."""

    held_out: bool
    metric: str = "value"
    overlap: float = 0.0
    step: float = 0.0
    notes: tuple[str, ...] = ()
    naive: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # forecasts' test scores

    @property
    def judged(self) -> str:
        """The column of the runs that decides."""
        return "test_value" if self.held_out else "best_value"

    @property
    def label(self) -> str:
        return f"held-out {self.loss}" if self.held_out else "best value"

    @property
    def loss(self) -> str:
        """What is minimised: for a score, that is not the score itself."""
        known, name = METRICS.get(self.metric), self.metric.replace("_", " ")
        if known is None:
            return name if name == "loss" else f"loss by {name}"
        return name if known.origin is None or name.endswith("error") else f"1 − {known.label}"


@dataclass(frozen=True)
class Ranking:
    """Ranks of mean loss, a row for each data set on which every column's runs all finished."""

    ranks: pd.DataFrame
    friedman: float
    pairs: pd.DataFrame

    @property
    def mean(self) -> pd.Series:
        return self.ranks.mean().sort_values(kind="stable")


class Comparison:
    """`runs` has a row a run, and `histories[dataset, optimizer, repeat]` has its trials.

    `curves` has the best value so far of each. Of a run on a test function only that is kept.
    """

    def __init__(
        self,
        runs: pd.DataFrame,
        histories: Mapping[tuple[str, str, int], History],
        contexts: Mapping[str, Context],
        facts: Mapping[str, Any],
        tolerance: float | None = None,
        curves: Mapping[tuple[str, str, int], Curve] | None = None,
        reference: str | None = None,
    ) -> None:
        self.histories, self.contexts, self.facts = histories, contexts, facts
        self.optimizers = list(dict.fromkeys(runs["optimizer"]))
        self.reference = reference or self.optimizers[0]
        self.curves = {key: Curve.of(history) for key, history in histories.items()}
        self.curves |= curves or {}
        self.runs = runs.assign(
            trials_to_best=_trials_to_best(runs, self.curves, contexts, tolerance)
        )

    def __repr__(self) -> str:
        return self.summary

    def _repr_html_(self) -> str:
        return reports().comparison_html(self)

    @property
    def status(self) -> str:
        """ "finished", "failed" if any run failed, or "interrupted" if any is still to do."""
        states = set(self.runs["state"])
        return (
            "interrupted" if "pending" in states else "failed" if "failed" in states else "finished"
        )

    def losses(self, dataset: str | None = None) -> pd.DataFrame:
        """The deciding loss, a row a repeat and a column an optimizer. NaN where there is none."""
        dataset = self.chosen(dataset)
        runs = self.runs[self.runs["dataset"] == dataset]
        wide = runs.pivot(index="repeat", columns="optimizer", values=self.contexts[dataset].judged)
        return wide[list(dict.fromkeys(runs["optimizer"]))].dropna(how="all")

    def chosen(self, dataset: str | None) -> str:
        if dataset is None and len(self.contexts) > 1:
            raise InputError(f"Give dataset=, one of: {', '.join(self.contexts)}.")
        check_known("data set", dataset, self.contexts)
        return next(iter(self.contexts)) if dataset is None else dataset

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each data set and optimizer. Only one with all its runs gets a rank."""
        rows = []
        for dataset, context in self.contexts.items():
            means = self.losses(dataset).mean(skipna=False)
            own = self.runs[self.runs["dataset"] == dataset]
            rows += [
                {"dataset": dataset, "optimizer": name, "metric": context.metric, "rank": rank}
                | _summarised(own[own["optimizer"] == name], context.judged)
                for name, rank in zip(means.index, statistics.ranks(means.to_numpy()), strict=True)
            ]
        return pd.DataFrame(rows)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The mean and deviation of the usual scores on the test and training rows of data sets."""
        named = [f"{part}_{name}" for part in ("test", "train") for name in HEADINGS]
        columns = [name for name in named if name in self.runs]
        if not columns:
            return pd.DataFrame(columns=["dataset", "optimizer"])
        runs = self.runs[[self.contexts[name].held_out for name in self.runs["dataset"]]]
        groups = runs.groupby(["dataset", "optimizer"], sort=False)[columns]
        # A score that some repeat lacks has no mean that compares with the others.
        whole = groups.count().eq(groups.size(), axis=0)
        means, stds = groups.mean().where(whole), groups.std().where(whole)
        found = means.add_suffix("_mean").join(stds.add_suffix("_std")).reset_index()
        naive = [
            {"dataset": dataset, "optimizer": name} | {f"test_{k}_mean": v for k, v in own.items()}
            for dataset, context in self.contexts.items()
            for name, own in context.naive.items()
        ]
        return pd.DataFrame([*found.to_dict("records"), *naive]).astype(found.dtypes.to_dict())

    @cached_property
    def signs(self) -> pd.DataFrame:
        """`reference` against each rival: "+" where it is better, "-" where worse, else "=".

        A pair that could not be tested has no sign.
        """
        pairs, own = self.pairs, self.reference
        pairs = pairs[(pairs["a"] == own) | (pairs["b"] == own)]
        cases = [pairs["p"].isna(), pairs["better"] == "", pairs["better"] == own]
        return pairs.assign(
            rival=pairs["b"].where(pairs["a"] == own, pairs["a"]),
            sign=np.select(cases, ["", "=", "+"], "-"),
        )[["dataset", "rival", "p", "p_holm", "sign"]].reset_index(drop=True)

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """Each pair on each data set: a − b, its 95% interval, and who is `better`."""
        return pd.concat([self._pairs(dataset) for dataset in self.contexts], ignore_index=True)

    def _pairs(self, dataset: str) -> pd.DataFrame:
        losses, context, rows = self.losses(dataset), self.contexts[dataset], []
        leads = []
        for a, b in combinations(losses.columns, 2):
            both = losses[[a, b]].dropna().to_numpy()
            if context.held_out:
                found = statistics.paired_test(
                    both[:, 0], both[:, 1], context.overlap, context.step
                )
                lower = found.mean < 0
            else:
                found, lower = statistics.rank_test(both[:, 0], both[:, 1])
            leads.append(a if lower else b)
            # The runs that failed may be the hard ones, so what is left proves nothing.
            p = found.p if len(both) == len(losses) else math.nan
            rows.append((dataset, a, b, len(both), found.mean, found.low, found.high, p))
        return _judged(pd.DataFrame(rows, columns=_PAIR_COLUMNS), leads)

    @cached_property
    def ranking(self) -> Ranking:
        """Across data sets only ranks count, since losses on different data do not add up."""
        ranks = self.table.pivot(index="dataset", columns="optimizer", values="rank")
        ranks = ranks.loc[list(self.contexts), self.optimizers].dropna(axis=1, how="all").dropna()
        ranks = ranks.dropna(how="all").rank(axis=1)
        friedman, names, means = statistics.friedman(ranks.to_numpy()), ranks.columns, ranks.mean()
        tests = {} if math.isnan(friedman) else statistics.rank_sum_tests(ranks.to_numpy())
        rows = [
            (names[i], names[j], means.iloc[i] - means.iloc[j], p) for (i, j), p in tests.items()
        ]
        leads = [a if difference < 0 else b for a, b, difference, _ in rows]
        pairs = _judged(pd.DataFrame(rows, columns=["a", "b", "difference", "p"]), leads)
        if not friedman < statistics.LEVEL:
            pairs["better"] = ""
        return Ranking(ranks, friedman, pairs)

    @cached_property
    def summary(self) -> str:
        """The finding in plain words, a paragraph a line. The first says who won, if anyone."""
        return "\n".join(reports().paragraphs(self))

    def write(self, folder: str | Path, language: str = "en") -> None:
        """Write the tables, the figures and report.html."""
        with reports().language(language):
            reports().write_comparison(self, Path(folder))

    def plot_convergence(
        self, dataset: str | None = None, *, x: str = "trials", ax: "Axes | None" = None
    ) -> "Axes":
        """The best validation loss so far by "trials", "iterations" or "seconds", as a band."""
        return reports().draw_curves(self, self.chosen(dataset), x, ax)

    def plot_held_out(self, dataset: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Each repeat's deciding loss by optimizer, with the mean."""
        return reports().draw_held_out(self, self.chosen(dataset), ax)

    def plot_ranks(self, *, ax: "Axes | None" = None) -> "Axes":
        """Each optimizer's rank on each data set, with the mean."""
        return reports().draw_ranks(self, ax)


def _judged(pairs: pd.DataFrame, leads: list[str]) -> pd.DataFrame:
    adjusted = statistics.holm(pairs["p"].to_numpy())
    lower = np.array(leads, object)
    return pairs.assign(p_holm=adjusted, better=np.where(adjusted < statistics.LEVEL, lower, ""))


def _summarised(runs: pd.DataFrame, judged: str) -> dict[str, Any]:
    done = runs[runs["state"] == "finished"]
    needed = done["trials_to_best"].astype(float)
    median = needed.fillna(math.inf).median()
    return {
        "validation_mean": done["best_value"].mean(),
        "validation_std": _deviation(done["best_value"]),
        "test_mean": done["test_value"].mean(),
        "test_std": done["test_value"].std(),
        "gap": (done["test_value"] - done["best_value"]).mean(),
        "seconds": done["seconds"].mean(),
        "evaluations": done["evaluations"].astype(float).mean(),
        "trials_to_best": median if math.isfinite(median) else math.nan,
        "reached": int(needed.notna().sum()),
        "runs": len(done),
        "failed": int((runs["state"] == "failed").sum()),
        "unequal_cost": bool(done["unequal_cost"].any()),
        "best": done[judged].min(),
        "worst": done[judged].max(),
        "median": done[judged].median(),
    }


def _deviation(values: pd.Series) -> float:
    """Scaled first, since the square of 1e-200 is 0."""
    size = values.abs().max() or 1.0
    return (values / size).std() * size


def _trials_to_best(
    runs: pd.DataFrame,
    every: Mapping[tuple[str, str, int], Curve],
    contexts: Mapping[str, Context],
    tolerance: float | None,
) -> pd.Series:
    """The trial from which on a run stayed near the best that anyone found on the same folds."""
    needed = pd.Series(pd.NA, runs.index, "Int64")
    for (dataset, repeat), rivals in runs[runs["state"] == "finished"].groupby(
        ["dataset", "repeat"]
    ):
        own = [every[dataset, name, repeat] for name in rivals["optimizer"]]
        curves = [np.array(curve.values) for curve in own]
        best = rivals["best_value"].min()
        near = _tolerance(contexts[dataset], best, curves) if tolerance is None else tolerance
        for row, curve, whole in zip(rivals.index, curves, own, strict=True):
            outside = np.flatnonzero(~(curve <= best + near + 1e-12 * abs(best)))
            first = outside[-1] + 1 if len(outside) else 0
            needed[row] = whole.trials[first] if first < len(curve) else pd.NA
    return needed


def _tolerance(context: Context, best: float, curves: list[np.ndarray]) -> float:
    if context.held_out:
        return (
            0.005
            if context.step or context.metric in ("auc", "average_precision", "r2")
            else 0.01 * abs(best)
        )
    # An objective has no natural scale, and its least value is often 0.
    return 0.01 * abs(float(np.median([curve[~np.isnan(curve)][0] for curve in curves])) - best)
