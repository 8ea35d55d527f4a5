"""The kinds of image features.

Each turns prepared images (n, size, size) into rows (n, n_features), one image at a time. The
constants define the features of stored models, so a change needs a new version in `features.py`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

# More directions and finer grids keep more detail, but add columns and forgive less variation.
_HOG_DIRECTIONS = 12
_HOG_GRID = 7
_LBP_GRID = 4
_PLAIN_HOG_DIRECTIONS = 9
_PLAIN_HOG_CELLS = 7
_PLAIN_HOG_BLOCK = 2

# These are a pixel's eight neighbours in clockwise order, as offsets in the padded image.
_LBP_RING = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))
# There is a code for each arc of 0 to 8 darker neighbours, and one for all other patterns.
_LBP_CODES = 10
_LBP_MARGIN = 0.02  # This keeps rounding noise in a flat area from making patterns.

_PROJECTIONS = ("row", "column", "diagonal", "antidiagonal")
_SOBEL_GAIN = 8  # Sobel's response to a slope of 1 per pixel.
_PERIMETER_SCALE = 8  # This brings the perimeter to a spread like that of the other measures.
# Each of Hu's moments is a polynomial of this degree, so its root has the scale of the first.
_HU_DEGREES = np.array([1, 2, 2, 2, 4, 3, 4])
_POOLING_REACH = 3  # In grid cells. Further out, the Gaussian weight is below 2e-8.
_MIN_NORM = 1e-12  # This keeps a row of zeros from being divided by zero.
_ONE_PIXEL_BORDER = ((0, 0), (1, 1), (1, 1))


@dataclass(frozen=True)
class Descriptor:
    """One kind of features.

    Attributes
    ----------
    compute : callable
        Takes prepared images (n, size, size), and returns their rows (n, n_features).
    name_columns : callable
        Takes `size`, and returns the name of each feature.
    weight : float
        The factor that puts two different characters about a distance of 1 apart, in every kind.
    """

    compute: Callable[[np.ndarray], np.ndarray]
    name_columns: Callable[[int], list[str]]
    weight: float


def compute_pixels(images: np.ndarray) -> np.ndarray:
    """Return each image's pixels as a row of unit length."""
    return _normalise_rows(images)


def compute_hog(images: np.ndarray) -> np.ndarray:
    """Return histograms of oriented gradients, softly pooled.

    Each Sobel gradient is shared between the two nearest of 12 signed directions.
    """
    down, right = _apply_sobel(images)
    strength = np.sqrt(down**2 + right**2).ravel()
    # The angle is counted in directions. One added turn makes it positive.
    angle = (np.arctan2(down, right).ravel() / np.float32(2 * np.pi) + 1) * _HOG_DIRECTIONS
    floored = np.floor(angle)
    upper_share = angle - floored
    lower = floored.astype(np.intp)
    planes = np.zeros(images.size * _HOG_DIRECTIONS, np.float32)
    pixel_starts = np.arange(images.size) * _HOG_DIRECTIONS
    planes[pixel_starts + lower % _HOG_DIRECTIONS] = strength * (1 - upper_share)
    planes[pixel_starts + (lower + 1) % _HOG_DIRECTIONS] = strength * upper_share
    return _normalise_rows(np.sqrt(_pool(planes.reshape(*images.shape, -1), _HOG_GRID)))


def compute_plain_hog(images: np.ndarray) -> np.ndarray:
    """Return scikit-image's HOG: 9 unsigned directions, 7 x 7 cells, blocks of 2 x 2 cells."""
    from skimage import feature

    cell_side = images.shape[1] // _PLAIN_HOG_CELLS
    rows = [
        feature.hog(
            image,
            orientations=_PLAIN_HOG_DIRECTIONS,
            pixels_per_cell=(cell_side, cell_side),
            cells_per_block=(_PLAIN_HOG_BLOCK, _PLAIN_HOG_BLOCK),
        )
        for image in images
    ]
    return _normalise_rows(np.array(rows))


def compute_lbp(images: np.ndarray) -> np.ndarray:
    """Return rotation-invariant uniform local binary patterns of 8 neighbours, softly pooled."""
    size = images.shape[1]
    padded = np.pad(images, _ONE_PIXEL_BORDER)
    threshold = images + _LBP_MARGIN
    bits = [padded[:, y : y + size, x : x + size] > threshold for y, x in _LBP_RING]
    n_set = np.zeros(images.shape, np.uint8)
    n_changes = np.zeros(images.shape, np.uint8)
    for index, bit in enumerate(bits):
        n_set += bit
        n_changes += bit != bits[index - 1]
    # A pattern is uniform if its set bits form one arc, so that the ring changes at most twice.
    codes = np.where(n_changes <= 2, n_set, _LBP_CODES - 1)
    planes = np.eye(_LBP_CODES, dtype=np.float32).take(codes, axis=0)
    return _normalise_rows(np.sqrt(_pool(planes, _LBP_GRID)))


def compute_projections(images: np.ndarray) -> np.ndarray:
    """Return the ink summed along rows, columns and both diagonals (two diagonals to a bin)."""
    n_images, size, _ = images.shape
    y, x = np.indices((size, size))
    image_starts = size * np.arange(n_images)[:, None, None]
    sums = [
        np.bincount((image_starts + bins).ravel(), images.ravel()).reshape(n_images, size)
        for bins in (y, x, (y - x + size - 1) // 2, (y + x) // 2)
    ]
    return _normalise_rows(np.sqrt(np.hstack(sums)))


def compute_contour(images: np.ndarray) -> np.ndarray:
    """Return perimeter, area, circularity and Hu's seven moments, all of a similar spread."""
    size = images.shape[1]
    down, right = _apply_sobel(np.pad(images, _ONE_PIXEL_BORDER))
    perimeter = np.hypot(down, right).sum(axis=(1, 2), dtype=float) / _SOBEL_GAIN / size
    area = images.mean(axis=(1, 2), dtype=float)
    circularity = 4 * np.pi * area / perimeter**2
    moments = compute_hu_moments(images)
    roots = np.sign(moments) * np.abs(moments) ** (1 / _HU_DEGREES)
    return np.column_stack([perimeter / _PERIMETER_SCALE, area, circularity, roots])


def compute_hu_moments(images: np.ndarray) -> np.ndarray:
    """Return Hu's invariants (n, 7), from the complex moments c(p, q) = Σ ink · z^p · conj(z)^q."""
    total = images.sum(axis=(1, 2), dtype=float, keepdims=True)
    mass = images / total
    y, x = np.indices(images.shape[1:])
    z = y + 1j * x
    z = (z - (mass * z).sum(axis=(1, 2), keepdims=True)) / np.sqrt(total)
    mass_z = mass * z
    mass_z2 = mass_z * z
    c11 = (mass_z * z.conj()).sum(axis=(1, 2))
    c20 = mass_z2.sum(axis=(1, 2))
    c30 = (mass_z2 * z).sum(axis=(1, 2))
    c21 = (mass_z2 * z.conj()).sum(axis=(1, 2))
    squares = np.abs([c20, c30, c21]) ** 2
    third_order = c30 * c21.conj() ** 3
    mixed_order = c20 * c21.conj() ** 2
    return np.column_stack(
        [c11.real, *squares, third_order.real, mixed_order.real, third_order.imag]
    )


def _apply_sobel(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the gradients downwards and to the right, each with the shape of `images`."""
    padded = np.pad(images, _ONE_PIXEL_BORDER)
    down = padded[:, 2:] - padded[:, :-2]
    right = padded[:, :, 2:] - padded[:, :, :-2]
    return (
        down[:, :, :-2] + 2 * down[:, :, 1:-1] + down[:, :, 2:],
        right[:, :-2] + 2 * right[:, 1:-1] + right[:, 2:],
    )


def _pool(planes: np.ndarray, grid: int) -> np.ndarray:
    """Sum planes (n, size, size, k) around each point of a grid, into (n, grid, grid, k).

    The weights are a Gaussian whose standard deviation is half a grid cell.
    """
    n_images, size = planes.shape[:2]
    cells_away = (np.arange(size) + 0.5) * grid / size - (np.arange(grid)[:, None] + 0.5)
    gaussian = np.exp(-2 * cells_away**2)
    weights = np.where(np.abs(cells_away) < _POOLING_REACH, gaussian, 0).astype(np.float32)
    pooled_rows = weights @ planes.reshape(n_images, size, -1)
    return weights @ pooled_rows.reshape(n_images, grid, size, -1)


def _normalise_rows(values: np.ndarray) -> np.ndarray:
    """Flatten each image's values into a float64 row of unit length."""
    rows = values.reshape(len(values), -1).astype(float)
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), _MIN_NORM)


def _name_grid(prefix: str, *shape: int) -> list[str]:
    """Return a name such as hog_0_3_11 for each index of an array of this shape."""
    return ["_".join([prefix, *map(str, index)]) for index in np.ndindex(*shape)]


def _name_projections(size: int) -> list[str]:
    return [name for projection in _PROJECTIONS for name in _name_grid(projection, size)]


def _name_contour(size: int) -> list[str]:
    moments = [f"hu_{number}" for number in range(1, len(_HU_DEGREES) + 1)]
    return ["perimeter", "area", "circularity", *moments]


def _name_plain_hog(size: int) -> list[str]:
    n_cells = size // (size // _PLAIN_HOG_CELLS)
    n_blocks = n_cells - _PLAIN_HOG_BLOCK + 1
    return _name_grid(
        "hog-plain", n_blocks, n_blocks, _PLAIN_HOG_BLOCK, _PLAIN_HOG_BLOCK, _PLAIN_HOG_DIRECTIONS
    )


KINDS = {
    "pixels": Descriptor(compute_pixels, lambda size: _name_grid("pixel", size, size), weight=1.0),
    "hog": Descriptor(
        compute_hog, lambda _: _name_grid("hog", _HOG_GRID, _HOG_GRID, _HOG_DIRECTIONS), weight=1.0
    ),
    "lbp": Descriptor(
        compute_lbp, lambda _: _name_grid("lbp", _LBP_GRID, _LBP_GRID, _LBP_CODES), weight=3.0
    ),
    "projection": Descriptor(compute_projections, _name_projections, weight=3.0),
    "contour": Descriptor(compute_contour, _name_contour, weight=3.0),
    "hog-plain": Descriptor(compute_plain_hog, _name_plain_hog, weight=0.85),
}
