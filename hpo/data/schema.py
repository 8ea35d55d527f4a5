"""Raw columns to a float matrix. A model stores its schema, and reads new rows through it."""

import math
from collections import Counter
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hpo.core.errors import InputError
from hpo.core.words import format_list
from hpo.data import limits
from hpo.data.columns import DATE, TEXT, series_numbers, type_series
from hpo.data.labels import kept_apart, tallied
from hpo.data.parsing import DECLARED_GAPS, TEXT_GAPS, key

UNSEEN = -1
_FEW_ROWS = 32  # up to here, pandas takes longer to hand over a column than Python to read it


@dataclass(frozen=True)
class Schema:
    """The feature columns: their names, their categories, and where they stood in the input."""

    names: tuple[str, ...]
    categories: tuple[tuple[str, ...] | None, ...]  # None for a column of numbers
    positions: tuple[int, ...]
    width: int
    named: bool  # False where the input had no names, and `names` is x1, x2...

    @classmethod
    def learn(cls, X: Any) -> "Schema":
        table = as_table(X)
        names, width = column_names(table), table.shape[1]
        if isinstance(table, np.ndarray):
            return cls(names, (None,) * width, tuple(range(width)), width, False)
        categories = tuple(
            None if dtype.kind in "fiub" else _learn_categories(table.iloc[:, j], names[j])
            for j, dtype in enumerate(table.dtypes)
        )
        if has_names(table):
            return cls(names, categories, tuple(range(width)), width, True)
        positions = tuple(table.columns.tolist())
        return cls(names, categories, positions, positions[-1] + 1, False)

    @property
    def categorical(self) -> np.ndarray:
        return np.array([known is not None for known in self.categories], bool)

    def encode(self, X: Any) -> np.ndarray:
        """Floats: NaN for a gap, a category's index in sorted order, -1 for an unseen one."""
        table = self._own_columns(as_table(X))
        if any(known is not None for known in self.categories):
            return self._encode_each(_as_frame(table))
        if isinstance(table, np.ndarray):
            return finite(np.ascontiguousarray(table, np.float64), self.names, gaps=False)
        if any(dtype.kind not in "fiub" for dtype in table.dtypes):
            return self._encode_each(table)
        matrix = np.ascontiguousarray(table.to_numpy(np.float64, na_value=np.nan))
        return finite(matrix, self.names, gaps=True)

    def unseen(self, X: Any) -> dict[str, int]:
        """How many cells hold a category that training did not have, by column."""
        if not self.categorical.any():
            return {}
        table = _as_frame(self._own_columns(as_table(X)))
        counts = {
            name: int((_codes(table.iloc[:, j], index) == UNSEEN).sum())
            for j, (name, index) in enumerate(zip(self.names, self._indexes, strict=True))
            if index is not None
        }
        return {name: count for name, count in counts.items() if count}

    def select(self, keep: np.ndarray) -> "Schema":
        kept = np.flatnonzero(keep)
        return replace(
            self,
            names=tuple(self.names[j] for j in kept),
            categories=tuple(self.categories[j] for j in kept),
            positions=tuple(self.positions[j] for j in kept),
        )

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {
            "names": list(self.names),
            "categories": [None if known is None else list(known) for known in self.categories],
            "positions": list(self.positions),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Schema":
        return cls(
            tuple(stored["names"]),
            tuple(None if known is None else tuple(known) for known in stored["categories"]),
            tuple(stored["positions"]),
            stored["width"],
            stored["named"],
        )

    @cached_property
    def _indexes(self) -> list[dict[str, float] | None]:
        """For each column of categories, the code of each text."""
        gaps = dict.fromkeys(TEXT_GAPS, np.nan)
        return [
            None if known is None else gaps | {text: j for j, text in enumerate(known)}
            for known in self.categories
        ]

    def _encode_each(self, table: pd.DataFrame) -> np.ndarray:
        matrix = np.empty(table.shape)
        cells = table.to_numpy(object).T.tolist() if len(table) <= _FEW_ROWS else None
        for j, (name, index) in enumerate(zip(self.names, self._indexes, strict=True)):
            if cells and None not in (plain := [_plain(cell, index) for cell in cells[j]]):
                matrix[:, j] = plain
            elif index is None:
                matrix[:, j] = series_numbers(table.iloc[:, j], name)
            else:
                matrix[:, j] = _codes(table.iloc[:, j], index)
        return matrix

    def _own_columns(self, table: Any) -> Any:
        if isinstance(table, pd.DataFrame):
            labels = [str(label) for label in table.columns.tolist()]
            if tuple(labels) == self.names:
                return table
            shared = {key(label) for label in labels} & {key(name) for name in self.names}
            if shared or (self.named and has_names(table)):
                return table.iloc[:, find_names(self.names, labels)]
            if not self.named and table.columns.dtype.kind in "iu":
                table = table.sort_index(axis=1)
        width = table.shape[1]
        if width == len(self.names):
            return table
        if width == self.width:
            return table.take(list(self.positions), axis=1)
        raise InputError(
            f"X has {width} columns, but the model was trained on {self.width}. Pass the same "
            "columns in the same order, without the target."
        )


def find_names(wanted: tuple[str, ...], present: list[str]) -> list[int]:
    """Where each wanted column is. The exact spelling wins over another letter case."""
    places: dict[str, list[int]] = {}
    for j, name in enumerate(present):
        places.setdefault(key(name), []).append(j)
    own, found, missing = set(wanted), [], []
    for name in wanted:
        alike = places.get(key(name), [])
        exact = [j for j in alike if present[j] == name]
        matches = exact or [j for j in alike if present[j] not in own]
        if len(matches) > 1:
            raise InputError(f"{len(matches)} columns are called {name!r}. Keep one of them.")
        found += matches
        missing += [] if matches else [name]
    if missing:
        raise InputError(
            f"The model needs the column{'s' * (len(missing) > 1)} {format_list(missing)}, which the "
            f"data lacks. Add or rename it; the data has {format_list(present)}."
        )
    return found


def as_table(X: Any) -> Any:
    """X as a DataFrame, or as a 2-D array if it holds only numbers."""
    if hasattr(X, "toarray"):
        raise InputError("Sparse input is not supported. Pass X.toarray().")
    if not isinstance(X, pd.DataFrame | np.ndarray) and hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if isinstance(X, np.ma.MaskedArray):
        X = pd.DataFrame(X)
    if not isinstance(X, pd.DataFrame):
        try:
            X = np.asarray(X)
        except ValueError:
            raise InputError(
                "The rows of X differ in length. Give each row every column."
            ) from None
        if X.dtype.names or (X.ndim == 2 and X.dtype.kind not in "fiub"):
            X = pd.DataFrame(X)
    if X.ndim != 2 or X.shape[1] == 0:
        raise InputError(
            f"X must have a row for each sample and a column for each feature, but its shape is "
            f"{X.shape}. Use X.reshape(-1, 1) for one feature, or X.reshape(1, -1) for one sample."
        )
    limits.check_shape(0, X.shape[1])
    return X


def has_names(table: Any) -> bool:
    """False for an array, and for pandas' own labels 0, 1, 2... even with a few removed."""
    if isinstance(table, np.ndarray):
        return False
    labels = table.columns
    if labels.dtype.kind not in "iu" or not (labels.is_monotonic_increasing and labels.is_unique):
        return True
    return bool(labels[0] < 0 or labels[-1] >= 2 * len(labels) + 20)


def column_names(table: Any) -> tuple[str, ...]:
    if not has_names(table):
        labels = range(table.shape[1]) if isinstance(table, np.ndarray) else table.columns
        return tuple(f"x{label + 1}" for label in labels)
    names = pd.Index([str(label) for label in table.columns])
    if names.has_duplicates:
        raise InputError(f"Two columns are called {names[names.duplicated()][0]!r}. Rename one.")
    return tuple(names)


def finite(matrix: np.ndarray, names: tuple[str, ...], *, gaps: bool) -> np.ndarray:
    """`matrix`, once it holds no infinity and, unless `gaps` are allowed, no NaN."""
    bad = np.isinf(matrix) if gaps else ~np.isfinite(matrix)
    if not bad.any():
        return matrix
    row, column = divmod(int(bad.argmax()), matrix.shape[1])
    place = f"row {row + 1}, column {names[column]!r}"
    if np.isnan(matrix[row, column]):
        raise InputError(
            f"X has NaN in {place}. Fill it in, or pass a DataFrame, whose gaps are imputed."
        )
    raise InputError(f"X has infinity in {place}. Replace it with a finite number.")


def _learn_categories(series: pd.Series, name: str) -> tuple[str, ...] | None:
    column = type_series(series, name)
    if column.unfit in (DATE, TEXT):
        raise InputError(
            f"Column {name!r} holds {column.unfit}. Leave it out, turn it into numbers, or mark "
            'it with .astype("category") to have it one-hot encoded.'
        )
    if isinstance(column.values, np.ndarray):
        return None
    apart = kept_apart(counts := as_written(series))
    spelled = (text if text in apart else key(text) for text in counts)
    declared = isinstance(series.dtype, pd.CategoricalDtype)
    return tuple(sorted(set(spelled) - (DECLARED_GAPS if declared else TEXT_GAPS)))


def as_written(series: pd.Series) -> Counter[str]:
    """How often each text occurs, less its surrounding spaces."""
    codes, cells = pd.factorize(series)
    return tallied(codes, [str(cell).strip() for cell in cells])


def _as_frame(table: Any) -> pd.DataFrame:
    return table if isinstance(table, pd.DataFrame) else pd.DataFrame(table)


def _codes(series: pd.Series, index: dict[str, float]) -> np.ndarray:
    codes, cells = pd.factorize(series)
    # pandas codes a gap as -1, which picks the NaN at the end.
    return np.array([*(_code(cell, index) for cell in cells), np.nan], np.float64)[codes]


def _code(cell: object, index: dict[str, float]) -> float:
    text = str(cell).strip()
    return index[text] if text in index else index.get(key(cell), UNSEEN)


def _plain(cell: Any, index: dict[str, float] | None) -> float | None:
    """A cell's number or code, or None if it takes the whole column to read it or to object."""
    kind = type(cell)
    if cell is None or cell is pd.NA or (kind is float and math.isnan(cell)):
        return np.nan
    if index is None:
        return cell if kind in (float, int) and abs(cell) < 1e300 else None
    return _code(cell, index) if kind in (str, int) else None
