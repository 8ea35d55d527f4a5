"""What the rows themselves ask of validation: copies kept together, and time order."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from hpo.core.errors import InputError
from hpo.core.folds import Folds, Split
from hpo.core.words import format_count, format_list
from hpo.data.copies import FEWEST_ROWS, LEAST_SHARE, copy_groups
from hpo.data.dataset import Dataset, equal_images, forecast_hint, is_images
from hpo.data.diagnostics import giveaways, wild_cells
from hpo.data.labels import CLASSIFICATION
from hpo.data.schema import Schema
from hpo.validation.folds import hold_out, make_folds
from hpo.validation.metrics import metric_named
from hpo.validation.options import Options


def resolve_cv_structure(dataset: Dataset, options: Options) -> tuple[Dataset, Options]:
    """With the groups and the order that were left open. All rows decide once, for every part."""
    if dataset.last_observed is not None:
        options = _for_forecast(options)
    if not dataset.examined:
        dataset = _examined(dataset)
        dataset, ordered = _in_time(dataset, options)
        dataset = replace(dataset, examined=True, ordered=ordered)
    if options.ordered is None and dataset.ordered and _leaves_folds_open(options):
        options = replace(options, ordered=True)
    return dataset, options


def _for_forecast(options: Options) -> Options:
    if options.ordered is False or options.cv_repeats != 1:
        raise InputError("A forecast is validated once, in time order. Leave out what shuffles it.")
    name = options.metric or "rmse"
    if callable(name) or metric_named(name).name not in ("rmse", "mse", "mae"):
        raise InputError(
            "A forecast is tuned on the size of its errors: rmse, mse or mae. Choose one of them; "
            "MAPE and R² are reported all the same."
        )
    return options if options.ordered else replace(options, ordered=True)


def check_targets(dataset: Dataset, options: Options) -> None:
    """A wild target would decide a least-squares fit alone."""
    if (
        dataset.wild_target
        and "robust" in options.family.options()
        and not options.own.get("robust")
    ):
        raise InputError(
            f"{dataset.wild_target} It would spoil the whole fit. Correct or remove it, or "
            f"pass {dataset.option('--robust', 'robust=True')} to give it less weight."
        )


def folds_of(dataset: Dataset, options: Options, y: np.ndarray, cv: Any, seed: int) -> Folds:
    """`y` is coded. Groups that were only inferred never overrule or block the user's folds."""
    groups, ordered = dataset.groups, bool(options.ordered)
    if groups is not None and dataset.inferred_groups:
        if isinstance(cv, Integral):
            cv = int(cv) if ordered else min(int(cv), max(2, len(pd.unique(groups))))
        elif not isinstance(cv, str) and "Group" not in type(cv).__name__:
            groups = None
    how = dataset.task == CLASSIFICATION, seed
    if not (ordered and dataset.newest_first):
        folds = make_folds(
            cv, y, *how, groups, ordered, options.cv_repeats, dataset.inferred_groups
        )
        if not dataset.unknown:
            return folds
        trains = [_known(dataset, folds.train(i), test) for i, test in enumerate(folds.tests)]
        return Folds(len(y), list(folds.tests), trains)
    turned = np.arange(len(y))[::-1]
    if isinstance(cv, list | tuple):
        cv = [(turned[train], turned[test]) for train, test in cv]
    folds = make_folds(cv, y[::-1], *how, _turned(groups), True, options.cv_repeats)
    trains = [turned[folds.train(fold)] for fold in range(len(folds))]
    return Folds(len(y), [turned[test] for test in folds.tests], trains)


def split_of(dataset: Dataset, options: Options, share: float) -> Split:
    """Training and test rows, both in the table's own order."""
    y, groups, ordered = dataset.y, dataset.groups, bool(options.ordered)
    how = dataset.task == CLASSIFICATION, share, options.seed
    if not (ordered and dataset.newest_first):
        train, test = hold_out(y, *how, groups, ordered)
        return _known(dataset, train, test) if dataset.unknown else train, test
    train, test = hold_out(y[::-1], *how, _turned(groups), True)
    return len(y) - 1 - train[::-1], len(y) - 1 - test[::-1]


def _known(dataset: Dataset, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """The training rows whose targets are known when the first test row is forecast."""
    if not len(known := train[train < test.min() - dataset.unknown]):
        raise InputError("The horizon leaves no earlier rows to train on. Use fewer folds.")
    return known


def few_groups_notes(test: Dataset) -> list[str]:
    count = 0 if test.groups is None else len(pd.unique(test.groups))
    if not 0 < count < min(10, len(test)):
        return []
    doubt = f"an accuracy by up to {min(100, 98 / count**0.5):.0f} points"
    if test.task != CLASSIFICATION:
        doubt = f"an RMSE by about {139 / count**0.5:.0f}%"
    nested = test.option("repeat the command with --nested 5 --test-size 0", "pass nested=5")
    return [
        f"The test holds only {format_count(count, 'group')}. Where groups differ much, chance alone "
        f"can move {doubt}. For a score on every group, {nested}."
    ]


def resuming_advice(dataset: Dataset) -> str:
    """How to go on with a stored run that took these rows to be independent."""
    grouped = dataset.inferred_groups and dataset.groups is not None
    ways = [dataset.option("--no-groups", "groups=False")] * grouped
    ways += [dataset.option("--no-ordered", "ordered=False")] * dataset.ordered
    if not ways:
        return ""
    return f" If it took the rows to be independent, as hpo 0.1 did, add {' and '.join(ways)}."


def _turned(groups: np.ndarray | None) -> np.ndarray | None:
    return None if groups is None else groups[::-1]


def _leaves_folds_open(options: Options) -> bool:
    return (options.cv is None or isinstance(options.cv, Integral)) and options.cv_repeats == 1


def _examined(dataset: Dataset) -> Dataset:
    """With its copies as groups, and notes on its wild cells and leaks."""
    classify, copies = dataset.task == CLASSIFICATION, None
    wanted = dataset.groups is None and dataset.inferred_groups
    if is_images(dataset.X):
        ids = equal_images(dataset.X) if wanted else np.zeros(1, int)
        copies = ids if FEWEST_ROWS <= ids.max() + 1 <= (1 - LEAST_SHARE) * len(ids) else None
    else:
        schema = Schema.learn(dataset.X)
        matrix = schema.encode(dataset.X)
        dataset = dataset.noting(*_oddities(dataset, schema, matrix))
        if wanted:
            copies = copy_groups(matrix, dataset.y, classify)
    targets = dataset.levels.reshape(len(dataset), -1)
    for row, j in [] if classify else wild_cells(targets)[:1]:
        wild = f"In {dataset.place(row)}, the target {targets[row, j]:g} is far from all others."
        dataset = replace(dataset, wild_target=wild)
    if copies is None:
        return dataset
    return replace(dataset, groups=copies).noting(
        f"Copies of other rows: {len(copies) - copies.max() - 1:,}. Each stays with its original, "
        f"so scores are those on new rows; {dataset.option('--no-groups', 'groups=False')} "
        "treats them as independent."
    )


def _oddities(dataset: Dataset, schema: Schema, matrix: np.ndarray) -> list[str]:
    notes = []
    wild = [
        f"{matrix[row, j]:g} in {dataset.place(row)}, column {schema.names[j]!r}"
        for row, j in wild_cells(matrix)
        if schema.categories[j] is None
    ]
    if wild:
        notes.append(
            f"Far from the rest of its column: {format_list(wild, 3, str)}. Check for a typo."
        )
    if found := giveaways(matrix, schema.categorical, dataset.y, dataset.task == CLASSIFICATION):
        notes.append(
            f"{'Column' if len(found) == 1 else 'Each of'} "
            f"{format_list([schema.names[j] for j in found], 3)} alone gives the target away. "
            f"If new rows will not have it, leave it out{dataset.option(' with --drop', '')}."
        )
    return notes


def _in_time(dataset: Dataset, options: Options) -> tuple[Dataset, bool]:
    """The data set with a note on its dates, and whether they decide the folds by default."""
    if options.ordered and dataset.inferred_groups and _groups_span_time(dataset):
        note = "The groups recur over time, so the scores are for later rows of known groups."
        return replace(dataset, groups=None).noting(note), False
    if dataset.timeline is None or options.ordered is not None:
        return dataset, False
    start = f"The dates in {dataset.timeline.name!r} are in order"
    if obstacle := _obstacle(dataset, options):
        return dataset.noting(
            f"{start}, but {obstacle}, so time order is not kept. The scores are for rows from the "
            "same period, and may flatter the model on later ones."
        ), False
    return dataset.noting(
        f"{start}{', newest first' * bool(dataset.newest_first)}, so the model is trained on "
        "earlier rows and scored on later ones; "
        f"{dataset.option('--no-ordered', 'ordered=False')} shuffles them."
        + f" {forecast_hint(dataset)}"
        * (dataset.task != CLASSIFICATION)
    ), True


def _obstacle(dataset: Dataset, options: Options) -> str:
    y = dataset.y[:: -1 if dataset.newest_first else 1]
    if not _leaves_folds_open(options):
        return "other folds were asked for"
    if len(y) < 20:
        return "the rows are too few"
    if _groups_span_time(dataset):
        return "the groups recur over time"
    if dataset.task == CLASSIFICATION:
        codes = pd.factorize(y)[0]
        shares, half = np.bincount(codes) / len(y), len(y) // 2
        # Classes that a half lacks, or an end with one class where chance would show others.
        lacking = max(1 - shares[pd.unique(part)].sum() for part in (codes[:half], codes[half:]))
        ends = codes[: len(y) // 5], codes[-(len(y) // 5) :]
        if lacking > 0.2 or any(not np.ptp(e) and shares[e[0]] ** len(e) < 1e-3 for e in ends):
            return "the classes were recorded one after another"
    return ""


def _groups_span_time(dataset: Dataset) -> bool:
    """Whether keeping groups apart in time order would cost most of some fold's training rows."""
    if dataset.groups is None:
        return False
    codes = pd.factorize(dataset.groups[:: -1 if dataset.newest_first else 1])[0]
    cuts = [max(1, len(codes) * eighth // 8) for eighth in range(1, 8)]
    return any(np.isin(codes[:cut], codes[cut:]).mean() > 0.75 for cut in cuts)
