"""The kinds of features. Each turns prepared images (n, s, s) into rows, image by image."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

_DIRECTIONS = 12
_HOG_GRID = 7
_LBP_GRID = 4
_RING = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))
_LBP_CODES = 10  # 0 to 8 darker neighbours in one arc, and all other patterns
_PROJECTIONS = ("row", "column", "diagonal", "antidiagonal")
_PLAIN_CELLS = 7
_PLAIN_DIRECTIONS = 9


@dataclass(frozen=True)
class Kind:
    """`weight` makes two different characters about a distance of 1 apart, in every kind."""

    compute: Callable[[np.ndarray], np.ndarray]
    names: Callable[[int], list[str]]
    weight: float


def pixels(images: np.ndarray) -> np.ndarray:
    return _unit_rows(images)


def hog(images: np.ndarray) -> np.ndarray:
    """Sobel gradients shared between the two nearest of 12 signed directions, softly pooled."""
    down, right = _sobel(images)
    strength = np.sqrt(down**2 + right**2).ravel()
    turn = (np.arctan2(down, right).ravel() / np.float32(2 * np.pi) + 1) * _DIRECTIONS
    whole = np.floor(turn)
    share, direction = turn - whole, whole.astype(np.intp)
    planes = np.zeros(images.size * _DIRECTIONS, np.float32)
    first = np.arange(images.size) * _DIRECTIONS
    planes[first + direction % _DIRECTIONS] = strength * (1 - share)
    planes[first + (direction + 1) % _DIRECTIONS] = strength * share
    return _unit_rows(np.sqrt(_pooled(planes.reshape(*images.shape, -1), _HOG_GRID)))


def hog_plain(images: np.ndarray) -> np.ndarray:
    """scikit-image's HOG: 9 unsigned directions, 7 x 7 cells, blocks of 2 x 2 cells."""
    from skimage import feature

    cell = (images.shape[1] // _PLAIN_CELLS,) * 2
    rows = [feature.hog(image, _PLAIN_DIRECTIONS, cell, (2, 2)) for image in images]
    return _unit_rows(np.array(rows))


def lbp(images: np.ndarray) -> np.ndarray:
    """Rotation-invariant uniform local binary patterns of 8 neighbours, softly pooled."""
    size = images.shape[1]
    wide = np.pad(images, ((0, 0), (1, 1), (1, 1)))
    # The margin keeps rounding noise in a flat area from making patterns.
    bits = [wide[:, y : y + size, x : x + size] > images + 0.02 for y, x in _RING]
    count, changes = np.zeros((2, *images.shape), np.uint8)
    for bit, previous in zip(bits, bits[-1:] + bits[:-1], strict=True):
        count += bit
        changes += bit != previous
    codes = np.where(changes <= 2, count, _LBP_CODES - 1)
    planes = np.eye(_LBP_CODES, dtype=np.float32).take(codes, axis=0)
    return _unit_rows(np.sqrt(_pooled(planes, _LBP_GRID)))


def projection(images: np.ndarray) -> np.ndarray:
    """The ink summed along rows, columns and both diagonals (two diagonals to a bin)."""
    count, size, _ = images.shape
    y, x = np.indices((size, size))
    first = size * np.arange(count)[:, None, None]
    sums = [
        np.bincount((first + line).ravel(), images.ravel()).reshape(count, size)
        for line in (y, x, (y - x + size - 1) // 2, (y + x) // 2)
    ]
    return _unit_rows(np.sqrt(np.hstack(sums)))


def contour(images: np.ndarray) -> np.ndarray:
    """Perimeter, area, circularity and Hu's seven moments, each brought to a similar spread."""
    size = images.shape[1]
    down, right = _sobel(np.pad(images, ((0, 0), (1, 1), (1, 1))))
    perimeter = np.hypot(down, right).sum(axis=(1, 2), dtype=float) / 8 / size
    area = images.mean(axis=(1, 2), dtype=float)
    circularity = 4 * np.pi * area / perimeter**2
    hu = hu_moments(images)
    # Each moment is a polynomial of this degree; its root is on the scale of the first one.
    roots = np.sign(hu) * np.abs(hu) ** (1 / np.array([1, 2, 2, 2, 4, 3, 4]))
    return np.column_stack([perimeter / 8, area, circularity, roots])


def hu_moments(images: np.ndarray) -> np.ndarray:
    """Hu's invariants (n, 7), from the complex moments c(p, q) = Σ ink · z^p · conj(z)^q."""
    total = images.sum(axis=(1, 2), dtype=float, keepdims=True)
    mass = images / total
    y, x = np.indices(images.shape[1:])
    z = y + 1j * x
    z = (z - (mass * z).sum(axis=(1, 2), keepdims=True)) / np.sqrt(total)
    first, second = mass * z, mass * z * z
    c11, c20, c30, c21 = (
        term.sum(axis=(1, 2)) for term in (first * z.conj(), second, second * z, second * z.conj())
    )
    third, mixed = c30 * c21.conj() ** 3, c20 * c21.conj() ** 2
    squares = np.abs([c20, c30, c21]) ** 2
    return np.column_stack([c11.real, *squares, third.real, mixed.real, third.imag])


def _sobel(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    wide = np.pad(images, ((0, 0), (1, 1), (1, 1)))
    down, right = wide[:, 2:] - wide[:, :-2], wide[:, :, 2:] - wide[:, :, :-2]
    return (
        down[:, :, :-2] + 2 * down[:, :, 1:-1] + down[:, :, 2:],
        right[:, :-2] + 2 * right[:, 1:-1] + right[:, 2:],
    )


def _pooled(planes: np.ndarray, grid: int) -> np.ndarray:
    """(n, s, s, k) summed under a Gaussian around each point of a grid: (n, grid, grid, k)."""
    count, size = planes.shape[:2]
    cells_away = (np.arange(size) + 0.5) * grid / size - (np.arange(grid)[:, None] + 0.5)
    weights = np.where(np.abs(cells_away) < 3, np.exp(-2 * cells_away**2), 0).astype(np.float32)
    return weights @ (weights @ planes.reshape(count, size, -1)).reshape(count, grid, size, -1)


def _unit_rows(values: np.ndarray) -> np.ndarray:
    rows = values.reshape(len(values), -1).astype(float)
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)


def _numbered(prefix: str, *shape: int) -> list[str]:
    return ["_".join([prefix, *map(str, index)]) for index in np.ndindex(*shape)]


def _plain_names(size: int) -> list[str]:
    blocks = size // (size // _PLAIN_CELLS) - 1
    return _numbered("hog-plain", blocks, blocks, 2, 2, _PLAIN_DIRECTIONS)


KINDS = {
    "pixels": Kind(pixels, lambda size: _numbered("pixel", size, size), 1.0),
    "hog": Kind(hog, lambda _: _numbered("hog", _HOG_GRID, _HOG_GRID, _DIRECTIONS), 1.0),
    "lbp": Kind(lbp, lambda _: _numbered("lbp", _LBP_GRID, _LBP_GRID, _LBP_CODES), 3.0),
    "projection": Kind(
        projection, lambda size: [n for line in _PROJECTIONS for n in _numbered(line, size)], 3.0
    ),
    "contour": Kind(
        contour,
        lambda _: ["perimeter", "area", "circularity", *(f"hu_{i}" for i in "1234567")],
        3.0,
    ),
    "hog-plain": Kind(hog_plain, _plain_names, 0.85),
}
