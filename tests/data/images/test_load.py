import gzip
import io
import struct

import numpy as np
import pytest
from PIL import Image, ImageOps
from scipy.io import savemat

from hpo.core.errors import InputError
from hpo.core.options.interface import Interface, use_interface
from hpo.data.images import pictures
from hpo.data.images.features import ImageFeatures
from hpo.data.images.grey import parse_shape, reshape_to_images
from hpo.data.images.load import is_images, load_images
from hpo.data.images.pictures import open_picture

LABELS = np.arange(10)
LETTERS = np.array(list("abcdefghij"))


def saved(picture, kind="PNG", **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def write_pictures(folder, names, tiles):
    for name, tile in zip(names, tiles, strict=False):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(tile).save(folder / name)


def write_idx(path, array):
    data = struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape)
    data += array.astype(np.uint8).tobytes()
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path


def check(path, tiles, labels):
    assert is_images(path)
    found = load_images(path, labelled=True)
    np.testing.assert_array_equal(found.images, tiles)
    np.testing.assert_array_equal(found.labels, labels, strict=True)
    unlabelled = load_images(path, labelled=False)
    np.testing.assert_array_equal(unlabelled.images, tiles)
    assert unlabelled.labels is None
    return found


@pytest.mark.parametrize("classes", [["a", "b", "字"], [2, 9, 10], ["01", "02", "3"]])
def test_class_folders(classes, tmp_path, tiles):
    names = [f"{c}/x.{suffix}" for c, suffix in zip(classes, ["png", "BMP", "tif"], strict=True)]
    write_pictures(tmp_path, names, tiles)
    (tmp_path / "._x.png").write_text("left by macOS")
    (tmp_path / "notes.txt").write_text("hello")
    found = check(tmp_path, tiles[:3], np.array(classes))
    assert found.files == tuple(names)
    assert found.notes == ("Skipped files that are not pictures: notes.txt.",)


def test_a_flat_folder_is_in_name_order(tmp_path, tiles):
    write_pictures(tmp_path, ["p10.png", "P2.png", "p1.jpg"], [tiles[0], tiles[1], tiles[2][2:]])
    found = load_images(tmp_path, labelled=False)
    assert found.files == ("p1.jpg", "P2.png", "p10.png")
    assert [image.shape for image in found.images] == [(26, 28), (28, 28), (28, 28)]
    assert load_images(tmp_path / "P2.png", labelled=False).files == ("P2.png",)
    for source, message in ((tmp_path, "no class folder"), (tmp_path / "P2.png", "one picture")):
        with pytest.raises(InputError, match=message):
            load_images(source, labelled=True)


def test_train_and_test_folders_are_not_taken_for_classes(tmp_path, tiles):
    write_pictures(tmp_path, ["train/a/1.png", "test/a/1.png"], tiles)
    with pytest.raises(InputError, match="FOLDER/CLASS/PICTURE"):
        load_images(tmp_path, labelled=True)


def test_blank_and_unreadable_files_are_named(tmp_path, tiles):
    write_pictures(tmp_path, ["a.png", "b.png"], [tiles[0], tiles[0] * 0])
    with pytest.raises(InputError, match=r"background in b\.png"):
        load_images(tmp_path, labelled=False)
    (tmp_path / "cut.png").write_bytes((tmp_path / "a.png").read_bytes()[:70])
    (tmp_path / "phone.heic").write_text("?")
    with pytest.raises(InputError, match=r"phone\.heic cannot be read.*cut\.png"):
        load_images(tmp_path, labelled=False)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_exif_rotation(kind, draw):
    upright, exif = draw("7", (300, 240)), Image.Exif()
    exif[0x0112] = 6
    opened = open_picture(saved(upright.transpose(Image.Transpose.ROTATE_90), kind, exif=exif))
    assert np.abs(opened - np.asarray(upright, float)).mean() < 2


def test_colour_modes_give_one_prepared_image(draw):
    ink = draw("5")
    paper = ImageOps.invert(ink)
    files = [saved(paper.convert(mode), "TIFF") for mode in ("1", "P", "RGB", "CMYK", "F")]
    files += [saved(paper.convert("P"), transparency=255), saved(ink, transparency=0)]
    files.append(saved(Image.fromarray(np.asarray(paper, np.uint16) * 200 + 5000)))
    for colour in ("black", "white", "red", "grey"):
        layer = Image.new("RGB", ink.size, colour)
        layer.putalpha(ink)
        files.append(saved(layer))
    first, *others = ImageFeatures().prepare([ink, *map(open_picture, files)])
    assert np.abs(others - first).max() < 0.05


def test_large_pictures_are_shrunk_or_refused(tmp_path, tiles, monkeypatch):
    photo = saved(Image.new("RGB", (3000, 1500)), "JPEG")
    assert open_picture(photo).shape == (512, 1024)
    monkeypatch.setattr(pictures, "MAX_PICTURE_PIXELS", 4_000_000)
    with pytest.raises(InputError, match="more than 4,000,000 pixels"):
        open_picture(photo)
    write_pictures(tmp_path, ["a.png", "b.png"], tiles)
    monkeypatch.setattr(pictures, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="fewer or smaller"):
        load_images(tmp_path, labelled=False)


def test_npz(tmp_path, tiles):
    path = tmp_path / "d.npz"
    np.savez(path, X=tiles, y=LETTERS, writer=LABELS)
    check(path, tiles, LETTERS)
    np.savez_compressed(path, tiles, LABELS[:, None].astype(float))
    check(path, tiles, LABELS)
    np.savez(path, x_test=tiles[:2], y_test=LABELS[:2], x_train=tiles, y_train=LABELS)
    assert "not x_test" in check(path, tiles, LABELS).notes[0]


@pytest.mark.parametrize(
    ("others", "message"),
    [
        ({}, "no labels"),
        ({"y": LABELS[:9]}, "one label for each"),
        ({"a": LABELS, "b": LABELS}, "several arrays"),
        ({"y": LABELS.astype(object)}, "unsafe"),
        ({"y": LABELS * np.nan}, "missing labels"),
    ],
)
def test_bad_labels_are_refused(others, message, tmp_path, tiles):
    np.savez(tmp_path / "d.npz", X=tiles, **others)
    with pytest.raises(InputError, match=message):
        load_images(tmp_path / "d.npz", labelled=True)


@pytest.mark.parametrize("name", ["t-{}-idx{}-ubyte", "t-{}-idx{}-ubyte.gz", "t-{}.idx{}-ubyte"])
def test_idx(name, tmp_path, tiles):
    path = write_idx(tmp_path / name.format("images", 3), tiles)
    with pytest.raises(InputError, match="no labels beside it"):
        load_images(path, labelled=True)
    assert not is_images(write_idx(tmp_path / name.format("labels", 1), LABELS))
    check(path, tiles, LABELS)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match="cannot be read"):
        load_images(path, labelled=True)


def test_emnist_idx_is_turned_upright(tmp_path, tiles):
    path = write_idx(tmp_path / "emnist-letters-test-images-idx3-ubyte.gz", tiles.swapaxes(1, 2))
    write_idx(tmp_path / "emnist-letters-test-labels-idx1-ubyte.gz", LABELS)
    check(path, tiles, LABELS)
    np.savetxt(tmp_path / "emnist-letters-mapping.txt", np.c_[LABELS, LABELS + 97], "%d")
    check(path, tiles, LETTERS)


@pytest.mark.parametrize("labels", [LABELS, LETTERS, LETTERS.astype(object)])
@pytest.mark.parametrize("axis", [0, 2])
def test_mat(axis, labels, tmp_path, tiles):
    savemat(tmp_path / "d.mat", {"pictures": np.moveaxis(tiles, 0, axis), "classes": labels})
    check(tmp_path / "d.mat", tiles, np.array(labels.tolist()))


def test_emnist_mat(tmp_path, tiles):
    part = {"images": tiles.swapaxes(1, 2).reshape(10, -1), "labels": LABELS[:, None] * 1.0}
    dataset = {"train": part, "test": part, "mapping": np.c_[LABELS, LABELS + 97]}
    savemat(tmp_path / "e.mat", {"dataset": dataset})
    check(tmp_path / "e.mat", tiles, LETTERS)


def test_tables_and_damaged_files_are_not_images(tmp_path):
    np.savez(tmp_path / "t.npz", X=np.eye(9), y=np.arange(9))
    savemat(tmp_path / "t.mat", {"dataset": {"X": np.eye(9)}})
    for name in ("t.csv", "bad.npz", "bad.mat", "bad.gz"):
        (tmp_path / name).write_text("a,b\n1,2\n" * 50)
    (tmp_path / "empty.mat").touch()
    for source in (*tmp_path.iterdir(), tmp_path / "absent.csv", "sklearn:digits", np.eye(9)):
        assert not is_images(source)


def test_digits_and_flat_rows():
    digits = load_images("sklearn:digits", labelled=True)
    rows = digits.images.reshape(1797, 64)
    np.testing.assert_array_equal(reshape_to_images(rows, parse_shape("8 X 8")), digits.images)
    with pytest.raises(InputError, match="rows of 784 pixels"):
        reshape_to_images(rows, (28, 28))
    for text in ("28", "28x", "0x0", "28x28x3", "-8x8"):
        with use_interface(Interface.COMMAND_LINE), pytest.raises(InputError, match="HEIGHTxWIDTH"):
            parse_shape(text)
