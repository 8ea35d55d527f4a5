"""A comparison's tables as people read them: even digits, mean ± deviation, the best in bold."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from hpo.assessment.quoted import HEADINGS, LOWER_IS_BETTER
from hpo.reports.tables import Best, cell
from hpo.results.comparison import Comparison
from hpo.search.space import Choice, Fixed, Mask, Space, Uniform

Form = Callable[[float], str]
_PLAIN_WORDS = {
    "selection smooth": "trials ranked by a smooth loss",
    "solve_c": "C solved inside each trial",
    "multiclass ovo": "a model for each pair of classes",
}


def keys(comparison: Comparison) -> int:
    """How many columns name a row."""
    return 1 + (len(comparison.contexts) > 1)


def on_data(comparison: Comparison) -> bool:
    return any(context.held_out for context in comparison.contexts.values())


def _stacked(comparison: Comparison, parts: dict[str, dict[str, Any]]) -> pd.DataFrame:
    """The columns of each data set, one below the other, behind its name if there are several."""
    lead = "data set" if on_data(comparison) else "function"
    frames = [
        pd.DataFrame({lead: name, **{k: list(v) for k, v in columns.items()}}, dtype=object)
        for name, columns in parts.items()
    ]
    shown = pd.concat(frames, ignore_index=True).fillna("") if frames else pd.DataFrame({lead: []})
    return shown if len(comparison.contexts) > 1 else shown.drop(columns=lead)


def _form(values: pd.Series) -> Form:
    """One number of decimals for all, which gives the largest four digits; or else exponents."""
    size = values.astype(float).abs().max()
    if size and not 1e-3 <= size < 1e6:
        return _exponent
    decimals = min(max(3 - math.floor(math.log10(size or 1)), 0), 4 if size >= 0.01 else 6)
    return lambda value: "" if pd.isna(value) else f"{value:z.{decimals}f}"


def _exponent(value: float) -> str:
    return "" if pd.isna(value) else f"{value:z.2e}"


def _marked(
    means: pd.Series, form: Form, complete: pd.Series, stds: Any = None, lower: bool = True
) -> list[Any]:
    """The best of those whose runs are `complete`, and whatever reads the same, unless all do."""
    texts = list(map(form, means))
    spreads = [""] * len(texts) if stds is None else list(map(form, stds))
    whole = [f"{a} ± {b}" if a and b else a for a, b in zip(texts, spreads, strict=True)]
    best = form(means[complete].min() if lower else means[complete].max())
    marks = [bool(best) and done and t == best for t, done in zip(texts, complete, strict=True)]
    return [Best(w) if mark and not all(marks) else w for w, mark in zip(whole, marks, strict=True)]


def _p(value: float) -> str:
    return cell(value) and format(value, ".3f" if value >= 0.001 else ".1e")


def results(comparison: Comparison) -> pd.DataFrame:
    """The main table, in the order of the entrants. A * marks trials of unequal cost."""
    parts = {}
    for name, own in comparison.table.groupby("dataset", sort=False):
        columns = {"optimizer": own["optimizer"] + np.where(own["unequal_cost"], " *", "")}
        done = own["rank"].notna()
        if comparison.contexts[name].held_out:
            form = _form(pd.concat([own["test_mean"], own["validation_mean"]]))
            columns["held-out"] = _marked(own["test_mean"], form, done, own["test_std"])
            columns["validation"] = _marked(
                own["validation_mean"], form, done, own["validation_std"]
            )
            columns["gap"] = map(form, own["gap"])
            columns["seconds"] = [cell(s) and f"{s:.2f}" for s in own["seconds"]]
        else:
            columns |= {
                key: _marked(own[key], _exponent, done) for key in ("best", "worst", "median")
            }
            columns["mean"] = _marked(
                own["validation_mean"], _exponent, done, own["validation_std"]
            )
        parts[name] = columns
    return _stacked(comparison, parts)


def effort(comparison: Comparison) -> pd.DataFrame:
    parts = {
        name: {
            "optimizer": own["optimizer"],
            "rank": [cell(rank) and f"{rank:g}" for rank in own["rank"]],
            "seconds": map(_form(own["seconds"]), own["seconds"]),
            "trials to best": [cell(n) and f"{n:.0f}" for n in own["trials_to_best"]],
            "runs that got there": [f"{r.reached} of {r.runs}" for r in own.itertuples()],
        }
        for name, own in comparison.table.groupby("dataset", sort=False)
    }
    return _stacked(comparison, parts)


def scores(comparison: Comparison, part: str) -> pd.DataFrame:
    """Of the "test" or the "train" rows. Shares of rows are in percent."""
    parts = {}
    for name, own in comparison.scores.groupby("dataset", sort=False):
        if part == "train":
            own = own[~own["optimizer"].isin(list(comparison.contexts[name].naive))]
        columns = {"optimizer": own["optimizer"]}
        for key, heading in HEADINGS.items():
            means, stds = own.get(f"{part}_{key}_mean"), own.get(f"{part}_{key}_std")
            if means is None or means.isna().all():
                continue
            if key in (*LOWER_IS_BETTER, "r2"):
                columns[heading] = _marked(
                    means, _form(means), means.notna(), stds, key in LOWER_IS_BETTER
                )
            else:
                form = _form(pd.Series([99.0]))
                columns[f"{heading} (%)"] = _marked(
                    100 * means, form, means.notna(), 100 * stds, lower=False
                )
        parts[name] = columns
    return _stacked(comparison, parts)


def signs(comparison: Comparison) -> pd.DataFrame:
    """The corrected p-value and sign of each rival, and its +/=/− count. Rivals are the columns."""
    every = comparison.signs
    rivals = list(dict.fromkeys(every["rival"]))
    texts = {
        (row.dataset, row.rival): row.sign and f"{_p(row.p_holm)} {row.sign.replace('-', '−')}"
        for row in every.itertuples()
    }
    rows = [[name, *(texts.get((name, r), "") for r in rivals)] for name in comparison.contexts]
    rows.append(["+/=/−", *(sign_count(comparison, rival) for rival in rivals)])
    return pd.DataFrame(rows, columns=[f"{comparison.reference} against", *rivals])


def sign_count(comparison: Comparison, rival: str) -> str:
    own = comparison.signs.loc[comparison.signs["rival"] == rival, "sign"]
    return "/".join(str((own == sign).sum()) for sign in "+=-")


def pairs(comparison: Comparison, dataset: str | None = None) -> pd.DataFrame:
    parts = {}
    for name, own in comparison.pairs.groupby("dataset", sort=False):
        if dataset in (None, name):
            sizes = pd.concat([own["difference"], own["low"], own["high"]])
            form = _form(sizes) if comparison.contexts[name].held_out else _exponent
            parts[name] = {
                "a": own["a"],
                "b": own["b"],
                "a − b": map(form, own["difference"]),
                "from": map(form, own["low"]),
                "to": map(form, own["high"]),
                "p (Holm)": map(_p, own["p_holm"]),
                "better": np.select([own["better"] == own[k] for k in "ab"], ["a", "b"], ""),
            }
    return _stacked(comparison, parts)


def searched(comparison: Comparison) -> pd.DataFrame:
    parts: dict[str, dict[str, list[str]]] = {}
    for row in comparison.facts.get("searched", ()):
        space = Space.from_json(row["space"])
        own = {
            "optimizer": row["optimizer"],
            "model": row["model"],
            "parameters": "; ".join(f"{name} {_range(d)}" for name, d in space.items()),
            "its own choices": settled(row),
        }
        for heading, text in own.items():
            parts.setdefault(row["dataset"], {}).setdefault(heading, []).append(text)
    shown = _stacked(comparison, parts)
    return shown.loc[:, (shown != "").any()]


def settled(row: dict[str, Any]) -> str:
    said = [k if v is True else f"{k} {cell(v)}" for k, v in row["settled"].items()]
    return "; ".join(_PLAIN_WORDS.get(text, text) for text in said)


def _range(dimension: Any) -> str:
    if isinstance(dimension, Uniform):
        return f"{dimension.low:.3g} to {dimension.high:.3g}"
    if isinstance(dimension, Choice):
        return " or ".join(map(str, dimension.options))
    if isinstance(dimension, Mask):
        return f"among {dimension.size}"
    assert isinstance(dimension, Fixed)
    value = dimension.value
    return f"= {value:.3g}" if isinstance(value, float) else f"= {value}"
