"""MATLAB's .mat: up to v7 through SciPy, and v7.3, which is HDF5, through h5py."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from math import prod
from pathlib import Path
from typing import IO, Any

import numpy as np

from hpo.core.errors import InputError
from hpo.data import limits
from hpo.data.parsing import text_of

OBJECTS = "(objects)"  # stands among the variables for those that only MATLAB can read


def variables(path: Path) -> dict[str, np.ndarray]:
    """The arrays in the file, and the fields of a struct as "struct.field"."""
    from scipy.io import loadmat, matlab

    with path.open("rb") as file:
        if matlab.matfile_version(file)[0] == 2:
            return _read_hdf5(path)
        listing = _listing(file)
        limits.check_bytes(8 * sum(prod(shape) for _, shape, kind in listing if kind != "sparse"))
        with warnings.catch_warnings(action="ignore"):  # SciPy calls every object "None"
            stored = loadmat(file, simplify_cells=True)
    return dict(_flatten(stored, ""))


def shapes(path: Path) -> dict[str, tuple[int, ...]]:
    """The shape of each variable, as MATLAB shows it, from the headers alone."""
    from scipy.io import matlab

    with path.open("rb") as file:
        if matlab.matfile_version(file)[0] != 2:
            return {name: shape for name, shape, _ in _listing(file)}
    with _hdf5(path) as file:
        return {name: a.shape[::-1] for name, a in file.items() if hasattr(a, "shape")}


def _listing(file: IO[bytes]) -> list[tuple[str, tuple[int, ...], str]]:
    from scipy.io import matlab, whosmat

    with suppress(TypeError):  # how SciPy fails on an object, which has no shape
        return whosmat(file)
    listing = []
    for _, alone in matlab.varmats_from_mat(file):
        with suppress(TypeError):
            listing += whosmat(alone)
    return listing


def _flatten(stored: dict[str, Any], prefix: str) -> Iterator[tuple[str, np.ndarray]]:
    for name, value in stored.items():
        if name == "__function_workspace__" or type(value).__name__ == "MatlabOpaque":
            yield OBJECTS, np.empty(0)
        elif isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        elif not name.startswith("__"):
            yield prefix + name, _dense(value)


def _dense(value: Any) -> np.ndarray:
    if hasattr(value, "toarray"):
        limits.check_shape(max(value.shape), min(value.shape))
        return value.toarray().squeeze()
    array = np.asarray(value, object if isinstance(value, list) else None)
    return np.vectorize(_cell, [object])(array) if array.dtype == object else array


def _cell(value: Any) -> str:
    return "" if isinstance(value, np.ndarray) and not value.size else text_of(value)


def _hdf5(path: Path) -> Any:
    try:
        import h5py
    except ImportError:
        raise InputError(
            "MATLAB v7.3 files need the extra mat73: pip install h5py. Or save with '-v7'."
        ) from None
    return h5py.File(path, "r")


def _read_hdf5(path: Path) -> dict[str, np.ndarray]:
    with _hdf5(path) as file:
        names: list[str] = []
        file.visit(names.append)
        if any("MATLAB_sparse" in file[name].attrs for name in names):
            raise InputError("Sparse matrices in v7.3 files are not read. Save with '-v7'.")
        arrays = {name: file[name] for name in names if hasattr(file[name], "shape")}
        arrays = {n: a for n, a in arrays.items() if "MATLAB_object_decode" not in a.attrs}
        limits.check_bytes(8 * sum(array.size for array in arrays.values()))
        found = {n.replace("/", "."): _hdf5_array(a) for n, a in arrays.items() if n[0] != "#"}
        return found | ({OBJECTS: np.empty(0)} if "#subsystem#" in file else {})


def _hdf5_array(stored: Any) -> np.ndarray:
    if stored.attrs.get("MATLAB_empty"):
        return np.empty(0)
    array, kind = np.asarray(stored).T, stored.attrs.get("MATLAB_class")  # column-major
    if kind in (b"char", "char"):
        array = np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in array])
    elif kind in (b"cell", "cell"):
        array = np.vectorize(lambda at: _cell(_hdf5_array(stored.file[at])[()]), [object])(array)
    return array.squeeze()
