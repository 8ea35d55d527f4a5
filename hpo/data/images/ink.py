"""Separates the ink of one character from paper, lighting, noise and specks.

A small image is a tile: it is already cut out and evenly lit, so one level serves for its paper. A
larger one is a page, a scan or photo on which the character has yet to be found.

Unless a comment says otherwise, each threshold trades keeping faint or detached strokes against
taking in shadows and specks.
"""

from typing import Literal

import numpy as np
from scipy import ndimage

_MAX_TILE_SIDE = 40  # This takes in the usual tiles, such as MNIST's 28 pixels.

# These count standard deviations of the paper's noise. Ink is what exceeds the floor, and an image
# is blank unless its strongest ink reaches the contrast.
_NOISE_FLOOR = 3
_MIN_TILE_CONTRAST = 6
_MIN_PAGE_CONTRAST = 10
_NOISE_STRIDE = 3  # A page's noise is estimated from every third row and column, to save time.
_MIN_RANGE = 1e-6  # This keeps a blank tile from being divided by zero.

# A pixel belongs to a mark if it has this share of the strongest ink.
_TILE_MARK_LEVEL = 0.1
_PAGE_MARK_LEVEL = 0.2
_MIN_PAGE_CHARACTER = 10  # A mark on a page that is fewer pixels long is a speck.

# These count the 255 levels between a page's darkest and brightest pixel.
_INVISIBLE = 20  # Less than this is never ink.
_FAINT = 56  # Less than this is ink only in a fine line. A wide patch of it is a shadow.

# The paper is found with a window that must be wider than the strokes. The wide one reaches a
# sixth of the page to each side, and the narrow one a quarter of that.
_PAGE_PER_REACH = 6
_WIDE_PER_NARROW = 4
_MIN_NARROW_SHARPNESS = 0.9  # The narrow window must see this share of the wide one's outlines.
_MIN_CROPPED_REACHES = 3  # A tightly cropped character spans more than half of the page.
_MAX_LIGHT_INK_SHARE = 0.55  # Light things that cover more of a page are paper, not ink.
_MAX_WIPED_SHARPNESS = 0.5  # Ink is light only if wiping it out is clearly the smoother choice.

# These are in units of the main piece's length. Another stroke is near it and not short.
_MAX_STROKE_DISTANCE = 0.75
_MIN_STROKE_LENGTH = 0.25
_MAX_STROKE_MASS_RATIO = 12  # The main piece is at most this many times heavier than a stroke.
# The dot of an i or a j lies in a cone above the strokes, which widens since writing leans.
_MAX_DOT_HEIGHT = 1.5
_MAX_DOT_OFFSET = 0.3
_DOT_CONE_SLOPE = 0.5
_MIN_DOT_MASS = 0.25  # This is a share of the ink that one touch of the pen leaves.
# Ink at this quantile counts as full strength, so that a few dark pixels do not dim the rest.
_FULL_INK_QUANTILE = 0.95

_EIGHT_NEIGHBOURS = np.ones((3, 3), bool)
# In a stack, pixels touch within an image and never from one image to the next.
_NEIGHBOURS_IN_STACK = np.pad(_EIGHT_NEIGHBOURS[None], ((1, 1), (0, 0), (0, 0)))
_PadMode = Literal["edge", "reflect"]


def are_pages(stack: np.ndarray) -> bool:
    """Return whether the images (n, h, w) are scans or photos, and not tiles."""
    return max(stack.shape[1:]) > _MAX_TILE_SIDE


def find_ink(stack: np.ndarray) -> np.ndarray:
    """Return the ink of grey images (n, h, w), from 0 for paper to 1. A blank image is all 0."""
    if are_pages(stack):
        return np.array([_find_page_ink(page) for page in stack])
    ink = np.where(_has_dark_background(stack)[:, None, None], stack, 1 - stack)
    paper, noise = _estimate_paper(ink)
    has_contrast = 1 - paper > _MIN_TILE_CONTRAST * noise
    floor = np.where(has_contrast, paper + _NOISE_FLOOR * noise, 1)[:, None, None]
    ink = np.maximum(ink - floor, 0) / np.maximum(1 - floor, _MIN_RANGE)
    # One labelling of the whole stack finds the few images that have several pieces.
    marks = ink > _TILE_MARK_LEVEL
    pieces, _ = ndimage.label(marks, _NEIGHBOURS_IN_STACK)
    n_pieces = np.diff(np.maximum.accumulate(pieces.max(axis=(1, 2))), prepend=0)
    for index in np.flatnonzero(n_pieces > 1):
        ink[index] = _remove_specks(ink[index], marks[index])
    return ink


def measure_stroke_width(ink: np.ndarray) -> float:
    """Return the mean width of the strokes in pixels: twice their area over their outline."""
    down, right = np.gradient(np.pad(ink, 2))
    return float(2 * ink.sum() / np.hypot(down, right).sum())


def find_bounds(mask: np.ndarray) -> tuple[slice, slice]:
    """Return the rows and columns of the smallest box around what is set in `mask`."""
    rows = np.flatnonzero(mask.any(axis=1))
    columns = np.flatnonzero(mask.any(axis=0))
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


def _has_dark_background(stack: np.ndarray) -> np.ndarray:
    """Return a mask (n,) of the dark images, by a vote of the border and the whole image."""
    border = np.concatenate([stack[:, 0], stack[:, -1], stack[:, :, 0], stack[:, :, -1]], axis=1)
    return border.mean(axis=1) + stack.mean(axis=(1, 2)) < 1


def _estimate_paper(ink: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each image's background level and its noise, from the quarter with the least ink.

    The 5% and 25% points of Gaussian noise lie one standard deviation apart.
    """
    values = np.sort(ink.reshape(len(ink), -1), axis=1)
    n_pixels = values.shape[1]
    paper = values[:, n_pixels // 4]
    return paper, paper - values[:, n_pixels // 20]


def _find_page_ink(page: np.ndarray) -> np.ndarray:
    """Return the ink of a scan or photo (h, w), as its depth below the paper around it.

    A closing with a window wider than the strokes gives the paper with its lighting. The picture
    is continued past its edges, so that a table top or a dark corner counts as paper too.
    """
    grey = np.rint(255 * _blur(page)).astype(np.uint8)
    reach = max(grey.shape) // _PAGE_PER_REACH
    if _has_light_ink(grey, reach):
        grey = 255 - grey
    wide = _measure_depth(grey, reach, "edge")
    narrow = _measure_depth(grey, reach // _WIDE_PER_NARROW, "edge")
    # A narrow window also sees past soft shadows. It will do if it misses no sharp outline.
    narrow_suffices = wide.max() < _FAINT or (
        _measure_sharpness(narrow) > _MIN_NARROW_SHARPNESS * _measure_sharpness(wide)
    )
    ink = _isolate_character(narrow if narrow_suffices else wide)
    if ink.any() and _is_tightly_cropped(ink, reach):
        # Here a dark band along an edge is a stroke, and not a table top.
        return _isolate_character(_measure_depth(grey, reach, "reflect"))
    return ink


def _is_tightly_cropped(ink: np.ndarray, reach: int) -> bool:
    """Return whether the character is large and touches an edge of the page."""
    rows, columns = find_bounds(ink > 0)
    height, width = ink.shape
    margin = min(rows.start, height - rows.stop, columns.start, width - columns.stop)
    return margin <= 1 and max(ink[rows, columns].shape) > _MIN_CROPPED_REACHES * reach


def _measure_depth(grey: np.ndarray, reach: int, pad_mode: _PadMode) -> np.ndarray:
    """Return how much darker each pixel is than its paper, less the noise.

    The result is all 0 if nothing stands out.
    """
    depth = _wipe_dark_marks(grey, reach, pad_mode) - grey
    papers, noises = _estimate_paper(depth[None, ::_NOISE_STRIDE, ::_NOISE_STRIDE])
    paper = int(papers[0])
    noise = int(noises[0])
    if int(depth.max()) - paper < max(_MIN_PAGE_CONTRAST * noise, _INVISIBLE):
        return np.zeros(depth.shape, np.float32)
    return np.maximum(depth - np.float32(paper + _NOISE_FLOOR * noise), 0)


def _measure_sharpness(image: np.ndarray) -> float:
    """Sum the squared steps between neighbours. An outline adds much, and a slope hardly any."""
    values = np.asarray(image, np.float32)
    return sum(float(np.square(np.diff(values, axis=axis)).sum()) for axis in (0, 1))


def _isolate_character(depth: np.ndarray) -> np.ndarray:
    """Return the ink of the one character in `depth`, or all 0 if there are only specks."""
    ink = np.zeros_like(depth)
    marks = depth > max(_PAGE_MARK_LEVEL * depth.max(), _INVISIBLE / 2)
    if marks.any():
        box = find_bounds(_dilate(marks))
        ink[box] = _remove_specks(depth[box], marks[box], min_length=_MIN_PAGE_CHARACTER)
    return ink


def _blur(page: np.ndarray) -> np.ndarray:
    """Apply a 3 x 3 binomial blur, which evens out sensor noise and JPEG ringing."""
    padded = np.pad(page, 1, mode="edge")
    rows = padded[:-2] + 2 * padded[1:-1] + padded[2:]
    return (rows[:, :-2] + 2 * rows[:, 1:-1] + rows[:, 2:]) / 16


def _has_light_ink(grey: np.ndarray, reach: int) -> bool:
    """Return whether the light things on a page are strokes, and not a sheet on a dark table."""
    inverted = ~grey
    if np.ptp(_wipe_dark_marks(inverted, reach, "reflect")) < _FAINT:
        # Without its light things the picture is evenly dark. Paper would cover most of it.
        is_dark = _has_dark_background(grey[None] / np.float32(255))[0]
        return bool(is_dark and np.mean(grey > _FAINT) < _MAX_LIGHT_INK_SHARE)
    # Wiping out the ink leaves the smoother picture. A sheet's outline survives either way.
    without_light = _measure_sharpness(_wipe_dark_marks(inverted, reach // 2, "reflect"))
    without_dark = _measure_sharpness(_wipe_dark_marks(grey, reach // 2, "reflect"))
    return without_light < _MAX_WIPED_SHARPNESS * without_dark


def _wipe_dark_marks(grey: np.ndarray, reach: int, pad_mode: _PadMode) -> np.ndarray:
    """Return the morphological closing, which lacks dark things narrower than 2·reach + 1."""
    brightest = _filter_squares(np.pad(grey, 2 * reach, mode=pad_mode), reach, np.maximum)
    return _filter_squares(brightest, reach, np.minimum)


def _dilate(mask: np.ndarray) -> np.ndarray:
    """Grow a mask by one pixel in every direction."""
    return _filter_squares(np.pad(mask, 1), 1, np.maximum)


def _filter_squares(values: np.ndarray, reach: int, extreme: np.ufunc) -> np.ndarray:
    """Return the maximum or minimum of each square of 2·reach + 1 pixels that fits into `values`.

    The covered square doubles with each step, so the work grows only with the log of `reach`.
    """
    window = 2 * reach + 1
    covered = 1
    while covered < window:
        step = min(covered, window - covered)
        values = extreme(values[step:], values[:-step])
        values = extreme(values[:, step:], values[:, :-step])
        covered += step
    return values


def _remove_specks(ink: np.ndarray, marks: np.ndarray, min_length: int = 0) -> np.ndarray:
    """Return the pieces of `marks` that make up the character, with soft edges, at full strength.

    These are the heaviest piece, other strokes near it, pen-sized marks among them, and the
    heaviest pen-sized mark above them, which is the dot of an i or a j. There is no character if
    the heaviest piece is under `min_length` pixels long.
    """
    pieces, n_pieces = ndimage.label(marks, _EIGHT_NEIGHBOURS)
    mass = np.bincount(pieces[marks], ink[marks], n_pieces + 1)[1:]
    slices = ndimage.find_objects(pieces)
    # A box is (top, left, bottom, right).
    boxes = np.array([(y.start, x.start, y.stop, x.stop) for y, x in slices])
    main = int(mass.argmax())
    main_ink = ink[slices[main]] * (pieces[slices[main]] == main + 1)
    length = max(main_ink.shape)
    if length < min_length:
        return np.zeros_like(ink)

    vertical, sideways = _measure_distances(boxes, boxes[main])
    is_near = np.maximum(vertical, sideways) <= _MAX_STROKE_DISTANCE * length
    is_long = (boxes[:, 2:] - boxes[:, :2]).max(axis=1) >= _MIN_STROKE_LENGTH * length
    is_stroke = is_near & is_long & (mass >= mass[main] / _MAX_STROKE_MASS_RATIO)

    outline = np.r_[boxes[is_stroke, :2].min(axis=0), boxes[is_stroke, 2:].max(axis=0)]
    vertical, sideways = _measure_distances(boxes, outline)
    pen_mass = main_ink.max() * measure_stroke_width(main_ink / main_ink.max()) ** 2
    is_pen_sized = ~is_stroke & (mass >= _MIN_DOT_MASS * pen_mass)
    is_among_strokes = np.maximum(vertical, sideways) <= 0
    is_kept = is_stroke | (is_pen_sized & is_among_strokes & (mass >= pen_mass))

    is_above = (boxes[:, 0] < outline[0]) & (vertical <= _MAX_DOT_HEIGHT * length)
    is_in_cone = sideways <= _MAX_DOT_OFFSET * length + _DOT_CONE_SLOPE * vertical
    may_be_dot = is_pen_sized & is_above & is_in_cone
    if may_be_dot.any():
        is_kept[np.argmax(mass * may_be_dot)] = True

    kept_pixels = np.r_[False, is_kept][pieces]
    full_strength = np.quantile(ink[kept_pixels], _FULL_INK_QUANTILE)
    return np.minimum(ink * _dilate(kept_pixels) / full_strength, 1)


def _measure_distances(boxes: np.ndarray, box: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the vertical and horizontal distances (n,) from `boxes` (n, 4) to `box` (4,).

    A distance is 0 where the two overlap in that direction.
    """
    distances = np.maximum(np.maximum(boxes[:, :2] - box[2:], box[:2] - boxes[:, 2:]), 0)
    return distances[:, 0], distances[:, 1]
