"""New labelled rows for a tuned model, whose parameters and preprocessing stay as they are."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hpo.core.errors import InputError
from hpo.core.rows import Rows, predict_codes
from hpo.core.words import format_count, format_list
from hpo.data.formats.raw import ReadOptions
from hpo.data.gap_codes import without_codes
from hpo.data.labels import NO_LABEL
from hpo.data.reading.sources import read_new
from hpo.data.schema import Schema, find_names, has_names
from hpo.model.model import Model
from hpo.model.predicting import other_units
from hpo.model.revalidating import revalidated

CHANCE = 0.01  # how rarely unchanged data may be taken for changed
WORSE = 1.25  # the validation score was tuned on, so new rows miss a little more often anyway
LEVEL = 0.9  # regression: a miss is a target outside this interval


def check_updatable(model: Model) -> None:
    model.refuse_forecast("update")
    if model.growth is not None:
        return
    again = "Tune again on the old rows and the new"
    if "keep" in model.params:
        raise InputError(f"A pruned model has dropped rows. {again}, without --prune.")
    if model.seen is None:
        raise InputError(f"A model file of release 0.1.0 lacks its rows' targets. {again}.")
    if hasattr(model.predictor, "centres"):
        raise InputError(f"A fixed-size model keeps no rows. {again}, with --solver cells.")
    raise InputError(f"A {model.kind} model cannot be updated. {again}, with the default model.")


def labelled_rows(model: Model, matrix: np.ndarray, y: Any, weights: Any = None) -> Rows:
    """Encoded rows with their targets coded and checked."""
    y = _targets(model, y, len(matrix))
    if len(y) != len(matrix) or not len(y):
        raise InputError(f"X has {len(matrix):,} rows and y {len(y):,}. Give each row a target.")
    if weights is not None:
        weights = np.asarray(weights, float)
        if weights.shape != (len(y),) or not (np.isfinite(weights) & (weights >= 0)).all():
            raise InputError("Give each row one sample weight, of zero or more.")
    width = 1 if model.classes is not None else model.growth.y.shape[1]
    if y.size != width * len(y):
        raise InputError(f"y has shape {y.shape}. Give each row {width} target(s), as in training.")
    names = model.layout.get("targets") or [model.layout.get("target_name")] * width
    gaps = [model.layout.get("missing", {}).get(name, []) for name in names]
    if model.classes is None:
        try:
            y = np.where(pd.isna(y), np.nan, y).astype(float).reshape(len(y), width)
        except (TypeError, ValueError):
            raise InputError("The model is a regression. Give its targets as numbers.") from None
        y = np.column_stack(list(map(without_codes, y.T, gaps)))
        _check_known(~np.isfinite(y).all(axis=1))
        return Rows(matrix, y, 0, weights)
    codes = model.class_codes(y := y.ravel())
    _check_known((codes == NO_LABEL) | pd.Series(y).isin(gaps[0]).to_numpy())
    if (codes < 0).any():
        raise InputError(
            f"The model has no class {format_list(sorted(set(map(str, y[codes < 0]))))}; it knows "
            f"{format_list(model.classes.tolist())}. Correct the label, or tune again on the old rows "
            "and the new, so that the class gets its probabilities."
        )
    return Rows(matrix, codes, len(model.classes), weights)


def _targets(model: Model, y: Any, rows: int) -> np.ndarray:
    """Several targets go by their names where they have some. One row's may come flat."""
    if isinstance(y, Mapping):
        y = pd.DataFrame({name: np.atleast_1d(own) for name, own in y.items()})
    names = tuple(model.layout.get("targets", ()))
    if names and rows == 1 and isinstance(y, pd.Series):
        y = y.to_frame().T
    if names and isinstance(y, pd.DataFrame) and has_names(y):
        y = y.iloc[:, find_names(names, list(map(str, y.columns)))]
    y = np.atleast_1d(np.asarray(y))
    return y[None] if rows == 1 and y.shape == model.growth.y.shape[1:] else y


def read_labelled(
    model: Model, source: str, options: ReadOptions
) -> tuple[Rows, np.ndarray, list[str]]:
    """The rows of a file that have a target, those targets as written, and notes for the user."""
    matrices, targets, notes, unseen = list[np.ndarray](), [], list[str](), Counter[str]()
    for block in read_new(source, model.encoder, model.layout, options):
        if block.y is None:
            raise InputError(f"{source} has no target to learn. Add the column {model.target!r}.")
        if isinstance(model.encoder, Schema) and not matrices:
            notes += other_units(model, block.X[:1000])
        matrices.append(model.encoded(block.X))
        targets.append(block.y)
        notes += block.notes
        unseen.update(model.encoder.unseen(block.X) if isinstance(model.encoder, Schema) else {})
    matrix, y = np.concatenate(matrices), np.concatenate(targets)
    known = ~pd.isna(y).reshape(len(y), -1).any(axis=1)
    if not known.any():
        raise InputError(f"No row of {source} has a target. Fill in {model.target!r}.")
    if not known.all():
        notes.append(f"Left out {format_count(int((~known).sum()), 'row')} without a target.")
    notes += [
        f"Column {name!r} has a new category in {format_count(count, 'row')}. The model learns them as "
        "of no category; tune again to give it one."
        for name, count in unseen.items()
    ]
    if model.seen and (found := model.seen.among(matrix[known])[0]):
        notes.append(
            f"The model was trained on at least {found:,} of these rows, or on rows equal to them. "
            "They are no test of it, and are learned again."
        )
    return labelled_rows(model, matrix[known], y[known]), y[known], notes


def _check_known(gaps: np.ndarray) -> None:
    if gaps.any():
        raise InputError(f"Row {gaps.argmax() + 1} has no target. Fill it in, or leave it out.")


def updated(model: Model, rows: Rows, window: int | None = None) -> Model:
    model.encoded_scores(rows.X)  # refuses a number that is too large
    new = replace(rows, X=model.transform(rows.X))
    predictor, growth = model.growth.added(model.on("cpu").predictor, new, window)
    seen = model.seen and model.seen.joined(rows.X)
    return revalidated(replace(model, predictor=predictor, growth=growth, seen=seen))


def changes(old: Model, new: Model) -> list[str]:
    """What an update did beside learning and forgetting rows."""
    notes = []
    if new.classes is not None and len(lost := np.setdiff1d(old.growth.y, new.growth.y)):
        notes.append(
            f"The window holds no row of {format_list(new.classes[lost].tolist())}, so the model no "
            "longer knows that class. A longer window keeps it."
        )
    if not new.growth.changed:
        what = "intervals" if new.classes is None else "probabilities"
        notes.append(f"Half of the rows have changed, so the {what} were validated anew.")
    return notes


def drift(model: Model, rows: Rows) -> str:
    """Whether the model misses these rows more often than in validation, by Fisher's test."""
    from scipy.stats import hypergeom

    scores = model.encoded_scores(rows.X)
    if model.abs_residuals is not None:
        margin, what = (
            np.quantile(model.abs_residuals, LEVEL, axis=0),
            f"outside the {LEVEL:.0%} interval",
        )
        counts = (model.abs_residuals > margin).sum(axis=0)
        before, validated = int(counts.max()), len(model.abs_residuals)
        missed = int((np.abs(rows.y - scores) > margin).sum(axis=0).max())
    else:
        assert model.errors is not None
        (before, validated), what = model.errors.tolist(), "wrong"
        missed = int((predict_codes(scores.T) != rows.y).sum())
    now, then = missed / len(rows), before / validated
    chance = hypergeom.sf(missed - 1, validated + len(rows), before + missed, len(rows))
    found = f"{now:.1%} of the new rows were {what}, and {then:.1%} in validation"
    if chance < CHANCE and now > WORSE * then:
        return f"{found}. That is more than chance: the data has changed, so tune again."
    return f"{found}. That gives no reason to tune again."
