"""The kernels, and their matrices computed block by block."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from hpo.errors import InputError, unknown
from hpo.lssvm.devices import Array, Device

KERNELS = ("rbf", "laplace", "linear", "poly", "sigmoid")
RADIAL = ("rbf", "laplace")

# Below exp(-60) = 1e-26 a kernel value changes no result, but its products would underflow into
# denormal numbers, which are many times slower.
_FLOOR = -60.0


@dataclass(frozen=True)
class Kernel:
    """
    rbf      exp(-‖x−z‖² / (2σ²))      linear   x·z
    laplace  exp(-‖x−z‖ / σ)           poly     (x·z / σ² + offset) ^ degree
                                       sigmoid  tanh(x·z / σ² + offset)
    """

    name: str = "rbf"
    sigma: float = 1.0
    degree: int = 3
    offset: float = 1.0

    def __post_init__(self) -> None:
        if self.name not in KERNELS:
            raise unknown("kernel", self.name, KERNELS)
        check_positive("sigma", self.sigma)
        if not isinstance(self.degree, Real) or self.degree < 1 or self.degree % 1:
            raise InputError(f"degree is {self.degree!r}. Give a whole number, at least 1.")
        if not isinstance(self.offset, Real) or not math.isfinite(self.offset):
            raise InputError(f"offset is {self.offset!r}. Give a finite number.")

    @property
    def radial(self) -> bool:
        return self.name in RADIAL

    @property
    def definite(self) -> bool:
        return self.name != "sigmoid" and (self.name != "poly" or self.offset >= 0)

    def apply(self, base: Array, out: Array, xp: Any) -> Array:
        """Write the kernel of `base`, squared distances or else dot products, into `out`."""
        if self.name == "linear":
            out[...] = base
            return out
        if self.radial:
            if self.name == "rbf":
                exponent = base * (-0.5 / self.sigma**2)
            else:
                exponent = xp.sqrt(base)
                exponent *= -1 / self.sigma
            return xp.exp(xp.clip(exponent, _FLOOR, 1.0, out=exponent), out=out)
        inner = base / self.sigma**2
        inner += self.offset
        if self.name == "sigmoid":
            return xp.tanh(inner, out=out)
        if float(abs(inner).max()) > 1e150 ** (1 / self.degree):
            raise InputError(
                f"The polynomial kernel overflows at degree {self.degree}. "
                "Lower the degree, raise sigma, or scale the features."
            )
        out[...] = inner ** int(self.degree)
        return out


def check_positive(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 1e-100 < float(value) < 1e100:
        raise InputError(f"{name} is {value!r}. Give a positive, finite number.")


def spans(span: slice, step: int) -> Iterator[slice]:
    """`span` cut into pieces of at most `step`."""
    for start in range(span.start, span.stop, step):
        yield slice(start, min(start + step, span.stop))


class Pairwise:
    """Kernel values between the rows of `left` and of `right`, for kernels of one kind.

    With `cache`, the distances or dot products of each block are kept for the next kernel.
    """

    def __init__(
        self, left: np.ndarray, right: np.ndarray, radial: bool, device: Device, cache: bool = False
    ) -> None:
        self.radial, self.device, self.shape = radial, device, (len(left), len(right))
        self._cache: dict[tuple[int, ...], Array] | None = {} if cache else None
        if radial:
            # ‖x−z‖² = [x, ‖x‖², 1] · [−2z, 1, ‖z‖²], one matrix product. It cancels badly far from
            # the origin, so that moves among the rows first, to a point that no outlier can drag.
            sample = np.sort(left[:: len(left) // 16 + 1], axis=0)
            origin = sample[len(sample) // 2]
            left, right = _extended(left, origin, -2), _extended(right, origin, -1)
            right[:, :-2] *= -2
        self._left, self._right = device.put(left), device.put(right)

    def block(self, kernel: Kernel, rows: slice, columns: slice, out: Array = None) -> Array:
        if out is None:
            out = self.device.empty(rows.stop - rows.start, columns.stop - columns.start)
        if columns.stop > columns.start:
            for strip in spans(rows, self.device.strip):
                place = out[strip.start - rows.start : strip.stop - rows.start]
                kernel.apply(self.base(strip, columns), place, self.device.xp)
        return out

    def triangle(self, kernel: Kernel, span: slice) -> Array:
        """The symmetric block at `span`. Only its upper triangle is computed; the rest is junk."""
        size = span.stop - span.start
        out = self.device.empty(size, size)
        for strip in spans(span, min(max(size // 12, 80), self.device.strip)):
            first, last = strip.start - span.start, strip.stop - span.start
            self.block(kernel, strip, slice(strip.start, span.stop), out[first:last, first:])
        return out

    def base(self, rows: slice, columns: slice) -> Array:
        """Squared distances for radial kernels, dot products for the others."""
        key = (rows.start, rows.stop, columns.start, columns.stop)
        if self._cache is not None and key in self._cache:
            return self._cache[key]
        values = self._left[rows] @ self._right[columns].T
        if self.radial:  # what is left of an exact zero is rounding, and its root would be 1e-8
            values[values < 2e-14 * self._left[rows, -2:-1]] = 0
        if self._cache is not None:
            self._cache[key] = values
        return values


def _extended(rows: np.ndarray, origin: np.ndarray, norm_column: int) -> np.ndarray:
    extended = np.ones((len(rows), rows.shape[1] + 2))
    moved = np.subtract(rows, origin, out=extended[:, :-2])
    extended[:, norm_column] = np.einsum("ij,ij->i", moved, moved)
    return extended
