"""What optimizers are compared on: a data set with its options, or any objective."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from hpo.comparing.entrants import RawOptions
from hpo.core.errors import InputError, check_whole
from hpo.core.options.interface import spell_option
from hpo.data import limits
from hpo.data.dataset import Dataset
from hpo.data.reading.sources import Reading, load_source
from hpo.results.comparison_types import SHIFTED
from hpo.search.functions import StandardFunction, is_test_function
from hpo.search.ioh_functions import IohFunction
from hpo.search.objective import Objective
from hpo.tuning.suites import parse_test_functions
from hpo.validation.cv_structure import resolve_cv_structure
from hpo.validation.folds import draw_subsample
from hpo.validation.implied_task import find_implied_task
from hpo.validation.options import Options

# Only these options bear on whether the rows are taken to be grouped or in time order.
_CV_OPTIONS = ("cv", "cv_repeats", "ordered")


@dataclass(frozen=True)
class Problem:
    """A data set, which every repeat splits anew, or an objective.

    `options` are the model options that all entrants share. `notes` go into the summary.
    `series` is the name that the problems share if one series is forecast at several horizons.
    """

    name: str
    source: Dataset | Objective
    options: RawOptions = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    series: str | None = None

    def __post_init__(self) -> None:
        """Infer the groups and the time order once, from all the rows, for every run."""
        if not isinstance(self.source, Dataset) or self.source.is_examined:
            return
        options = dict(self.options)
        if isinstance(options.get("cv"), Iterator):
            options["cv"] = list(options["cv"])  # An iterator could be read only once.
        cv_options = Options.from_dict(
            {name: options[name] for name in options if name in _CV_OPTIONS}
        )
        dataset, cv_options = resolve_cv_structure(self.source, cv_options)
        if cv_options.ordered:
            options["ordered"] = True
        new_notes = [f"{self.name}: {note}" for note in dataset.notes[len(self.source.notes) :]]
        object.__setattr__(self, "source", dataset)
        object.__setattr__(self, "options", options)
        object.__setattr__(self, "notes", (*self.notes, *new_notes))

    @property
    def is_data(self) -> bool:
        return isinstance(self.source, Dataset)

    def limit_rows(self, max_rows: int | None, seed: int) -> Self:
        """Return the problem on at most `max_rows` rows, with each class in proportion.

        The rows are drawn once, so every repeat splits the same subsample.
        """
        if max_rows is None:
            return self
        max_rows = check_whole("max_rows", max_rows, limits.MIN_ROWS)
        if not isinstance(self.source, Dataset) or len(self.source) <= max_rows:
            return self
        y = self.source.y
        n_classes = 0
        if self.source.task == "classification":
            y, classes = pd.factorize(y)
            n_classes = len(classes)
        rows = _draw_rows(y, n_classes, max_rows, seed)
        if rows is None:
            raise InputError(
                f"{self.name} has {n_classes} classes. Raise {spell_option('max_rows')} above that."
            )
        kind = "stratified" if n_classes else "random"
        note = f"{self.name}: a {kind} subsample of {len(rows):,} of its {len(y):,} rows was used."
        return replace(self, source=self.source.take(rows), notes=(*self.notes, note))


def _draw_rows(y: np.ndarray, n_classes: int, max_rows: int, seed: int) -> np.ndarray | None:
    """Return the indices of at most `max_rows` rows, or None if the classes need more."""
    # Rounding each class's share can overshoot, so ever fewer rows are asked for.
    for size in range(max_rows, 0, -1):
        rows = draw_subsample(y, n_classes, size, seed)
        if len(rows) <= max_rows:
            return rows
    return None


def name_problems(sources: Sequence[str]) -> list[str]:
    """Return each file's name without its suffix, or the path as typed where two would be alike."""
    stems = [Path(source.removeprefix("sklearn:")).stem or source for source in sources]
    return [
        stem if stems.count(stem) == 1 else source
        for stem, source in zip(stems, sources, strict=True)
    ]


def build_function_problems(source: str, centred: bool, options: RawOptions) -> list[Problem]:
    """Return a problem for each test function in a source such as "function:sphere:30".

    Each is named as it would be typed alone, and its name says if it is shifted or centred.
    """
    typed_size = "".join(f":{size}" for size in source.split(":")[2:])
    problems = []
    for function in parse_test_functions(source, centred):
        name = function.name
        if isinstance(function, IohFunction):
            name += f":{function.dimensions}"
        elif isinstance(function, StandardFunction):
            name += typed_size + (" centred" if centred else SHIFTED)
        problems.append(Problem(name=name, source=function, options=options))
    return problems


def read_problems(
    source: str, name: str, data_options: RawOptions, model_options: RawOptions
) -> list[Problem]:
    """Return the problem in a file or a built-in table, or those of some test functions.

    `data_options` are as the user typed them. Of the `model_options`, the model and the seed are
    left out, since they belong to the study.
    """
    defaults = Options.defaults()
    options = {
        option: value
        for option, value in model_options.items()
        if option not in ("model", "seed") and value != defaults[option]
    }
    if is_test_function(source):
        return build_function_problems(source, bool(data_options.get("centred")), options)

    def read_problem(problem_name: str, horizon: int | None) -> Problem:
        one_horizon = {**data_options, "horizon": horizon}
        reading = Reading.from_options(one_horizon, source, find_implied_task(model_options))
        dataset = load_source(source, reading)
        features = {} if reading.features is None else {"features": reading.features}
        notes = tuple(f"{name}: {note}" for note in dataset.notes)
        return Problem(problem_name, dataset, options | features, notes)

    return build_for_horizons(name, data_options.get("horizon"), read_problem)


def build_for_horizons(
    name: str, horizons: object, build: Callable[[str, int | None], Problem]
) -> list[Problem]:
    """Return a problem for each horizon. `build` makes one from its name and its horizon.

    `horizons` is None, a number, a list, or text such as "1,6,24".
    """
    if horizons is None:
        return [build(name, None)]
    entries: list[object] = [horizons]
    if isinstance(horizons, str):
        entries = [int(text) if text.strip().isdecimal() else text for text in horizons.split(",")]
    elif isinstance(horizons, Iterable):
        entries = list(horizons) or entries
    steps = list(dict.fromkeys(check_whole("horizon", entry) for entry in entries))
    if len(steps) == 1:
        return [build(name, steps[0])]
    return [replace(build(_name_horizon(name, step), step), series=name) for step in steps]


def _name_horizon(series: str, horizon: object) -> str:
    return f"{series} (horizon {horizon})"


def find_current_name(
    stored_name: str, settings: Mapping[str, object], names: Collection[str]
) -> str:
    """Return which of `names` is the problem of a stored run with these settings.

    A name gains its horizon when the study gains a second one. Release 0.2.0 did not say in the
    name that a function is shifted.
    """
    with_horizon = _name_horizon(stored_name, settings.get("horizon"))
    candidates = (stored_name, with_horizon, stored_name + SHIFTED)
    return next((name for name in candidates if name in names), stored_name)
