import logging

import numpy as np
import optuna

from hpo.optimizers.tpe import TPE
from hpo.search.dimensions import Uniform
from hpo.search.functions import StandardFunction
from hpo.search.objective import FunctionObjective
from hpo.search.study import run_study


def test_holds_no_more_than_its_memory_and_keeps_the_best(monkeypatch):
    held, ask = [], optuna.Study.ask

    def spy(study):
        held.append([trial.value for trial in study.get_trials(deepcopy=False)])
        return ask(study)

    monkeypatch.setattr(optuna.Study, "ask", spy)
    history = run_study(StandardFunction("sphere", 2), TPE(memory=20, batch=1), 80, 0)
    assert max(map(len, held)) == 19
    assert [min(values) for values in held[1:]] == [t.best_so_far for t in history.trials[:-1]]


def test_learns_to_avoid_failures():
    objective = FunctionObjective(
        lambda p: -p["x"] if p["x"] < 0.3 else np.nan, {"x": Uniform(0, 1)}
    )
    trials = run_study(objective, TPE(), 80, 0).trials
    assert np.mean([trial.state == "failed" for trial in trials[40:]]) < 0.5


def test_is_silent_and_leaves_the_users_own_studies_audible(caplog):
    logger = logging.getLogger("optuna")
    logger.addHandler(caplog.handler)
    try:
        with caplog.at_level(logging.INFO, "optuna"):
            run_study(StandardFunction("sphere", 2), TPE(), 14, 0)
            assert not caplog.records
            optuna.create_study(study_name="mine")
            assert "mine" in caplog.text
    finally:
        logger.removeHandler(caplog.handler)
