"""Optuna's tree-structured Parzen estimator, run in memory."""

import logging
import math
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
import optuna
from optuna.trial import TrialState

from hpo.optimizers.settings import Settings, whole
from hpo.search.objective import Proposal
from hpo.search.optimizer import Run, StepRun, Steps
from hpo.search.space import Choice, Dimension, Integer, LogUniform, Params, Space, Uniform

_STUDY_NAME = "hpo-tpe"
_creating = threading.Lock()


@dataclass(frozen=True)
class TPE(Settings):
    """`startup` trials are random. A trial's cost grows with the trials held, up to `memory`."""

    name = "tpe"
    batch: int = whole(2, 1)
    startup: int = whole(10, 1)
    candidates: int = whole(24, 1)
    memory: int = whole(1000, 20)

    def start(self, space: Space, budget: int, seed: int) -> Run:
        return StepRun(self._steps(space, budget, np.random.default_rng(seed)))

    def _steps(self, space: Space, budget: int, rng: np.random.Generator) -> Steps:
        kept: list[optuna.trial.FrozenTrial] = []
        succeeded = False
        while True:
            study = self._study(int(rng.integers(2**32)))
            study.add_trials(kept)
            for _ in range(len(kept), self.memory, self.batch):
                trials = [study.ask() for _ in range(min(self.batch, budget))]
                evaluations = yield [Proposal(_suggest(trial, space)) for trial in trials]
                for trial, evaluation in zip(trials, evaluations, strict=True):
                    # Optuna ignores failed trials, and so would return to where they failed. Told
                    # as infinite they are avoided, once there is a success to prefer.
                    succeeded = succeeded or math.isfinite(evaluation.selection)
                    if succeeded:
                        study.tell(trial, evaluation.selection)
                    else:
                        study.tell(trial, state=TrialState.FAIL)
            kept = _best_and_latest(study, self.memory // 4)

    def _study(self, seed: int) -> optuna.Study:
        """A new study, without the line that announces it. The user's log levels stay as set."""
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=self.startup, n_ei_candidates=self.candidates, seed=seed
        )
        logger = logging.getLogger(optuna.storages.InMemoryStorage.__module__)
        with _creating:
            logger.addFilter(_about_other_study)
            try:
                return optuna.create_study(study_name=_STUDY_NAME, sampler=sampler)
            finally:
                logger.removeFilter(_about_other_study)


def _about_other_study(record: logging.LogRecord) -> bool:
    return _STUDY_NAME not in record.getMessage()


def _best_and_latest(study: optuna.Study, count: int) -> list[optuna.trial.FrozenTrial]:
    trials = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
    best = np.sort(
        np.argsort([trial.values[0] for trial in trials[:-count]], kind="stable")[:count]
    )
    return [trials[index] for index in best] + trials[-count:]


def _suggest(trial: optuna.Trial, space: Space) -> Params:
    params: Params = {}
    for name, dimension in space.items():
        if name in space.active(params | {name: None}):
            params[name] = _value(trial, name, dimension)
    return params


def _value(trial: optuna.Trial, name: str, dimension: Dimension) -> Any:
    if isinstance(dimension, Integer):
        return trial.suggest_int(name, int(dimension.low), int(dimension.high))
    if isinstance(dimension, Uniform):
        log = isinstance(dimension, LogUniform)
        value = trial.suggest_float(name, dimension.low, dimension.high, log=log)
        return float(np.clip(value, dimension.low, dimension.high))
    if isinstance(dimension, Choice):  # by index, because Optuna confuses 1, 1.0 and True
        return dimension.options[trial.suggest_categorical(name, range(len(dimension.options)))]
    unit = [trial.suggest_float(f"{name}[{index}]", 0, 1) for index in range(dimension.size)]
    return dimension.decode(np.array([unit]))[0]
