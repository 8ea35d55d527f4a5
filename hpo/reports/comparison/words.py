"""A comparison's finding in plain words. Nobody is called better unless a test says so."""

import math
from collections.abc import Iterable, Iterator

import pandas as pd

from hpo.assessment.statistics import FEWEST_DATASETS, LEVEL
from hpo.reports.comparison import tables
from hpo.results.comparison import BASELINE, Comparison


def paragraphs(comparison: Comparison) -> list[str]:
    several = len(comparison.contexts) > 1
    found = [_headline(comparison), *_troubles(comparison)]
    found += [*_counts(comparison), _across(comparison)] if several else []
    for dataset in comparison.contexts:
        found.append(f"{dataset}: " * several + " ".join(_within(comparison, dataset)))
    return [*found, *_caveats(comparison)]


def legend(comparison: Comparison) -> str:
    """What the main table's columns mean."""
    metrics = dict.fromkeys(c.metric for c in comparison.contexts.values() if c.held_out)
    if not metrics:
        return (
            "The lowest value of each run, over the repeats. The mean has its standard deviation."
        )
    return (
        f"Losses ({', '.join(metrics)}) as mean ± standard deviation; lower is better. The gap is "
        "held-out minus validation: how much the search flattered its own choice."
        + " A * marks trials of unequal cost."
        * bool(comparison.table["unequal_cost"].any())
    )


def _headline(comparison: Comparison) -> str:
    """A winner beats every other entry by a test. The lowest mean or rank is not enough."""
    several, names = len(comparison.contexts) > 1, comparison.optimizers
    if len(names) < 2:
        return f"{names[0]} ran alone, so there is no winner."
    pairs = comparison.ranking.pairs if several else comparison.pairs
    scope = f" across the {len(comparison.contexts)} problems" * several
    for tests, where in ((pairs, scope), (comparison.pairs, " on every problem")):
        for name in names:
            own = tests[(tests["a"] == name) | (tests["b"] == name)]
            if {*own["a"], *own["b"]} == set(names) and (own["better"] == name).all():
                return f"{name} wins: it beats every other entry{where}."
    if pairs["p"].isna().all():
        return f"No winner can be named: these runs allow no test{scope}."
    decided = pairs[pairs["better"] != ""]
    if decided.empty:
        return f"Nobody won: the tests separate no two entries{scope}."
    beaten = set(decided["b"].where(decided["better"] == decided["a"], decided["a"]))
    unbeaten = _with_and([name for name in names if name not in beaten] or ["nobody"])
    return f"No single winner{scope}. Beaten by none: {unbeaten}."


def _counts(comparison: Comparison) -> Iterator[str]:
    tested = comparison.signs[comparison.signs["sign"] != ""]
    if rivals := dict.fromkeys(tested["rival"]):
        counts = ", ".join(f"{name} {tables.sign_count(comparison, name)}" for name in rivals)
        yield f"Wins, ties and losses (+/=/-) of {comparison.reference} against: {counts}."


def _troubles(comparison: Comparison) -> Iterator[str]:
    runs = comparison.runs
    if pending := int((runs["state"] == "pending").sum()):
        yield f"The study was interrupted, with {pending} of {len(runs)} runs still to do."
    if len(failed := runs[runs["state"] == "failed"]):
        first = failed.iloc[0]
        yield (
            f"{len(failed)} of {len(runs)} runs failed. The first was {first['optimizer']} on "
            f"{first['dataset']}, repeat {first['repeat']}: {first['error']}"
        )


def _across(comparison: Comparison) -> str:
    ranking, total = comparison.ranking, len(comparison.contexts)
    count = len(ranking.ranks)
    if not count or ranking.ranks.shape[1] < 2:
        return "No data set has all the runs of two optimizers to rank."
    kind = "data sets" if tables.on_data(comparison) else "functions"
    scope = f"{count} {kind}" if count == total else f"the {count} of {total} complete {kind}"
    means = ", ".join(f"{name} {rank:.2f}" for name, rank in ranking.mean.items())
    start = f"Mean rank over {scope}, 1 being best: {means}."
    if count < FEWEST_DATASETS:
        return f"{start} A test across {kind} needs at least {FEWEST_DATASETS}."
    test = f"Friedman's test (p = {ranking.friedman:.2g})"
    if ranking.friedman >= LEVEL:
        return f"{start} {test} separates nobody: this order could be chance."
    verdicts = " ".join(_verdicts(ranking.pairs, list(ranking.mean.index)))
    return f"{start} {test} finds that they are not all alike. {verdicts}"


def _within(comparison: Comparison, dataset: str) -> Iterator[str]:
    losses, context = comparison.losses(dataset), comparison.contexts[dataset]
    means = losses.mean(skipna=False).dropna().sort_values(kind="stable")
    if means.empty:
        yield f"No optimizer has a {context.label} in every repeat, so there is nothing to compare."
        return
    table = comparison.table
    ranks = table[table["dataset"] == dataset].set_index("optimizer")["rank"]
    leaders = list(ranks.index[ranks == ranks.min()])
    verb = "has" if len(leaders) == 1 else "share"
    repeats = "in one repeat" if len(losses) == 1 else f"over {len(losses)} repeats"
    lowest = f"the lowest mean {context.label} {repeats}, {means.iloc[0]:.4g}"
    yield f"{_with_and(leaders)} {verb} {lowest}."
    if len(means) < losses.shape[1]:
        missing = _with_and(name for name in losses if name not in means)
        yield f"Runs are missing for {missing}, so there is no rank or test for that."
    if len(means) < 2:
        return
    if len(losses) < 2:
        yield "One repeat cannot tell a difference from chance: run more."
    elif math.isinf(context.overlap):
        yield "Every repeat scores the same last rows, so no test can name a winner."
    else:
        pairs = comparison.pairs[comparison.pairs["dataset"] == dataset]
        yield from _verdicts(pairs, list(means.index))
        tuned = [name for name in means.index if name != BASELINE]
        if len(tuned) > 1 and context.held_out:
            yield _margin(pairs, tuned[0], tuned[1], losses)
        if tuned and BASELINE in means:
            yield _margin(pairs, tuned[0], BASELINE, losses)


def _verdicts(pairs: pd.DataFrame, order: list[str]) -> Iterator[str]:
    """Who beats whom, with the winners over the same rivals in one sentence."""
    decided = pairs[pairs["better"] != ""]
    won = {(row.better, row.b if row.better == row.a else row.a) for row in decided.itertuples()}
    groups: dict[tuple[str, ...], list[str]] = {}
    for name in order:
        if beaten := tuple(other for other in order if (name, other) in won):
            groups.setdefault(beaten, []).append(name)
    for beaten, winners in groups.items():
        verb = "is" if len(winners) == 1 else "are"
        yield f"{_with_and(winners)} {verb} better than {_with_and(beaten)}."
    if not won:
        yield "The evidence separates nobody: every difference could be chance."
    elif len(won) < len(order) * (len(order) - 1) / 2:
        yield "The evidence separates no other pair."


def _margin(pairs: pd.DataFrame, a: str, b: str, losses: pd.DataFrame) -> str:
    if losses[a].equals(losses[b]):
        return f"{a} and {b} tie in every repeat."
    row = pairs[pairs["a"].isin([a, b]) & pairs["b"].isin([a, b])].iloc[0]
    sign = 1 if row["a"] == a else -1
    start = f"{a} minus {b} is {sign * row['difference'] + 0:.2g}"
    if math.isnan(row["low"]):
        return f"{start} in every repeat."
    low, high = sorted((sign * row["low"], sign * row["high"]))
    return f"{start} (95% interval {low:.2g} to {high:.2g})."


def _caveats(comparison: Comparison) -> Iterator[str]:
    table, contexts = comparison.table, comparison.contexts.values()
    tuned = table[table["optimizer"] != BASELINE]
    unequal = list(dict.fromkeys(tuned.loc[tuned["unequal_cost"], "optimizer"]))
    if unequal and tuned["optimizer"].nunique() > 1:
        yield (
            f"Trials differ in cost: those of {_with_and(unequal)} solve for C inside, use "
            "subsamples or fit another model. Compare by seconds, not by trials."
        )
    rows = [row for row in comparison.facts.get("searched", ()) if row["tuned"]]
    yield from _ended_early(comparison, {row["optimizer"] for row in rows})
    own = {row["optimizer"]: row for row in reversed(rows)}  # on the first data set
    for name, row in own.items():
        if row["settled"] and any(other["settled"] != row["settled"] for other in own.values()):
            yield f"{name} searched another space than the rest, with {tables.settled(row)}."
    if not all(context.held_out for context in contexts):
        yield "An objective has no held-out rows: its runs are judged by the best value they found."
    for context in contexts:
        yield from context.notes


def _ended_early(comparison: Comparison, tuners: set[str]) -> Iterator[str]:
    """Those who left over a tenth of the common budget unused. On data, only `tuners` have one."""
    budget, table = comparison.facts.get("settings", {}).get("budget"), comparison.table
    searching = [
        row.optimizer in tuners or not comparison.contexts[row.dataset].held_out
        for row in table.itertuples()
    ]
    used = table[searching].groupby("optimizer", sort=False)["evaluations"].min()
    plain = used.drop(table.loc[table["unequal_cost"], "optimizer"], errors="ignore")
    allowed = budget if isinstance(budget, int) else plain.max()
    for name, trials in plain[plain < 0.9 * allowed].items():
        yield f"{name} ended early, after {trials:,.0f} of {allowed:,.0f} trials on average."


def _with_and(names: Iterable[str]) -> str:
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last
