"""The largest inputs that are read. Anything past them is refused before it fills the memory."""

from hpo.core.errors import InputError

MAX_ROWS = 10_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 250_000_000
MAX_CATEGORIES = 1_000
MAX_BYTES = 4 * 2**30
MIN_ROWS = 4


def check_shape(rows: int, columns: int) -> None:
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
    if unpacked > MAX_BYTES:
        raise InputError(
            f"The file holds more than {MAX_BYTES / 2**30:g} GiB unpacked, which is the limit. "
            "Save a part of it and use that."
        )
