"""NewRows to predict: a new file, lined up with the file that a model was trained on."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hpo.data.formats.raw import Expected, RawTable, ReadOptions
from hpo.data.gap_codes import without_codes
from hpo.data.parsing import decimal_mark
from hpo.data.reading.column_matching import Layout, all_targets, count_features, labels_in, line_up
from hpo.data.reading.table import read_blocks
from hpo.data.schema import Schema


@dataclass(frozen=True)
class NewRows:
    """Consecutive rows or images, and the target if the file has it (None or NaN for no label)."""

    X: Any
    y: np.ndarray | None
    notes: tuple[str, ...] = ()  # what was skipped, such as a title or a line of totals
    files: tuple[str, ...] | None = None


def read_rows(
    source: str | Path,
    schema: Schema,
    layout: dict[str, Any],
    options: ReadOptions = ReadOptions(),  # noqa: B008
) -> Iterator[NewRows]:
    """Every row of the file in order, a block at a time, typed as in training."""
    layout = {"header": schema.named, "columns": list(schema.names), "left_out": {}} | layout
    blocks = read_blocks(source, options, _expected(schema, layout))
    first = next(blocks)
    places, target = line_up(first, schema.names, layout, options)
    mark = options.decimal or _mark(first, layout)
    targets = [] if target is None else all_targets(first, target, layout, options)
    codes: Any = layout.get("missing", {})
    target_names: Any = layout.get("targets", [layout.get("target_name")])

    def numbers(raw: RawTable, j: int, name: str) -> np.ndarray:
        return without_codes(raw.numbers(j, mark), codes.get(name))

    for raw in chain([first], blocks):
        columns = {
            name: numbers(raw, j, name) if known is None else raw.labels(j, known)
            for name, known, j in zip(schema.names, schema.categories, places, strict=True)
        }
        y = None
        if targets and "classes" in layout:
            y = labels_in(raw, targets[0], layout)
            y[np.isin(y, codes.get(target_names[0], []))] = None
        elif targets:
            each = [numbers(raw, j, name) for j, name in zip(targets, target_names, strict=True)]
            y = np.column_stack(each) if len(each) > 1 else each[0]
        yield NewRows(pd.DataFrame(columns), y, raw.notes)


def _expected(schema: Schema, layout: Layout) -> Expected:
    base = layout.get("base")
    width = count_features(layout) if base is None else len(layout["columns"]) - 1
    words = frozenset(chain(layout.get("classes", ()), *filter(None, schema.categories)))
    return Expected(schema.names if layout["header"] else (), words, width, base)


def _mark(raw: RawTable, layout: Layout) -> str:
    """The file's own decimal mark; where it shows none, that of a training file of its kind."""
    mark = decimal_mark(raw.columns, raw.separator)
    trained = layout["decimal"] if raw.separator == layout.get("separator") else ""
    if mark in ("", "?"):
        return trained or mark
    return mark if trained in ("", mark) else "?"
