"""NumPy's .npz and .npy, never unpickled."""

from pathlib import Path

import numpy as np

from hpo.core.errors import InputError


def read_variables(path: Path) -> dict[str, np.ndarray]:
    """Return the arrays in the file by name. The one array of a .npy file is named X."""
    try:
        stored = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(stored, np.ndarray):
            return {"X": np.array(stored)}
        with stored:
            return {name: np.asarray(stored[name]) for name in stored.files}
    except ValueError as error:
        if "object" not in str(error).lower():
            raise
        raise InputError(
            f"{path.name} holds Python objects, and loading those could run code. "
            "Save text with .astype(str) and numbers with .astype(float)."
        ) from None
