"""The column that says whom each row was measured on, so that a score is one on new subjects."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hpo.data.columns import ID, TEXT, Column, is_quantity_name, is_subject_name, is_whole

_REPLICATE = re.compile(r"[ _./#-]+[a-z]{0,6}\d+$", re.I)  # S01_1, S01-rep2


@dataclass(frozen=True)
class Subjects:
    column: int
    codes: np.ndarray  # from 0; a row without an id is a subject of its own


def find_subjects(
    columns: dict[int, Column], names: list[str], y: np.ndarray, classify: bool
) -> Subjects | None:
    """Ids that recur, or a column that cuts the rows into many small groups of one label each.

    Of several, a name such as `patient` wins, and then the one with the fewest subjects.
    """
    labels = pd.factorize(y.reshape(len(y), -1)[:, 0])[0]
    features = [j for j, column in columns.items() if not column.unfit]
    found = []
    for j, column in columns.items():
        for codes, is_id in _groupings(column, names[j]):
            count = int(codes.max()) + 1
            if not 5 <= count <= 0.98 * len(y) or features == [j]:
                continue
            small = count >= 10 and 1.8 <= len(y) / count <= max(50, count)
            if not (is_id or small):
                continue
            pure = _one_label_each(codes, labels)
            if classify and pure and count < 2 * (labels.max() + 1):
                continue  # another name for the class, which no other subject could teach
            if is_id or (pure and _are_subjects(codes, column, y, classify)):
                found.append((not is_subject_name(names[j]), count, j, codes))
    return Subjects(*min(found, key=lambda entry: entry[:3])[2:]) if found else None


def _groupings(column: Column, name: str) -> Iterator[tuple[np.ndarray, bool]]:
    """The ways in which a column may group the rows, and whether it is known to hold ids."""
    values = column.values
    if isinstance(values, pd.Categorical) and column.unfit in ("", ID, TEXT):
        if len(values.categories) < (5 if column.unfit else 10):
            return
        yield _numbered(values.codes), column.unfit == ID
        texts = values.categories.astype(str)
        if all(_REPLICATE.search(t) for t in texts[:: len(texts) // 20 + 1]):
            stems = pd.factorize(pd.Series([_REPLICATE.sub("", text) for text in texts]))[0]
            yield _numbered(np.append(stems, -1)[values.codes]), is_subject_name(name)
    elif isinstance(values, np.ndarray) and column.unfit == ID:
        yield _numbered(pd.factorize(values)[0]), True
    elif not column.unfit and is_whole(values) and 9 <= np.ptp(values) < len(values) / 2:
        numbers = (values - values.min()).astype(np.intp)
        used = np.bincount(numbers) > 0
        # Subjects are numbered with few holes, and are not called `hour`.
        if used.mean() >= 0.8 and not is_quantity_name(name):
            yield (used.cumsum() - 1)[numbers], False


def _numbered(codes: np.ndarray) -> np.ndarray:
    return pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]


def _first_rows(codes: np.ndarray) -> np.ndarray:
    first = np.empty(codes.max() + 1, np.intp)
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    return first


def _one_label_each(codes: np.ndarray, labels: np.ndarray) -> bool:
    """Whether rows share their group's label where chance would have many differ."""
    first = _first_rows(codes)
    by_chance = (len(codes) - len(first)) * (1 - np.sum((np.bincount(labels) / len(labels)) ** 2))
    return bool(by_chance >= 5 and np.sum(labels != labels[first][codes]) <= 0.05 * by_chance)


def _are_subjects(codes: np.ndarray, column: Column, y: np.ndarray, classify: bool) -> bool:
    """Numbers name subjects only if the target does not follow their order."""
    if not isinstance(column.values, np.ndarray):
        return True
    each = y.reshape(len(y), -1)[_first_rows(codes), 0]
    if classify:
        shares = np.unique(each, return_counts=True)[1] / len(each)
        return bool(np.mean(each[1:] != each[:-1]) > 0.5 * (1 - shares @ shares))
    return bool(np.mean(np.diff(each) ** 2) > each.var())
