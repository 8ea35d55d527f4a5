"""The tables that scikit-learn ships, as sklearn:NAME."""

from collections.abc import Iterator

from hpo.data.formats.grid import Grid
from hpo.data.formats.parquet import from_frame
from hpo.errors import unknown

PREFIX = "sklearn:"
NAMES = ("breast_cancer", "diabetes", "digits", "iris", "wine")


def read(source: str) -> Iterator[Grid]:
    from sklearn import datasets

    name = source.removeprefix(PREFIX).lower()
    if name not in NAMES:
        raise unknown("scikit-learn table", name, NAMES)
    frame = getattr(datasets, f"load_{name}")(as_frame=True).frame
    yield from_frame(frame, target=frame.shape[1] - 1)
