"""LAPACK and BLAS calls that work in place and release the GIL, which SciPy's wrappers do not."""

import ctypes
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def lapack(name: str, *arguments: Any) -> int:
    """Call a LAPACK routine with all its arguments but the last, and return that one, `info`."""
    info = ctypes.c_int()
    _routine("lapack", name)(*map(_reference, arguments), ctypes.byref(info))
    return info.value


def blas(name: str, *arguments: Any) -> None:
    _routine("blas", name)(*map(_reference, arguments))


@cache
def _routine(library: str, name: str) -> Any:
    # SciPy loads slowly, and a saved model predicts without it.
    capsule = import_module(f"scipy.linalg.cython_{library}").__pyx_capi__[name]
    return ctypes.CFUNCTYPE(None)(_capsule_pointer(capsule, _capsule_name(capsule)))


def _reference(value: Any) -> Any:
    kind = type(value)
    if kind is int:
        return ctypes.byref(ctypes.c_int(value))
    if kind is bytes:
        return value
    if kind is float or kind is np.float64:
        return ctypes.byref(ctypes.c_double(value))
    if kind is np.float32:
        return ctypes.byref(ctypes.c_float(value))
    # from_buffer refuses an array that is read-only or not contiguous.
    return ctypes.byref(ctypes.c_char.from_buffer(value))
