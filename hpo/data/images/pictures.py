"""Picture files, alone or in folders."""

import io
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from hpo.core.errors import InputError
from hpo.core.words import format_list
from hpo.data.images import grey
from hpo.data.images.features import DEFAULT_SIZE, MAX_LISTED, BlankImageError

SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm"})
# A phone's own formats count as pictures, so that they are named as unreadable and not skipped.
SUFFIXES |= {".heic", ".heif"}
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
# A small file can unpack to any size. These limits, on one picture and on all images together,
# are checked from the headers, before the memory is taken.
MAX_PICTURE_PIXELS = 120_000_000
MAX_BYTES = 2_000_000_000


def open_picture(source: bytes | str | Path) -> np.ndarray:
    """Return one picture as uint8 grey (h, w), upright by its EXIF and at most 1024 a side."""
    with _open_checked(source) as picture:
        # With this hint, a JPEG decodes at a fraction of its size.
        picture.draft("L", _compute_shrunk_size(picture))
        return grey.convert_pillow(picture)


def read_pictures(paths: Sequence[Path], names: Sequence[str]) -> np.ndarray | list[np.ndarray]:
    """Return the pictures, as one array (n, h, w) if their shapes agree, and else as a list.

    One error names the unreadable pictures, or else the blank ones by their `names`.
    """
    errors: dict[Path, InputError] = {}
    n_pixels = 0
    for path in paths:
        try:
            with _open_checked(path) as picture:
                n_pixels += math.prod(_compute_shrunk_size(picture))
        except InputError as error:
            errors[path] = error
        check_bytes(n_pixels, "The pictures")
    images = []
    for path in paths:
        try:
            images.append(open_picture(path))
        except InputError as error:
            errors[path] = error
    if errors:
        first, *others = errors
        message = str(errors[first])
        if others:
            message += f" Also unreadable: {format_list(others, MAX_LISTED, str)}."
        raise InputError(message)
    _check_not_blank(images, names)
    return np.array(images) if grey.find_common_shape(images) else images


def list_visible_files(folder: Path) -> list[Path]:
    """Return the files under `folder` in natural order (2 before 10), without hidden ones."""
    files = []
    for path in sorted(folder.iterdir(), key=_build_sort_key):
        if path.name.startswith(".") or path.name == "__MACOSX":
            continue
        if path.is_dir():
            files.extend(list_visible_files(path))
        else:
            files.append(path)
    return files


def check_bytes(n_bytes: int, subject: str) -> None:
    """Refuse images that would take too much memory. `subject` starts the message."""
    if n_bytes > MAX_BYTES:
        raise InputError(
            f"{subject} would take more than {MAX_BYTES / 1e9:g} GB of memory. "
            "Use fewer or smaller images."
        )


def _check_not_blank(images: list[np.ndarray], names: Sequence[str]) -> None:
    from hpo.data.images.tiles import extract_tiles  # It loads SciPy, which a table does not need.

    tiles = (extract_tiles(stack, DEFAULT_SIZE) for stack in grey.iterate_stacks(images))
    has_ink = np.concatenate([ink.any(axis=(1, 2)) for ink in tiles])
    if not has_ink.all():
        raise BlankImageError(np.flatnonzero(~has_ink).tolist(), names)


def _build_sort_key(path: Path) -> tuple[list[str | int], str]:
    # The split alternates between text, at the even places, and digits.
    runs = re.split(r"(\d+)", path.stem.casefold())
    return [int(run) if index % 2 else run for index, run in enumerate(runs)], path.name


def _compute_shrunk_size(picture: Image.Image) -> tuple[int, int]:
    """Return the (width, height) at which the picture will be kept."""
    scale = min(1, grey.MAX_SIDE / max(picture.size))
    return round(picture.width * scale), round(picture.height * scale)


@contextmanager
def _open_checked(source: bytes | str | Path) -> Iterator[Image.Image]:
    """Open a picture, reading only its header. A failure inside is an InputError that names it."""
    name = "The picture" if isinstance(source, bytes) else str(source)
    file = io.BytesIO(source) if isinstance(source, bytes) else source
    too_large = f"it has more than {MAX_PICTURE_PIXELS:,} pixels. Crop or shrink it"
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            picture = Image.open(file, formats=_FORMATS)
        with picture:
            if picture.width * picture.height > MAX_PICTURE_PIXELS:
                reason = too_large
            elif min(_compute_shrunk_size(picture)) < grey.MIN_SIDE:
                reason = f"at {picture.height}x{picture.width} it is too narrow for a character"
            else:
                yield picture
                return
    except Image.DecompressionBombError:
        reason = too_large
    except UnidentifiedImageError:
        reason = "it is not a picture in a known format. Save it as PNG or JPEG"
    except (OSError, ValueError, SyntaxError) as error:  # Pillow raises each for a damaged file.
        reason = f"{error}. Save it again or remove it"
    raise InputError(f"{name} cannot be read: {reason}.")
