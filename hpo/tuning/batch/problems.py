"""What optimizers are compared on: a data set with its options, or any objective."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from hpo.data import limits
from hpo.data.dataset import Dataset, is_images
from hpo.errors import InputError
from hpo.tuning.folder import identity
from hpo.validation.folds import subsample


@dataclass(frozen=True)
class Problem:
    """`source` is a Dataset, which every repeat splits anew, or an objective."""

    name: str
    source: Any
    options: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def is_data(self) -> bool:
        return isinstance(self.source, Dataset)

    def limited(self, max_rows: int | None, seed: int) -> "Problem":
        """The problem on at most `max_rows` rows, drawn once, with each class in proportion."""
        if max_rows is None:
            return self
        if not isinstance(max_rows, Integral) or max_rows < limits.MIN_ROWS:
            raise InputError(
                f"max_rows is {max_rows!r}. Give a whole number, at least {limits.MIN_ROWS}."
            )
        if not self.is_data or len(self.source) <= max_rows:
            return self
        y, classes = self.source.y, 0
        if self.source.task == "classification":
            y, names = pd.factorize(y)
            classes = len(names)
        # Rounding each class's share can overshoot.
        draws = (subsample(y, classes, size, seed) for size in range(max_rows, 0, -1))
        rows = next((rows for rows in draws if len(rows) <= max_rows), None)
        if rows is None:
            raise InputError(f"{self.name} has {classes} classes. Raise max_rows above that.")
        kind = "stratified" if classes else "random"
        note = f"{self.name}: a {kind} subsample of {len(rows):,} of its {len(y):,} rows was used."
        return replace(self, source=self.source.take(rows), notes=(*self.notes, note))

    def identity(self) -> dict[str, Any]:
        """What must be the same about the source for its runs to be kept."""
        if self.is_data:
            return {"data": _digest(self.source), "task": self.source.task}
        return identity(self.source)


def _digest(dataset: Dataset) -> str:
    digest = hashlib.sha256()
    if is_images(dataset.X):
        for image in dataset.X:
            is_path = hasattr(image, "__fspath__")
            digest.update(image.read_bytes() if is_path else np.asarray(image).tobytes())
    tables = [None if is_images(dataset.X) else dataset.X, dataset.y]
    for table in (*tables, dataset.groups, dataset.sample_weight):
        rows = [] if table is None else pd.util.hash_pandas_object(pd.DataFrame(table), index=False)
        digest.update(np.asarray(rows).tobytes() + b"|")
    return digest.hexdigest()[:16]
