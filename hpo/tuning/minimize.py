"""Minimising any objective."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hpo.core.describing import to_plain_json
from hpo.core.errors import InputError
from hpo.reports.run import report
from hpo.results.folder import as_begun, open_run_dir, store
from hpo.results.identities import of_objective
from hpo.results.result import Result, search_facts
from hpo.search.functions import functions_named
from hpo.search.objective import FunctionObjective, Objective
from hpo.search.space import Space
from hpo.search.study import Callback, check_run
from hpo.tuning.progress import with_progress
from hpo.tuning.search import Search, get_optimizer
from hpo.validation.objective import CrossValidation


def minimize(
    objective: Any,
    space: Mapping[str, Any] | None = None,
    *,
    optimizer: Any = "pso",
    settings: Mapping[str, Any] | None = None,
    budget: int | None = None,
    population: int | None = None,
    iterations: int | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    callback: Callback | None = None,
    timeout: float | None = None,
    verbose: bool = False,
    out: str | Path | None = None,
) -> Result:
    """Minimise an objective such as `CrossValidation`, or a function of a dict over `space`."""
    search = Search(get_optimizer(optimizer or "pso", settings), budget, n_jobs, callback)
    search = search.sized(population, iterations).within(timeout)
    search = with_progress(search) if verbose else search
    check_run(seed=seed)
    search.check_resumable(out)
    objective = search.adapted(as_objective(objective, space))
    with open_run_dir(out, lambda: search.identity(seed) | of_objective(objective)) as journal:
        objective = as_begun(objective, journal)
        history = search.run(objective, seed, journal)
        facts = search_facts(history, objective, search.optimizer) | {"seed": seed}
        if isinstance(objective, CrossValidation):
            facts["metric"] = objective.metric.name
        result = Result(history, to_plain_json(facts), objective=objective)
        if out is not None:
            store(result, Path(out))
            report.write_run_report(result, Path(out))
    return result


def as_objective(objective: Any, space: Mapping[str, Any] | None) -> Any:
    if isinstance(objective, str) and space is None:
        found = functions_named(objective)
        if len(found) > 1:
            raise InputError(f"{objective} is several functions. Name one, or use hpo.compare.")
        return found[0]
    if isinstance(objective, Objective):
        if space is None:
            return objective
        if isinstance(objective, CrossValidation):
            entries = space.entries() if isinstance(space, Space) else space
            return objective.updated(space={**objective.family.given, **entries})
    if not callable(objective) or space is None:
        raise InputError(
            "Give an objective such as hpo.CrossValidation(X, y), or a function of a dict together "
            'with a space such as {"a": hpo.Uniform(0, 1)}.'
        )
    return FunctionObjective(objective, space)
