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
from hpo.data.images.grey import reshape_to_images
from hpo.data.images.pictures import check_bytes

Shapes = dict[str, tuple[int, ...]]
_IDX_MAGIC = b"\0\0\x08"  # This means unsigned bytes. The number of dimensions follows.
_IMAGE_NAMES = ("x", "images", "x_train", "train_images")
_LABEL_NAMES = ("y", "labels", "label", "target", "y_train", "train_labels")
_EMNIST_SHAPE = (28, 28)
# A struct shows its fields only when it is loaded, so in a larger file its name alone decides.
_MAX_INSPECTED_BYTES = 10_000_000


@dataclass(frozen=True)
class Images:
    """Images as they were read.

    Attributes
    ----------
    images : ndarray of shape (n, height, width[, channels]), or list of ndarray
        The images, in a list if their sizes differ.
    labels : ndarray of shape (n,) or None
        Each image's label, if labels were asked for.
    files : tuple of str or None
        Each image's file, if they came from picture files.
    name : str
        The name of the data set.
    notes : tuple of str
        What the user should know about how the images were read.
    """

    images: np.ndarray | list[np.ndarray]
    labels: np.ndarray | None = None
    files: tuple[str, ...] | None = None
    name: str = ""
    notes: tuple[str, ...] = ()


def holds_images(path: Path) -> bool:
    """Return whether the file's headers show images. A damaged one is left to the table readers."""
    try:
        with _report_damage(path):
            if path.suffix.lower() == ".npz":
                return bool(_find_stacks(_read_npz_shapes(path)))
            if path.suffix.lower() == ".mat":
                shapes = _read_mat_shapes(path)
                return bool(_find_stacks(shapes)) or _is_emnist(path, shapes)
            with _open_idx(path) as file:
                return _read_idx_magic(file, n_dimensions=3)
    except InputError:
        return False


def read_arrays(path: Path, labelled: bool) -> Images:
    """Read the images in a .npz, .mat or IDX file, with their labels if `labelled` is set."""
    read = {".npz": _read_npz, ".mat": _read_mat}.get(path.suffix.lower(), _read_idx)
    with _report_damage(path):
        loaded = read(path, labelled)
    labels = loaded.labels
    if labels is not None:
        labels = _clean_labels(labels, len(loaded.images), path)
    return replace(loaded, labels=labels, name=path.name.split(".")[0])


@contextmanager
def _report_damage(path: Path) -> Iterator[None]:
    """Turn the errors that a damaged file causes into an InputError that names it."""
    try:
        yield
    except InputError:
        raise
    except (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error, struct.error) as error:
        raise InputError(f"{path} cannot be read: {error}. Save or download it again.") from None


def _clean_labels(labels: np.ndarray, n_images: int, path: Path) -> np.ndarray:
    """Return the labels as a vector (n_images,), with whole numbers as int64 and text stripped."""
    if labels.size != n_images:
        raise InputError(
            f"{path} has {n_images:,} images, but labels of the shape {labels.shape}. "
            "Give one label for each image."
        )
    labels = labels.ravel()
    if labels.dtype.kind == "f":
        if not np.isfinite(labels).all():
            raise InputError(f"{path} has missing labels. Fill them in or remove their images.")
        if (labels == np.rint(labels)).all():  # MATLAB stores whole numbers as floats.
            return labels.astype(np.int64)
    if labels.dtype.kind in "SUO":
        return np.strings.strip(labels.astype(str))
    return labels.astype(np.int64) if labels.dtype.kind in "iu" else labels


def _find_stacks(shapes: Shapes) -> list[str]:
    """Return the names of the arrays that have the dimensions of a stack of images."""
    return [name for name, shape in shapes.items() if len(shape) in (3, 4)]


def _choose_array(names: list[str], usual_names: tuple[str, ...], role: str, path: Path) -> str:
    """Return the one of `names` that has a usual name, or else the only one."""
    for usual_name in usual_names:
        for name in names:
            if name.lower() == usual_name:
                return name
    if len(names) == 1:
        return names[0]
    if names:
        problem = f"several arrays that could be the {role} ({', '.join(names)})"
    else:
        problem = f"no {role}"
    raise InputError(f"{path} has {problem}. Save the images as X and their labels as y.")


def _choose_images_and_labels(
    shapes: Shapes, labelled: bool, path: Path
) -> tuple[str, str | None, tuple[str, ...]]:
    """Return the names of the images and of their labels, and a note on any stacks left out."""
    stacks = _find_stacks(shapes)
    images_name = _choose_array(stacks, _IMAGE_NAMES, "images", path)
    stack_shape = shapes[images_name]
    check_bytes(math.prod(stack_shape), str(path))
    unread = [name for name in stacks if name != images_name]
    notes = (f"Read the array {images_name}, not {', '.join(unread)}.",) if unread else ()
    if not labelled:
        return images_name, None, notes
    possible_counts = (stack_shape[0], stack_shape[-1])
    vectors = [
        name
        for name, shape in shapes.items()
        if name.lower() in _LABEL_NAMES or math.prod(shape) in possible_counts
    ]
    return images_name, _choose_array(vectors, _LABEL_NAMES, "labels", path), notes


def _read_npz_shapes(path: Path) -> Shapes:
    shapes = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            with archive.open(member) as file:
                if np.lib.format.read_magic(file) == (1, 0):
                    shape, _, _ = np.lib.format.read_array_header_1_0(file)
                else:
                    shape, _, _ = np.lib.format.read_array_header_2_0(file)
            shapes[member.removesuffix(".npy")] = shape
    return shapes


def _read_npz(path: Path, labelled: bool) -> Images:
    shapes = _read_npz_shapes(path)
    images_name, labels_name, notes = _choose_images_and_labels(shapes, labelled, path)
    with np.load(path, allow_pickle=False) as archive:
        check_bytes(sum(member.file_size for member in archive.zip.infolist()), str(path))
        try:
            images = archive[images_name]
            labels = archive[labels_name] if labels_name else None
        except ValueError as error:
            if "allow_pickle" not in str(error):
                raise
            raise InputError(
                f"{path} holds Python objects, which are unsafe to load. Save numbers or text "
                "instead, as with y.astype(str)."
            ) from None
    return Images(images, labels, notes=notes)


def _read_mat_shapes(path: Path) -> Shapes:
    from scipy.io.matlab import MatReadError

    try:
        return matlab.read_shapes(path)
    except (MatReadError, IndexError) as error:
        raise InputError(f"{path} cannot be read. In MATLAB, save it with '-v7'.") from error


def _is_emnist(path: Path, shapes: Shapes) -> bool:
    """Return whether a .mat file holds EMNIST's struct, `dataset`, with the field `train`."""
    from scipy.io import loadmat

    if shapes.get("dataset") != (1, 1):
        return False
    if path.stat().st_size > _MAX_INSPECTED_BYTES:
        return True
    field_names = loadmat(path)["dataset"].dtype.names or ()
    return "train" in field_names


def _read_mat(path: Path, labelled: bool) -> Images:
    shapes = _read_mat_shapes(path)
    if _is_emnist(path, shapes):
        return _read_emnist(path, labelled)
    images_name, labels_name, notes = _choose_images_and_labels(shapes, labelled, path)
    arrays = matlab.read_variables(path)
    stack = arrays[images_name].reshape(shapes[images_name])
    labels = np.atleast_1d(arrays[labels_name]) if labels_name else None
    if not _counts_along_first_axis(stack.shape, labels):
        stack = np.moveaxis(stack, -1, 0)
    return Images(stack, labels, notes=notes)


def _counts_along_first_axis(shape: tuple[int, ...], labels: np.ndarray | None) -> bool:
    """Tell a stack written from Python from MATLAB's own, which counts along the last axis."""
    if labels is not None:
        first_fits = shape[0] == labels.size
        last_fits = shape[-1] == labels.size
        if first_fits != last_fits:
            return first_fits
    # The labels do not settle it, so look for square images in the next two axes.
    return shape[0] != shape[1] and shape[1] == shape[2]


def _read_emnist(path: Path, labelled: bool) -> Images:
    from scipy.io import loadmat

    dataset = loadmat(path, simplify_cells=True)["dataset"]
    try:
        rows = dataset["train"]["images"]
        labels = np.ravel(dataset["train"]["labels"])
    except (KeyError, TypeError, IndexError):
        raise InputError(
            f"The struct in {path} is not EMNIST's, which has dataset.train.images and "
            "dataset.train.labels. Save the images as X and their labels as y."
        ) from None
    if "mapping" in dataset:
        labels = _map_to_characters(labels, np.atleast_2d(dataset["mapping"]))
    images = reshape_to_images(rows, _EMNIST_SHAPE).transpose(0, 2, 1)
    return Images(images, labels if labelled else None, notes=("Read EMNIST's training part.",))


def _map_to_characters(labels: np.ndarray, mapping: np.ndarray) -> np.ndarray:
    """Return EMNIST's class numbers as characters. `mapping` has rows of (number, ASCII code)."""
    characters = {int(row[0]): chr(int(row[1])) for row in mapping}
    return np.array([characters.get(int(label), str(label)) for label in labels])


def _open_idx(path: Path) -> BufferedIOBase:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def _read_idx_magic(file: BufferedIOBase, n_dimensions: int) -> bool:
    """Read the signature, and return whether it is IDX's for bytes in this many dimensions."""
    signature = _IDX_MAGIC + bytes([n_dimensions])
    return file.read(len(signature)) == signature


def _read_idx_array(path: Path, n_dimensions: int) -> np.ndarray:
    with _report_damage(path), _open_idx(path) as file:
        if not _read_idx_magic(file, n_dimensions):
            raise ValueError("it is not an IDX file of unsigned bytes")
        shape_format = struct.Struct(f">{n_dimensions}I")
        shape = shape_format.unpack(file.read(shape_format.size))
        n_values = math.prod(shape)
        check_bytes(n_values, str(path))
        values = np.frombuffer(file.read(n_values + 1), np.uint8)  # One more shows a longer file.
        if values.size != n_values:
            raise ValueError("its length is not what its header says")
        return values.reshape(shape)


def _read_idx(path: Path, labelled: bool) -> Images:
    images = _read_idx_array(path, n_dimensions=3)
    is_emnist = "emnist" in path.name.lower()  # Only the name tells EMNIST from MNIST.
    notes: tuple[str, ...] = ()
    if is_emnist:
        images = images.transpose(0, 2, 1)
        notes = ("Turned EMNIST's transposed images upright.",)
    if not labelled:
        return Images(images, notes=notes)
    labels = _read_idx_array(_find_idx_labels(path), n_dimensions=1)
    mapping_path = path.with_name(re.sub(r"(train|test)-images.*", "mapping.txt", path.name))
    if is_emnist and mapping_path != path and mapping_path.is_file():
        labels = _map_to_characters(labels, np.loadtxt(mapping_path, ndmin=2))
    return Images(images, labels, notes=notes)


def _find_idx_labels(path: Path) -> Path:
    """Return the file of labels that lies beside an IDX file of images."""
    name = path.name.replace("images", "labels").replace("idx3", "idx1").removesuffix(".gz")
    for candidate in (path.with_name(name), path.with_name(f"{name}.gz")):
        if candidate.is_file() and candidate != path:
            return candidate
    raise InputError(f"{path} has no labels beside it. Put {name} or {name}.gz in its folder.")
