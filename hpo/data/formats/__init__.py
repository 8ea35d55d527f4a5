"""One reader for each format. A file's content decides which, never its extension."""

import zipfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO

from hpo.core.errors import InputError
from hpo.data import limits
from hpo.data.formats import (
    arff,
    builtin,
    delimited,
    excel,
    libsvm,
    matlab,
    npz,
    parquet,
    variables,
)
from hpo.data.formats.raw import Expected, RawTable, ReadOptions
from hpo.data.formats.text import open_text


def read_grids(source: str | Path, options: ReadOptions, expected: Expected) -> Iterator[RawTable]:
    """The file's rows, in one block or several."""
    if str(source).startswith(builtin.PREFIX):
        yield from builtin.read(str(source))
        return
    path = Path(source).expanduser()
    if not path.is_file():
        cause = "is not a file" if path.exists() else "does not exist"
        raise InputError(f"{path} {cause}. Give the path of a data file, or sklearn:NAME.")
    try:
        yield from _read(path, options, expected)
    except InputError:
        raise
    except UnicodeError as error:
        raise InputError(f"{path} cannot be read ({error}). Name its --encoding.") from None
    except Exception as error:  # each library has its own errors for a damaged file
        raise InputError(
            f"{path} cannot be read ({type(error).__name__}: {error}). "
            "If it is damaged or locked, save it again."
        ) from error


def _read(path: Path, options: ReadOptions, expected: Expected) -> Iterator[RawTable]:
    limits.check_bytes(path.stat().st_size)
    with path.open("rb") as file:
        start = file.read(128)
    members = _zip_members(path) if start.startswith(b"PK\x03\x04") else []
    if start.startswith(b"\x93NUMPY") or any(name.endswith(".npy") for name in members):
        yield from variables.read(npz.variables(path), options, expected)
    elif members or start.startswith(b"\xd0\xcf\x11\xe0"):
        yield from excel.read(path, options)
    elif start[126:] in (b"IM", b"MI") and b"\0" in start[124:126]:
        yield from variables.read(matlab.variables(path), options, expected)
    elif start.startswith(b"PAR1\x15"):
        yield from parquet.read(path)
    else:
        text, notes = open_text(path, options.encoding)
        for raw in _read_text(text, path, expected):
            yield replace(raw, notes=notes + raw.notes, encoding_note="".join(notes))
            notes = ()


def _zip_members(path: Path) -> list[str]:
    with zipfile.ZipFile(path) as archive:
        limits.check_bytes(sum(member.file_size for member in archive.infolist()))
        names = archive.namelist()
    if not any(name.endswith((".npy", ".xml")) for name in names):
        raise InputError(f"{path.name} is a zip archive. Unpack it and pass the table inside.")
    return names


def _read_text(text: IO[str], path: Path, expected: Expected) -> Iterator[RawTable]:
    with text as file:
        head = list(islice((s for line in file if (s := line.strip()) and s[0] not in "%#"), 20))
        file.seek(0)
        if arff.recognises(head):
            yield from arff.read(file)
        elif libsvm.recognises(head):
            yield from libsvm.read(file, expected)
        elif (head and head[0].startswith(('{"', "[{", "<?xml", "<!DOC", "<html"))) or head[:1] in (
            ["["],
            ["{"],
        ):
            raise InputError(f"{path.name} is JSON, XML or HTML. Save the table as CSV or xlsx.")
        else:
            yield from delimited.read(file)
