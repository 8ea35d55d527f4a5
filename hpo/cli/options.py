"""The options that the commands share, each defined once.

A command decorated with `with_groups` takes a group as one parameter:

    @with_groups
    def compare(sources: ..., data: DataOptions, model: ModelOptions, jobs: Jobs = None) -> None:
        reading = data.reading(sources)
        setup = model.setup(reading.features)
        datasets = [load_source(source, reading) for source in sources]
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hpo.cli import values
from hpo.cli.grouping import with_groups
from hpo.cli.values import lowered
from hpo.errors import InputError, unknown

if TYPE_CHECKING:
    from hpo.data.formats.grid import ReadOptions
    from hpo.tuning.sources import Reading
    from hpo.validation.setup import Setup

__all__ = ["DataOptions", "FileOptions", "ModelOptions", "option", "with_groups"]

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
class FileOptions:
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

    def read_options(self) -> "ReadOptions":
        from hpo.data.formats.grid import ReadOptions

        given: dict[str, Any] = {f.name: getattr(self, f.name, None) for f in fields(ReadOptions)}
        given |= {name: tuple(given[name] or ()) for name in ("drop", "keep", "categorical")}
        given["task"] = lowered(given["task"])
        return ReadOptions(**given)


@dataclass(frozen=True)
class DataOptions(FileOptions):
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

    def reading(self, sources: Sequence[str]) -> "Reading":
        """These options, checked. Of the sources, only the headers are looked at."""
        from hpo.data.images.features import ImageFeatures
        from hpo.data.images.load import is_images, parse_shape
        from hpo.tuning.sources import Reading

        features = None
        asked = self.features is not None or self.image_shape or self.no_deskew or self.binarize
        if asked or any(map(is_images, sources)):
            shape = parse_shape(self.image_shape) if self.image_shape else None
            kinds: Any = "hog" if self.features is None else self.features
            features = ImageFeatures(kinds, not self.no_deskew, self.binarize, shape=shape)
        return Reading(self.read_options(), features, self.group_duplicates)


@dataclass(frozen=True)
class ModelOptions:
    """The fields of `Setup`, as typed."""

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
            "rbf (default), linear, poly, sigmoid or laplace. A list, rbf,poly, is searched.",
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

    @property
    def models(self) -> tuple[str, ...]:
        """The names in --model, where `hpo compare` takes several."""
        from hpo.validation.learners import MODELS
        from hpo.validation.setup import names_in

        for name in (names := names_in(self.model)):
            if name not in MODELS:
                raise unknown("model", name, MODELS)
        return names

    def setup(self, features: Any = None) -> "Setup":
        """These options, checked. With several `models`, its model is left open."""
        from hpo.search.study import check_run
        from hpo.validation.setup import Setup

        check_run(1, self.seed)
        if self.feature_penalty is not None and not self.select_features:
            raise InputError("--feature-penalty goes with --select-features. Add that option.")
        given: dict[str, Any] = dict(vars(self))
        given |= {name: lowered(value) for name, value in given.items() if isinstance(value, str)}
        given |= {
            "space": values.space_of(given.pop("param")),
            "cv": values.folds_of(self.cv),
            "class_weight": values.class_weight_of(self.class_weight),
            "scale": given["scale"] or "auto",
            "pca": int(self.pca) if self.pca and self.pca.is_integer() else self.pca,
            "model": None,
        }
        setup = Setup(features=features, **given)
        if len(self.models) > 1:  # each model takes its own share of the parameters
            values.check_setup(replace(setup, space=None))
            return setup
        setup = replace(setup, model=next(iter(self.models), None))
        values.check_setup(setup)
        return setup
