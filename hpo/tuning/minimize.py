"""Minimising any objective."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hpo.errors import InputError
from hpo.search.journal import versions
from hpo.search.objective import FunctionObjective, Objective
from hpo.search.study import Callback, check_run
from hpo.tuning.folder import claimed, identity, write_folder
from hpo.tuning.result import Result, plain, search_facts
from hpo.tuning.search import Search, described, get_optimizer


def minimize(
    objective: Any,
    space: Mapping[str, Any] | None = None,
    *,
    optimizer: Any = "pso",
    settings: Mapping[str, Any] | None = None,
    budget: int | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    callback: Callback | None = None,
    out: str | Path | None = None,
) -> Result:
    """Minimise an objective such as `CrossValidation`, or a function of a dict over `space`."""
    search = Search(get_optimizer(optimizer or "pso", settings), budget, n_jobs, callback)
    check_run(1, seed)
    objective = as_objective(objective, space)
    with claimed(
        out, {} if out is None else search.identity(seed) | identity(objective)
    ) as journal:
        history = search.run(objective, seed, journal)
        setup = objective.setup if hasattr(objective, "full_space") else None
        whole = getattr(objective, "full_space", objective.space)
        facts = search_facts(history, whole, search.name, (setup.space or ()) if setup else whole)
        facts |= {"seed": seed, "optimizer_settings": described(search.optimizer)}
        if setup:
            facts |= {"metric": objective.metric.name}
        result = Result(history, plain(facts | {"versions": versions()}), objective=objective)
        if out is not None:
            write_folder(result, out)
    return result


def as_objective(objective: Any, space: Mapping[str, Any] | None) -> Any:
    if isinstance(objective, Objective):
        if space is None:
            return objective
        if hasattr(objective, "with_space"):
            return objective.with_space(space)
    if not callable(objective) or space is None:
        raise InputError(
            "Give an objective such as hpo.CrossValidation(X, y), or a function of a dict together "
            'with a space such as {"a": hpo.Uniform(0, 1)}.'
        )
    return FunctionObjective(objective, space)
