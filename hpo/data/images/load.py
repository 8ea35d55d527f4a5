"""Reads images, with their labels, from whatever the user names."""

from pathlib import Path

import numpy as np

from hpo.core.errors import InputError
from hpo.core.words import format_list
from hpo.data.images.arrays import Images, holds_images, read_arrays
from hpo.data.images.features import MAX_LISTED
from hpo.data.images.pictures import SUFFIXES, list_visible_files, read_pictures


def is_images(source: object) -> bool:
    """Return whether `source` names a folder, a picture or a file of images. Only headers are read.

    The answer is False for "sklearn:digits", which is a table unless image features are asked for.
    """
    if not isinstance(source, str | Path):
        return False
    path = Path(source).expanduser()
    return _is_picture(path) or holds_images(path) or path.is_dir()


def load_images(source: str | Path, labelled: bool) -> Images:
    """Return the images in `source`. Labels are read, and required, only with `labelled`."""
    if str(source).lower() == "sklearn:digits":
        from sklearn.datasets import load_digits

        digits = load_digits()
        return Images(digits.images, digits.target if labelled else None, name="digits")
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(f"There is no file or folder {source}. Check the path.")
    if path.is_dir():
        return _read_folder(path, labelled)
    if not _is_picture(path):
        return read_arrays(path, labelled)
    if labelled:
        raise InputError(f"{path} is one picture. Give a folder with a subfolder for each class.")
    return Images(read_pictures([path], [str(path)]), files=(path.name,), name=path.stem)


def _is_picture(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def _read_folder(folder: Path, labelled: bool) -> Images:
    try:
        files = [path.relative_to(folder) for path in list_visible_files(folder)]
    except OSError as error:
        raise InputError(f"{folder} cannot be read: {error}.") from None
    pictures = [path for path in files if _is_picture(path)]
    skipped = [path for path in files if not _is_picture(path)]
    if not pictures:
        raise InputError(
            f"{folder} holds no pictures. Put PNG or JPEG files in it, or name a file."
        )
    labels = _infer_labels(pictures, folder) if labelled else None
    names = tuple(path.as_posix() for path in pictures)
    notes = (f"Skipped files that are not pictures: {_format_paths(skipped)}.",) if skipped else ()
    return Images(
        images=read_pictures([folder / path for path in pictures], names),
        labels=labels,
        files=names,
        name=folder.resolve().name,
        notes=notes,
    )


def _infer_labels(pictures: list[Path], folder: Path) -> np.ndarray:
    """Return each picture's subfolder. Plain numbers become integers, to agree with other files."""
    too_shallow = [path for path in pictures if len(path.parts) < 2]
    too_deep = [path for path in pictures if len(path.parts) > 2]
    if too_shallow or too_deep:
        problem = "are in no class folder" if too_shallow else "are in folders inside a class"
        raise InputError(
            f"Pictures in {folder} {problem}: {_format_paths(too_shallow or too_deep)}. "
            "Lay them out as FOLDER/CLASS/PICTURE."
        )
    names = [path.parts[0] for path in pictures]
    if all(name.isdecimal() and name == str(int(name)) for name in names):
        return np.array([int(name) for name in names])
    return np.array(names)


def _format_paths(paths: list[Path]) -> str:
    return format_list([path.as_posix() for path in paths], MAX_LISTED, str)
