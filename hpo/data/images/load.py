"""Reads images, with their labels, from whatever the user names."""

from pathlib import Path

import numpy as np

from hpo.core.errors import InputError
from hpo.core.words import format_list
from hpo.data.images.arrays import Images, holds_images, read_arrays
from hpo.data.images.grey import images_from_rows, parse_shape
from hpo.data.images.pictures import SUFFIXES, open_picture, read_pictures, visible_files

__all__ = ["Images", "images_from_rows", "is_images", "load_images", "open_picture", "parse_shape"]


def is_images(source: object) -> bool:
    """Whether `source` names a folder, a picture or a file of images. Reads only headers.

    False for "sklearn:digits", which is a table unless the user asks for image features.
    """
    if not isinstance(source, str | Path):
        return False
    path = Path(source).expanduser()
    return path.suffix.lower() in SUFFIXES or holds_images(path) or path.is_dir()


def load_images(source: str | Path, labelled: bool) -> Images:
    """The images in `source`. With `labelled` it must have labels; without, they are None."""
    if str(source).lower() == "sklearn:digits":
        from sklearn.datasets import load_digits

        digits = load_digits()
        return Images(digits.images, digits.target if labelled else None, name="digits")
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(f"There is no file or folder {source}. Check the path.")
    if path.is_dir():
        return _read_folder(path, labelled)
    if path.suffix.lower() not in SUFFIXES:
        return read_arrays(path, labelled)
    if labelled:
        raise InputError(f"{path} is one picture. Give a folder with a subfolder for each class.")
    return Images(read_pictures([path], [str(path)]), files=(path.name,), name=path.stem)


def _read_folder(folder: Path, labelled: bool) -> Images:
    try:
        files = [path.relative_to(folder) for path in visible_files(folder)]
    except OSError as error:
        raise InputError(f"{folder} cannot be read: {error}.") from None
    pictures = [path for path in files if path.suffix.lower() in SUFFIXES]
    others = [path.as_posix() for path in files if path.suffix.lower() not in SUFFIXES]
    if not pictures:
        raise InputError(
            f"{folder} holds no pictures. Put PNG or JPEG files in it, or name a file."
        )
    labels = _classes(pictures, folder) if labelled else None
    names = tuple(path.as_posix() for path in pictures)
    images = read_pictures([folder / path for path in pictures], names)
    notes = (
        (f"Skipped files that are not pictures: {format_list(others, 10, str)}.",) if others else ()
    )
    return Images(images, labels, names, folder.resolve().name, notes)


def _classes(pictures: list[Path], folder: Path) -> np.ndarray:
    """Each picture's subfolder: as numbers if all are plain numbers, to agree with other files."""
    for depth, problem in ((1, "are in no class folder"), (3, "are in folders inside a class")):
        misplaced = [path.as_posix() for path in pictures if min(len(path.parts), 3) == depth]
        if misplaced:
            raise InputError(
                f"Pictures in {folder} {problem}: {format_list(misplaced, 10, str)}. "
                "Lay them out as FOLDER/CLASS/PICTURE."
            )
    names = [path.parts[0] for path in pictures]
    if all(name.isdecimal() and name == str(int(name)) for name in names):
        return np.array([int(name) for name in names])
    return np.array(names)
