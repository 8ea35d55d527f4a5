"""Files that hold many images in one array: IDX, NumPy's .npz and MATLAB's .mat."""

import gzip
import math
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from hpo.core.errors import InputError
from hpo.data.formats import matlab
from hpo.data.images.grey import images_from_rows
from hpo.data.images.pictures import check_bytes

Shapes = dict[str, tuple[int, ...]]
_IDX_BYTES = b"\0\0\x08"  # then the number of dimensions
_IMAGE_NAMES = ("x", "images", "x_train", "train_images")
_LABEL_NAMES = ("y", "labels", "label", "target", "y_train", "train_labels")


@dataclass(frozen=True)
class Images:
    """Images as read: an array (n, h, w[, channels]), or a list where their sizes differ."""

    images: np.ndarray | list[np.ndarray]
    labels: np.ndarray | None = None
    files: tuple[str, ...] | None = None
    name: str = ""
    notes: tuple[str, ...] = ()


def holds_images(path: Path) -> bool:
    """Whether the file's headers show images. A damaged file is left to the table readers."""
    try:
        with _reading(path):
            if path.suffix.lower() == ".npz":
                return bool(_stacks(_npz_shapes(path)))
            if path.suffix.lower() == ".mat":
                shapes = _mat_shapes(path)
                return bool(_stacks(shapes)) or _is_emnist(path, shapes)
            with _open_idx(path) as file:
                return file.read(4) == _IDX_BYTES + b"\3"
    except InputError:
        return False


def read_arrays(path: Path, labelled: bool) -> Images:
    read = {".npz": _read_npz, ".mat": _read_mat}.get(path.suffix.lower(), _read_idx)
    with _reading(path):
        found = read(path, labelled)
    labels = found.labels
    if labels is not None:
        labels = _label_column(labels, len(found.images), path)
    return replace(found, labels=labels, name=path.name.split(".")[0])


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error, struct.error) as error:
        raise InputError(f"{path} cannot be read: {error}. Save or download it again.") from None


def _label_column(labels: np.ndarray, count: int, path: Path) -> np.ndarray:
    if labels.size != count:
        raise InputError(
            f"{path} has {count:,} images, but labels of the shape {labels.shape}. "
            "Give one label for each image."
        )
    labels = labels.ravel()
    if labels.dtype.kind == "f":
        if not np.isfinite(labels).all():
            raise InputError(f"{path} has missing labels. Fill them in or remove their images.")
        if (labels == np.rint(labels)).all():  # MATLAB stores whole numbers as floats
            return labels.astype(np.int64)
    if labels.dtype.kind in "SUO":
        return np.strings.strip(labels.astype(str))
    return labels.astype(np.int64) if labels.dtype.kind in "iu" else labels


def _stacks(shapes: Shapes) -> list[str]:
    return [name for name, shape in shapes.items() if len(shape) in (3, 4)]


def _choose(names: list[str], usual: tuple[str, ...], what: str, path: Path) -> str:
    """The one of `names` that has a usual name, or the only one."""
    for wanted in usual:
        for name in names:
            if name.lower() == wanted:
                return name
    if len(names) == 1:
        return names[0]
    found = (
        f"several arrays that could be the {what} ({', '.join(names)})" if names else f"no {what}"
    )
    raise InputError(f"{path} has {found}. Save the images as X and their labels as y.")


def _names(shapes: Shapes, labelled: bool, path: Path) -> tuple[str, str | None, tuple[str, ...]]:
    """The names of the images and of their labels, and a note on images that are left out."""
    stacks = _stacks(shapes)
    images = _choose(stacks, _IMAGE_NAMES, "images", path)
    notes = (f"Read the array {images}, not {', '.join(n for n in stacks if n != images)}.",)
    check_bytes(math.prod(shapes[images]), str(path))
    counts = {shapes[images][0], shapes[images][-1]}
    vectors = [n for n in shapes if n.lower() in _LABEL_NAMES or math.prod(shapes[n]) in counts]
    labels = _choose(vectors, _LABEL_NAMES, "labels", path) if labelled else None
    return images, labels, notes if len(stacks) > 1 else ()


def _npz_shapes(path: Path) -> Shapes:
    shapes = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            with archive.open(member) as file:
                first = np.lib.format.read_magic(file) == (1, 0)
                header = (
                    np.lib.format.read_array_header_1_0
                    if first
                    else np.lib.format.read_array_header_2_0
                )
                shapes[member.removesuffix(".npy")] = header(file)[0]
    return shapes


def _read_npz(path: Path, labelled: bool) -> Images:
    images, labels, notes = _names(_npz_shapes(path), labelled, path)
    with np.load(path, allow_pickle=False) as archive:
        check_bytes(sum(member.file_size for member in archive.zip.infolist()), str(path))
        try:
            return Images(archive[images], archive[labels] if labels else None, notes=notes)
        except ValueError as error:
            if "allow_pickle" not in str(error):
                raise
            raise InputError(
                f"{path} holds Python objects, which are unsafe to load. Save numbers or text "
                "instead, as with y.astype(str)."
            ) from None


def _mat_shapes(path: Path) -> Shapes:
    from scipy.io.matlab import MatReadError

    try:
        return matlab.read_shapes(path)
    except (MatReadError, IndexError) as error:
        raise InputError(f"{path} cannot be read. In MATLAB, save it with '-v7'.") from error


def _is_emnist(path: Path, shapes: Shapes) -> bool:
    """A struct's fields show only on loading it, so a large one goes by its name alone."""
    from scipy.io import loadmat

    if shapes.get("dataset") != (1, 1):
        return False
    return path.stat().st_size > 10_000_000 or "train" in (
        loadmat(path)["dataset"].dtype.names or ()
    )


def _read_mat(path: Path, labelled: bool) -> Images:
    from scipy.io import loadmat

    shapes = _mat_shapes(path)
    if _is_emnist(path, shapes):
        return _read_emnist(loadmat(path, simplify_cells=True)["dataset"], labelled, path)
    images, labels, notes = _names(shapes, labelled, path)
    stored = matlab.read_variables(path)
    stack = stored[images].reshape(shapes[images])
    column = np.atleast_1d(stored[labels]) if labels else None
    # MATLAB counts images along the last axis; a file written from Python, along the first.
    first, second, third = stack.shape[:3]
    if column is not None and (first == column.size) != (stack.shape[-1] == column.size):
        count_first = first == column.size
    else:
        count_first = first != second == third
    return Images(stack if count_first else np.moveaxis(stack, -1, 0), column, notes=notes)


def _read_emnist(dataset: dict, labelled: bool, path: Path) -> Images:
    try:
        rows, labels = dataset["train"]["images"], np.ravel(dataset["train"]["labels"])
    except (KeyError, TypeError, IndexError):
        raise InputError(
            f"The struct in {path} is not EMNIST's, which has dataset.train.images and "
            "dataset.train.labels. Save the images as X and their labels as y."
        ) from None
    if "mapping" in dataset:
        labels = _characters(labels, np.atleast_2d(dataset["mapping"]))
    images = images_from_rows(rows, (28, 28)).transpose(0, 2, 1)
    return Images(images, labels if labelled else None, notes=("Read EMNIST's training part.",))


def _characters(labels: np.ndarray, mapping: np.ndarray) -> np.ndarray:
    """EMNIST's class numbers as characters. A row of `mapping` is a number and its ASCII code."""
    characters = {int(row[0]): chr(int(row[1])) for row in mapping}
    return np.array([characters.get(int(label), str(label)) for label in labels])


def _open_idx(path: Path) -> BufferedIOBase:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def _idx_array(path: Path, dimensions: int) -> np.ndarray:
    with _reading(path), _open_idx(path) as file:
        if file.read(4) != _IDX_BYTES + bytes([dimensions]):
            raise ValueError("it is not an IDX file of unsigned bytes")
        shape = struct.unpack(f">{dimensions}I", file.read(4 * dimensions))
        check_bytes(math.prod(shape), str(path))
        values = np.frombuffer(file.read(math.prod(shape) + 1), np.uint8)
        if values.size != math.prod(shape):
            raise ValueError("its length is not what its header says")
        return values.reshape(shape)


def _read_idx(path: Path, labelled: bool) -> Images:
    images = _idx_array(path, 3)
    # Only the name tells EMNIST from MNIST.
    emnist = "emnist" in path.name.lower()
    notes = ("Turned EMNIST's transposed images upright.",) if emnist else ()
    if emnist:
        images = images.transpose(0, 2, 1)
    if not labelled:
        return Images(images, notes=notes)
    name = path.name.replace("images", "labels").replace("idx3", "idx1").removesuffix(".gz")
    beside = [path.with_name(name + ending) for ending in ("", ".gz")]
    beside = [file for file in beside if file.is_file() and file != path]
    if not beside:
        raise InputError(f"{path} has no labels beside it. Put {name} or {name}.gz in its folder.")
    labels = _idx_array(beside[0], 1)
    mapping = path.with_name(re.sub(r"(train|test)-images.*", "mapping.txt", path.name))
    if emnist and mapping != path and mapping.is_file():
        labels = _characters(labels, np.loadtxt(mapping, ndmin=2))
    return Images(images, labels, notes=notes)
