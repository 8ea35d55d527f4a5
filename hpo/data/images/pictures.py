"""Picture files, alone or in folders."""

import io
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
from hpo.data.images.features import USUAL_SIZE, BlankImageError

SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm"})
# A phone's own formats count as pictures, so that they are named as unreadable and not skipped.
SUFFIXES |= {".heic", ".heif"}
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
MAX_PICTURE_PIXELS = 120_000_000
MAX_BYTES = 2_000_000_000


def open_picture(data: bytes | str | Path) -> np.ndarray:
    """One picture as uint8 grey (h, w), turned as its EXIF says and at most 1024 pixels a side."""
    with _opened(data) as picture:
        picture.draft("L", _shrunk_size(picture))  # a JPEG then decodes at a fraction of its size
        return grey.from_pillow(picture)


def read_pictures(paths: Sequence[Path], names: Sequence[str]) -> np.ndarray | list[np.ndarray]:
    """The pictures, as one array if their shapes agree. Names the unreadable and blank ones."""
    from hpo.data.images.tiles import ink_tiles

    total, problems = 0, {}
    for path in paths:
        try:
            with _opened(path) as picture:
                total += int(np.prod(_shrunk_size(picture)))
        except InputError as error:
            problems[path] = error
        check_bytes(total, "The pictures")
    images = []
    for path in paths:
        try:
            images.append(open_picture(path))
        except InputError as error:
            problems[path] = error
    if problems:
        first, *others = problems
        also = f" Also unreadable: {format_list(others, 10, str)}." if others else ""
        raise InputError(f"{problems[first]}{also}")
    tiles = (ink_tiles(stack, USUAL_SIZE) for stack in grey.stacks(images))
    inked = np.concatenate([ink.any(axis=(1, 2)) for ink in tiles])
    if not inked.all():
        raise BlankImageError(np.flatnonzero(~inked).tolist(), names)
    return np.array(images) if grey.common_shape(images) else images


def visible_files(folder: Path) -> list[Path]:
    """The files under `folder` in name order (2 before 10), less hidden ones."""
    files = []
    for path in sorted(folder.iterdir(), key=_name_order):
        if not path.name.startswith(".") and path.name != "__MACOSX":
            files.extend(visible_files(path) if path.is_dir() else [path])
    return files


def check_bytes(count: int, what: str) -> None:
    if count > MAX_BYTES:
        raise InputError(
            f"{what} would take more than {MAX_BYTES / 1e9:g} GB of memory. "
            "Use fewer or smaller images."
        )


def _name_order(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", path.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def _shrunk_size(picture: Image.Image) -> tuple[int, int]:
    scale = min(1, grey.MAX_SIDE / max(picture.size))
    return round(picture.width * scale), round(picture.height * scale)


@contextmanager
def _opened(data: bytes | str | Path) -> Iterator[Image.Image]:
    """The picture with only its header read. Whatever fails inside is an InputError naming it."""
    name = "The picture" if isinstance(data, bytes) else str(data)
    too_large = f"it has more than {MAX_PICTURE_PIXELS:,} pixels. Crop or shrink it"
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            picture = Image.open(
                io.BytesIO(data) if isinstance(data, bytes) else data, "r", _FORMATS
            )
        with picture:
            if picture.width * picture.height > MAX_PICTURE_PIXELS:
                reason = too_large
            elif min(_shrunk_size(picture)) < grey.MIN_SIDE:
                reason = f"at {picture.height}x{picture.width} it is too narrow for a character"
            else:
                yield picture
                return
    except Image.DecompressionBombError:
        reason = too_large
    except UnidentifiedImageError:
        reason = "it is not a picture in a known format. Save it as PNG or JPEG"
    except (OSError, ValueError, SyntaxError) as error:  # Pillow raises each for a damaged file
        reason = f"{error}. Save it again or remove it"
    raise InputError(f"{name} cannot be read: {reason}.")
