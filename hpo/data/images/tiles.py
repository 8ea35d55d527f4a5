"""The ink of images at one resolution, found only once for each scan or photo.

A picture is needed when it is read, to name a blank one early, and whenever it is encoded. Finding
its ink is most of the work and the tile is small, so the latest tiles are kept by content.
"""

import hashlib
from functools import lru_cache

import numpy as np

from hpo.data.images.geometry import cut_out
from hpo.data.images.ink import are_pages, find_ink


def ink_tiles(stack: np.ndarray, side: int) -> np.ndarray:
    """The ink of each grey image, at most `side` pixels a side. A blank one is all 0."""
    if not are_pages(stack):
        return _tiles(stack, side)
    tiles = []
    for page in stack:
        kept = _kept(hashlib.sha256(page.tobytes()).digest(), page.shape, side)
        if not kept:
            kept.append(_tiles(page[None], side))
        tiles.append(kept[0])
    return np.concatenate(tiles)


@lru_cache(maxsize=20_000)  # 70 MB at the usual side
def _kept(digest: bytes, shape: tuple[int, ...], side: int) -> list[np.ndarray]:
    """The place for a page's tile."""
    return []


def _tiles(stack: np.ndarray, side: int) -> np.ndarray:
    ink = find_ink(stack)
    if max(ink.shape[1:]) <= side:
        return ink
    blank = np.zeros((side, side), np.float32)
    return np.array([cut_out(image, side) if image.any() else blank for image in ink])
