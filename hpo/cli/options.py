"""The options that the commands share. `with_groups` hands a command a group as one value."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

SEARCH, DATA, IMAGES, VALIDATION = "Search", "Data", "Images", "Validation"
MODEL, FEATURES, SIZE = "Model", "Preprocessing", "Size and speed"


def option(panel: str | None, usage: str, help: str, **settings: Any) -> Any:
    """An option from its usage, such as "--cv K" or, for a flag, "--robust"."""
    name, _, metavar = usage.partition(" ")
    # A blank keeps typer from showing a flag as if it took a value.
    settings |= {"metavar": metavar or " ", "rich_help_panel": panel, "show_default": False}
    return typer.Option(name, help=help, **settings)


Budget = Annotated[int | None, option(SEARCH, "--budget N", "The most trials to run.", min=1)]
Jobs = Annotated[
    int | None, option(SIZE, "--jobs N", "Workers; every core by default. Results stay the same.")
]
Device = Annotated[str, option(SIZE, "--device NAME", "cpu (default), cuda or cuda:N.")]
Out = Annotated[
    Path | None,
    option(
        None,
        "--out DIR",
        "The folder for the results; by default a new one under hpo-runs. "
        "The same command with the same folder resumes.",
    ),
]
Text = str | None
Texts = list[str] | None


@dataclass(frozen=True)
class FileFlags:
    """What any table may need settled, for tuning and for prediction."""

    target: Annotated[
        Text, option(DATA, "--target COL", "The target: a column's name, or its position from 1.")
    ] = None
    drop: Annotated[Texts, option(DATA, "--drop COL", "Leave a column out. Repeatable.")] = None
    sheet: Annotated[
        Text, option(DATA, "--sheet NAME", "A workbook's sheet, or a .mat or .npz variable.")
    ] = None
    decimal: Annotated[
        Text, option(DATA, "--decimal MARK", "'.' or ',', where numbers read both ways.")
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
    weights: Annotated[Text, option(DATA, "--weights COL", "The column of sample weights.")] = None
    groups: Annotated[
        Text, option(VALIDATION, "--groups COL", "Keep each group in one fold, or in the test.")
    ] = None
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


@dataclass(frozen=True)
class ModelFlags:
    """The options of the model and its validation, as typed."""

    param: Annotated[
        Texts,
        option(
            SEARCH,
            "--param NAME=SPEC",
            "A range (C=1e-2:1e4), a fixed value (sigma=2) or a list (C=1,10,100). Repeatable.",
        ),
    ] = None
    solve_c: Annotated[
        bool | None,
        option(SEARCH, "--solve-c/--no-solve-c", "Try a whole path of C inside each trial."),
    ] = None
    seed: Annotated[
        int,
        option(SEARCH, "--seed S", "For splits, folds and search; 0 by default."),
    ] = 0
    metric: Annotated[
        Text,
        option(
            VALIDATION,
            "--metric NAME",
            "error (default), balanced_error, macro_f1, g_mean, auc; "
            "for regression rmse (default), mse, mae, r2, mape.",
        ),
    ] = None
    cv: Annotated[
        Text, option(VALIDATION, "--cv K", "The number of folds, or loo for leave-one-out.")
    ] = None
    cv_repeats: Annotated[
        int, option(VALIDATION, "--cv-repeats R", "Average over R shuffles of the folds.", min=1)
    ] = 1
    ordered: Annotated[
        bool, option(VALIDATION, "--ordered", "Rows are in time order: train on the past only.")
    ] = False
    selection: Annotated[
        Text, option(VALIDATION, "--selection BY", "Rank trials by the metric, or by smooth loss.")
    ] = None
    model: Annotated[
        Text,
        option(MODEL, "--model NAME", "lssvm (default), svc, lda, qda or parzen."),
    ] = None
    kernel: Annotated[
        Text,
        option(
            MODEL,
            "--kernel NAMES",
            "rbf, laplace, linear, poly or sigmoid. A list, rbf,poly, is searched. "
            "By default auto tries rbf and laplace, and other optimizers rbf.",
        ),
    ] = None
    multiclass: Annotated[
        Text, option(MODEL, "--multiclass CODING", "ovr (one against the rest) or ovo (pairs).")
    ] = None
    class_weight: Annotated[
        Text,
        option(
            MODEL,
            "--class-weight W",
            "balanced, half-balanced, none, or yes=5,no=1. By default what the metric needs.",
        ),
    ] = None
    robust: Annotated[
        bool, option(MODEL, "--robust", "Regression: give outlying targets less weight.")
    ] = False
    scale: Annotated[
        Text,
        option(FEATURES, "--scale HOW", "standard (default for tables), minmax, robust or none."),
    ] = None
    clip: Annotated[
        float | None, option(FEATURES, "--clip SHARE", "Clip this share of each tail: 0.01.")
    ] = None
    pca: Annotated[
        float | None, option(FEATURES, "--pca N", "Keep N components, or a share of variance.")
    ] = None
    select_features: Annotated[
        bool, option(FEATURES, "--select-features", "Also search for the columns to keep.")
    ] = False
    feature_penalty: Annotated[
        float | None, option(FEATURES, "--feature-penalty P", "The cost of each column kept.")
    ] = None
    solver: Annotated[
        Text, option(SIZE, "--solver NAME", "exact or fixed-size; by default the size decides.")
    ] = None
    centres: Annotated[
        int | None, option(SIZE, "--centres M", "Use the fixed-size model with M centres.", min=1)
    ] = None
    memory: Annotated[Text, option(SIZE, "--memory SIZE", "The memory to use, such as 4GB.")] = None
    device: Device = "cpu"

    def options(self) -> dict[str, Any]:
        from hpo.validation.notation import read_options

        return read_options(vars(self))
