"""What a table's numbers show before any model: wild cells, a leak, and an ordered target."""

import numpy as np
import pandas as pd

_FAR = 10


def sampled(rows: int, most: int = 2000) -> np.ndarray:
    return np.sort(np.random.default_rng(0).choice(rows, min(rows, most), replace=False))


def wild_cells(matrix: np.ndarray) -> list[tuple[int, int]]:
    """The row and column of each column's farthest value, where a few lie far from all others.

    Far is ten times as far from the median as the rest reach, and more in a skewed column: as
    many times as the rest reach beyond their own usual distance.
    """
    if len(matrix) < 20:
        return []
    sample = np.sort(matrix[sampled(len(matrix))], axis=0)  # gaps sort last
    known, columns = np.isfinite(sample).sum(axis=0), np.arange(matrix.shape[1])
    few = np.maximum(1, known // 100)
    middle = sample[known // 2, columns]
    reach = np.maximum(sample[known - 1 - few, columns] - middle, middle - sample[few, columns])
    farthest = np.maximum(np.fmax.reduce(matrix) - middle, middle - np.fmin.reduce(matrix))
    found = []
    for j in np.flatnonzero((farthest > _FAR * reach) & (known >= 20)):
        distances = np.abs(matrix[:, j] - middle[j])
        apart = np.sort(distances[distances > 0])
        if len(apart) >= 10:
            tail = apart[-max(1, len(apart) // 100) - 1 :]
            if (tail[1:] / tail[:-1] > np.maximum(_FAR, tail[:-1] / np.median(apart))).any():
                found.append((int(np.nanargmax(distances)), int(j)))
    return found


def giveaways(matrix: np.ndarray, categorical: np.ndarray, y: np.ndarray, classify: bool) -> list:
    """The columns that alone tell the target: by their categories, by cuts, or by their order."""
    rows = sampled(len(y), max(100, min(2000, 200_000 // matrix.shape[1])))
    matrix, y = matrix[rows], y.reshape(len(y), -1)[rows, 0]
    if matrix.shape[1] < 2 or len(y) < 20:
        return []
    order = np.argsort(matrix, axis=0)
    values = np.take_along_axis(matrix, order, axis=0)
    tied = (values[1:] == values[:-1]) | np.isnan(values[:-1])
    if classify:
        codes = pd.factorize(y)[0]
        changes = np.diff(codes[order], axis=0) != 0
        cuts = np.where(categorical, len(y) // 5, codes.max())
        tells = (changes.sum(axis=0) <= cuts) & (len(y) - np.bincount(codes).max() >= 5)
    else:
        steps = np.diff(y[order], axis=0)
        changes, tells = steps != 0, (steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)
    return np.flatnonzero(tells & changes.any(axis=0) & ~(changes & tied).any(axis=0)).tolist()


def follow_order(matrix: np.ndarray, y: np.ndarray) -> bool:
    """Whether the rows of neighbouring values of y are alike, as with a quantity and no code.

    Each value's mean row is scaled to the same noise. Neighbours must share half of what stands
    out of that noise, and more than in any of 999 other orders of the values.
    """
    codes = np.unique(y, return_inverse=True)[1]
    table = pd.DataFrame(matrix).rank()
    scaled = ((table - table.mean()) / table.std()).fillna(0.0).to_numpy()
    members = np.arange(codes.max() + 1)[:, None] == codes
    means = members @ scaled / np.sqrt(members.sum(axis=1))[:, None]
    kinds, between = len(means), (means**2).sum(axis=0)
    noise = (kinds - 1) * ((scaled**2).sum(axis=0) - between) / max(len(y) - kinds, 1)
    weights = np.maximum(between - noise, 0)  # so that idle columns do not drown the others
    products = (means * weights) @ means.T
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(kinds), (999, 1)), axis=1)
    by_chance = products[orders[:, 1:], orders[:, :-1]].sum(axis=1).max()
    return bool(np.trace(products, 1) > max(by_chance, 0.5 * weights @ weights))
