"""Optuna's tree-structured Parzen estimator, run in memory."""

import logging
import math
import threading
from dataclasses import dataclass

import numpy as np
import optuna
from optuna.trial import BaseTrial, FixedTrial, FrozenTrial, TrialState

from hpo.optimizers.population import draw_seed
from hpo.optimizers.settings import Settings, declare_integer
from hpo.search.dimensions import Choice, Dimension, Integer, LogUniform, Mask, Uniform
from hpo.search.encoding import encode_points, find_option
from hpo.search.objective import Proposal
from hpo.search.optimizer import Run, StepRun, Steps
from hpo.search.proposer import KnownTrials
from hpo.search.space import Params, Space

_STUDY_NAME = "hpo-tpe"
# Runs on different threads share Optuna's logger, and so the filter on it.
_log_filter_lock = threading.Lock()


@dataclass(frozen=True)
class TPE(Settings):
    """The tree-structured Parzen estimator, which proposes `batch` trials at a time.

    The first `startup` trials are random. Each later one is the most promising of `candidates`
    draws. A trial's cost grows with the number of trials held, so on reaching `memory` trials the
    search goes on from the best quarter and the latest quarter.
    """

    name = "tpe"
    batch: int = declare_integer(2, minimum=1)
    startup: int = declare_integer(10, minimum=1)
    candidates: int = declare_integer(24, minimum=1)
    memory: int = declare_integer(1000, minimum=20)

    def start(self, space: Space, budget: int, seed: int) -> Run:
        return self.start_from(space, budget, seed, known=())

    def start_from(self, space: Space, budget: int, seed: int, known: KnownTrials) -> Run:
        return StepRun(self._generate_batches(space, budget, np.random.default_rng(seed), known))

    def _generate_batches(
        self, space: Space, budget: int, rng: np.random.Generator, known: KnownTrials
    ) -> Steps:
        has_succeeded = any(evaluation.error is None for _, evaluation in known)
        kept_trials = _convert_known_trials(space, known) if has_succeeded else []
        while True:
            study = self._create_study(draw_seed(rng))
            study.add_trials(kept_trials)
            for _ in range(len(kept_trials), self.memory, self.batch):
                trials = [study.ask() for _ in range(min(self.batch, budget))]
                evaluations = yield [Proposal(_suggest_params(trial, space)) for trial in trials]
                for trial, evaluation in zip(trials, evaluations, strict=True):
                    # Optuna ignores failed trials, and so would return to where they failed. Told
                    # as infinite they are avoided, once there is a success to prefer.
                    if math.isfinite(evaluation.selection):
                        has_succeeded = True
                    if has_succeeded:
                        study.tell(trial, evaluation.selection)
                    else:
                        study.tell(trial, state=TrialState.FAIL)
            kept_trials = _select_best_and_latest(study, self.memory // 4)

    def _create_study(self, seed: int) -> optuna.Study:
        """Return a new study, without logging that fact. The user's log levels stay as set."""
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=self.startup, n_ei_candidates=self.candidates, seed=seed
        )
        logger = logging.getLogger(optuna.storages.InMemoryStorage.__module__)
        with _log_filter_lock:
            logger.addFilter(_is_about_other_study)
            try:
                return optuna.create_study(study_name=_STUDY_NAME, sampler=sampler)
            finally:
                logger.removeFilter(_is_about_other_study)


def _is_about_other_study(record: logging.LogRecord) -> bool:
    return _STUDY_NAME not in record.getMessage()


def _select_best_and_latest(study: optuna.Study, count: int) -> list[FrozenTrial]:
    """Return the latest `count` trials and the best `count` of the others, in their order."""
    trials = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
    earlier_losses = [trial.values[0] for trial in trials[:-count]]
    best_indices = np.argsort(earlier_losses, kind="stable")[:count]
    return [trials[index] for index in np.sort(best_indices)] + trials[-count:]


def _convert_known_trials(space: Space, known: KnownTrials) -> list[FrozenTrial]:
    """Return the trials as if `_suggest_params` had drawn them."""
    points = encode_points(space, [proposal.params for proposal, _ in known])
    trials = []
    for (proposal, evaluation), point in zip(known, points, strict=True):
        values = dict(proposal.params)
        for name, dimension in space.items():
            if isinstance(dimension, Choice) and name in values:
                values[name] = find_option(dimension.options, values[name])
            elif isinstance(dimension, Mask):
                position = point[space.columns[name]].tolist()
                values |= {f"{name}[{axis}]": unit for axis, unit in enumerate(position)}
        fixed = FixedTrial(values)
        _suggest_params(fixed, space)
        trials.append(
            optuna.trial.create_trial(
                params=fixed.params, distributions=fixed.distributions, value=evaluation.selection
            )
        )
    return trials


def _suggest_params(trial: BaseTrial, space: Space) -> Params:
    """Return a value for each parameter that is active, given the values before it."""
    params: Params = {}
    for name, dimension in space.items():
        if name in space.drop_inactive(params | {name: None}):
            params[name] = _suggest_value(trial, name, dimension)
    return params


def _suggest_value(trial: BaseTrial, name: str, dimension: Dimension) -> object:
    if isinstance(dimension, Integer):
        low, high = int(dimension.low), int(dimension.high)
        return trial.suggest_int(name, low, high, step=dimension.step, log=dimension.log)
    if isinstance(dimension, Uniform):
        is_log = isinstance(dimension, LogUniform)
        value = trial.suggest_float(name, dimension.low, dimension.high, log=is_log)
        return float(np.clip(value, dimension.low, dimension.high))
    if isinstance(dimension, Choice):
        # Optuna confuses 1, 1.0 and True, so it chooses among the indices.
        index = trial.suggest_categorical(name, range(len(dimension.options)))
        return dimension.options[index]
    position = [trial.suggest_float(f"{name}[{axis}]", 0, 1) for axis in range(dimension.size)]
    return dimension.decode(np.array([position]))[0]
