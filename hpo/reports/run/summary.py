"""A run's finding in plain words, from the facts of result.json alone."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from hpo.assessment.quoted import HEADINGS
from hpo.core.words import format_count
from hpo.reports.tables import cell
from hpo.validation.metrics import USUAL

Facts = Mapping[str, Any]


def headline(facts: Facts) -> str:
    """The one line to read if nothing else is."""
    if "validation" not in facts:
        return f"Best value: {facts['best_value']:.6g}"
    label, doubt = facts["metric_label"], "".join(f". {line[:-1]}" for line in _verdict(facts))
    if test := facts["test"]:
        details = ", ".join(
            filter(None, [_interval(test.get("interval")), format_count(test["rows"], "row")])
        )
        return f"Test {label}: {_number(test['score'])} ({details}){doubt}"
    if nested := facts.get("nested"):
        return f"Nested {label}: {_number(nested['score'])}{doubt}"
    return f"No test score. Validation {label}: {_number(facts['validation']['score'])}{doubt}"


def side_by_side(facts: Facts) -> pd.DataFrame:
    """The four scores that papers quote, on the training rows and on the test rows."""
    return pd.DataFrame(
        {"scored on": {"train": "training"}.get(split, split)}
        | {HEADINGS.get(key, key): score for key, score in scores.items()}
        for split, scores in facts.get("scores", {}).items()
    )


def summary_lines(facts: Facts) -> list[str]:
    """What the command line prints and the report opens with. The lines are plain text."""
    lines = [f"Best parameters: {_parameters(facts)}."]
    if "validation" not in facts:
        metric = f" (validation {facts['metric']})" if "metric" in facts else ""
        return [*lines, f"Best value: {facts['best_value']:.6g}{metric}.", *_search(facts)]
    parts = (_validation, _test, _verdict, _seasonal, _columns, _leaders, _pruning, _search, _saved)
    return lines + [line for part in parts for line in part(facts)]


def score_table(facts: Facts) -> pd.DataFrame:
    """A row for each model that was scored on the test rows. Empty without test rows."""
    test = facts.get("test")
    if not test:
        return pd.DataFrame()
    scored = {
        "tuned": test,
        "tuned, without twins": test.get("without_twins"),
        "untuned": test.get("untuned"),
    }
    constant = "majority class" if facts["classes"] else "training mean"
    scored |= test.get("naive") or {constant: test.get("baseline")}
    shown = {"score": facts["metric_label"]}
    shown |= {k: m.label for k, m in USUAL.items() if k in test and m.label != shown["score"]}
    return pd.DataFrame(
        {"model": name, "rows": scores["rows"]} | {label: scores[k] for k, label in shown.items()}
        for name, scores in scored.items()
        if scores
    )


def _number(value: Any) -> str:
    return cell(value) or "undefined"


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.0995 or not share else f"{share:.1%}"


def _assigned(params: Facts) -> str:
    return ", ".join(
        f"{name} = {f'{value:.6g}' if isinstance(value, float) else value}"
        for name, value in params.items()
    )


def _selects(facts: Facts) -> bool:
    return bool(facts.get("options", {}).get("select_features"))


def _masks(facts: Facts) -> list[str]:
    return [name for name, dimension in facts["space"].items() if dimension["type"] == "Mask"]


def _parameters(facts: Facts) -> str:
    hidden = _masks(facts) if _selects(facts) else []
    return _assigned({k: v for k, v in facts["best_params"].items() if k not in hidden}) or "none"


def _constant(facts: Facts) -> str:
    if facts.get("forecast"):
        return "persistence (the last known value)"
    if facts["classes"]:
        return "always naming the majority class"
    return "always predicting the training mean"


def _validation(facts: Facts) -> Iterator[str]:
    validation, label = facts["validation"], facts["metric_label"]
    searched = any(dimension["type"] != "Fixed" for dimension in facts["space"].values())
    folds, rows = validation["folds"], f"{facts['training_rows']:,} training rows"
    scored = f"{format_count(folds, 'fold')} of {rows}"
    if folds < (among := validation.get("of_folds", folds)):
        scored = f"{validation['scored_rows']:,} of {rows}: {folds} of {among} folds"
        scored += f", by a model of {validation['fitted_rows']:,}"
    caution = " This is optimistic, since the parameters were tuned on it." * searched
    yield f"Validation {label}: {_number(validation['score'])} ({scored}).{caution}"
    if shared := validation["shared_by_folds"]:
        yield f"The folds share their {' and '.join(shared)}, found without targets or test rows."
    if nested := facts.get("nested"):
        yield (
            f"Nested {label}: {_number(nested['score'])} (standard deviation "
            f"{_number(nested['std'])} over {len(nested['values'])} outer folds). "
            "This estimates the whole tuning procedure on rows that it did not see."
        )


def _interval(ends: Any) -> str:
    return f"95% interval {cell(ends[0])} to {cell(ends[1])}" if ends and None not in ends else ""


def _test(facts: Facts) -> Iterator[str]:
    test, label = facts["test"], facts["metric_label"]
    if not test:
        yield "No test score: no rows were set aside for a test."
        return
    details = [_interval(test.get("interval")), format_count(test["rows"], "row")]
    also = ["accuracy"] if facts["classes"] else ["rmse", "r2"]
    others = "".join(
        f"; {USUAL[k].label} {_number(test[k])}" for k in also if USUAL[k].label != label
    )
    yield f"Test {label}: {_number(test['score'])} ({', '.join(filter(None, details))}){others}."
    for name, own in test.get("targets", {}).items():
        each = ", ".join(f"{USUAL[key].label} {_number(score)}" for key, score in own.items())
        yield f"Test of {name!r}: {each}."
    peers = {"the untuned model": test.get("untuned"), _constant(facts): test.get("baseline")}
    peers |= {k: v for k, v in test.get("naive", {}).items() if k != "persistence"}
    if beside := [f"{name} gets {_number(s['score'])}" for name, s in peers.items() if s]:
        beside[-1] = "and " * (len(beside) > 1) + beside[-1]
        yield f"On the same rows, {', '.join(beside)}."
    if twins := test.get("twins"):
        rest = test.get("without_twins")
        yield f"Test rows with an exact twin among the training rows: {twins:,}. " + (
            f"Test {label} is {_number(test['score'])} with them and "
            f"{_number(rest['score'])} without."
            if rest
            else "No others are left, so the test score says nothing about new rows."
        )
    if unknown := test.get("unknown_labels"):
        yield f"Test rows with a label that training never saw: {unknown:,}. They count as errors."
    if test.get("coverage_90") is not None:
        yield f"The 90% prediction intervals hold {test['coverage_90']:.1%} of the test targets."


def _verdict(facts: Facts) -> Iterator[str]:
    test = facts["test"] or {}
    baseline = test.get("baseline")
    if baseline and None not in (test["value"], baseline["value"]):
        where, own, floor = "On the test rows", test["value"], baseline["value"]
    else:
        where, own = "In validation", facts["best_value"]
        floor = facts["validation"]["baseline_value"]
    if floor is not None and own >= floor - 1e-9 * abs(floor):
        yield f"{where}, the model is no better than {_constant(facts)}."
    elif baseline and baseline["score"] is not None and _interval(test["interval"]):
        low, high = test["interval"]
        if low <= baseline["score"] <= high:
            yield f"The test rows do not show that the model is better than {_constant(facts)}."


def _seasonal(facts: Facts) -> Iterator[str]:
    test = facts["test"] or {}
    for name, naive in test.get("naive", {}).items():
        if name != "persistence" and naive["value"] <= test["value"]:
            yield f"On the test rows, the model is no better than {name}."


def _columns(facts: Facts) -> Iterator[str]:
    if _selects(facts):
        kept, among = facts["features"], facts.get("columns") or facts["space"]["features"]["size"]
        more = f" and {len(kept) - 40:,} more (see result.json)" if len(kept) > 40 else ""
        yield f"Kept {len(kept):,} of {format_count(among, 'column')}: {', '.join(kept[:40])}{more}."


def _leaders(facts: Facts) -> Iterator[str]:
    shares = list(facts.get("importances", {}).items())
    top = [(name, share) for name, share in shares[:5] if share > shares[0][1] / 50]
    if top and len(shares) > 1:
        named = ", ".join(f"{name} ({percent(share)})" for name, share in top)
        yield f"The model relies most on {named}."


def _pruning(facts: Facts) -> Iterator[str]:
    if not (pruning := facts.get("pruning")):
        return
    before, after = pruning["before"], pruning["after"]
    if "keep" not in pruning["params"]:
        yield "Pruning kept every row: each smaller model lost more than the tolerance."
        return
    changes = "; ".join(
        f"{part} {facts['metric_label']} {_number(before[part])} before, "
        f"{_number(after[part])} after"
        for part in ("validation", "test")
        if part in before
    )
    yield (
        f"Pruning kept {after['centres']:,} of {format_count(before['centres'], 'row')}, with C = "
        f"{pruning['params']['C']:.6g}: {changes}. The result is the pruned model."
    )


def _search(facts: Facts) -> Iterator[str]:
    trials = format_count(facts["evaluations"], "trial")
    yield f"Search: {trials} by {facts['optimizer']} in {facts['seconds']:,.2f} s."
    for name, end in facts["edges"].items():
        bound = facts["space"][name]["low" if end == "lower" else "high"]
        yield (
            f"The best {name} is on the {end} edge of the range that you gave ({bound:g}). "
            "A wider range may do better."
        )
    if facts["failed"]:
        yield f"{facts['failed']:,} of {trials} failed. The trials' error column gives the reasons."
    if facts["status"] == "interrupted":
        yield "The search was interrupted: this is the best so far."
    elif facts["status"] == "timed out":
        yield "The search ran out of time: this is the best so far."
    elif facts["status"] == "stopped":
        yield "A callback stopped the search: this is the best so far."


def _saved(facts: Facts) -> Iterator[str]:
    if facts["fitted_rows"] > facts["training_rows"]:
        yield (
            f"The test score is that of the model fitted on the {facts['training_rows']:,} "
            f"training rows. The {'saved' if facts['model_file'] else 'final'} model was then "
            f"refitted on all {facts['fitted_rows']:,} rows, and has no test score of its own."
        )
    if not facts["model_file"]:
        yield (
            "model.hpo is not written for a scikit-learn estimator. "
            "In Python, result.model holds the fitted model."
        )
