"""The options that say how a file is read."""

from dataclasses import dataclass
from typing import Annotated

from hpo.cli.options import DATA, IMAGES, VALIDATION, Text, Texts, option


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


@dataclass(frozen=True)
class DataFlags(FileFlags):
    """How DATA becomes a data set."""

    task: Annotated[
        Text, option(DATA, "--task TASK", "classification or regression; inferred by default.")
    ] = None
    keep: Annotated[
        Texts, option(DATA, "--keep COL", "Use numbers that look like ids or dates. Repeatable.")
    ] = None
    categorical: Annotated[
        Texts, option(DATA, "--categorical COL", "Read a column as categories. Repeatable.")
    ] = None
    missing: Annotated[
        Texts, option(DATA, "--missing CODE", "A number that means a gap, or none. Repeatable.")
    ] = None
    lags: Annotated[
        int | None, option(DATA, "--lags N", "Forecast the target from its last N values.", min=1)
    ] = None
    horizon: Annotated[
        int | None, option(DATA, "--horizon H", "With --lags: steps ahead; 1 by default.", min=1)
    ] = None
    weights: Annotated[Text, option(DATA, "--weights COL", "The column of sample weights.")] = None
    groups: Annotated[
        Text, option(VALIDATION, "--groups COL", "Keep each group in one fold, or in the test.")
    ] = None
    no_groups: Annotated[
        bool, option(VALIDATION, "--no-groups", "Do not keep subjects or copies of a row together.")
    ] = False
    group_duplicates: Annotated[
        bool, option(VALIDATION, "--group-duplicates", "Keep rows with equal features together.")
    ] = False
    features: Annotated[
        Text,
        option(
            IMAGES,
            "--features KINDS",
            "One or more of hog (default), pixels, lbp, projection, contour, hog-plain.",
        ),
    ] = None
    image_shape: Annotated[
        Text, option(IMAGES, "--image-shape HxW", "Read each row of a table as an image: 28x28.")
    ] = None
    no_deskew: Annotated[bool, option(IMAGES, "--no-deskew", "Keep the slant.")] = False
    binarize: Annotated[bool, option(IMAGES, "--binarize", "Make every pixel 0 or 1.")] = False
