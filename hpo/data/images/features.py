"""Images to feature rows: the settings that a model stores, and the steps in their order."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from hpo.core.errors import InputError, check_known
from hpo.core.words import format_list
from hpo.data.images import grey
from hpo.data.images.descriptors import KINDS

_VERSION = 1
USUAL_SIZE = 28
_SIZES = range(8, 65)


class BlankImageError(InputError):
    """Images without ink. `indices` are their positions; `names`, if given, names every image."""

    def __init__(self, indices: Sequence[int], names: Sequence[str] | None = None) -> None:
        super().__init__(indices, names)
        self.indices = tuple(int(index) for index in indices)
        self._blank = [names[i] if names else f"the image at index {i}" for i in self.indices]

    def __str__(self) -> str:
        return (
            f"Blank: no ink stands out from the background in {format_list(self._blank, 10, str)}. "
            "Give one clear character an image, with a margin around it."
        )


@dataclass(frozen=True)
class ImageFeatures:
    """How images of one character each become rows of features.

    kinds: one or more of pixels, hog, lbp, projection, contour and hog-plain; also "hog,lbp".
    deskew: shear leaning characters upright.
    binarize: make every prepared pixel 0 or 1.
    size: the side of a prepared image.
    shape: the (height, width) of flat rows. By default that of the training images.
    """

    kinds: tuple[str, ...] = ("hog",)
    deskew: bool = True
    binarize: bool = False
    size: int = USUAL_SIZE
    shape: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "kinds", _kinds(self.kinds))
        for name in ("deskew", "binarize"):
            if not isinstance(getattr(self, name), bool):
                raise InputError(f"{name} must be True or False, not {getattr(self, name)!r}.")
        if not isinstance(self.size, Integral) or self.size not in _SIZES:
            raise InputError(
                f"size must be a whole number from {_SIZES[0]} to {_SIZES[-1]}, not {self.size!r}."
            )
        object.__setattr__(self, "size", int(self.size))
        if self.shape is not None:
            sides = self.shape if isinstance(self.shape, tuple | list) else [self.shape]
            object.__setattr__(self, "shape", grey.parse_shape("x".join(map(str, sides))))

    def learn(self, images: Any) -> "ImageFeatures":
        """These settings with `shape` fixed. Only the images' dimensions are used."""
        shape = grey.common_shape(grey.collect(images, self.shape))
        return replace(self, shape=self.shape or shape)

    def prepare(self, images: Any) -> np.ndarray:
        """The images as the features see them: float32 (n, size, size), ink high in 0..1."""
        return np.concatenate(list(self._prepared(grey.collect(images, self.shape))))

    def encode(self, images: Any) -> np.ndarray:
        """float64 (n, d). A row depends on its image alone, and needs no further scaling."""
        images = grey.collect(images, self.shape)
        rows = np.empty((len(images), len(self.names)))
        kinds = [KINDS[name] for name in self.kinds]
        done = 0
        for block in self._prepared(images):
            parts = [kind.compute(block) * (kind.weight / len(kinds) ** 0.5) for kind in kinds]
            np.concatenate(parts, axis=1, out=rows[done : done + len(block)])
            done += len(block)
        return rows

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for kind in self.kinds for name in KINDS[kind].names(self.size))

    @property
    def categorical(self) -> np.ndarray:
        return np.zeros(len(self.names), bool)

    def to_json(self) -> dict[str, Any]:
        shape = self.shape and list(self.shape)
        return {"version": _VERSION, **asdict(self), "kinds": list(self.kinds), "shape": shape}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "ImageFeatures":
        settings = dict(stored)
        if settings.pop("version", None) != _VERSION or settings.keys() != asdict(cls()).keys():
            raise InputError(
                "The stored image settings are damaged or come from another version of hpo. "
                "Use the version that wrote them, or tune the model again."
            )
        return cls(**settings)

    @property
    def _resolution(self) -> int:
        """Finer images are reduced to this side, so that they look like the training images."""
        return min(max(self.shape or [USUAL_SIZE]), max(self.size, USUAL_SIZE))

    def _prepared(self, images: np.ndarray | list) -> Iterator[np.ndarray]:
        """Blocks of prepared images. Goes on past a blank one, to name them all in the error."""
        # SciPy loads slowly, and settings alone do not need it.
        from hpo.data.images.geometry import normalise
        from hpo.data.images.tiles import ink_tiles

        blank: list[int] = []
        done = 0
        for stack in grey.stacks(images):
            ink = ink_tiles(stack, self._resolution)
            blank.extend((done + np.flatnonzero(~ink.any(axis=(1, 2)))).tolist())
            done += len(stack)
            if blank:
                continue
            prepared = normalise(ink, self.size, self.deskew)
            yield (prepared >= 0.5).astype(np.float32) if self.binarize else prepared
        if blank:
            raise BlankImageError(blank)


def _kinds(given: Any) -> tuple[str, ...]:
    parts = given if isinstance(given, tuple | list) else str(given).replace("+", ",").split(",")
    names = [str(part).strip().lower() for part in parts]
    for name in names or [""]:
        check_known("image feature", name, KINDS)
    return tuple(dict.fromkeys(names))
