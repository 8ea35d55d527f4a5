"""Images in any form that Python users hold them, as stacks of grey values."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from hpo.core.errors import InputError

MIN_SIDE = 5  # a narrower last axis holds colour channels
MAX_SIDE = 1024  # larger pictures are shrunk
BLOCK_PIXELS = 100_000  # a stack this size keeps the arrays made from it in the cache
_LUMA = np.array([0.299, 0.587, 0.114])


def parse_shape(text: str) -> tuple[int, int]:
    """'28x28' as (height, width)."""
    sides = [side.strip() for side in text.lower().replace("×", "x").split("x")]
    if len(sides) != 2 or not all(side.isdecimal() and int(side) >= MIN_SIDE for side in sides):
        raise InputError(
            f"The image shape {text!r} is not valid. Write HEIGHTxWIDTH, such as 28x28, "
            f"with at least {MIN_SIDE} pixels a side."
        )
    return int(sides[0]), int(sides[1])


def images_from_rows(matrix: Any, shape: tuple[int, int]) -> np.ndarray:
    """A table with an image in each row, its pixels line by line, as (n, height, width)."""
    rows = _numbers(matrix)
    height, width = shape
    if rows.ndim != 2 or rows.shape[1] != height * width:
        raise InputError(
            f"Images of {height}x{width} need rows of {height * width} pixels, but the data has "
            f"the shape {rows.shape}. Check the image shape and remove columns that are not "
            "pixels. A single image goes in a list: [image]."
        )
    return rows.reshape(len(rows), height, width)


def collect(images: Any, shape: tuple[int, int] | None) -> np.ndarray | list:
    """`images` as an array (n, h, w[, channels]) or a list. Flat rows take `shape`."""
    if isinstance(images, Image.Image):
        return [images]
    if hasattr(images, "__array__"):
        images = np.asarray(images)
    if not isinstance(images, np.ndarray | list | tuple) or getattr(images, "ndim", 1) == 0:
        raise InputError(f"Images must be an array or a list, not {type(images).__name__}.")
    if len(images) == 0:
        raise InputError("There are no images. Give at least one.")
    if not isinstance(images[0], Image.Image) and _numbers(images[0]).ndim == 1:
        if shape is None:
            raise InputError(
                "These are flat rows, and the shape of their images is not known. Give an array "
                "(n, height, width), or the shape, as in --image-shape 28x28."
            )
        return images_from_rows(images, shape)
    return images if isinstance(images, np.ndarray) and images.ndim > 1 else list(images)


def common_shape(images: np.ndarray | list) -> tuple[int, int] | None:
    """The (height, width) of collected images, or None if they differ."""
    shapes = {
        image.size[::-1] if isinstance(image, Image.Image) else _checked(image).shape[:2]
        for image in (images[:1] if isinstance(images, np.ndarray) else images)
    }
    return shapes.pop() if len(shapes) == 1 else None


def stacks(images: np.ndarray | list) -> Iterator[np.ndarray]:
    """Collected images in their order, as float32 stacks (n, h, w), each image within 0..1."""
    done = 0
    for block in _blocks(images):
        finite = np.isfinite(block).reshape(len(block), -1).all(axis=1)
        if not finite.all():
            raise InputError(
                f"The image at index {done + finite.argmin()} has missing or infinite pixels. "
                "Fill them in or remove the image."
            )
        done += len(block)
        yield _shrunk(_unit_range(_grey(block)))


def from_pillow(picture: Image.Image) -> np.ndarray:
    """A Pillow image as uint8 grey, upright and at most MAX_SIDE a side."""
    if picture.mode.startswith(("I", "F")):  # Pillow's own conversion clips these at 255
        deep = np.asarray(ImageOps.exif_transpose(picture))
        return np.rint(255 * next(stacks([deep]))[0]).astype(np.uint8)
    small = picture.convert("LA" if picture.has_transparency_data else "L")
    small.thumbnail((MAX_SIDE, MAX_SIDE), Image.Resampling.BOX)
    pixels = np.asarray(ImageOps.exif_transpose(small))
    return np.rint(_grey(pixels[None])[0]).astype(np.uint8) if pixels.ndim == 3 else pixels


def _numbers(values: Any) -> np.ndarray:
    try:
        array = np.asarray(values)
        return array if array.dtype.kind in "biuf" else array.astype(float, casting="unsafe")
    except (TypeError, ValueError) as error:
        raise InputError(f"Images must be arrays of numbers or Pillow images: {error}.") from None


def _checked(image: Any) -> np.ndarray:
    array = from_pillow(image) if isinstance(image, Image.Image) else _numbers(image)
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.ndim not in (2, 3) or min(array.shape[:2]) < MIN_SIDE or not 1 <= channels <= 4:
        raise InputError(
            f"An image has the shape {array.shape}. It must be (height, width) or (height, width, "
            f"channels), with at least {MIN_SIDE} pixels a side and at most 4 channels. "
            "A single image goes in a list: [image]."
        )
    return array


def _blocks(images: np.ndarray | list) -> Iterator[np.ndarray]:
    """Runs of images of one shape, about BLOCK_PIXELS at a time."""
    for shape, run in groupby(map(_checked, images), key=lambda image: image.shape):
        block = []
        for image in run:
            block.append(image)
            if len(block) * shape[0] * shape[1] >= BLOCK_PIXELS:
                yield np.array(block)
                block = []
        if block:
            yield np.array(block)


def _grey(block: np.ndarray) -> np.ndarray:
    """Luminance. What is transparent shows black behind light ink, and white behind dark ink."""
    if block.ndim == 3:
        return block
    channels = block.shape[3]
    grey = block[..., 0] if channels < 3 else block[..., :3] @ _LUMA
    if channels in (1, 3):
        return grey
    white = block.max(axis=(1, 2, 3)).astype(float)[:, None, None]
    cover = block[..., -1] / np.where(white > 0, white, 1)
    light = ((grey - white / 2) * cover).sum(axis=(1, 2), keepdims=True) > 0
    return grey * cover + np.where(light, 0, white) * (1 - cover)


def _unit_range(grey: np.ndarray) -> np.ndarray:
    values = grey.astype(float)
    values -= values.min(axis=(1, 2), keepdims=True)
    span = values.max(axis=(1, 2), keepdims=True)
    return (values / np.where(span > 0, span, 1)).astype(np.float32)


def _shrunk(stack: np.ndarray) -> np.ndarray:
    if max(stack.shape[1:]) <= MAX_SIDE:
        return stack
    pictures = [Image.fromarray(image) for image in stack]
    for picture in pictures:
        picture.thumbnail((MAX_SIDE, MAX_SIDE), Image.Resampling.BOX)
    return _unit_range(np.array(pictures))
