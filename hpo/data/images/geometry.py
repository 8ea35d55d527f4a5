"""Brings characters to one resolution, position, size and slant."""

import numpy as np
from PIL import Image
from scipy import ndimage

from hpo.data.images.ink import bounds, stroke_width

_SPREAD = 4.6  # the prepared image spans this many standard deviations of the ink
_MIN_PEN_SHARE = 0.1  # of a character's size; MNIST and EMNIST have about 0.13
_MIN_PEN = 1.2  # pixels of the tile
_MAX_SLANT = 1.0  # 45 degrees; beyond it the ink is a dash, not a leaning character


def cut_out(ink: np.ndarray, side: int) -> np.ndarray:
    """One character on a tile of `side` pixels, as if it had been scanned at that resolution.

    A fine pen is widened first, since its line would fade to a fraction of a pixel.
    """
    crop = ink[bounds(ink > 0)]
    pen = max(_MIN_PEN_SHARE, _MIN_PEN / side) * max(crop.shape)
    growth = (pen - stroke_width(crop)) / 2
    if growth > 0:
        crop = np.pad(crop, int(growth) + 1)
        distance = ndimage.distance_transform_edt(crop < 0.35)
        crop = np.maximum(crop, np.clip(growth + 1 - distance, 0, 1), dtype=np.float32)
    height, width = crop.shape
    span = max(height, width)
    top, left = (span - height) // 2, (span - width) // 2
    square = np.pad(crop, ((top, span - height - top), (left, span - width - left)))
    return np.asarray(Image.fromarray(square).resize((side, side), Image.Resampling.HAMMING))


def normalise(ink: np.ndarray, size: int, deskew: bool) -> np.ndarray:
    """Each character centred, sheared upright and scaled by its moments, as (n, size, size).

    Moments, unlike a bounding box, hardly move with a flourish. A narrow character is widened only
    part of the way to a square, which keeps a 1 apart from a 0.
    """
    mass = ink / ink.sum(axis=(1, 2), keepdims=True)
    rows, columns = mass.sum(axis=2), mass.sum(axis=1)
    y, x = (np.arange(side, dtype=np.float32) for side in ink.shape[1:])
    centre_y, centre_x = (rows * y).sum(axis=1)[:, None], (columns * x).sum(axis=1)[:, None]
    dy, dx = y - centre_y, x - centre_x
    # A pixel is a square, not a point: it has a variance of 1/12 of its own.
    yy = (rows * dy**2).sum(axis=1)[:, None] + 1 / 12
    xx = (columns * dx**2).sum(axis=1)[:, None] + 1 / 12
    xy = ((mass * dx[:, None]).sum(axis=2) * dy).sum(axis=1)[:, None]
    slant = np.clip(xy / yy, -_MAX_SLANT, _MAX_SLANT) * deskew
    height, width = np.sqrt(yy), np.sqrt(xx - 2 * slant * xy + slant**2 * yy)
    # The dot of an i weighs too little to move the moments, but it must stay in the picture.
    farthest = np.where(ink.max(axis=2) > 0.5, np.abs(dy), 0).max(axis=1)[:, None]
    height = np.maximum(height, farthest / (0.45 * _SPREAD))
    longer = np.maximum(height, width)
    steps = _SPREAD * ((np.arange(size, dtype=np.float32) + 0.5) / size - 0.5)
    down = steps * np.sqrt(height * longer)
    right = steps * np.sqrt(width * longer)

    weights = np.maximum(1 - np.abs((centre_y + down)[:, :, None] - y), 0)
    prepared = weights @ _sample_rows(ink, (centre_x + slant * dy)[:, :, None] + right[:, None])
    return prepared / np.maximum(prepared.max(axis=(1, 2), keepdims=True), 1e-6)


def _sample_rows(lines: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Each line interpolated at its own positions; 0 outside it."""
    count, height, width = lines.shape
    flat = np.pad(lines, ((0, 0), (0, 0), (1, 2))).ravel()
    at = np.clip(at + 1, 0, width + 1)
    whole = np.floor(at)
    index = whole.astype(np.intp) + (width + 3) * np.arange(count * height).reshape(count, -1, 1)
    left = flat[index]
    return left + (flat[index + 1] - left) * (at - whole)
