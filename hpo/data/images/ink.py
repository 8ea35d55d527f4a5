"""Separates the ink of one character from paper, lighting, noise and specks."""

from typing import Literal

import numpy as np
from scipy import ndimage

_TILE_SIDE = 40  # up to this size an image is taken as already cut out and evenly lit
_MIN_HEIGHT = 10  # pixels: a smaller mark on a page is a speck
# Of the 255 levels between a page's darkest and brightest pixel:
_INVISIBLE = 20  # less than this is never ink
_FAINT = 56  # less than this is ink only in a fine line; a wide patch is a shadow
_TOUCHING = np.ones((3, 3), bool)
_Beyond = Literal["edge", "reflect"]


def are_pages(stack: np.ndarray) -> bool:
    """Whether these are scans or photos, on which the character has yet to be found."""
    return max(stack.shape[1:]) > _TILE_SIDE


def find_ink(stack: np.ndarray) -> np.ndarray:
    """Grey images in 0..1 as ink in 0..1 on a background of 0. A blank image is all 0."""
    if are_pages(stack):
        return np.array([_page_ink(page) for page in stack])
    ink = np.where(_mostly_dark(stack)[:, None, None], stack, 1 - stack)
    paper, noise = _paper_level(ink)
    floor = np.where(1 - paper > 6 * noise, paper + 3 * noise, 1)[:, None, None]
    ink = np.maximum(ink - floor, 0) / np.maximum(1 - floor, 1e-6)
    # One labelling for the whole stack finds the few images that have several pieces.
    pieces, _ = ndimage.label(ink > 0.1, np.pad(_TOUCHING[None], ((1, 1), (0, 0), (0, 0))))
    counts = np.diff(np.maximum.accumulate(pieces.max(axis=(1, 2))), prepend=0)
    for index in np.flatnonzero(counts > 1):
        ink[index] = _without_specks(ink[index], ink[index] > 0.1)
    return ink


def stroke_width(ink: np.ndarray) -> float:
    """The mean width of the strokes in pixels: twice their area over their outline."""
    down, right = np.gradient(np.pad(ink, 2))
    return float(2 * ink.sum() / np.hypot(down, right).sum())


def bounds(mask: np.ndarray) -> tuple[slice, slice]:
    """The smallest box around what is set in `mask`."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


def _mostly_dark(stack: np.ndarray) -> np.ndarray:
    """Whether the background is dark, by a vote of the border and the whole image."""
    border = np.concatenate([stack[:, 0], stack[:, -1], stack[:, :, 0], stack[:, :, -1]], axis=1)
    return border.mean(axis=1) + stack.mean(axis=(1, 2)) < 1


def _paper_level(ink: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The background of each image and its noise, from the quarter that has the least ink.

    The 5% and 25% points of Gaussian noise lie one standard deviation apart.
    """
    values = np.sort(ink.reshape(len(ink), -1), axis=1)
    low, paper = values[:, values.shape[1] // 20], values[:, values.shape[1] // 4]
    return paper, paper - low


def _page_ink(page: np.ndarray) -> np.ndarray:
    """The ink of a scan or photo, as its depth below the paper around it.

    A closing with a window wider than the strokes gives the paper with its lighting. The picture
    is continued past its edges, so that a table top or a dark corner counts as paper too.
    """
    grey = np.rint(255 * _smoothed(page)).astype(np.uint8)
    reach = max(grey.shape) // 6
    if _has_light_ink(grey, reach):
        grey = 255 - grey
    wide, narrow = (_depth(grey, window, "edge") for window in (reach, reach // 4))
    # A narrow window also sees past soft shadows. It will do if it misses no sharp outline.
    fine = wide.max() < _FAINT or _sharpness(narrow) > 0.9 * _sharpness(wide)
    ink = _character(narrow if fine else wide)
    if not ink.any():
        return ink
    box = bounds(ink > 0)
    margin = min(
        min(span.start, side - span.stop) for span, side in zip(box, ink.shape, strict=True)
    )
    if margin <= 1 and max(ink[box].shape) > 3 * reach:
        # Cropped tightly: here a dark band along an edge is a stroke.
        return _character(_depth(grey, reach, "reflect"))
    return ink


def _depth(grey: np.ndarray, reach: int, beyond: _Beyond) -> np.ndarray:
    """How much darker each pixel is than its paper, less the noise. All 0 if nothing stands out."""
    depth = _closed(grey, reach, beyond) - grey
    paper, noise = (int(value[0]) for value in _paper_level(depth[None, ::3, ::3]))
    if int(depth.max()) - paper < max(10 * noise, _INVISIBLE):
        return np.zeros(depth.shape, np.float32)
    return np.maximum(depth - np.float32(paper + 3 * noise), 0)


def _sharpness(image: np.ndarray) -> float:
    """Squared steps between neighbours: large for an outline, next to nothing for a slope."""
    values = np.asarray(image, np.float32)
    return sum(float(np.square(np.diff(values, axis=axis)).sum()) for axis in (0, 1))


def _character(depth: np.ndarray) -> np.ndarray:
    """The ink of the one character in `depth`; all 0 if there are only specks."""
    ink = np.zeros_like(depth)
    marks = depth > max(0.2 * depth.max(), _INVISIBLE / 2)
    if marks.any():
        box = bounds(_grown(marks))
        ink[box] = _without_specks(depth[box], marks[box], shortest=_MIN_HEIGHT)
    return ink


def _smoothed(page: np.ndarray) -> np.ndarray:
    """A light blur, which evens out sensor noise and JPEG ringing."""
    wide = np.pad(page, 1, mode="edge")
    rows = wide[:-2] + 2 * wide[1:-1] + wide[2:]
    return (rows[:, :-2] + 2 * rows[:, 1:-1] + rows[:, 2:]) / 16


def _has_light_ink(grey: np.ndarray, reach: int) -> bool:
    """Whether the light things are strokes, and not a sheet on a dark table."""
    if np.ptp(_closed(~grey, reach, "reflect")) < _FAINT:
        # Without its light things the picture is evenly dark. Paper would cover most of it.
        dark = _mostly_dark(grey[None] / np.float32(255))[0]
        return bool(dark and np.mean(grey > _FAINT) < 0.55)
    # Wiping out the ink leaves the smoother picture. A sheet's outline survives either way.
    light_wiped, dark_wiped = (_sharpness(_closed(g, reach // 2, "reflect")) for g in (~grey, grey))
    return light_wiped < 0.5 * dark_wiped


def _closed(grey: np.ndarray, reach: int, beyond: _Beyond) -> np.ndarray:
    """The picture without the dark things that are narrower than 2·reach + 1 pixels."""
    brightest = _running(np.pad(grey, 2 * reach, mode=beyond), reach, np.maximum)
    return _running(brightest, reach, np.minimum)


def _running(values: np.ndarray, reach: int, pick: np.ufunc) -> np.ndarray:
    """The maximum or minimum of each square of 2·reach + 1 pixels that fits, by doubling."""
    window, covered = 2 * reach + 1, 1
    while covered < window:
        step = min(covered, window - covered)
        values = pick(values[step:], values[:-step])
        values = pick(values[:, step:], values[:, :-step])
        covered += step
    return values


def _without_specks(ink: np.ndarray, marks: np.ndarray, shortest: int = 0) -> np.ndarray:
    """The pieces of `marks` that make up the character, with their soft edges, at full strength.

    These are the largest piece, other strokes near it, pen-sized marks among them, and the largest
    pen-sized mark above them, which is the dot of an i or a j. There is no character if the
    largest piece is under `shortest` pixels long.
    """
    pieces, count = ndimage.label(marks, _TOUCHING)
    mass = np.bincount(pieces[marks], ink[marks], count + 1)[1:]
    slices = ndimage.find_objects(pieces)
    boxes = np.array([(y.start, x.start, y.stop, x.stop) for y, x in slices])
    main = int(mass.argmax())
    body = ink[slices[main]] * (pieces[slices[main]] == main + 1)
    extent = max(body.shape)
    if extent < shortest:
        return np.zeros_like(ink)
    pen_mass = body.max() * stroke_width(body / body.max()) ** 2
    near = np.maximum(*_gaps(boxes, boxes[main])) <= 0.75 * extent
    long = (boxes[:, 2:] - boxes[:, :2]).max(axis=1) >= extent / 4
    keep = near & long & (mass >= mass[main] / 12)

    outline = np.r_[boxes[keep, :2].min(axis=0), boxes[keep, 2:].max(axis=0)]
    vertical, sideways = _gaps(boxes, outline)
    pen_sized = ~keep & (mass >= 0.25 * pen_mass)
    above = pen_sized & (boxes[:, 0] < outline[0]) & (vertical <= 1.5 * extent)
    above &= sideways <= 0.3 * extent + 0.5 * vertical
    keep |= pen_sized & (np.maximum(vertical, sideways) <= 0) & (mass >= pen_mass)
    if above.any():
        keep[np.argmax(mass * above)] = True

    kept = np.r_[False, keep][pieces]
    return np.minimum(ink * _grown(kept) / np.quantile(ink[kept], 0.95), 1)


def _grown(mask: np.ndarray) -> np.ndarray:
    return _running(np.pad(mask, 1), 1, np.maximum)


def _gaps(boxes: np.ndarray, box: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The vertical and the horizontal gap between each of `boxes` and `box`; 0 if they overlap."""
    gaps = np.maximum(np.maximum(boxes[:, :2] - box[2:], box[:2] - boxes[:, 2:]), 0)
    return gaps[:, 0], gaps[:, 1]
