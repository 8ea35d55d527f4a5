"""What a table's numbers show before any model: outliers, a leak, and an ordered target."""

import numpy as np
import pandas as pd

# The checks look at this many rows, so that a long table costs no more.
_SAMPLE_ROWS = 2000
# In fewer rows, chance alone often looks like an outlier or a leak.
_MIN_ROWS = 20
# An outlier lies this many times as far from the median as the other values reach. A lower factor
# would find more typos, and flag more honest heavy tails.
_OUTLIER_FACTOR = 10
_ROWS_PER_OUTLIER = 100  # At most one value in this many can be an outlier.
_MIN_OFF_MEDIAN_VALUES = 10  # With fewer values off its median, a column has no usual distance.
# The search for leaks sorts every column, so a wide table gives it fewer rows.
_LEAK_SAMPLE_CELLS = 200_000
_MIN_LEAK_SAMPLE_ROWS = 100
# Many tiny categories, or a tiny minority class, would be separated by chance.
_MIN_ROWS_PER_CATEGORY = 5
_MIN_MINORITY_ROWS = 5
_N_PERMUTATIONS = 999  # To beat all of them is a permutation test at the level 0.001.


def sample_rows(n_rows: int, max_rows: int = _SAMPLE_ROWS) -> np.ndarray:
    """Return the sorted indices of a random sample of the rows, the same one on every call."""
    rng = np.random.default_rng(0)
    return np.sort(rng.choice(n_rows, min(n_rows, max_rows), replace=False))


def find_outliers(matrix: np.ndarray) -> list[tuple[int, int]]:
    """Return the row and column of the farthest value of each column that has outliers.

    An outlier lies ten times as far from the median as the other values reach. In a skewed column
    it must lie farther: by the factor by which the others reach beyond their own usual distance.
    """
    if len(matrix) < _MIN_ROWS:
        return []
    # A sample cheaply picks the columns that deserve a full look.
    sample = np.sort(matrix[sample_rows(len(matrix))], axis=0)  # NaN sorts last.
    columns = np.arange(matrix.shape[1])
    n_known = np.isfinite(sample).sum(axis=0)
    n_trimmed = np.maximum(1, n_known // _ROWS_PER_OUTLIER)
    medians = sample[n_known // 2, columns]
    low = sample[n_trimmed, columns]
    high = sample[n_known - 1 - n_trimmed, columns]
    reach = np.maximum(high - medians, medians - low)
    farthest = np.maximum(np.fmax.reduce(matrix) - medians, medians - np.fmin.reduce(matrix))
    suspects = np.flatnonzero((farthest > _OUTLIER_FACTOR * reach) & (n_known >= _MIN_ROWS))

    outliers = []
    for j in suspects:
        distances = np.abs(matrix[:, j] - medians[j])
        if _has_detached_tail(distances):
            outliers.append((int(np.nanargmax(distances)), int(j)))
    return outliers


def _has_detached_tail(distances: np.ndarray) -> bool:
    """Return whether the largest distances from the median jump away from those before them."""
    ordered = np.sort(distances[distances > 0])
    if len(ordered) < _MIN_OFF_MEDIAN_VALUES:
        return False
    tail = ordered[-max(1, len(ordered) // _ROWS_PER_OUTLIER) - 1 :]
    jumps = tail[1:] / tail[:-1]
    skew = tail[:-1] / np.median(ordered)
    return bool((jumps > np.maximum(_OUTLIER_FACTOR, skew)).any())


def find_leaking_columns(
    matrix: np.ndarray, categorical: np.ndarray, y: np.ndarray, classify: bool
) -> list[int]:
    """Return the columns that alone tell the target: by their categories, by cuts, or by order."""
    n_columns = matrix.shape[1]
    max_rows = max(_MIN_LEAK_SAMPLE_ROWS, min(_SAMPLE_ROWS, _LEAK_SAMPLE_CELLS // n_columns))
    rows = sample_rows(len(y), max_rows)
    matrix = matrix[rows]
    y = y.reshape(len(y), -1)[rows, 0]
    if n_columns < 2 or len(y) < _MIN_ROWS:
        return []

    # Each column is sorted, and the target is followed from one row to the next.
    order = np.argsort(matrix, axis=0)
    values = np.take_along_axis(matrix, order, axis=0)
    is_tied = (values[1:] == values[:-1]) | np.isnan(values[:-1])
    if classify:
        codes = pd.factorize(y)[0]
        changes = np.diff(codes[order], axis=0) != 0
        max_changes = np.where(categorical, len(y) // _MIN_ROWS_PER_CATEGORY, codes.max())
        n_minority = len(y) - np.bincount(codes).max()
        tells_target = (changes.sum(axis=0) <= max_changes) & (n_minority >= _MIN_MINORITY_ROWS)
    else:
        steps = np.diff(y[order], axis=0)
        changes = steps != 0
        tells_target = (steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)
    changes_within_tie = (changes & is_tied).any(axis=0)
    return np.flatnonzero(tells_target & changes.any(axis=0) & ~changes_within_tie).tolist()


def is_target_ordinal(matrix: np.ndarray, y: np.ndarray) -> bool:
    """Return whether the rows of neighbouring values of y are alike, as they are not for codes.

    Each value's mean row is scaled to the same noise. Neighbours must share half of what stands
    out of that noise, and more than in any of 999 other orders of the values.
    """
    codes = np.unique(y, return_inverse=True)[1]
    ranks = pd.DataFrame(matrix).rank()
    scaled = ((ranks - ranks.mean()) / ranks.std()).fillna(0.0).to_numpy()
    membership = np.arange(codes.max() + 1)[:, None] == codes
    means = membership @ scaled / np.sqrt(membership.sum(axis=1))[:, None]
    n_values = len(means)

    # An analysis of variance weights the columns, so that idle ones do not drown the others.
    between = (means**2).sum(axis=0)
    within = (scaled**2).sum(axis=0) - between
    noise = (n_values - 1) * within / max(len(y) - n_values, 1)
    weights = np.maximum(between - noise, 0)
    similarities = (means * weights) @ means.T

    identity_orders = np.tile(np.arange(n_values), (_N_PERMUTATIONS, 1))
    orders = np.random.default_rng(0).permuted(identity_orders, axis=1)
    best_by_chance = similarities[orders[:, 1:], orders[:, :-1]].sum(axis=1).max()
    of_neighbours = np.trace(similarities, offset=1)
    return bool(of_neighbours > max(best_by_chance, 0.5 * weights @ weights))
