"""What optimizers are compared on: a data set with its options, or any objective."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from hpo.core.errors import InputError, check_whole
from hpo.data import limits
from hpo.data.dataset import Dataset
from hpo.data.reading.sources import Reading, load_source
from hpo.search.functions import functions_named, is_function
from hpo.validation.dependence import resolve_cv_structure
from hpo.validation.folds import subsample
from hpo.validation.options import Options


@dataclass(frozen=True)
class Problem:
    """`source` is a Dataset, which every repeat splits anew, or an objective."""

    name: str
    source: Any
    options: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        """Groups and time order are inferred once, from all the rows, for every run."""
        if not self.is_data or self.source.examined:
            return
        if isinstance(self.options.get("cv"), Iterator):  # which can be read only once
            object.__setattr__(self, "options", {**self.options, "cv": list(self.options["cv"])})
        own = {k: v for k, v in self.options.items() if k in ("cv", "cv_repeats", "ordered")}
        dataset, options = resolve_cv_structure(self.source, Options.of(own))
        notes = (f"{self.name}: {note}" for note in dataset.notes[len(self.source.notes) :])
        object.__setattr__(self, "notes", (*self.notes, *notes))
        object.__setattr__(self, "source", dataset)
        if options.ordered:
            object.__setattr__(self, "options", {**self.options, "ordered": True})

    @property
    def is_data(self) -> bool:
        return isinstance(self.source, Dataset)

    def limited(self, max_rows: int | None, seed: int) -> "Problem":
        """The problem on at most `max_rows` rows, drawn once, with each class in proportion."""
        if max_rows is None:
            return self
        max_rows = check_whole("max_rows", max_rows, limits.MIN_ROWS)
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


def problem_names(sources: Sequence[str]) -> list[str]:
    """File names without their suffix, or the paths as typed where those would be alike."""
    stems = [Path(source.removeprefix("sklearn:")).stem or source for source in sources]
    return [s if stems.count(s) == 1 else whole for s, whole in zip(stems, sources, strict=True)]


def function_problems(source: str, centred: bool, options: Mapping[str, Any]) -> list[Problem]:
    """Each is named as it would be typed alone, and says whether it is centred."""
    size = "".join(f":{part}" for part in source.split(":")[2:])
    return [
        Problem(f"{function.name}{size}{' centred' * centred}", function, options)
        for function in functions_named(source, centred)
    ]


def read_problems(
    source: str, name: str, data: Mapping[str, Any], model: Mapping[str, Any]
) -> list[Problem]:
    """From the data options as typed, and the model options. The study has the model and seed."""
    defaults = Options.defaults()
    chosen = {k: v for k, v in model.items() if k not in ("model", "seed") and v != defaults[k]}
    if is_function(source):
        return function_problems(source, bool(data.get("centred")), chosen)
    reading = Reading.of(data, source)
    dataset = load_source(source, reading)
    chosen |= {} if reading.features is None else {"features": reading.features}
    return [Problem(name, dataset, chosen, tuple(f"{name}: {note}" for note in dataset.notes))]
