"""A text file, gzipped or not, as a stream of characters."""

import gzip
from pathlib import Path
from typing import IO, Any

import charset_normalizer

from hpo.core.errors import InputError
from hpo.data import limits

ENCODINGS = ["utf_8", "gb18030", "cp1252", "utf_16"]


def _open(path: Path, mode: str, **options: Any) -> IO[Any]:
    with path.open("rb") as file:
        packed = file.read(2) == b"\x1f\x8b"
    return gzip.open(path, mode, **options) if packed else path.open(mode, **options)  # type: ignore[return-value]


def open_text(path: Path) -> IO[str]:
    """The text, with every kind of line end read as a newline."""
    sample, size = b"", 0
    with _open(path, "rb") as file:
        while block := file.read(2**18) + file.readline(2**24):
            size += len(block)
            limits.check_bytes(size)
            if sample.isascii():  # only other bytes tell the encodings apart
                sample = block + file.read(b"\0" in block and len(block) % 2)
    matches = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, threshold=1.0)
    # Other text is almost never valid UTF-8 by chance, however odd its characters look.
    match = min(matches, key=lambda m: "utf_8" not in m.could_be_from_charset, default=None)
    if match is None or "\0" in str(match):
        raise InputError(
            f"{path.name} is not text, nor another format that hpo reads. Save it as CSV in UTF-8."
        )
    return _open(path, "rt", encoding="utf_8_sig" if match.encoding == "utf_8" else match.encoding)
