"""Characters drawn with a pen of any width, and the ways in which people photograph them."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter
from scipy.interpolate import make_interp_spline

# Each stroke is a smooth curve through x, y pairs in a box 100 high.
STROKES = {
    "0": [[48, 0, 22, 25, 22, 75, 48, 100, 76, 75, 76, 25, 48, 0]],
    "1": [[52, 0, 48, 100]],
    "2": [[22, 22, 48, 0, 74, 25, 52, 65, 20, 100], [20, 100, 82, 98]],
    "3": [[24, 10, 52, 0, 72, 22, 44, 48], [44, 48, 76, 70, 54, 99, 20, 90]],
    "4": [[35, 0, 16, 62], [16, 62, 84, 62], [66, 20, 62, 100]],
    "5": [[76, 0, 30, 2], [30, 2, 26, 44], [26, 44, 58, 42, 76, 70, 52, 99, 20, 90]],
    "6": [[64, 0, 32, 30, 24, 75, 50, 100, 76, 76, 54, 54, 26, 68]],
    "7": [[18, 2, 80, 0], [80, 0, 42, 100]],
    "8": [[50, 0, 26, 20, 50, 48, 76, 78, 50, 100, 24, 78, 50, 48, 74, 20, 50, 0]],
    "9": [[74, 16, 48, 0, 24, 24, 46, 46, 74, 26], [74, 10, 72, 60, 60, 100]],
    "i": [[50, 40, 50, 100], [50, 5, 51, 7]],
}


def _draw(character, size=(280, 280), height=200, pen=16, centre=(0.5, 0.5), rng=None):
    """White on black. With `rng` the hand is unsteady and leans."""
    picture = Image.new("L", size)
    canvas = ImageDraw.Draw(picture)
    shape, wave, phase = np.eye(2), 0, 0
    if rng is not None:
        shape = np.array([[rng.uniform(0.8, 1.2), rng.normal(0, 0.08)], [rng.normal(0, 0.15), 1]])
        wave, phase = rng.normal(0, 0.04, (2, 2)), rng.uniform(0, 7, 2)
    for stroke in STROKES[character]:
        points = np.reshape(stroke, (-1, 2)) - 50.0
        points = (points + 5 * np.sin(points @ (wave * np.ones((2, 2))) + phase)) @ shape
        curve = make_interp_spline(np.linspace(0, 1, len(points)), points, min(3, len(points) - 1))
        for x, y in curve(np.linspace(0, 1, 3 * height)) * height / 100 + np.multiply(size, centre):
            canvas.ellipse([x - pen / 2, y - pen / 2, x + pen / 2, y + pen / 2], fill=255)
    return picture


def _photograph(ink, rng, contrast=0.6, table=False, shadow=False, specks=12):
    """`ink` (white on black) in blue on grey paper, unevenly lit and noisy, saved as JPEG."""
    cover = np.asarray(ink.filter(ImageFilter.GaussianBlur(0.8))) / 255
    height, width = cover.shape
    for y, x in rng.integers(0, cover.shape, (specks, 2)):
        cover[y : y + 2, x : x + 2] = 0.8
    y, x = np.indices(cover.shape) / np.reshape([height, width], (2, 1, 1)) - 0.5
    a, b = rng.uniform(-0.3, 0.3, 2)
    light = 0.7 + a * x + b * y - 0.4 * (x**2 + y**2)
    if shadow:
        light *= 1 - 0.2 * (1 + np.tanh(40 * (x + 0.4 * y + 0.1)))
    if table:
        light = np.where(np.maximum(abs(x + 0.1 * y), abs(y - 0.1 * x)) > 0.42, 0.12, light)
    colour = 255 * light[..., None] * (1 - contrast * cover[..., None] * [1.05, 1.05, 0.6])
    noisy = np.clip(colour + rng.normal(0, 4, (height, width, 1)), 0, 255).astype(np.uint8)
    file = io.BytesIO()
    Image.fromarray(noisy).save(file, "JPEG", quality=80)
    return Image.open(file)


@pytest.fixture
def draw():
    return _draw


@pytest.fixture
def photograph():
    return _photograph


@pytest.fixture(scope="session")
def tiles():
    """The ten digits as MNIST would hold them: uint8 (10, 28, 28)."""
    return np.array([_draw(digit, pen=24).reduce(10) for digit in "0123456789"])
