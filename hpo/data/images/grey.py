"""Turns images, in any form in which Python users hold them, into stacks of grey values."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageOps

from hpo.core.errors import InputError
from hpo.core.options.interface import has_option, spell_option

ImagesLike = ArrayLike | Image.Image | Sequence[object]
# This is an array (n, height, width[, channels]), or a list of single images.
Collected = np.ndarray | list

_MAX_CHANNELS = 4  # Red, green, blue and alpha.
MIN_SIDE = _MAX_CHANNELS + 1  # A narrower last axis holds colour channels.
MAX_SIDE = 1024  # Larger pictures are shrunk, which bounds the time and memory that each takes.
_BLOCK_PIXELS = 100_000  # A stack of this size keeps the arrays made from it in the cache.
_LUMA = np.array([0.299, 0.587, 0.114])  # These are the weights of ITU-R 601, as in Pillow.


def parse_shape(text: str) -> tuple[int, int]:
    """Return the (height, width) in a text such as "28x28"."""
    sides = [side.strip() for side in text.lower().replace("×", "x").split("x")]
    if len(sides) == 2 and all(side.isdecimal() and int(side) >= MIN_SIDE for side in sides):
        return int(sides[0]), int(sides[1])
    if has_option("image_shape"):
        notation = "HEIGHTxWIDTH, such as 28x28"
    else:
        notation = "(height, width), such as (28, 28)"
    raise InputError(
        f"The image shape {text!r} is not valid. Write {notation}, "
        f"with at least {MIN_SIDE} pixels a side."
    )


def spell_example_shape() -> str:
    """Return how the caller's interface says that flat rows are images of 28 by 28 pixels."""
    if has_option("image_shape"):
        return spell_option("image_shape", "28x28")
    return "hpo.ImageFeatures(shape=(28, 28))"


def reshape_to_images(matrix: object, shape: tuple[int, int]) -> np.ndarray:
    """Reshape a table with an image in each row, line by line, into (n, height, width)."""
    rows = _convert_to_numbers(matrix)
    height, width = shape
    if rows.ndim != 2 or rows.shape[1] != height * width:
        raise InputError(
            f"Images of {height}x{width} need rows of {height * width} pixels, but the data has "
            f"the shape {rows.shape}. Check the image shape and remove columns that are not "
            "pixels. A single image goes in a list: [image]."
        )
    return rows.reshape(len(rows), height, width)


def collect(images: object, shape: tuple[int, int] | None) -> Collected:
    """Return the images as an array (n, h, w[, channels]) or a list. Flat rows take `shape`."""
    if isinstance(images, Image.Image):
        return [images]
    if hasattr(images, "__array__"):
        images = np.asarray(images)
    if not isinstance(images, np.ndarray | list | tuple) or getattr(images, "ndim", 1) == 0:
        raise InputError(f"Images must be an array or a list, not {type(images).__name__}.")
    if len(images) == 0:
        raise InputError("There are no images. Give at least one.")
    are_flat = not isinstance(images[0], Image.Image) and _convert_to_numbers(images[0]).ndim == 1
    if are_flat:
        if shape is None:
            raise InputError(
                "These are flat rows, and the shape of their images is not known. Give an array "
                f"(n, height, width), or the shape, as in {spell_example_shape()}."
            )
        return reshape_to_images(images, shape)
    if isinstance(images, np.ndarray) and images.ndim > 1:
        return images
    return list(images)


def find_common_shape(images: Collected) -> tuple[int, int] | None:
    """Return the (height, width) of the images, or None if they differ."""
    examined = images[:1] if isinstance(images, np.ndarray) else images
    shapes = {
        image.size[::-1] if isinstance(image, Image.Image) else _convert_image(image).shape[:2]
        for image in examined
    }
    return shapes.pop() if len(shapes) == 1 else None


def iterate_stacks(images: Collected) -> Iterator[np.ndarray]:
    """Yield the images in order, as float32 stacks (n, h, w) in which each spans 0 to 1."""
    start = 0
    for block in _iterate_blocks(images):
        is_finite = np.isfinite(block).reshape(len(block), -1).all(axis=1)
        if not is_finite.all():
            raise InputError(
                f"The image at index {start + is_finite.argmin()} has missing or infinite pixels. "
                "Fill them in or remove the image."
            )
        start += len(block)
        yield _shrink(_rescale(_convert_to_grey(block)))


def convert_pillow(picture: Image.Image) -> np.ndarray:
    """Return a Pillow image as uint8 grey (h, w), upright and at most MAX_SIDE pixels a side."""
    if picture.mode.startswith(("I", "F")):  # Pillow's own conversion clips these modes at 255.
        deep_pixels = np.asarray(ImageOps.exif_transpose(picture))
        stack = next(iterate_stacks([deep_pixels]))
        return np.rint(255 * stack[0]).astype(np.uint8)
    small = picture.convert("LA" if picture.has_transparency_data else "L")
    small.thumbnail((MAX_SIDE, MAX_SIDE), Image.Resampling.BOX)
    pixels = np.asarray(ImageOps.exif_transpose(small))
    if pixels.ndim == 2:
        return pixels
    return np.rint(_convert_to_grey(pixels[None])[0]).astype(np.uint8)


def _convert_to_numbers(values: object) -> np.ndarray:
    try:
        array = np.asarray(values)
        return array if array.dtype.kind in "biuf" else array.astype(float, casting="unsafe")
    except (TypeError, ValueError) as error:
        raise InputError(f"Images must be arrays of numbers or Pillow images: {error}.") from None


def _convert_image(image: object) -> np.ndarray:
    """Return one image as an array (h, w[, channels]), and refuse any other shape."""
    array = convert_pillow(image) if isinstance(image, Image.Image) else _convert_to_numbers(image)
    n_channels = array.shape[2] if array.ndim == 3 else 1
    has_valid_sides = array.ndim in (2, 3) and min(array.shape[:2]) >= MIN_SIDE
    if not has_valid_sides or not 1 <= n_channels <= _MAX_CHANNELS:
        raise InputError(
            f"An image has the shape {array.shape}. It must be (height, width) or (height, width, "
            f"channels), with at least {MIN_SIDE} pixels a side and at most {_MAX_CHANNELS} "
            "channels. A single image goes in a list: [image]."
        )
    return array


def _iterate_blocks(images: Collected) -> Iterator[np.ndarray]:
    """Yield runs of images of one shape as arrays of about _BLOCK_PIXELS pixels."""
    for shape, run in groupby(map(_convert_image, images), key=lambda image: image.shape):
        block = []
        for image in run:
            block.append(image)
            if len(block) * shape[0] * shape[1] >= _BLOCK_PIXELS:
                yield np.array(block)
                block = []
        if block:
            yield np.array(block)


def _convert_to_grey(block: np.ndarray) -> np.ndarray:
    """Return the luminance (n, h, w) of images (n, h, w[, channels]).

    What is transparent shows black behind light ink, and white behind dark ink.
    """
    if block.ndim == 3:
        return block
    n_channels = block.shape[3]
    grey = block[..., 0] if n_channels < 3 else block[..., :3] @ _LUMA
    has_alpha = n_channels in (2, 4)
    if not has_alpha:
        return grey
    white = block.max(axis=(1, 2, 3)).astype(float)[:, None, None]
    opacity = block[..., -1] / np.where(white > 0, white, 1)
    has_light_ink = ((grey - white / 2) * opacity).sum(axis=(1, 2), keepdims=True) > 0
    background = np.where(has_light_ink, 0, white)
    return grey * opacity + background * (1 - opacity)


def _rescale(grey: np.ndarray) -> np.ndarray:
    """Stretch each image of a stack to span 0 to 1, as float32. A flat image becomes 0."""
    values = grey.astype(float)
    values -= values.min(axis=(1, 2), keepdims=True)
    span = values.max(axis=(1, 2), keepdims=True)
    return (values / np.where(span > 0, span, 1)).astype(np.float32)


def _shrink(stack: np.ndarray) -> np.ndarray:
    """Return the stack with at most MAX_SIDE pixels a side."""
    if max(stack.shape[1:]) <= MAX_SIDE:
        return stack
    pictures = [Image.fromarray(image) for image in stack]
    for picture in pictures:
        picture.thumbnail((MAX_SIDE, MAX_SIDE), Image.Resampling.BOX)
    return _rescale(np.array(pictures))
