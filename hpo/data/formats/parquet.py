"""Apache Parquet."""

from collections.abc import Iterator
from pathlib import Path

from hpo.data import limits
from hpo.data.formats.raw import RawTable


def read(path: Path) -> Iterator[RawTable]:
    """Yield the file as one block, after checking the size that its metadata states."""
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        metadata = file.metadata
        limits.check_shape(metadata.num_rows, metadata.num_columns)
        row_groups = map(metadata.row_group, range(metadata.num_row_groups))
        limits.check_bytes(sum(group.total_byte_size for group in row_groups))
        frame = file.read().to_pandas()  # A stored pandas index becomes the index, not a column.
    if frame.size:
        yield RawTable.from_frame(frame)
