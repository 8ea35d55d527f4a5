"""The options of the model and its validation."""

from dataclasses import dataclass
from typing import Annotated, Any

from hpo.cli.options import FEATURES, MODEL, SEARCH, SIZE, VALIDATION, Device, Text, Texts, option


@dataclass(frozen=True)
class ModelFlags:
    """As typed."""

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
            "error (default), balanced_error, macro_f1, g_mean, auc, average_precision, log_loss, "
            "brier; for regression rmse (default), mse, mae, r2, mape; or a scikit-learn scorer.",
        ),
    ] = None
    positive: Annotated[
        Text, option(VALIDATION, "--positive LABEL", "The positive class; by default the rarer.")
    ] = None
    cv: Annotated[
        Text, option(VALIDATION, "--cv K", "The number of folds, or loo for leave-one-out.")
    ] = None
    cv_repeats: Annotated[
        int, option(VALIDATION, "--cv-repeats R", "Average over R shuffles of the folds.", min=1)
    ] = 1
    ordered: Annotated[
        bool | None,
        option(
            VALIDATION,
            "--ordered/--no-ordered",
            "Whether to train on the past only; by default, where dates are in order.",
        ),
    ] = None
    selection: Annotated[
        Text, option(VALIDATION, "--selection BY", "Rank trials by the metric, or by smooth loss.")
    ] = None
    model: Annotated[
        Text,
        option(
            MODEL,
            "--model NAME",
            "lssvm (default), svc, rf, mlp, boosting, linear, lda, qda or parzen.",
        ),
    ] = None
    kernel: Annotated[
        Text,
        option(
            MODEL,
            "--kernel NAMES",
            "rbf, matern, laplace, linear, poly or sigmoid. A list, rbf,poly, is searched. "
            "By default auto tries the first three, and other optimizers rbf.",
        ),
    ] = None
    widths: Annotated[
        Text,
        option(
            MODEL,
            "--widths W",
            "learned (one for each column) or shared. By default auto tries both, and other "
            "optimizers share one.",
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
    gap_indicators: Annotated[
        bool,
        option(
            FEATURES,
            "--gap-indicators/--no-gap-indicators",
            "Tell the model which numbers were missing; on by default.",
        ),
    ] = True
    select_features: Annotated[
        bool, option(FEATURES, "--select-features", "Also search for the columns to keep.")
    ] = False
    feature_penalty: Annotated[
        float | None, option(FEATURES, "--feature-penalty P", "The cost of each column kept.")
    ] = None
    solver: Annotated[
        Text,
        option(SIZE, "--solver NAME", "exact, cells or fixed-size; by default the size decides."),
    ] = None
    centres: Annotated[
        int | None, option(SIZE, "--centres M", "Use the fixed-size model with M centres.", min=1)
    ] = None
    memory: Annotated[Text, option(SIZE, "--memory SIZE", "The memory to use, such as 4GB.")] = None
    device: Device = "cpu"

    def options(self) -> dict[str, Any]:
        from hpo.validation.notation import read_options

        return read_options(vars(self))
