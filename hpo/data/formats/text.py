"""A text file, compressed or not, as a stream of characters."""

import bz2
import codecs
import gzip
import lzma
from pathlib import Path
from typing import IO, Any

import chardet

from hpo.core.errors import InputError
from hpo.data import limits

_PACKED: dict[Any, Any] = {
    b"\x1f\x8b": gzip.open,
    tuple(b"BZh%d1AY" % level for level in range(1, 10)): bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}


def _open(path: Path, mode: str, **options: Any) -> IO[Any]:
    with path.open("rb") as file:
        start = file.read(8)
    opener = next((own for magic, own in _PACKED.items() if start.startswith(magic)), open)
    return opener(path, mode, **options)


def open_text(path: Path, encoding: str | None = None) -> tuple[IO[str], tuple[str, ...]]:
    """The text, with every kind of line end read as a newline, and a note on its encoding."""
    sample, size = b"", 0
    with _open(path, "rb") as file:
        while block := file.read(2**18) + file.readline(2**24):
            size += len(block)
            limits.check_bytes(size)
            if not sample and _tells(block):
                words = dict.fromkeys(block.replace(b",", b" ").replace(b";", b" ").split())
                sample = b"".join(word + b"\n" for word in words if _tells(word))
    found = encoding or chardet.detect(sample, prefer_superset=True)["encoding"]
    if found is None:
        raise InputError(
            f"{path.name} is not text, nor another format that hpo reads. Save it as CSV in UTF-8, "
            "or name its encoding with --encoding."
        )
    if (name := codecs.lookup(found).name) in ("utf-8", "utf-8-sig"):
        return _open(path, "rt", encoding="utf_8_sig"), ()
    note = f"Read the text as {name}. If names look garbled, pass --encoding."
    return _open(path, "rt", encoding=name), () if encoding else (note,)


def _tells(text: bytes) -> bool:
    """Plain ASCII reads alike in every encoding, and a table's numbers would drown the rest."""
    return not text.isascii() or b"\0" in text
