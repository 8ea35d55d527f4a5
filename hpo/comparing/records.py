"""The types of what a run of a study leaves in the journal. Their keys are stored."""

from collections.abc import Callable, Sequence
from typing import TypedDict

from hpo.results.comparison_types import RunKey
from hpo.search.journal import Record
from hpo.search.space import Params

# A run reports through this call. It takes the run's key, a record's position in that run's
# journal, and the record. None in place of a record says that the run has started.
Send = Callable[[RunKey, int, Record | None], None]


class StoredPredictions(TypedDict):
    """A run's predictions for its test rows."""

    rows: list[int]  # Each row's index among the usable rows of the source.
    values: list[object]  # For each row a label, a number, or a list with one for each target.
    naive: dict[str, list[object]]  # The naive forecasts. Only the first repeat stores them.


class Outcome(TypedDict, total=False):
    """What a finished run found. It is stored under "outcome" in the run's last record."""

    # Every run has these.
    best_value: float  # The lowest validation loss, or the lowest value of an objective.
    best_params: Params
    evaluations: int
    seconds: float

    # A run on a test function has the fields of its `Curve`, and nothing more.
    curve: tuple[list[int], list[float], list[float], int]

    # Every other run has these. On an objective, all but the space are null.
    space: dict[str, dict[str, object]]
    metric: str
    training_rows: int
    test_value: float | None  # The loss on the held-out rows.
    test_rows: int

    # Only a run on a data set has these.
    naive: dict[str, dict[str, float]]  # The held-out scores of each naive forecast.
    scores: dict[str, float | None]  # The usual scores, under names such as "test_f1".
    predictions: StoredPredictions  # Release 0.2.0 and those before stored none.
    tested: str  # A digest of the held-out rows.
    settled: dict[str, object]  # The options that were left open and that the tuner chose.


def list_budgets(records: Sequence[Record]) -> list[int | None]:
    """Return the budgets that a run was given, in order. None is the optimizer's default."""
    later = [record["reopened"] for record in records if "reopened" in record]
    return [records[0]["settings"].get("budget"), *later]
