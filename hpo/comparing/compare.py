"""Comparing optimizers on equal terms."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from hpo.comparing.engine import Execution, run_comparison
from hpo.comparing.entrants import DEFAULT, entrants_from
from hpo.comparing.problems import Problem, function_problems
from hpo.comparing.study import Study
from hpo.core.errors import InputError
from hpo.data.dataset import Dataset, dataset_from
from hpo.data.forecast.series import series_from
from hpo.results.comparison import Comparison
from hpo.search.functions import is_function
from hpo.search.objective import Objective
from hpo.tuning.minimize import as_objective

_ABOUT_THE_ROWS = ("task", "groups", "sample_weight")


def compare(
    X: Any,
    y: Any = None,
    *,
    optimizers: Any = DEFAULT,
    budget: int | None = None,
    population: int | None = None,
    iterations: int | None = None,
    rivals: Any = None,
    reference: str | None = None,
    centred: bool = False,
    repeats: int = 10,
    seed: int = 0,
    test_size: float = 0.2,
    max_rows: int | None = None,
    tolerance: float | None = None,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
    optuna: str | Path | None = None,
    progress: Callable[[int, int], None] | None = None,
    language: str = "en",
    **options: Any,
) -> Comparison:
    """Run each optimizer `repeats` times, and test whether they differ. See docs/comparing.md.

    In place of X and y, give test functions such as "function:sphere:30", an objective, a function
    with `space=`, or a dict from names to objectives or (X, y) pairs. The options are the
    data and model options of `tune`.
    """
    entrants = entrants_from(optimizers, options.pop("model", None), rivals)
    if y is not None:
        problems = [_problem("data", (X, y), options)]
    elif is_function(X) or (isinstance(X, list | tuple) and all(map(is_function, X))):
        sources = [X] if isinstance(X, str) else X
        problems = [p for source in sources for p in function_problems(source, centred, options)]
    else:
        named = X if isinstance(X, Mapping) else {getattr(X, "name", "objective"): X}
        problems = [_problem(str(name), source, options, centred) for name, source in named.items()]
    study = Study(
        problems,
        entrants,
        budget,
        repeats,
        seed,
        test_size,
        max_rows,
        tolerance,
        population,
        iterations,
        reference,
    )
    return run_comparison(study, Execution(n_jobs, out, scheduler, optuna, progress, language))


def _problem(name: str, source: Any, options: Mapping[str, Any], centred: bool = False) -> Problem:
    own = dict(options)
    if isinstance(source, tuple) and len(source) == 2:
        about = [own.pop(option, None) for option in _ABOUT_THE_ROWS]
        lags = own.pop("lags", None), own.pop("horizon", None)
        plain = lags == (None, None)
        source = dataset_from(*source, *about) if plain else series_from(*source, *lags, *about)
    elif is_function(source):
        source = replace(as_objective(source, None), centred=centred)
    elif callable(source) or isinstance(source, Objective):
        source = as_objective(source, own.pop("space", None))
    elif not isinstance(source, Dataset):
        raise InputError(
            "Give X and y, an objective, a function with space=, or a dict from names to "
            "objectives or (X, y) pairs."
        )
    return Problem(name, source, own)
