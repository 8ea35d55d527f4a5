"""The largest inputs that are read. Anything past them is refused before it fills the memory."""

from hpo.core.errors import InputError

MAX_ROWS = 10_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 250_000_000  # As float64, these take 2 GB.
MAX_CLASSES = 1_000  # Each class becomes an output.
MAX_CATEGORIES = 1_000_000  # The model file lists each of a column's categories by name.
MAX_BYTES = 4 * 2**30
MIN_ROWS = 4  # With fewer, a split cannot leave two rows on each side.


def check_shape(rows: int, columns: int) -> None:
    """Raise if a table of at least this shape is too large."""
    for count, limit, unit in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise InputError(
                f"The table has at least {count:,} {unit}, and the limit is {limit:,}. "
                "Save a part of it and use that."
            )


def check_bytes(unpacked: int) -> None:
    """Raise if a file of this unpacked size is too large."""
    if unpacked > MAX_BYTES:
        raise InputError(
            f"The file holds more than {MAX_BYTES / 2**30:g} GiB unpacked, which is the limit. "
            "Save a part of it and use that."
        )
