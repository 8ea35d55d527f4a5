"""The options that say how a file is read."""

from dataclasses import dataclass
from typing import Annotated

from hpo.cli.options import DATA, Text, Texts, option


@dataclass(frozen=True)
class FileFlags:
    """What any table may need settled, for tuning and for prediction."""

    target: Annotated[
        Texts,
        option(DATA, "--target COL", "The target: a name, or a position from 1. Repeatable."),
    ] = None
    drop: Annotated[Texts, option(DATA, "--drop COL", "Leave a column out. Repeatable.")] = None
    sheet: Annotated[
        Text, option(DATA, "--sheet NAME", "A workbook's sheet, or a .mat or .npz variable.")
    ] = None
    decimal: Annotated[
        Text, option(DATA, "--decimal MARK", "'.' or ',', where numbers read both ways.")
    ] = None
    encoding: Annotated[
        Text, option(DATA, "--encoding NAME", "Of a text file, as cp1252; detected by default.")
    ] = None
    header: Annotated[
        bool | None, option(DATA, "--header/--no-header", "Whether the first row holds names.")
    ] = None
