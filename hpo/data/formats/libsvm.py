"""LIBSVM's sparse text: a label, then index:value for each feature that is not 0."""

import io
import re
from collections.abc import Iterator
from typing import IO

import numpy as np

from hpo.core.errors import InputError
from hpo.data import limits
from hpo.data.formats.raw import Expected, RawTable

_PAIR = re.compile(r"\d+:[^\s:,;]+")


def recognises(lines: list[str]) -> bool:
    """Whether most lines are pairs after the first word. A row of zeros is a label alone."""
    rows = [line.partition("#")[0].split()[1:20] for line in lines]
    fits = [all(_PAIR.fullmatch(w) or w.startswith("qid:") for w in row) for row in rows if row]
    return sum(fits) > len(fits) / 2


def read(file: IO[str], expected: Expected) -> Iterator[RawTable]:
    rows = {n: row for n, line in enumerate(file, 1) if (row := line.partition("#")[0].strip())}
    labelled = {n: f"nan {row}" if ":" in row.split(None, 1)[0] else row for n, row in rows.items()}
    matrix, labels = _parse(labelled)
    if (
        len(rows) > 3
        and (matrix[:, [0]].toarray()[:, 0] == np.arange(len(rows)) + 1).all()
        and matrix.shape[1] == len(rows) + 1
    ):
        raise InputError(
            "This LIBSVM file holds a precomputed kernel: 0:N numbers its rows, and the rest are "
            "similarities. hpo computes its own kernels, so pass the file of features."
        )
    found = int(matrix.indices.min(initial=1) > 0)
    base = found if expected.base is None else expected.base
    if found < base:
        raise InputError(
            "This file counts its features from 0, and the training file counted from 1. "
            "Save both in the same way."
        )
    # Features past the last that a LIBSVM training file mentions were 0 in all of its rows.
    width = max(matrix.shape[1] - base, expected.features, 1)
    width = width if expected.base is None else expected.features
    limits.check_shape(len(rows), width + 1)
    matrix.resize(len(rows), width + base)
    columns = [*matrix[:, base:].toarray(order="F").T, labels]
    names = ("",) * width + ("label",)
    yield RawTable(columns, np.array(list(rows)), "line", names, target=width, base=base)


def _parse(rows: dict[int, str]) -> tuple:
    """Parse the rows, or find the first that is wrong by halving."""
    from sklearn.datasets import load_svmlight_file

    try:
        return load_svmlight_file(io.BytesIO("\n".join(rows.values()).encode()), zero_based=True)
    except (ValueError, OverflowError) as error:
        items = list(rows.items())
        if len(items) > 1:
            _parse(dict(items[: len(items) // 2]))
            _parse(dict(items[len(items) // 2 :]))
        raise InputError(
            f"In line {items[0][0]}, a LIBSVM row cannot be read ({error}). It should be a "
            "number for the label, then index:value pairs with rising indices."
        ) from None
