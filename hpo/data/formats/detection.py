"""Chooses the reader for a file. The file's content decides, never its extension."""

import zipfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO

from hpo.core.errors import InputError
from hpo.core.options.interface import spell_option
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
from hpo.data.formats.raw import RawTable, ReadOptions, TrainingHints
from hpo.data.formats.text import open_text

_ZIP_MAGIC = b"PK\x03\x04"  # xlsx, xlsb, ods and npz files are all zip archives.
_NPY_MAGIC = b"\x93NUMPY"
_XLS_MAGIC = b"\xd0\xcf\x11\xe0"
_PARQUET_MAGIC = b"PAR1\x15"
_MARKUP_STARTS = ('{"', "[{", "<?xml", "<!DOC", "<html")
# MATLAB's header is the longest signature that is looked for.
_HEADER_BYTES = 128
# This many lines tell the text formats apart. More would outvote more damaged lines.
_SAMPLE_LINES = 20


def read_raw_blocks(
    source: str | Path, options: ReadOptions, expected: TrainingHints
) -> Iterator[RawTable]:
    """Yield the rows of a file or of sklearn:NAME, in one block or several."""
    if str(source).startswith(builtin.PREFIX):
        yield from builtin.read(str(source))
        return
    path = Path(source).expanduser()
    if not path.is_file():
        cause = "is not a file" if path.exists() else "does not exist"
        raise InputError(f"{path} {cause}. Give the path of a data file, or sklearn:NAME.")
    try:
        yield from _read_file(path, options, expected)
    except InputError:
        raise
    except UnicodeError as error:
        raise InputError(
            f"{path} cannot be read ({error}). Name its {spell_option('encoding')}."
        ) from None
    except Exception as error:  # Each library has its own errors for a damaged file.
        raise InputError(
            f"{path} cannot be read ({type(error).__name__}: {error}). "
            "If it is damaged or locked, save it again."
        ) from error


def _read_file(path: Path, options: ReadOptions, expected: TrainingHints) -> Iterator[RawTable]:
    limits.check_bytes(path.stat().st_size)
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    members = _list_zip_members(path) if header.startswith(_ZIP_MAGIC) else []
    if header.startswith(_NPY_MAGIC) or any(name.endswith(".npy") for name in members):
        yield from variables.read(npz.read_variables(path), options, expected)
    elif members or header.startswith(_XLS_MAGIC):
        yield from excel.read(path, options)
    elif _is_matlab_header(header):
        yield from variables.read(matlab.read_variables(path), options, expected)
    elif header.startswith(_PARQUET_MAGIC):
        yield from parquet.read(path)
    else:
        text, notes = open_text(path, options.encoding)
        for raw in _read_text(text, path, expected):
            yield replace(raw, notes=notes + raw.notes, encoding_note="".join(notes))
            notes = ()  # Only the first block carries the note on the encoding.


def _is_matlab_header(header: bytes) -> bool:
    """Check for the version and the byte-order mark with which a .mat file's header ends."""
    return header[126:] in (b"IM", b"MI") and b"\0" in header[124:126]


def _list_zip_members(path: Path) -> list[str]:
    """Return the names in a workbook or .npz file, and refuse any other archive."""
    with zipfile.ZipFile(path) as archive:
        limits.check_bytes(sum(member.file_size for member in archive.infolist()))
        names = archive.namelist()
    if not any(name.endswith((".npy", ".xml")) for name in names):
        raise InputError(f"{path.name} is a zip archive. Unpack it and pass the table inside.")
    return names


def _read_text(text: IO[str], path: Path, expected: TrainingHints) -> Iterator[RawTable]:
    with text as file:
        stripped = (line.strip() for line in file)
        content = (line for line in stripped if line and line[0] not in "%#")
        first_lines = list(islice(content, _SAMPLE_LINES))
        file.seek(0)
        if arff.is_arff(first_lines):
            yield from arff.read(file)
        elif libsvm.is_libsvm(first_lines):
            yield from libsvm.read(file, expected)
        elif first_lines and _starts_markup(first_lines[0]):
            raise InputError(f"{path.name} is JSON, XML or HTML. Save the table as CSV or xlsx.")
        else:
            yield from delimited.read(file)


def _starts_markup(line: str) -> bool:
    return line.startswith(_MARKUP_STARTS) or line in ("[", "{")
