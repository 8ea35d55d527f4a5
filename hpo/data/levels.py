"""A recurring column whose levels hold rows that are much more alike than chance.

Such a column may number trees or machines. It stays what it is, since only the user knows whether
new rows will have the known levels. But a score for known levels says little about new ones, so a
run reports both.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hpo.core.options.interface import Interface, get_interface, spell_option
from hpo.data.columns import ID, TEXT, Column, is_measurement_name, is_whole
from hpo.data.subjects import ids_recur, number_ids, number_stems

# Levels are counted as 1 / Σ share², so that rare ones count little. With fewer than about five,
# they are the settings of a factor, of which no new ones are expected.
_MIN_LEVELS = 4.5
_MIN_ROWS = 30
# Numbers are labels only if they use this share of their range, as 1, 2, 3... do.
_MIN_USED_SHARE = 0.8
# Rows are much alike from this intraclass correlation on, if chance falls short of it by this many
# standard errors. The second is high because a table has many columns to try.
_MIN_CORRELATION = 0.3
_MIN_STANDARD_ERRORS = 5
# The median of a squared normal variable is 0.45 of its mean, so this matches that correlation.
_MIN_MEDIAN_STEP = 0.45 * _MIN_CORRELATION
# The trend that may hide the levels is fitted on at most this many columns, with this many rows
# for each. That bounds its cost, and keeps it from fitting the levels themselves.
_MAX_TREND_COLUMNS = 20
_ROWS_PER_TREND_COLUMN = 10
_MAX_ROWS = 20_000  # A longer table is judged on a sample of this many rows.
_MAX_CLASSES = 10  # The commonest classes stand for all.


@dataclass(frozen=True)
class Levels:
    """The name of such a column, and the level of each row."""

    name: str
    codes: np.ndarray
    are_stems: bool = False  # The level is only the start of each cell, as S01 is of S01_3.
    feature: int | None = None  # The column's position among the features, if it is one.

    def take(self, rows: np.ndarray) -> "Levels":
        """Return the levels of the selected rows."""
        return replace(self, codes=self.codes[rows])

    def describe(self) -> str:
        """Return the note that tells the user of the levels."""
        groups = spell_option("groups")
        if self.are_stems:
            remedy = f"make the stems a column, and give it as {groups}"
        elif get_interface() is Interface.PYTHON:
            remedy = f"give that column as {groups}, and not in X"
        elif get_interface() is Interface.COMMAND_LINE:
            remedy = f"pass {groups} {self.name!r}"
        else:
            remedy = f"set {spell_option('groups', self.name)}"
        return (
            f"Rows with the same {name_level(self.name, self.are_stems)} are much more alike than "
            f"chance. If the model is for new ones, {remedy}."
        )


def name_level(column: str, is_stem: bool) -> str:
    """Return what a sentence calls one level of the column."""
    return f"stem of {column!r}" if is_stem else repr(column)


def find_alike_levels(
    columns: list[Column], names: list[str], y: np.ndarray, classify: bool
) -> Levels | None:
    """Return the column whose levels most decide the target, if any does so to a large part.

    The target is judged as it is, and after a linear trend in the numeric columns is taken out:
    the weights of one chick are alike only once its age is allowed for.
    """
    if len(y) < _MIN_ROWS:
        return None
    # With under two levels for each class, the column is another name for the class.
    min_count = 2 * len(pd.unique(y)) if classify else 0
    candidates = [
        (j, levels)
        for j, (column, name) in enumerate(zip(columns, names, strict=True))
        for levels in _list_levels(column, name)
        if _has_enough_levels(levels.codes, min_count)
    ]
    if not candidates:
        return None

    rows = np.random.default_rng(0).permutation(len(y))[:_MAX_ROWS]
    target = _encode_target(y[rows], classify)
    features = _select_trend_columns(columns, rows)
    residuals = target - features @ np.linalg.lstsq(features, target, rcond=None)[0]
    best = None
    best_correlation = _MIN_CORRELATION
    for j, levels in candidates:
        codes = np.unique(levels.codes[rows], return_inverse=True)[1]
        correlation = max(_correlate_within(values, codes) for values in (target, residuals))
        if correlation <= best_correlation:
            continue
        is_feature = not columns[j].exclusion_reason
        may_be_measurement = is_feature and isinstance(columns[j].values, np.ndarray)
        if may_be_measurement and not _is_order_arbitrary([target, residuals, features], codes):
            continue
        position = sum(not column.exclusion_reason for column in columns[:j])
        best = replace(levels, feature=position if is_feature else None)
        best_correlation = correlation
    return best


def _list_levels(column: Column, name: str) -> Iterator[Levels]:
    """Yield each way in which a column may label its rows. Numbered levels keep their order."""
    values = column.values
    if values is None or column.exclusion_reason not in ("", ID, TEXT):
        return
    if isinstance(values, np.ndarray) and not column.exclusion_reason:
        if is_whole(values) and np.ptp(values) < len(values) / 2 and not is_measurement_name(name):
            codes = (values - values.min()).astype(np.intp)
            if np.mean(np.bincount(codes) > 0) >= _MIN_USED_SHARE:
                yield Levels(name, codes)
    elif column.exclusion_reason:
        stems = number_stems(values)
        yield Levels(name, number_ids(values)) if stems is None else Levels(name, stems, True)
    elif not is_measurement_name(name):  # To the model, a missing category is one more level.
        yield Levels(name, pd.factorize(values, use_na_sentinel=False)[0])


def _has_enough_levels(codes: np.ndarray, min_count: int) -> bool:
    shares = np.bincount(codes) / len(codes)
    are_many = 1 / (shares @ shares) >= _MIN_LEVELS and np.count_nonzero(shares) >= min_count
    return bool(are_many and ids_recur(codes))


def _encode_target(y: np.ndarray, classify: bool) -> np.ndarray:
    """Return centred class indicators, or standardised ranks, of shape (n_rows, n_outputs)."""
    if not classify:
        return _standardise_ranks(y.reshape(len(y), -1))
    codes = pd.factorize(y)[0]
    commonest = np.argsort(-np.bincount(codes), kind="stable")[:_MAX_CLASSES]
    indicators = codes[:, None] == commonest
    return indicators - indicators.mean(axis=0)


def _select_trend_columns(columns: list[Column], rows: np.ndarray) -> np.ndarray:
    """Return the standardised ranks of some evenly spaced numeric features, on these rows."""
    numeric = [
        column.values
        for column in columns
        if isinstance(column.values, np.ndarray) and not column.exclusion_reason
    ]
    if not numeric:
        return np.zeros((len(rows), 1))
    max_columns = min(_MAX_TREND_COLUMNS, len(rows) // _ROWS_PER_TREND_COLUMN)
    step = -(-len(numeric) // max_columns)
    return _standardise_ranks(np.column_stack([values[rows] for values in numeric[::step]]))


def _standardise_ranks(matrix: np.ndarray) -> np.ndarray:
    ranks = pd.DataFrame(matrix).rank()
    return ((ranks - ranks.mean()) / ranks.std()).fillna(0.0).to_numpy()


def _split_variance(values: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the levels' sizes, their means (n_levels, n_columns), and the variance within them."""
    sizes = np.bincount(codes)
    means = np.column_stack([np.bincount(codes, column) for column in values.T]) / sizes[:, None]
    within = np.sum((values - means[codes]) ** 2) / max(len(codes) - len(sizes), 1)
    return sizes, means, float(within)


def _correlate_within(values: np.ndarray, codes: np.ndarray) -> float:
    """Return the share of variance that the levels explain, or 0 if chance could explain as much.

    The columns of `values` are centred. The share is adjusted for the number of levels.
    """
    sizes, _, within = _split_variance(values, codes)
    n_rows = len(codes)
    n_levels = len(sizes)
    total = np.sum(values**2) / (n_rows - 1)
    if n_levels == n_rows or np.isclose(total, 0):
        return 0.0
    correlation = 1 - within / total
    # Without an effect, the unadjusted share has a beta distribution, which gives this variance.
    standard_error = np.sqrt(2 * (n_levels - 1) / ((n_rows - n_levels) * (n_rows + 1)))
    return float(correlation) if correlation > _MIN_STANDARD_ERRORS * standard_error else 0.0


def _is_order_arbitrary(blocks: list[np.ndarray], codes: np.ndarray) -> bool:
    """Return whether neighbouring levels differ much in any block, as a measurement's would not.

    Half the squared step between two levels' means, less its noise, is the variance between levels
    without any smooth trend. The median keeps one jump, such as a threshold, from counting.
    """
    for values in blocks:
        sizes, means, within = _split_variance(values, codes)
        noise = within * (1 / sizes[1:] + 1 / sizes[:-1])
        steps = (np.sum(np.diff(means, axis=0) ** 2, axis=1) - noise) / 2
        if np.median(steps) > _MIN_MEDIAN_STEP * values.var(axis=0).sum():
            return True
    return False
