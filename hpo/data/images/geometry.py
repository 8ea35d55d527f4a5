"""Brings characters to one resolution, position, size and slant."""

import numpy as np
from PIL import Image
from scipy import ndimage

from hpo.data.images.ink import find_bounds, measure_stroke_width

# The prepared image spans this many standard deviations of the ink. Fewer would cut off the ends
# of strokes, and more would spend pixels on the margin.
_SPREAD = 4.6
# Strong ink stays within this share of the side from the middle, which leaves a narrow margin.
_MAX_REACH = 0.45
_STRONG_INK = 0.5
# A pen is widened to this share of the character's size. MNIST and EMNIST have about 0.13.
_MIN_PEN_SHARE = 0.1
_MIN_PEN_PIXELS = 1.2  # On a coarse tile, a stroke must still cover more than a whole pixel.
_STROKE_LEVEL = 0.35  # Fainter ink is a stroke's soft edge, from which it is not widened.
_MAX_SLANT = 1.0  # This is 45 degrees. Beyond it, the ink is a dash, not a leaning character.
_PIXEL_VARIANCE = 1 / 12  # A pixel is a square, not a point, so it has a variance of its own.
_MIN_PEAK = 1e-6  # This keeps an empty image from being divided by zero.


def cut_out(ink: np.ndarray, side: int) -> np.ndarray:
    """Return one character on a tile (side, side), as if it had been scanned at that resolution.

    A fine pen is widened first, since its line would fade to a fraction of a pixel.
    """
    crop = ink[find_bounds(ink > 0)]
    min_pen = max(_MIN_PEN_SHARE, _MIN_PEN_PIXELS / side) * max(crop.shape)
    growth = (min_pen - measure_stroke_width(crop)) / 2
    if growth > 0:
        crop = np.pad(crop, int(growth) + 1)
        distance = ndimage.distance_transform_edt(crop < _STROKE_LEVEL)
        crop = np.maximum(crop, np.clip(growth + 1 - distance, 0, 1), dtype=np.float32)
    height, width = crop.shape
    span = max(height, width)
    top = (span - height) // 2
    left = (span - width) // 2
    square = np.pad(crop, ((top, span - height - top), (left, span - width - left)))
    return np.asarray(Image.fromarray(square).resize((side, side), Image.Resampling.HAMMING))


def normalise(ink: np.ndarray, size: int, deskew: bool) -> np.ndarray:
    """Centre each character of `ink` (n, height, width), shear it upright and scale it.

    Return an array (n, size, size). All three steps go by the ink's moments, which, unlike a
    bounding box, hardly move with a flourish.
    """
    mass = ink / ink.sum(axis=(1, 2), keepdims=True)
    row_mass = mass.sum(axis=2)
    column_mass = mass.sum(axis=1)
    y = np.arange(ink.shape[1], dtype=np.float32)
    x = np.arange(ink.shape[2], dtype=np.float32)
    centre_y = (row_mass * y).sum(axis=1)[:, None]
    centre_x = (column_mass * x).sum(axis=1)[:, None]
    dy = y - centre_y
    dx = x - centre_x
    variance_y = (row_mass * dy**2).sum(axis=1)[:, None] + _PIXEL_VARIANCE
    variance_x = (column_mass * dx**2).sum(axis=1)[:, None] + _PIXEL_VARIANCE
    covariance = ((mass * dx[:, None]).sum(axis=2) * dy).sum(axis=1)[:, None]

    # The slant is the regression of x on y, and the width is the spread of x once that is removed.
    if deskew:
        slant = np.clip(covariance / variance_y, -_MAX_SLANT, _MAX_SLANT)
    else:
        slant = np.zeros_like(covariance)
    width = np.sqrt(variance_x - 2 * slant * covariance + slant**2 * variance_y)
    # The dot of an i weighs too little to move the moments, but it must stay in the picture.
    farthest = np.where(ink.max(axis=2) > _STRONG_INK, np.abs(dy), 0).max(axis=1)[:, None]
    height = np.maximum(np.sqrt(variance_y), farthest / (_MAX_REACH * _SPREAD))

    # A narrow character is widened only part of the way to a square, to keep a 1 apart from a 0.
    longer = np.maximum(height, width)
    steps = _SPREAD * ((np.arange(size, dtype=np.float32) + 0.5) / size - 0.5)
    offsets_y = steps * np.sqrt(height * longer)
    offsets_x = steps * np.sqrt(width * longer)

    # The image is interpolated linearly, first along each sheared row and then between the rows.
    sampled_rows = _sample_rows(ink, (centre_x + slant * dy)[:, :, None] + offsets_x[:, None])
    row_weights = np.maximum(1 - np.abs((centre_y + offsets_y)[:, :, None] - y), 0)
    prepared = row_weights @ sampled_rows
    return prepared / np.maximum(prepared.max(axis=(1, 2), keepdims=True), _MIN_PEAK)


def _sample_rows(images: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Interpolate each row of `images` (n, height, width) at its `positions` (n, height, size).

    Outside the image, the value is 0.
    """
    n_images, height, width = images.shape
    # One zero on the left and two on the right give every clipped position both its neighbours.
    flat = np.pad(images, ((0, 0), (0, 0), (1, 2))).ravel()
    row_starts = (width + 3) * np.arange(n_images * height).reshape(n_images, -1, 1)
    positions = np.clip(positions + 1, 0, width + 1)
    floored = np.floor(positions)
    index = floored.astype(np.intp) + row_starts
    left = flat[index]
    return left + (flat[index + 1] - left) * (positions - floored)
