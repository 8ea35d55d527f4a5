"""The kernels, and their matrices computed block by block."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from hpo.core.errors import InputError, check_known, check_positive, check_whole
from hpo.core.rows import split_slice
from hpo.lssvm.devices import Array, Device

# Below exp(-60) = 1e-26 a kernel value changes no result, but its products would underflow into
# denormal numbers, which are many times slower.
_FLOOR = -60.0


@dataclass(frozen=True)
class Kernel:
    """One of `KERNELS`, with its parameters."""

    name: str = "rbf"
    sigma: float = 1.0
    degree: int = 3
    offset: float = 1.0

    def __post_init__(self) -> None:
        check_known("kernel", self.name, KERNELS)
        check_positive("sigma", self.sigma)
        check_whole("degree", self.degree)
        if not isinstance(self.offset, Real) or not math.isfinite(self.offset):
            raise InputError(f"offset is {self.offset!r}. Give a finite number.")

    @property
    def radial(self) -> bool:
        return KERNELS[self.name].radial

    @property
    def definite(self) -> bool:
        return self.offset >= KERNELS[self.name].definite_from

    def apply(self, base: Array, out: Array, xp: Any) -> Array:
        """Write the kernel of `base`, squared distances or else dot products, into `out`."""
        KERNELS[self.name].formula(self, base, out, xp)
        return out


def _rbf(kernel: Kernel, squares: Array, out: Array, xp: Any) -> None:
    """exp(-‖x−z‖² / (2σ²))"""
    exponent = squares * (-0.5 / kernel.sigma**2)
    xp.exp(xp.clip(exponent, _FLOOR, 1.0, out=exponent), out=out)


def _laplace(kernel: Kernel, squares: Array, out: Array, xp: Any) -> None:
    """exp(-‖x−z‖ / σ)"""
    exponent = xp.sqrt(squares)
    exponent *= -1 / kernel.sigma
    xp.exp(xp.clip(exponent, _FLOOR, 1.0, out=exponent), out=out)


def _matern(kernel: Kernel, squares: Array, out: Array, xp: Any) -> None:
    """(1 + r)·exp(-r), where r = √3·‖x−z‖ / σ"""
    falls = xp.sqrt(squares)
    falls *= -math.sqrt(3) / kernel.sigma
    xp.exp(xp.clip(falls, _FLOOR, 1.0, out=falls), out=out)
    falls -= 1
    falls *= -1
    out *= falls


def _linear(kernel: Kernel, dots: Array, out: Array, xp: Any) -> None:
    out[...] = dots


def _poly(kernel: Kernel, dots: Array, out: Array, xp: Any) -> None:
    inner = dots / kernel.sigma**2 + kernel.offset
    if float(abs(inner).max()) > 1e150 ** (1 / kernel.degree):
        raise InputError(
            f"The polynomial kernel overflows at degree {kernel.degree}. "
            "Lower the degree, raise sigma, or scale the features."
        )
    out[...] = inner ** int(kernel.degree)


def _sigmoid(kernel: Kernel, dots: Array, out: Array, xp: Any) -> None:
    xp.tanh(dots / kernel.sigma**2 + kernel.offset, out=out)


@dataclass(frozen=True)
class KernelKind:
    """All that is known of a kernel."""

    formula: Callable[[Kernel, Array, Array, Any], None]
    searched: tuple[str, ...] = ()
    derived: tuple[str, ...] = ()  # parameters that follow from the data unless they are given
    radial: bool = False  # a function of distances, and not of dot products
    definite_from: float = -math.inf  # the least offset at which it is positive definite
    offsets: tuple[float, float] = (-2.0, 1.0)  # the range to search; of several, the highest
    lowest_c: float = 1e-2
    # Set where the width matters little once it is wide: the one to try, in typical distances.
    only_width: float | None = None
    interpolating_c: float = math.inf  # from about here it fits every row, whatever C is


KERNELS = {
    "rbf": KernelKind(_rbf, ("sigma",), radial=True),
    "laplace": KernelKind(_laplace, ("sigma",), radial=True, only_width=4.0, interpolating_c=1e4),
    "matern": KernelKind(_matern, ("sigma",), radial=True),
    "linear": KernelKind(_linear, lowest_c=1e-4),
    "poly": KernelKind(
        _poly, ("degree", "offset"), ("sigma",), definite_from=0, offsets=(0.0, 3.0), lowest_c=1e-4
    ),
    "sigmoid": KernelKind(_sigmoid, ("sigma", "offset"), definite_from=math.inf),
}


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
        left, right = np.asarray(left, float), np.asarray(right, float)
        self._left, self._right = device.put(left), device.put(right)

    def block(self, kernel: Kernel, rows: slice, columns: slice, out: Array = None) -> Array:
        if out is None:
            out = self.device.empty(rows.stop - rows.start, columns.stop - columns.start)
        if columns.stop > columns.start:
            for strip in split_slice(rows, self.device.strip):
                place = out[strip.start - rows.start : strip.stop - rows.start]
                kernel.apply(self.base(strip, columns), place, self.device.xp)
        return out

    def triangle(self, kernel: Kernel, span: slice) -> Array:
        """The symmetric block at `span`. Only its upper triangle is computed; the rest is junk."""
        size = span.stop - span.start
        out = self.device.empty(size, size)
        for strip in split_slice(span, min(max(size // 12, 80), self.device.strip)):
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
    moved = np.subtract(rows, origin, out=extended[:, :-2], dtype=float)
    extended[:, norm_column] = np.einsum("ij,ij->i", moved, moved)
    return extended
