"""A run's finding in plain words, from the facts of result.json alone."""

from collections.abc import Iterator, Mapping
from typing import cast

import pandas as pd

from hpo.assessment.quoted import HEADINGS
from hpo.core.options.interface import spell_option
from hpo.core.words import format_count, format_list
from hpo.data.levels import name_level
from hpo.reports.tables import format_cell
from hpo.results.facts import Facts, HeldOutScores, TestFacts
from hpo.validation.metrics import USUAL_METRICS

# These keep a line of the summary readable. result.json has the full lists.
MAX_KEPT_COLUMNS = 40
MAX_LEADING_COLUMNS = 5
MAX_LEAD_RATIO = 50  # A column is not named if the leader's share is this many times its own.

TIE_TOLERANCE = 1e-9  # A smaller relative gain over the baseline is only rounding.
SIGNIFICANCE = 0.05  # A model is shown to be better if the paired test has a lower p-value.


def format_headline(facts: Facts) -> str:
    """Return the one line to read if nothing else is read."""
    if "validation" not in facts:
        return f"Best value: {facts['best_value']:.6g}"
    label = facts["metric_label"]
    if test := facts["test"]:
        score = _format_test_score(test, label)
    elif nested := facts.get("nested"):
        score = f"Nested {label}: {_format_score(nested['score'])}"
    else:
        score = f"No test score. Validation {label}: {_format_score(facts['validation']['score'])}"
    doubts = [line.removesuffix(".") for line in _compare_with_baseline(facts)]
    if levels := facts.get("new_levels"):
        level = name_level(levels["column"], levels["stems"])
        doubts.append(f"Validation {label} for a new {level}: {_format_score(levels['score'])}")
    return ". ".join([score, *doubts])


def format_summary(facts: Facts) -> list[str]:
    """Return the lines of plain text that the command line prints and the report opens with."""
    parameters = f"Best parameters: {_format_parameters(facts)}."
    if "validation" not in facts:
        metric = f" (validation {facts['metric']})" if "metric" in facts else ""
        best_value = f"Best value: {facts['best_value']:.6g}{metric}."
        return [parameters, best_value, *_describe_search(facts)]
    return [
        *_describe_guessed_target(facts),
        parameters,
        *_describe_validation(facts),
        *_describe_test(facts),
        *_describe_intervals(facts),
        *_describe_new_levels(facts),
        *_compare_with_baseline(facts),
        *_describe_target_form(facts),
        *_describe_dates(facts),
        *_describe_costs(facts),
        *_describe_decision(facts),
        *_describe_selection(facts),
        *_describe_importances(facts),
        *_describe_pruning(facts),
        *_describe_search(facts),
        *_describe_saved_model(facts),
    ]


def tabulate_train_and_test(facts: Facts) -> pd.DataFrame:
    """Return the four scores that papers quote, on the training rows and on the test rows."""
    return pd.DataFrame(
        {"scored on": "training" if split == "train" else split}
        | {HEADINGS.get(key, key): score for key, score in scores.items()}
        for split, scores in facts.get("scores", {}).items()
    )


def tabulate_test_scores(facts: Facts) -> pd.DataFrame:
    """Return a row for each model that was scored on the test rows. It is empty without those."""
    test = facts.get("test")
    if not test:
        return pd.DataFrame()
    models: dict[str, HeldOutScores | None] = {
        "tuned": test,
        "tuned, without twins": test.get("without_twins"),
        "untuned": test.get("untuned"),
    }
    if test.get("naive"):
        models.update(test["naive"])
    elif facts.get("costs"):
        models["best constant rule"] = test.get("baseline")
    else:
        models["majority class" if facts["classes"] else "training mean"] = test.get("baseline")
    labels = {"score": facts["metric_label"]}
    for key, metric in USUAL_METRICS.items():
        if key in test and metric.label != facts["metric_label"]:
            labels[key] = metric.label
    return pd.DataFrame(
        {"model": name, "rows": scores["rows"]}
        | {label: _get_score(scores, key) for key, label in labels.items()}
        for name, scores in models.items()
        if scores
    )


def format_percent(share: float) -> str:
    """Format a share in whole percent, or with one decimal if it would round to less than 10%."""
    return f"{share:.0%}" if share >= 0.0995 or not share else f"{share:.1%}"


def _get_score(scores: HeldOutScores, key: str) -> float | None:
    """Look up a score by a metric's key, which a TypedDict allows only for literal keys."""
    return cast(Mapping[str, float | None], scores)[key]


def _format_score(score: float | None) -> str:
    return format_cell(score) or "undefined"


def _get_interval(test: TestFacts) -> tuple[float, float] | None:
    """Return the ends of the test score's 95% interval, or None if either is undefined."""
    low, high = test.get("interval") or (None, None)
    return None if low is None or high is None else (low, high)


def _format_test_score(test: TestFacts, label: str) -> str:
    details = format_count(test["rows"], "row")
    if interval := _get_interval(test):
        details = (
            f"95% interval {format_cell(interval[0])} to {format_cell(interval[1])}, {details}"
        )
    return f"Test {label}: {_format_score(test['score'])} ({details})"


def _selects_features(facts: Facts) -> bool:
    return bool(facts.get("options", {}).get("select_features"))


def _format_parameters(facts: Facts) -> str:
    """List the best parameters. A mask of columns is left out, since another line names them."""
    masks = set()
    if _selects_features(facts):
        masks = {name for name, dimension in facts["space"].items() if dimension["type"] == "Mask"}
    assignments = [
        f"{name} = {value:.6g}" if isinstance(value, float) else f"{name} = {value}"
        for name, value in facts["best_params"].items()
        if name not in masks
    ]
    return ", ".join(assignments) or "none"


def _name_baseline(facts: Facts) -> str:
    if facts.get("forecast"):
        return "persistence (the last known value)"
    if facts.get("costs"):
        return "the best constant rule"
    if facts["classes"]:
        return "always naming the majority class"
    return "always predicting the training mean"


def _describe_guessed_target(facts: Facts) -> Iterator[str]:
    if facts.get("target_guessed"):
        yield f"The target {facts['target']!r} is a guess; {spell_option('target')} names another."


def _describe_new_levels(facts: Facts) -> Iterator[str]:
    levels = facts.get("new_levels")
    if not levels:
        return
    known = _format_score(facts["validation"]["score"])
    yield (
        f"Validation {facts['metric_label']} is {known} for a known "
        f"{name_level(levels['column'], levels['stems'])}, and {_format_score(levels['score'])} "
        f"for a new one. To tune and test for new ones, use {spell_option('groups')}."
    )


def _describe_validation(facts: Facts) -> Iterator[str]:
    validation = facts["validation"]
    label = facts["metric_label"]
    n_folds = validation["folds"]
    n_all_folds = validation.get("of_folds", n_folds)
    rows = f"{facts['training_rows']:,} training rows"
    if n_folds < n_all_folds:
        scope = (
            f"{validation['scored_rows']:,} of {rows}: {n_folds} of {n_all_folds} folds, "
            f"by a model of {validation['fitted_rows']:,}"
        )
    else:
        scope = f"{format_count(n_folds, 'fold')} of {rows}"
    line = f"Validation {label}: {_format_score(validation['score'])} ({scope})."
    if any(dimension["type"] != "Fixed" for dimension in facts["space"].values()):
        line += " This is optimistic, since the parameters were tuned on it."
    yield line
    if shared := validation["shared_by_folds"]:
        yield f"The folds share their {' and '.join(shared)}, found without targets or test rows."
    if nested := facts.get("nested"):
        yield (
            f"Nested {label}: {_format_score(nested['score'])} (standard deviation "
            f"{_format_score(nested['std'])} over {len(nested['values'])} outer folds). "
            "This estimates the whole tuning procedure on rows that it did not see."
        )


def _describe_test(facts: Facts) -> Iterator[str]:
    test = facts["test"]
    if not test:
        yield "No test score: no rows were set aside for a test."
        return
    label = facts["metric_label"]
    line = _format_test_score(test, label)
    usual_keys = ["accuracy"] if facts["classes"] else ["rmse", "r2"]
    for key in usual_keys:
        if USUAL_METRICS[key].label != label:
            line += f"; {USUAL_METRICS[key].label} {_format_score(_get_score(test, key))}"
    yield f"{line}."
    for name, scores in test.get("targets", {}).items():
        texts = [
            f"{USUAL_METRICS[key].label} {_format_score(score)}" for key, score in scores.items()
        ]
        yield f"Test of {name!r}: {', '.join(texts)}."
    yield from _describe_other_models(test, _name_baseline(facts))
    yield from _describe_duplicates(test, label)
    if n_unknown := test.get("unknown_labels"):
        yield (
            f"Test rows with a label that training never saw: {n_unknown:,}. They count as errors."
        )


def _describe_intervals(facts: Facts) -> Iterator[str]:
    if widths := facts.get("interval_widths_90"):
        listed = ", ".join(_format_score(width) for width in widths)
        by_target = ", by target" if len(widths) > 1 else ""
        yield f"Usual width of a 90% prediction interval{by_target}: {listed}."
    test = facts["test"]
    if test and test.get("coverage_90") is not None:
        yield f"The 90% prediction intervals hold {test['coverage_90']:.1%} of the test targets."


def _get_other_naive_forecasts(test: TestFacts) -> dict[str, HeldOutScores]:
    """Return the naive forecasts other than persistence, which is the baseline."""
    return {name: scores for name, scores in test.get("naive", {}).items() if name != "persistence"}


def _describe_other_models(test: TestFacts, baseline_name: str) -> Iterator[str]:
    models = {"the untuned model": test.get("untuned"), baseline_name: test.get("baseline")}
    models.update(_get_other_naive_forecasts(test))
    clauses = [
        f"{name} gets {_format_score(scores['score'])}" for name, scores in models.items() if scores
    ]
    if len(clauses) > 1:
        clauses[-1] = f"and {clauses[-1]}"
    if clauses:
        yield f"On the same rows, {', '.join(clauses)}."


def _describe_duplicates(test: TestFacts, label: str) -> Iterator[str]:
    n_duplicates = test.get("twins")
    if not n_duplicates:
        return
    if without_duplicates := test.get("without_twins"):
        consequence = (
            f"Test {label} is {_format_score(test['score'])} with them and "
            f"{_format_score(without_duplicates['score'])} without."
        )
    else:
        consequence = "No others are left, so the test score says nothing about new rows."
    yield f"Test rows with an exact twin among the training rows: {n_duplicates:,}. {consequence}"


def is_shown_better(test: TestFacts, baseline: HeldOutScores) -> bool:
    """Return whether the test rows show that the model beats this baseline by more than chance."""
    if (p_value := baseline.get("p_value")) is not None:
        return p_value < SIGNIFICANCE
    # A very rare class allows no paired test, and the results of earlier releases hold none.
    interval = _get_interval(test)
    if interval is None or baseline["score"] is None or _is_no_better(test, baseline):
        return False
    return not interval[0] <= baseline["score"] <= interval[1]


def _is_no_better(model: HeldOutScores, baseline: HeldOutScores) -> bool:
    if model["value"] is None or baseline["value"] is None:
        return False
    return model["value"] >= baseline["value"] - TIE_TOLERANCE * abs(baseline["value"])


def _doubt_test_gain(test: TestFacts, baseline: HeldOutScores, name: str) -> Iterator[str]:
    """Yield a warning if the model is no better than this baseline, or not clearly better."""
    if _is_no_better(test, baseline):
        yield f"On the test rows, the model is no better than {name}."
    elif not is_shown_better(test, baseline):
        yield f"The test rows do not show that the model is better than {name}."


def _compare_with_baseline(facts: Facts) -> Iterator[str]:
    """Yield the doubts about the model's gain on the test rows, or else in validation."""
    if facts.get("forecast"):
        yield from _compare_with_best_naive_forecast(facts)
        return
    test: TestFacts = facts["test"] or {}
    baseline = test.get("baseline")
    name = _name_baseline(facts)
    if baseline and test["value"] is not None and baseline["value"] is not None:
        yield from _doubt_test_gain(test, baseline, name)
    elif _is_no_better(
        {"value": facts["best_value"]}, {"value": facts["validation"]["baseline_value"]}
    ):
        yield f"In validation, the model is no better than {name}."


def _compare_with_best_naive_forecast(facts: Facts) -> Iterator[str]:
    """Yield whether the model beats the naive forecast that does best on the same rows."""
    test = facts["test"]
    validation = facts["validation"]
    losses: Mapping[str, float | None]
    if test and "naive" in test:
        losses = {name: scores["value"] for name, scores in test["naive"].items()}
    else:  # The results of earlier releases hold only persistence.
        losses = validation.get("naive_values") or {"persistence": validation["baseline_value"]}
    defined = {name: loss for name, loss in losses.items() if loss is not None}
    if not defined:
        return
    best = min(defined, key=defined.__getitem__)
    name = f"the best naive forecast, {best}"
    if test and "naive" in test:
        doubts = list(_doubt_test_gain(test, test["naive"][best], name))
        yield from doubts or [f"The model beats {name} ({_format_score(defined[best])})."]
    elif _is_no_better({"value": facts["best_value"]}, {"value": defined[best]}):
        yield f"In validation, the model is no better than {name}."
    else:
        yield f"In validation, the model is ahead of {name} ({_format_score(defined[best])})."


def _describe_target_form(facts: Facts) -> Iterator[str]:
    if "target_transform" in facts:
        is_forced = facts["options"]["target_transform"] == "log"
        reason = "as asked" if is_forced else "which validated better than the target itself"
        yield (
            f"The model is fitted to the logarithm of the target, {reason}. "
            "Predictions and scores are in the target's own units."
        )
    design = facts.get("forecast") or {}
    if design.get("level"):
        yield "The model predicts the series' level, which validated better than its change."
    if design.get("rests_at_zero"):
        yield "The series rests at 0, so forecasts and their bounds stop there."


def _describe_costs(facts: Facts) -> Iterator[str]:
    """Yield the cost of a row beside that of the best constant rule, if the user gave costs."""
    if not facts.get("costs"):
        return
    validation = facts["validation"]
    test = facts["test"]
    if test and "baseline" in test:
        where, cost, constant_cost = "on the test rows", test["cost"], test["baseline"]["cost"]
    else:
        where, cost = "in validation", validation["cost"]
        constant_cost = validation["baseline_cost"]
    yield (
        f"At the class weights, the cost per row {where} is {_format_score(cost)}. The best "
        f"constant rule, always {validation['baseline_class']!r}, costs "
        f"{_format_score(constant_cost)}."
    )


def _describe_decision(facts: Facts) -> Iterator[str]:
    """Yield the rule that picks the class, unless that is simply the most probable one."""
    weights = facts.get("decision_weights")
    classes = facts["classes"]
    if not weights or not classes or min(weights) == max(weights):
        return
    if len(weights) > 2:
        yield "The model predicts the class with the largest probability times class weight."
        return
    heavier = weights.index(max(weights))
    yield (
        f"The model predicts {classes[heavier]!r} wherever its probability is above "
        f"{min(weights) / sum(weights):.3g}."
    )


def _describe_dates(facts: Facts) -> Iterator[str]:
    words = {"time": "time itself", "year": "season", "week": "weekday", "day": "hour"}
    unused = []
    for name, parts in facts.get("date_parts", {}).items():
        if name not in facts["features"]:
            unused.append(name)
        elif parts:
            *others, last = (f"the {words[part]}" for part in parts)
            used = f"{', '.join(others)} and {last}" if others else last
            yield f"Of the dates in {name!r}, the model uses {used}."
    if unused:
        yield f"The dates in {format_list(unused)} did not help, so new rows do not need them."


def _describe_selection(facts: Facts) -> Iterator[str]:
    if not _selects_features(facts):
        return
    kept = facts["features"]
    n_columns = facts.get("columns") or facts["space"]["features"]["size"]
    names = ", ".join(kept[:MAX_KEPT_COLUMNS])
    if len(kept) > MAX_KEPT_COLUMNS:
        names += f" and {len(kept) - MAX_KEPT_COLUMNS:,} more (see result.json)"
    yield f"Kept {len(kept):,} of {format_count(n_columns, 'column')}: {names}."


def _describe_importances(facts: Facts) -> Iterator[str]:
    shares = list(facts.get("importances", {}).items())
    if len(shares) < 2:
        return
    _, largest_share = shares[0]
    leaders = [
        f"{name} ({format_percent(share)})"
        for name, share in shares[:MAX_LEADING_COLUMNS]
        if share > largest_share / MAX_LEAD_RATIO
    ]
    if leaders:
        yield f"The model relies most on {', '.join(leaders)}."


def _describe_pruning(facts: Facts) -> Iterator[str]:
    pruning = facts.get("pruning")
    if not pruning:
        return
    if "keep" not in pruning["params"]:
        yield "Pruning kept every row: each smaller model lost more than the tolerance."
        return
    before = pruning["before"]
    after = pruning["after"]
    scores = {"validation": (before["validation"], after["validation"])}
    if "test" in before:
        scores["test"] = (before["test"], after["test"])
    changes = "; ".join(
        f"{split} {facts['metric_label']} {_format_score(old)} before, {_format_score(new)} after"
        for split, (old, new) in scores.items()
    )
    yield (
        f"Pruning kept {after['centres']:,} of {format_count(before['centres'], 'row')}, with C = "
        f"{pruning['params']['C']:.6g}: {changes}. The result is the pruned model."
    )


def _describe_search(facts: Facts) -> Iterator[str]:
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


def _describe_saved_model(facts: Facts) -> Iterator[str]:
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
