"""The summaries and statistical tests that follow from the runs of a comparison.

Throughout, `runs` has the columns of `Comparison.runs`, and `losses` has a row for each repeat and
a column for each optimizer.
"""

import math
from collections.abc import Mapping
from dataclasses import astuple
from itertools import combinations

import numpy as np
import pandas as pd

from hpo.assessment import statistics
from hpo.assessment.diebold_mariano import (
    compute_loss_differences,
    run_diebold_mariano,
)
from hpo.assessment.quoted import HEADINGS
from hpo.results.comparison_types import Context, Ranking, RunKey
from hpo.search.curve import Curve

# These say by default how near the best loss counts as having reached it. A looser tolerance lets
# more runs get there, and tells them apart less. A loss that is a share of 1 gets the absolute
# tolerance, and a loss with a scale of its own gets the relative one.
_ABSOLUTE_TOLERANCE = 0.005
_RELATIVE_TOLERANCE = 0.01
# These metrics are shares of 1 too, although they do not count rows.
_UNIT_SCALE_METRICS = ("auc", "average_precision", "r2")
# The CEC competitions take a value this near a test function's minimum to be the minimum.
_SOLVED_ERROR = 1e-8
# Losses that differ by no more than this share differ only by rounding.
_ROUNDING = 1e-12

_PAIR_COLUMNS = ["dataset", "a", "b", "repeats", "difference", "low", "high", "p"]


def summarise_runs(runs: pd.DataFrame, context: Context) -> dict[str, float]:
    """Return the columns of summary.csv for one optimizer's runs on one data set."""
    finished = runs[runs["state"] == "finished"]
    deciding_losses = finished[context.deciding_column]
    trials_to_best = finished["trials_to_best"].astype(float)
    # A run that never got there counts as infinitely slow, so most must get there for a median.
    median_trials = trials_to_best.fillna(math.inf).median()
    return {
        "validation_mean": finished["best_value"].mean(),
        "validation_std": _compute_scaled_std(finished["best_value"]),
        "test_mean": finished["test_value"].mean(),
        "test_std": finished["test_value"].std(),
        "gap": (finished["test_value"] - finished["best_value"]).mean(),
        "seconds": finished["seconds"].mean(),
        "evaluations": finished["evaluations"].astype(float).mean(),
        "trials_to_best": median_trials if math.isfinite(median_trials) else math.nan,
        "reached": int(trials_to_best.notna().sum()),
        "runs": len(finished),
        "failed": int((runs["state"] == "failed").sum()),
        "unequal_cost": bool(finished["unequal_cost"].any()),
        "best": deciding_losses.min(),
        "worst": deciding_losses.max(),
        "median": deciding_losses.median(),
    }


def _compute_scaled_std(values: pd.Series) -> float:
    """Return the standard deviation. The values are scaled first, as the square of 1e-200 is 0."""
    scale = values.abs().max() or 1.0
    return (values / scale).std() * scale


def summarise_scores(runs: pd.DataFrame, contexts: Mapping[str, Context]) -> pd.DataFrame:
    """Return each score's mean and standard deviation, with a row for each data set and optimizer.

    The naive forecasts follow as further rows, which have only means on the test rows.
    """
    score_names = [f"{split}_{name}" for split in ("test", "train") for name in HEADINGS]
    columns = [name for name in score_names if name in runs]
    if not columns:
        return pd.DataFrame(columns=["dataset", "optimizer"])
    is_on_data = [contexts[dataset].held_out for dataset in runs["dataset"]]
    groups = runs[is_on_data].groupby(["dataset", "optimizer"], sort=False)[columns]
    # A score that some repeat lacks has no mean that compares with the others.
    is_complete = groups.count().eq(groups.size(), axis=0)
    means = groups.mean().where(is_complete).add_suffix("_mean")
    stds = groups.std().where(is_complete).add_suffix("_std")
    summary = means.join(stds).reset_index()

    rows = summary.to_dict("records")
    for dataset, context in contexts.items():
        for forecast, scores in context.naive.items():
            naive_means = {f"test_{name}_mean": score for name, score in scores.items()}
            rows.append({"dataset": dataset, "optimizer": forecast, **naive_means})
    return pd.DataFrame(rows).astype(summary.dtypes.to_dict())


def compare_pairs(dataset: str, losses: pd.DataFrame, context: Context) -> pd.DataFrame:
    """Return a row for each pair of optimizers on one data set, with the test of a − b."""
    rows = []
    leaders = []
    for a, b in combinations(losses.columns, 2):
        losses_a, losses_b = losses[[a, b]].dropna().to_numpy().T
        if context.held_out:
            test = statistics.run_paired_test(losses_a, losses_b, context.overlap, context.step)
            a_is_lower = test.mean < 0
        else:
            test, a_is_lower = statistics.run_rank_test(losses_a, losses_b)
        leaders.append(a if a_is_lower else b)
        n_repeats = len(losses_a)
        # The runs that failed may be the hard ones, so what is left proves nothing.
        p_value = test.p if n_repeats == len(losses) else math.nan
        rows.append((dataset, a, b, n_repeats, test.mean, test.low, test.high, p_value))
    return _add_verdicts(pd.DataFrame(rows, columns=_PAIR_COLUMNS), leaders)


def compare_forecasts(
    dataset: str, losses: pd.DataFrame, context: Context, predictions: pd.DataFrame
) -> pd.DataFrame:
    """Return a row for each pair of forecasts, naive or not, with the Diebold-Mariano test.

    An entrant is tested only if `predictions` has all its repeats.
    """
    assert context.horizon is not None
    predictions = predictions[predictions["dataset"] == dataset]
    forecasts = {}
    for name, rows in predictions.groupby("optimizer", sort=False):
        values = rows.pivot(index="repeat", columns="row", values="prediction").to_numpy(float)
        if name not in losses or len(values) == len(losses):
            forecasts[name] = np.broadcast_to(values, (len(losses), values.shape[1]))
    if not forecasts:
        return compare_pairs(dataset, losses, context)
    steps = predictions.drop_duplicates("row").sort_values("row")
    truth = steps["true"].to_numpy(float)
    weights = steps.reindex(columns=["weight"])["weight"].fillna(1).to_numpy(float)

    rows = []
    for a, b in combinations(dict.fromkeys([*losses, *forecasts]), 2):
        if a in forecasts and b in forecasts:
            differences = compute_loss_differences(
                context.metric, truth, forecasts[a], forecasts[b], weights
            )
            test = run_diebold_mariano(differences, context.horizon)
        elif b in losses:
            test = statistics.Difference((losses[a] - losses[b]).mean())
        else:
            continue
        rows.append((dataset, a, b, len(losses), *astuple(test)))
    pairs = pd.DataFrame(rows, columns=[*_PAIR_COLUMNS, "diebold_mariano"])
    return _add_verdicts(pairs, list(pairs["a"].where(pairs["difference"] < 0, pairs["b"])))


def rank_across_datasets(ranks: pd.DataFrame, contexts: Mapping[str, Context]) -> Ranking:
    """Return the ranking that follows from each data set's ranks.

    `ranks` has a row for each data set and a column for each optimizer, with NaN where runs are
    missing. Optimizers without any rank are dropped, and then the data sets that lack one.
    """
    complete = ranks.dropna(axis=1, how="all").dropna().dropna(how="all")
    ranks = complete.rank(axis=1)
    # The horizons of one series are no independent evidence, so the tests count them as one.
    sources = ranks.index.map(lambda dataset: contexts[dataset].series or dataset)
    tested_ranks = ranks.groupby(sources, sort=False).mean().rank(axis=1)
    mean_ranks = tested_ranks.mean()
    friedman_p = statistics.run_friedman_test(tested_ranks.to_numpy())
    rows = []
    leaders = []
    if not math.isnan(friedman_p):
        for (i, j), p_value in statistics.run_rank_sum_tests(tested_ranks.to_numpy()).items():
            a = ranks.columns[i]
            b = ranks.columns[j]
            difference = mean_ranks.iloc[i] - mean_ranks.iloc[j]
            rows.append((a, b, difference, p_value))
            leaders.append(a if difference < 0 else b)
    pairs = _add_verdicts(pd.DataFrame(rows, columns=["a", "b", "difference", "p"]), leaders)
    # No pair has a winner unless the overall test finds a difference. Its p-value may be NaN.
    if not friedman_p < statistics.LEVEL:
        pairs["better"] = ""
    return Ranking(ranks=ranks, friedman=friedman_p, pairs=pairs)


def _add_verdicts(pairs: pd.DataFrame, leaders: list[str]) -> pd.DataFrame:
    """Return the pairs with Holm's p-values, and each leader under "better" if significant."""
    p_holm = statistics.adjust_by_holm(pairs["p"].to_numpy())
    better = np.where(p_holm < statistics.LEVEL, np.array(leaders, object), "")
    return pairs.assign(p_holm=p_holm, better=better)


def count_trials_to_best(
    runs: pd.DataFrame,
    curves: Mapping[RunKey, Curve],
    contexts: Mapping[str, Context],
    tolerance: float | None,
) -> pd.Series:
    """Return the trial from which each run stayed near the best loss found on the same folds.

    The value is missing for a run that did not finish, or did not end within the tolerance.
    """
    trials_to_best = pd.Series(pd.NA, runs.index, "Int64")
    finished = runs[runs["state"] == "finished"]
    for (dataset, repeat), rivals in finished.groupby(["dataset", "repeat"]):
        rival_curves = [curves[dataset, name, repeat] for name in rivals["optimizer"]]
        best = rivals["best_value"].min()
        margin = tolerance
        if margin is None:
            margin = _choose_tolerance(contexts[dataset], best, rival_curves)
        threshold = best + margin + _ROUNDING * abs(best)
        for row, curve in zip(rivals.index, rival_curves, strict=True):
            # A value of NaN, as before the first trial on all rows, is not near.
            is_near = np.array(curve.values) <= threshold
            far_points = np.flatnonzero(~is_near)
            first_near = far_points[-1] + 1 if len(far_points) else 0
            if first_near < len(curve.values):
                trials_to_best[row] = curve.trials[first_near]
    return trials_to_best


def _choose_tolerance(context: Context, best: float, curves: list[Curve]) -> float:
    """Return the default for how near `best` counts as having reached it."""
    if not context.held_out:
        # The scale is what the best run left above the minimum. An objective with a large offset
        # would let every run get there, so the scale is at most what the search gained.
        first_values = [
            next(value for value in curve.values if not math.isnan(value)) for curve in curves
        ]
        gain = abs(float(np.median(first_values)) - best)
        if context.minimum is None:
            return _RELATIVE_TOLERANCE * min(abs(best), gain)
        return max(_RELATIVE_TOLERANCE * min(best - context.minimum, gain), _SOLVED_ERROR)
    if context.step or context.metric in _UNIT_SCALE_METRICS:
        return _ABSOLUTE_TOLERANCE
    return _RELATIVE_TOLERANCE * abs(best)
