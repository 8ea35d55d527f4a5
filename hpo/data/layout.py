"""How the training table was laid out, so that new rows can be lined up with it.

A `Dataset` carries its layout and hands it to the `Model`, which stores it as JSON. The keys are
therefore part of the model file's format, and must not be renamed.
"""

from typing import Any, NotRequired, TypedDict


class StoredClock(TypedDict):
    """The stored form of a `Clock`, whose attributes explain the keys."""

    unit: str
    step: float
    schedule: NotRequired[dict[str, Any] | None]


class ForecastDesign(TypedDict):
    """The stored form of `Lags`, whose attributes explain the keys."""

    lags: int
    horizon: int
    target: str
    time: list[str]
    clock: StoredClock
    cycles: list[str]
    seasons: dict[str, int]
    known: dict[str, bool]
    gaps: bool
    hour: str | None
    past: NotRequired[dict[str, bool]]
    past_lags: NotRequired[int]
    level: NotRequired[bool]
    rests_at_zero: NotRequired[bool]


class Layout(TypedDict, total=False):
    """The columns of the training table and how they were read.

    Every key is optional. Any table has `header`, `columns`, `target_name` and `left_out`; images
    may have none of them.

    Attributes
    ----------
    header : bool
        Whether the columns had names.
    columns : list of str
        Every column in its original order, including those left out. A file's list includes its
        targets.
    target_name : str
        The name of the target, or of the first of several.
    left_out : dict of str to str
        The reason why each unused column is not a feature, by column name.
    kept : list of str
        The columns that the user asked to keep as features. Only present if there are any.
    targets : list of str
        The names of the targets. Only present if there are several and they have names.
    classes : list of str
        The class labels in sorted order, normalised for comparison. Only for classification.
    target : int
        The index in `columns` of the first target. Only for a file.
    roles : dict of str to str
        The names of the "groups" and "weights" columns, where the user chose any. Only for a file.
    decimal : str
        The decimal mark: ".", ",", "" where no cell showed one, or "?" where it was in doubt.
        Only for a file.
    separator : str
        The delimiter between the cells. Only for a file.
    base : int or None
        The number of the first feature in a LIBSVM file, or None for other formats. Only for a
        file.
    missing : dict of str to list of float
        The numbers that stand for a missing value, such as -999, by column name.
    dates : dict of str to dict
        How each column of dates that is a feature was read, as the fields of a `DateReading`.
    forecast : ForecastDesign
        How a series was turned into features. Only for a forecast.
    """

    header: bool
    columns: list[str]
    target_name: str
    left_out: dict[str, str]
    kept: list[str]
    targets: list[str]
    classes: list[str]
    target: int
    roles: dict[str, str]
    decimal: str
    separator: str
    base: int | None
    missing: dict[str, list[float]]
    dates: dict[str, dict[str, Any]]
    forecast: ForecastDesign


def is_forecast(layout: Layout) -> bool:
    """Return whether the layout is that of a series whose past values are the features."""
    return "forecast" in layout
