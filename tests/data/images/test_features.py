import json
import pickle

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageOps
from sklearn.datasets import load_digits
from sklearn.svm import SVC

from hpo.core.errors import InputError
from hpo.core.options.interface import Interface, use_interface
from hpo.data.images.descriptors import KINDS
from hpo.data.images.features import BlankImageError, ImageFeatures

HOG = ImageFeatures()


def distance(first, second):
    """Different characters are about 1 apart."""
    return np.linalg.norm(np.subtract(*HOG.encode([first, second])))


@pytest.mark.parametrize("size", [8, 20, 28])
@pytest.mark.parametrize("kind", KINDS)
def test_a_row_depends_on_its_image_alone(kind, size, tiles):
    features = ImageFeatures((kind,), size=size).learn(tiles)
    rows = features.encode(np.tile(tiles, (14, 1, 1)))  # more than one block
    assert rows.dtype == np.float64 and rows.flags.c_contiguous
    assert rows.shape[1] == len(set(features.names)) == len(features.categorical)
    np.testing.assert_allclose(rows[[3, 133]], features.encode([tiles[3]])[[0, 0]], atol=1e-6)


def test_fused_kinds_have_balanced_weights(tiles):
    spreads = [ImageFeatures((kind,)).encode(tiles).var(axis=0).sum() ** 0.5 for kind in KINDS]
    assert max(spreads) < 1.6 * min(spreads)
    parts = [ImageFeatures(kind).encode(tiles) for kind in ("hog", "lbp")]
    np.testing.assert_allclose(ImageFeatures("HOG, lbp").encode(tiles), np.hstack(parts) / 2**0.5)


@pytest.mark.parametrize(
    "form",
    [
        lambda x: x / 255,
        lambda x: x.astype(np.uint16) * 257,
        lambda x: (x.astype(int) - 128).astype(np.int8),
        lambda x: 255 - x,
        lambda x: x[..., None],
        lambda x: np.stack([x, x, x], axis=-1),
        lambda x: np.stack([0 * x, 0 * x, 0 * x, x], axis=-1),
        lambda x: np.stack([0 * x + 255, x], axis=-1),
        lambda x: x.reshape(10, -1),
        lambda x: x.reshape(10, -1).tolist(),
        lambda x: pd.DataFrame(x.reshape(10, -1)),
        lambda x: pd.Series(list(x)),
        lambda x: [Image.fromarray(image) for image in x],
    ],
)
def test_every_form_of_an_image_is_prepared_alike(form, tiles):
    features = HOG.learn(tiles)
    prepared = features.prepare(form(tiles))
    assert prepared.dtype == np.float32 and prepared.min() == 0 and prepared.max() == 1
    np.testing.assert_allclose(prepared, features.prepare(tiles), atol=1e-4)


def test_learning_ignores_pixel_values(tiles):
    assert HOG.learn(tiles) == HOG.learn(np.zeros((1, 28, 28))) == ImageFeatures(shape=(28, 28))
    assert HOG.learn([tiles[0], tiles[1][2:]]).shape is None


def test_settings_survive_json(tiles):
    features = ImageFeatures(("lbp", "pixels"), deskew=False, binarize=True, size=20).learn(tiles)
    stored = json.loads(json.dumps(features.to_json()))
    assert ImageFeatures.from_json(stored) == features
    assert set(np.unique(features.prepare(tiles))) == {0, 1}
    with pytest.raises(InputError, match="another version"):
        ImageFeatures.from_json({**stored, "version": 2})


def test_deskewing_stands_a_leaning_stroke_upright():
    stroke = np.zeros((1, 28, 28))
    for row in range(4, 24):
        stroke[0, row, 18 - row // 2 : 22 - row // 2] = 1

    def lean(image):
        return np.average(range(28), weights=image[6]) - np.average(range(28), weights=image[21])

    assert abs(lean(HOG.prepare(stroke)[0])) < 1
    assert lean(ImageFeatures(deskew=False).prepare(stroke)[0]) > 5


@pytest.mark.parametrize("scene", [{}, {"contrast": 0.25}, {"table": True}, {"shadow": True}])
@pytest.mark.parametrize("digit", "2458")
def test_a_photo_of_a_fine_pen_looks_like_its_tile(digit, scene, draw, photograph, tiles):
    ink = draw(digit, (640, 480), height=130, pen=3, centre=(0.62, 0.4))
    assert distance(photograph(ink, np.random.default_rng(0), **scene), tiles[int(digit)]) < 0.3


@pytest.mark.parametrize("digit", "0478")
def test_chalk_and_tight_crops_look_like_their_tiles(digit, draw, photograph, tiles):
    chalk = ImageOps.invert(photograph(draw(digit, (500, 400)), np.random.default_rng(1)))
    tight = draw(digit, pen=24).crop(draw(digit, pen=24).getbbox())
    for picture in (chalk, tight, ImageOps.invert(tight)):
        assert distance(picture, tiles[int(digit)]) < 0.3


@pytest.mark.parametrize("shrink", [1, 10])
def test_the_dot_of_an_i_stays_and_specks_go(shrink, draw):
    clean = np.array(draw("i", pen=22).reduce(shrink))
    specked, dotless = clean.copy(), clean.copy()
    specked[[1, -2, -3], [2, 3, -2]] = 255
    dotless[: len(clean) // 3] = 0
    assert distance(clean, specked) < 0.02
    assert distance(clean, dotless) > 0.3


def test_all_blank_images_are_named(draw, photograph, tiles):
    rng = np.random.default_rng(2)
    nothing = Image.new("L", (400, 300))
    blanks = [
        np.zeros((28, 28)),
        rng.normal(200, 5, (28, 28)),
        Image.new("RGBA", (280, 280)),
        photograph(nothing, rng, specks=0),
        photograph(nothing, rng),
        photograph(nothing, rng, table=True),
    ]
    with pytest.raises(BlankImageError, match="index 1, ") as caught:
        HOG.encode([tiles[0], *blanks, tiles[1]])
    assert pickle.loads(pickle.dumps(caught.value)).indices == (1, 2, 3, 4, 5, 6)


@pytest.mark.parametrize("pen", [4, 18])
def test_a_model_of_8x8_digits_reads_a_drawing_pad(pen, draw):
    digits, rng = load_digits(), np.random.default_rng(3)
    features = HOG.learn(digits.images)
    model = SVC(C=10).fit(features.encode(digits.data), digits.target)
    labels = np.tile(np.arange(10), 3)
    drawn = [draw(str(label), pen=pen, height=160, rng=rng) for label in labels]
    assert model.score(features.encode(drawn), labels) >= 0.9


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kinds": ("hgo",)}, "Did you mean 'hog'"),
        ({"kinds": ()}, "Choose from"),
        ({"size": 1000}, "from 8 to 64"),
        ({"deskew": "no"}, "True or False"),
        ({"shape": (28,)}, r"Write \(height, width\)"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        ImageFeatures(**settings)


@pytest.mark.parametrize(
    ("images", "message"),
    [
        ([], "no images"),
        ("a.png", "array or a list"),
        (["a.png"], "arrays of numbers"),
        (np.ones((3, 784)), r"ImageFeatures\(shape=\(28, 28\)\)"),
        (np.ones((28, 28, 3)), r"\[image\]"),
        (np.ones((2, 3, 28, 28)), "at most 4 channels"),
        ([np.eye(9), np.full((9, 9), np.nan)], "index 1 has missing"),
    ],
)
def test_bad_images_are_refused(images, message):
    with pytest.raises(InputError, match=message):
        HOG.encode(images)


def test_a_high_dot_stays_inside_the_prepared_image():
    letter = np.zeros((1, 28, 28))
    letter[0, 16:27, 12:16] = letter[0, 1:3, 13:15] = 1
    assert HOG.prepare(letter)[0, :5].max() > 0.5


@pytest.mark.parametrize(
    ("interface", "remedy"),
    [
        (Interface.COMMAND_LINE, "--image-shape 28x28"),
        (Interface.STUDY_FILE, 'image_shape = "28x28"'),
    ],
)
def test_flat_rows_get_the_remedy_of_the_callers_interface(interface, remedy):
    with use_interface(interface), pytest.raises(InputError, match=remedy):
        HOG.encode(np.ones((3, 784)))
