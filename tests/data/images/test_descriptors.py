"""The batched features against one-image computations."""

import numpy as np
from scipy import ndimage
from skimage import measure

from hpo.data.images import descriptors

IMAGE = np.random.default_rng(0).random((28, 28)).astype(np.float32)


def pooled_root(planes, grid):
    cell = 28 / grid
    y, x = np.indices((28, 28)) + 0.5
    sums = [
        np.tensordot(np.exp(-((y - cy) ** 2 + (x - cx) ** 2) / (2 * (cell / 2) ** 2)), planes)
        for cy, cx in (np.array(list(np.ndindex(grid, grid))) + 0.5) * cell
    ]
    return np.sqrt(np.ravel(sums) / np.sum(sums))


def test_hog():
    down, right = (ndimage.sobel(IMAGE, axis, mode="constant") for axis in (0, 1))
    away = (
        np.degrees(np.arctan2(down, right))[..., None] - np.arange(0, 360, 30) + 180
    ) % 360 - 180
    planes = np.hypot(down, right)[..., None] * np.maximum(1 - abs(away) / 30, 0)
    np.testing.assert_allclose(
        descriptors.compute_hog(IMAGE[None])[0], pooled_root(planes, 7), atol=1e-5
    )


def test_lbp():
    planes, wide = np.zeros((28, 28, 10)), np.pad(IMAGE, 1)
    for y, x in np.ndindex(28, 28):
        ring = wide[y : y + 3, x : x + 3].ravel()[[0, 1, 2, 5, 8, 7, 6, 3]] > IMAGE[y, x] + 0.02
        planes[y, x, ring.sum() if (ring != np.roll(ring, 1)).sum() <= 2 else 9] = 1
    np.testing.assert_allclose(
        descriptors.compute_lbp(IMAGE[None])[0], pooled_root(planes, 4), atol=1e-5
    )


def test_projection():
    rows, columns, diagonals, _ = descriptors.compute_projections(IMAGE[None]).reshape(4, 28) ** 2
    total = 4 * IMAGE.sum()
    np.testing.assert_allclose(rows * total, IMAGE.sum(axis=1), rtol=1e-5)
    np.testing.assert_allclose(columns * total, IMAGE.sum(axis=0), rtol=1e-5)
    np.testing.assert_allclose(diagonals[13] * total, IMAGE.trace() + IMAGE.trace(1), rtol=1e-5)


def test_hu_moments(tiles):
    image = tiles[4] / 255
    expected = measure.moments_hu(measure.moments_normalized(measure.moments_central(image)))
    np.testing.assert_allclose(descriptors.compute_hu_moments(image[None])[0], expected, rtol=1e-8)


def test_a_disc_has_the_contour_of_a_circle():
    disc = np.clip(10.5 - np.hypot(*(np.indices((28, 28)) - 13.5)), 0, 1)
    expected = [2 * np.pi * 10 / 28 / 8, np.pi * 100 / 28**2, 1]
    np.testing.assert_allclose(descriptors.compute_contour(disc[None])[0, :3], expected, rtol=0.02)
