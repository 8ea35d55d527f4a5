"""The tables that scikit-learn ships, as sklearn:NAME."""

from collections.abc import Iterator

from hpo.core.errors import check_known
from hpo.data.formats.raw import RawTable

PREFIX = "sklearn:"
NAMES = ("breast_cancer", "diabetes", "digits", "iris", "wine")


def read(source: str) -> Iterator[RawTable]:
    """Yield the named table as one block, whose last column is the target."""
    from sklearn import datasets

    name = source.removeprefix(PREFIX).lower()
    check_known("scikit-learn table", name, NAMES)
    frame = getattr(datasets, f"load_{name}")(as_frame=True).frame
    yield RawTable.from_frame(frame, target=frame.shape[1] - 1)
