"""Rows that are copies of each other, exact or with tiny jitter, as oversampling leaves them.

Rows that are equal by chance, as in a table of a few discrete columns, are no copies: new rows
will have such twins in training too.
"""

import numpy as np
import pandas as pd

FEWEST_ROWS = 20  # different ones; fewer are the cells of a design
LEAST_SHARE = 0.01  # of repeats; fewer cannot move a score
_PROBES, _DIMENSIONS, _GAP = 128, 12, 8.0


def copy_groups(matrix: np.ndarray, y: np.ndarray, classify: bool) -> np.ndarray | None:
    """A number for each row that its copies share, or None if the table has no copies."""
    ids = equal_rows(matrix)
    counts = np.bincount(ids)
    if len(counts) < FEWEST_ROWS:
        return None
    rows = matrix if len(counts) == len(ids) else matrix[np.unique(ids, return_index=True)[1]]
    near = _jittered(rows)
    # With about one to a class, tight clusters are the classes themselves.
    if near is not None and not (classify and near.max() < 2 * len(pd.unique(y))):
        return near[ids]
    if len(counts) > (1 - LEAST_SHARE) * len(ids):
        return None
    labels = pd.factorize(y.reshape(len(y), -1)[:, 0])[0]
    with_labels = len(pd.unique(ids * (labels.max() + 1) + labels))
    if 2 * (len(ids) - with_labels) < len(ids) - len(counts):  # most twins differ in their target
        return ids if _expected(rows, counts > 1) < 1e-12 else None
    copied = np.gcd.reduce(counts) > 1 or (
        _expected(rows, counts > 1) < 1e-4 and not _crowded(rows, counts > 1)
    )
    return ids if copied or (classify and _oversampled(matrix, ids, labels)) else None


def equal_rows(matrix: np.ndarray) -> np.ndarray:
    """Numbers from 0, in order of first appearance, that are equal for equal rows.

    Rows are told apart by a 64-bit hash, which confuses two of ten million once in 300,000 tables.
    """
    matrix = matrix.reshape(len(matrix), -1)
    keys = np.random.default_rng(0).integers(0, 2**63, matrix.shape[1], np.uint64) * 2 + 1
    hashes, step = np.empty(len(matrix), np.uint64), 2**16 // matrix.shape[1] + 1
    for start in range(0, len(matrix), step):
        # Adding 0 turns -0.0 into 0.0, and every NaN gets the same bits.
        block = np.add(matrix[start : start + step], 0.0, dtype=np.float64, order="C")
        block[np.isnan(block)] = np.nan
        bits = block.view(np.uint64)
        for _ in range(2):
            bits ^= bits >> np.uint64(32)
            bits *= keys
        hashes[start : start + step] = (bits ^ (bits >> np.uint64(29))).sum(axis=1)
    return pd.factorize(hashes)[0]


def _expected(rows: np.ndarray, repeated: np.ndarray) -> float:
    """How many twins chance would give the usual repeated row, if columns were independent."""
    expected = np.full(repeated.sum(), np.log10(len(rows)))
    for column in rows.T:
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        expected += np.log10((np.bincount(codes)[codes[repeated]] - 0.99) / (len(rows) - 0.99))
    return float(10 ** np.median(expected))


def _crowded(rows: np.ndarray, repeated: np.ndarray) -> bool:
    """Whether the repeated rows lie where rows crowd, which dependent columns bring about.

    Chance then also gives most of them a row that differs in one cell, and few of the others.
    """
    rng, near = np.random.default_rng(0), np.zeros(len(rows), bool)
    keys = []
    for column in rows.T:
        codes, values = pd.factorize(column, use_na_sentinel=False)
        keys.append(rng.integers(0, 2**64, len(values), np.uint64)[codes])
    whole = sum(keys)
    for key in keys:
        near |= pd.Index(whole - key).duplicated(keep=False)
    others = near[~repeated].mean() if (~repeated).sum() >= FEWEST_ROWS else 1
    return bool(near[repeated].mean() > max(0.5, 2 * others))


def _oversampled(matrix: np.ndarray, ids: np.ndarray, classes: np.ndarray) -> bool:
    """Whether one class repeats itself far more than another, beyond what its values explain."""
    rng, excess = np.random.default_rng(0), []
    for code in np.flatnonzero(np.bincount(classes) >= FEWEST_ROWS):
        own = np.flatnonzero(classes == code)[:20_000]
        by_chance = equal_rows(rng.permuted(matrix[own], axis=0)).max() + 1
        _, first, counts = np.unique(ids[own], return_index=True, return_counts=True)
        share = (by_chance - len(counts)) / len(own)
        excess.append(0 if share > 0.2 and _crowded(matrix[own[first]], counts > 1) else share)
    return bool(excess and np.ptp(excess) > 0.2)


def _jittered(rows: np.ndarray) -> np.ndarray | None:
    """Groups of rows that lie many times nearer to each other than to any other row."""
    rng = np.random.default_rng(0)
    sample = rows[rng.permutation(len(rows))[:1000]]
    continuous = (np.diff(np.sort(sample, axis=0), axis=0) > 0).mean(axis=0) > 0.2
    if len(rows) < 2 * FEWEST_ROWS or not continuous.any():
        return None
    points = _projected(rows, sample, rng)
    probed = rng.permutation(len(rows))[: _PROBES if len(rows) < 50_000 else _PROBES // 4]
    probes = points[probed]
    most, norms = min(50, len(rows) // FEWEST_ROWS), np.einsum("ij,ij->i", points, points)
    nearest = np.concatenate(
        [
            np.argpartition(norms - 2 * part @ points.T, most + 1, axis=1)[:, : most + 2]
            for part in np.array_split(probes, min(len(probes) // 4, len(rows) // 10_000 + 1))
        ]
    )
    distances = np.linalg.norm(points[nearest] - probes[:, None], axis=2)
    neighbours = nearest[np.arange(len(probes)), distances.argsort()[:, 1]]
    # Jitter moves most values. A neighbour that differs in one or two is another measurement.
    moved = (rows[neighbours] != rows[probed])[:, continuous].mean(axis=1) > 0.5
    distances = np.sort(distances)[:, 1:]
    gaps = distances[:, 1:] > _GAP * distances[:, :-1]
    gapped = np.flatnonzero(gaps.any(axis=1) & moved)
    needed = 0.25 if continuous.sum() > 1 else 0.6  # on a line, chance gives one in seven a gap
    if len(gapped) < needed * len(probes):
        return None
    last = most - 1 - gaps[gapped, ::-1].argmax(axis=1)
    inner, outer = np.median(distances[gapped, last]), np.median(distances[gapped, last + 1])
    groups = _linked(points, min(4 * inner, np.sqrt(inner * outer)))
    sizes = np.bincount(groups)
    return groups if len(sizes) >= FEWEST_ROWS and sizes.max() <= len(rows) / 5 else None


def _projected(rows: np.ndarray, sample: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The standardised rows in a few dimensions, which keeps their distances roughly."""
    with np.errstate(all="ignore"):
        known = np.maximum(np.isfinite(sample).sum(axis=0), 1)
        centre = np.nansum(sample, axis=0) / known
        spread = np.nansum(np.abs(sample - centre), axis=0) / known
        spread[spread <= 1e-12 * np.abs(centre)] = np.inf
        width, parts = rows.shape[1], []
        turn = np.eye(width) if width <= _DIMENSIONS else rng.normal(size=(width, _DIMENSIONS))
        for block in np.array_split(rows, min(len(rows), rows.size // 2**17 + 1)):
            scaled = np.clip((block - centre) / spread, -1e6, 1e6)
            scaled[np.isnan(scaled)] = 0
            parts.append(scaled @ turn)
    return np.concatenate(parts)


def _linked(points: np.ndarray, radius: float) -> np.ndarray:
    from scipy.spatial import KDTree

    near = KDTree(points).query(points, 8, distance_upper_bound=radius)[1]
    rows, places = np.nonzero(near < len(points))
    return components(rows, near[rows, places], len(points))


def components(ones: np.ndarray, others: np.ndarray, count: int) -> np.ndarray:
    """A number for each of `count` things, equal for those that a chain of pairs links."""
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(ones)), (ones, others)), (count, count))
    return csgraph.connected_components(links, directed=False)[1]
