"""Parquet, and any other table that arrives as a DataFrame."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from hpo.data import limits
from hpo.data.formats.raw import RawTable, numbered
from hpo.data.parsing import cells_of


def read(path: Path) -> Iterator[RawTable]:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        meta = file.metadata
        limits.check_shape(meta.num_rows, meta.num_columns)
        limits.check_bytes(
            sum(meta.row_group(i).total_byte_size for i in range(meta.num_row_groups))
        )
        frame = file.read().to_pandas()  # a stored pandas index becomes the index, not a column
    if frame.size:
        yield from_frame(frame)


def from_frame(frame: pd.DataFrame, target: int | None = None) -> RawTable:
    names = tuple(str(name) for name in frame.columns)
    header = names != tuple(map(str, range(len(names))))
    # As text, booleans stay True and False where they are labels.
    series = [s.astype("string") if s.dtype.kind == "b" else s for _, s in frame.items()]
    declared = (j for j, s in enumerate(series) if isinstance(s.dtype, pd.CategoricalDtype))
    return numbered(
        [cells_of(s) for s in series],
        names=names if header else ("",) * len(names),
        header=header,
        target=target,
        categories=frozenset(declared),
    )
