"""A result as an Optuna study, for optuna-dashboard and Optuna's own plots."""

import logging
from pathlib import Path
from typing import Any

import optuna
from optuna import distributions
from optuna.trial import FrozenTrial, TrialState

from hpo.core.describing import digest
from hpo.core.errors import InputError
from hpo.search.history import History, Trial
from hpo.search.space import Choice, Integer, LogUniform, Space, Uniform


def open_storage(storage: Any) -> Any:
    """From a SQLite file or a URL. Optuna's own storage, or None for memory, stays as it is."""
    if not isinstance(storage, str | Path):
        return storage
    from sqlalchemy.exc import SQLAlchemyError

    url = str(storage)
    if "://" not in url:
        from sqlalchemy import URL

        Path(storage).parent.mkdir(parents=True, exist_ok=True)
        url = str(URL.create("sqlite", database=str(Path(storage).resolve())))
    try:
        return optuna.storages.RDBStorage(url)
    except SQLAlchemyError as error:
        cause = getattr(error, "orig", error)
        raise InputError(f"Optuna cannot open {storage}: {cause}. Give a new file.") from None


def export(history: History, space: Space, storage: Any, name: str) -> optuna.Study:
    """Exporting the same trials again adds nothing. A study of other trials is never replaced."""
    content = repr([(sorted(trial.params.items()), trial.value) for trial in history.trials])
    mark = digest([content.encode()])
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(max(verbosity, logging.WARNING))
    try:
        study = optuna.create_study(storage=storage, study_name=name, load_if_exists=True)
    finally:
        optuna.logging.set_verbosity(verbosity)
    present = len(study.get_trials(deepcopy=False))
    if present and study.user_attrs.get("hpo") != mark:
        raise InputError(
            f"The Optuna storage already holds other trials as {name!r}. Use another name or file."
        )
    study.set_user_attr("hpo", mark)
    known = {key: found for key, entry in space.items() if (found := _distribution(entry))}
    study.add_trials(_frozen(trial, known) for trial in history.trials[present:])
    return study


def _distribution(dimension: Any) -> Any:
    if isinstance(dimension, Integer):
        return distributions.IntDistribution(int(dimension.low), int(dimension.high))
    if isinstance(dimension, Uniform):
        is_log = isinstance(dimension, LogUniform)
        return distributions.FloatDistribution(dimension.low, dimension.high, log=is_log)
    if isinstance(dimension, Choice):
        return distributions.CategoricalDistribution(dimension.options)
    return None


def _frozen(trial: Trial, known: dict[str, Any]) -> FrozenTrial:
    """A trial on a subsample counts as pruned, so that Optuna never takes it for the best."""
    params = trial.params
    own = {name: _holding(known[name], value) for name, value in params.items() if name in known}
    own = {name: distribution for name, distribution in own.items() if distribution}
    states = {"failed": TrialState.FAIL, "subsample": TrialState.PRUNED}
    notes = {name: value for name, value in params.items() if name not in own}
    notes |= {"batch": trial.batch, "seconds": trial.evaluation.seconds, "state": trial.state}
    if trial.state == "failed":
        notes["error"] = trial.evaluation.error
    else:
        notes["selection"] = trial.evaluation.selection
    return optuna.trial.create_trial(
        state=states.get(trial.state, TrialState.COMPLETE),
        value=None if trial.state == "failed" else trial.value,
        params={name: params[name] for name in own},
        distributions=own,
        user_attrs=notes,
    )


def _holding(distribution: Any, value: Any) -> Any:
    """The distribution, widened for a search that went beyond it, or None where it cannot be."""
    if isinstance(distribution, distributions.CategoricalDistribution):
        return distribution if value in distribution.choices else None
    low, high = min(distribution.low, value), max(distribution.high, value)
    return type(distribution)(low, high, log=distribution.log)
