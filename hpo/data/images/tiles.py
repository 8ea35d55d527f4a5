"""The ink of images at one resolution, found only once for each scan or photo.

A picture is needed when it is read, to name a blank one early, and whenever it is encoded. Finding
its ink is most of the work and the tile is small, so the latest tiles are cached by content.
"""

import hashlib
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from hpo.data.images.geometry import cut_out
from hpo.data.images.ink import are_pages, find_ink

_CACHED_TILES = 20_000  # These take 70 MB at the default side.


@dataclass
class _CacheSlot:
    """The place for one page's tile (1, side, side)."""

    tile: np.ndarray | None = None


def extract_tiles(stack: np.ndarray, side: int) -> np.ndarray:
    """Return the ink of grey images (n, h, w), at most `side` pixels a side. A blank one is 0."""
    if not are_pages(stack):
        return _compute_tiles(stack, side)
    tiles = []
    for page in stack:
        slot = _get_cache_slot(hashlib.sha256(page.tobytes()).digest(), page.shape, side)
        if slot.tile is None:
            slot.tile = _compute_tiles(page[None], side)
        tiles.append(slot.tile)
    return np.concatenate(tiles)


@lru_cache(maxsize=_CACHED_TILES)
def _get_cache_slot(digest: bytes, shape: tuple[int, ...], side: int) -> _CacheSlot:
    """Return the slot for this key. The page itself is no argument, or the cache would keep it."""
    return _CacheSlot()


def _compute_tiles(stack: np.ndarray, side: int) -> np.ndarray:
    ink = find_ink(stack)
    if max(ink.shape[1:]) <= side:
        return ink
    blank = np.zeros((side, side), np.float32)
    return np.array([cut_out(image, side) if image.any() else blank for image in ink])
