import numpy as np
from PIL import Image, ImageDraw

from hpo.cli.app import execute
from hpo.data.images import grey, ink, tiles
from hpo.data.images.geometry import cut_out


def page(kind, number):
    picture = Image.new("L", (90, 80), 240)
    pen = ImageDraw.Draw(picture)
    box = (20 + number, 15, 60, 55 + number)
    pen.ellipse(box, outline=20, width=4) if kind == "o" else pen.line(box, 20, 4)
    return picture


def test_a_run_finds_the_ink_of_each_picture_once(tmp_path, monkeypatch):
    for kind in "ol":
        (tmp_path / "pages" / kind).mkdir(parents=True)
        for number in range(10):
            page(kind, number).save(tmp_path / "pages" / kind / f"{number}.png")
    calls, real = [], ink._find_page_ink
    monkeypatch.setattr(ink, "_find_page_ink", lambda page: calls.append(1) or real(page))
    pages, run = str(tmp_path / "pages"), str(tmp_path / "run")
    for command in (["tune", pages, "--out", run], ["predict", run, pages]):
        tiles._get_cache_slot.cache_clear()
        calls.clear()
        assert execute(command) == 0
        assert len(calls) == 20


def test_a_kept_tile_is_that_of_its_own_page_and_side():
    stack = next(grey.iterate_stacks([page("o", 1), page("l", 2)]))
    for pages in (stack, stack[::-1], stack.reshape(2, 90, 80)):
        for side in (28, 20, 28):
            extracted = tiles.extract_tiles(pages, side)
            for tile, marks in zip(extracted, ink.find_ink(pages), strict=True):
                assert np.array_equal(tile, cut_out(marks, side)) if marks.any() else not tile.any()
            extracted[:] = 0  # a caller's change must not reach what is kept
