"""A text file, compressed or not, as a stream of characters."""

import bz2
import codecs
import gzip
import lzma
import re
from collections.abc import Callable
from pathlib import Path
from typing import IO

import chardet

from hpo.core.errors import InputError
from hpo.core.options.interface import spell_option
from hpo.data import limits

_GZIP_MAGIC = b"\x1f\x8b"
_BZIP2_MAGICS = tuple(b"BZh%d1AY" % level for level in range(1, 10))
_XZ_MAGIC = b"\xfd7zXZ\0"
_MAGIC_BYTES = 8  # None of the signatures above is longer.
# One block is the sample for the encoding: a larger one is surer, but slower to examine.
_BLOCK_BYTES = 2**18
# A block ends with its line, so that no character is cut. This bounds a file without line ends.
_MAX_LINE_BYTES = 2**24
# A number ends a word too, or every price in £ would be a word of its own. A single digit does not,
# since it may be a part of a character in GB 18030 or UTF-16.
_BETWEEN_WORDS = re.compile(rb'[\s,;"]+|[0-9.]{2,}')


def open_text(path: Path, encoding: str | None = None) -> tuple[IO[str], tuple[str, ...]]:
    """Open a file as text, in which every kind of line end reads as a newline.

    Return the stream, and a note if an encoding other than UTF-8 had to be detected.
    """
    opener = _choose_opener(path)
    with opener(path, "rb") as file:
        sample = _sample_and_check_size(file)
    # Among all code pages, one of DOS or the old Mac often fits a lone µ, ² or £ best by chance.
    era = chardet.EncodingEra.MODERN_WEB
    chosen = encoding or chardet.detect(sample, encoding_era=era, prefer_superset=True)["encoding"]
    if chosen is None:
        raise InputError(
            f"{path.name} is not text, nor another format that hpo reads. Save it as CSV in UTF-8, "
            f"or name its encoding with {spell_option('encoding')}."
        )
    codec = codecs.lookup(chosen).name
    if codec in ("utf-8", "utf-8-sig"):
        return opener(path, "rt", encoding="utf_8_sig"), ()
    note = f"Read the text as {codec}. If names look garbled, pass {spell_option('encoding')}."
    notes = () if encoding else (note,)
    return opener(path, "rt", encoding=codec), notes


def _choose_opener(path: Path) -> Callable[..., IO]:
    """Return the function like `open` that undoes the file's compression, if it has any."""
    with path.open("rb") as file:
        start = file.read(_MAGIC_BYTES)
    if start.startswith(_GZIP_MAGIC):
        return gzip.open
    if start.startswith(_BZIP2_MAGICS):
        return bz2.open
    if start.startswith(_XZ_MAGIC):
        return lzma.open
    return open


def _sample_and_check_size(file: IO[bytes]) -> bytes:
    """Return the distinct words that reveal the encoding, from the first block that has some.

    The file is read to its end, to hold its unpacked size to the limit.
    """
    sample = b""
    n_bytes = 0
    while block := file.read(_BLOCK_BYTES) + file.readline(_MAX_LINE_BYTES):
        n_bytes += len(block)
        limits.check_bytes(n_bytes)
        if not sample and _reveals_encoding(block):
            words = dict.fromkeys(_BETWEEN_WORDS.split(block))
            sample = b"".join(word + b"\n" for word in words if _reveals_encoding(word))
    return sample


def _reveals_encoding(text: bytes) -> bool:
    # Plain ASCII reads alike in every encoding, and a table's numbers would drown the rest.
    return not text.isascii() or b"\0" in text
