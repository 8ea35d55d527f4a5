"""A result as an Optuna study, for optuna-dashboard and Optuna's own plots."""

import logging
from pathlib import Path

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.storages import BaseStorage
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from hpo.core.describing import digest
from hpo.core.errors import InputError
from hpo.search.dimensions import Choice, Integer, LogUniform, Uniform
from hpo.search.history import History, Trial
from hpo.search.space import Space

Distribution = CategoricalDistribution | FloatDistribution | IntDistribution

# A trial on a subsample counts as pruned, so that Optuna never takes it for the best.
_STATES = {"failed": TrialState.FAIL, "subsample": TrialState.PRUNED}


def open_storage(storage: str | Path | BaseStorage | None) -> BaseStorage | None:
    """Open a SQLite file or a URL. An Optuna storage, or None for memory, is returned as it is."""
    if not isinstance(storage, str | Path):
        return storage
    from sqlalchemy import URL
    from sqlalchemy.exc import SQLAlchemyError

    url = str(storage)
    if "://" not in url:
        Path(storage).parent.mkdir(parents=True, exist_ok=True)
        url = str(URL.create("sqlite", database=str(Path(storage).resolve())))
    try:
        return optuna.storages.RDBStorage(url)
    except SQLAlchemyError as error:
        cause = getattr(error, "orig", error)
        raise InputError(f"Optuna cannot open {storage}: {cause}. Give a new file.") from None


def export_study(
    history: History,
    space: Space,
    storage: BaseStorage | None,
    name: str,
    direction: str = "minimize",
) -> optuna.Study:
    """Add the trials to the study `name` in `storage`, and return that study.

    Exporting the same trials again adds nothing. A study of other trials is never replaced.
    """
    content = repr([(sorted(trial.params.items()), trial.value) for trial in history.trials])
    if direction == "maximize":
        content += direction
    fingerprint = digest([content.encode()])
    study = _open_study_quietly(storage, name, direction)
    n_present = len(study.get_trials(deepcopy=False))
    if n_present and study.user_attrs.get("hpo") != fingerprint:
        raise InputError(
            f"The Optuna storage already holds other trials as {name!r}. Use another name or file."
        )
    study.set_user_attr("hpo", fingerprint)
    distributions = {}
    for parameter, dimension in space.items():
        distribution = _convert_dimension(dimension)
        if distribution is not None:
            distributions[parameter] = distribution
    study.add_trials(_convert_trial(trial, distributions) for trial in history.trials[n_present:])
    return study


def _open_study_quietly(storage: BaseStorage | None, name: str, direction: str) -> optuna.Study:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(max(verbosity, logging.WARNING))
    try:
        return optuna.create_study(
            storage=storage,
            study_name=name,
            direction=StudyDirection[direction.upper()],
            load_if_exists=True,
        )
    finally:
        optuna.logging.set_verbosity(verbosity)


def _convert_dimension(dimension: object) -> Distribution | None:
    """Return Optuna's form of a dimension, or None if it has none, as for a mask."""
    if isinstance(dimension, Integer):
        low, high = int(dimension.low), int(dimension.high)
        return IntDistribution(low, high, log=dimension.log, step=dimension.step)
    if isinstance(dimension, Uniform):
        is_log = isinstance(dimension, LogUniform)
        return FloatDistribution(dimension.low, dimension.high, log=is_log)
    if isinstance(dimension, Choice):
        return CategoricalDistribution(dimension.options)
    return None


def _convert_trial(trial: Trial, distributions: dict[str, Distribution]) -> FrozenTrial:
    """Return Optuna's form of a trial. Parameters that it cannot hold become user attributes."""
    params = trial.params
    trial_distributions: dict[str, BaseDistribution] = {}
    user_attrs = {}
    for name, value in params.items():
        distribution = _widen_to_hold(distributions[name], value) if name in distributions else None
        if distribution is None:
            user_attrs[name] = value
        else:
            trial_distributions[name] = distribution
    user_attrs |= {"batch": trial.batch, "seconds": trial.evaluation.seconds, "state": trial.state}
    if trial.state == "failed":
        user_attrs["error"] = trial.evaluation.error
    else:
        user_attrs["selection"] = trial.evaluation.selection
    return optuna.trial.create_trial(
        state=_STATES.get(trial.state, TrialState.COMPLETE),
        value=None if trial.state == "failed" else trial.value,
        params={name: params[name] for name in trial_distributions},
        distributions=trial_distributions,
        user_attrs=user_attrs,
    )


def _widen_to_hold(distribution: Distribution, value: float) -> Distribution | None:
    """Return the distribution, widened for a search that went beyond it.

    Choices cannot be widened, so a value that is not among them gives None.
    """
    if isinstance(distribution, CategoricalDistribution):
        return distribution if value in distribution.choices else None
    low = min(distribution.low, value)
    high = max(distribution.high, value)
    if isinstance(distribution, IntDistribution):
        return IntDistribution(int(low), int(high), log=distribution.log, step=distribution.step)
    return FloatDistribution(low, high, log=distribution.log)
