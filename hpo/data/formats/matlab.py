"""MATLAB's .mat: up to v7 through SciPy, and v7.3, which is HDF5, through h5py."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from math import prod
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np

from hpo.core.errors import InputError
from hpo.data import limits
from hpo.data.parsing import convert_to_text

if TYPE_CHECKING:
    import h5py

# This name stands among the variables for those that only MATLAB can read.
OBJECTS = "(objects)"
_HDF5_VERSION = 2  # SciPy's major version number for a v7.3 file.
_BYTES_PER_VALUE = 8  # Every value is counted as a float64.


def read_variables(path: Path) -> dict[str, np.ndarray]:
    """Return the arrays in the file by name, and the fields of a struct as "struct.field"."""
    from scipy.io import loadmat, matlab

    with path.open("rb") as file:
        if matlab.matfile_version(file)[0] == _HDF5_VERSION:
            return _read_hdf5(path)
        dense_shapes = [shape for _, shape, kind in _list_variables(file) if kind != "sparse"]
        limits.check_bytes(_BYTES_PER_VALUE * sum(map(prod, dense_shapes)))
        with warnings.catch_warnings(action="ignore"):  # SciPy calls every object "None".
            stored = loadmat(file, simplify_cells=True)
    return dict(_flatten_structs(stored, prefix=""))


def read_shapes(path: Path) -> dict[str, tuple[int, ...]]:
    """Return the shape of each variable, as MATLAB shows it, from the headers alone."""
    from scipy.io import matlab

    with path.open("rb") as file:
        if matlab.matfile_version(file)[0] != _HDF5_VERSION:
            return {name: shape for name, shape, _ in _list_variables(file)}
    with _open_hdf5(path) as file:
        return {name: node.shape[::-1] for name, node in file.items() if hasattr(node, "shape")}


def _list_variables(file: IO[bytes]) -> list[tuple[str, tuple[int, ...], str]]:
    """Return the name, shape and MATLAB class of each variable that is not an object."""
    from scipy.io import matlab, whosmat

    # SciPy raises a TypeError on an object, which has no shape. Then each variable is tried alone.
    with suppress(TypeError):
        return whosmat(file)
    listing = []
    for _, single_variable_file in matlab.varmats_from_mat(file):
        with suppress(TypeError):
            listing += whosmat(single_variable_file)
    return listing


def _flatten_structs(stored: Mapping[str, object], prefix: str) -> Iterator[tuple[str, np.ndarray]]:
    for name, value in stored.items():
        if name == "__function_workspace__" or type(value).__name__ == "MatlabOpaque":
            yield OBJECTS, np.empty(0)
        elif isinstance(value, dict):
            yield from _flatten_structs(value, prefix=f"{prefix}{name}.")
        elif not name.startswith("__"):
            yield prefix + name, _convert_to_array(value)


def _convert_to_array(value: object) -> np.ndarray:
    """Return a variable as a dense array. The entries of a cell array become text."""
    if hasattr(value, "toarray") and hasattr(value, "shape"):
        limits.check_shape(max(value.shape), min(value.shape))
        return value.toarray().squeeze()
    array = np.asarray(value, object if isinstance(value, list) else None)
    if array.dtype == object:
        return np.vectorize(_format_cell, [object])(array)
    return array


def _format_cell(value: object) -> str:
    is_empty = isinstance(value, np.ndarray) and not value.size
    return "" if is_empty else convert_to_text(value)


def _open_hdf5(path: Path) -> "h5py.File":
    try:
        import h5py
    except ImportError:
        raise InputError(
            "MATLAB v7.3 files need the extra mat73: pip install h5py. Or save with '-v7'."
        ) from None
    return h5py.File(path, "r")


def _read_hdf5(path: Path) -> dict[str, np.ndarray]:
    with _open_hdf5(path) as file:
        names: list[str] = []
        file.visit(names.append)
        nodes = {name: file[name] for name in names}
        if any("MATLAB_sparse" in node.attrs for node in nodes.values()):
            raise InputError("Sparse matrices in v7.3 files are not read. Save with '-v7'.")
        datasets = {
            name: node
            for name, node in nodes.items()
            if hasattr(node, "shape") and "MATLAB_object_decode" not in node.attrs
        }
        limits.check_bytes(_BYTES_PER_VALUE * sum(dataset.size for dataset in datasets.values()))
        # Under names that start with #, MATLAB keeps the contents of cell arrays and objects.
        arrays = {
            name.replace("/", "."): _read_hdf5_array(dataset)
            for name, dataset in datasets.items()
            if not name.startswith("#")
        }
        if "#subsystem#" in file:
            arrays[OBJECTS] = np.empty(0)
        return arrays


def _read_hdf5_array(dataset: "h5py.Dataset") -> np.ndarray:
    """Return one variable, with characters joined into strings and cell arrays as text."""

    def read_cell(reference: "h5py.Reference") -> str:
        return _format_cell(_read_hdf5_array(dataset.file[reference])[()])

    if dataset.attrs.get("MATLAB_empty"):
        return np.empty(0)
    array = np.asarray(dataset).T  # MATLAB stores its arrays column by column.
    matlab_class = dataset.attrs.get("MATLAB_class")
    if matlab_class in (b"char", "char"):
        array = np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in array])
    elif matlab_class in (b"cell", "cell"):
        array = np.vectorize(read_cell, [object])(array)
    return array.squeeze()
