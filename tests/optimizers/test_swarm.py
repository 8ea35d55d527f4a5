import numpy as np
import pytest

from hpo.optimizers import make_optimizer
from hpo.optimizers.pso import PSO
from hpo.optimizers.swarm import Swarm
from hpo.search.dimensions import Uniform
from hpo.search.functions import StandardFunction
from hpo.search.objective import FunctionObjective
from hpo.search.space import Space
from hpo.search.study import run_study

SQUARE = Space(dict.fromkeys("xy", Uniform(0, 1)))


@pytest.mark.parametrize("budget", [20, 57, 100, 1500])
@pytest.mark.parametrize("name", ["pso", "pyswarms"])
def test_inertia_falls_linearly_to_its_end_on_the_last_move(name, budget, monkeypatch):
    optimizer, pulls = make_optimizer(name), []
    monkeypatch.setattr(optimizer.swarm_type, "move", lambda self, pull: pulls.append(pull))
    history = run_study(StandardFunction("sphere", 2), optimizer, budget, 0)
    assert len(pulls) == history.trials[-1].batch >= 9
    expected = [(inertia, 1.8, 1.8) for inertia in np.linspace(0.9, 0.4, len(pulls))]
    np.testing.assert_allclose(pulls, expected)


@pytest.mark.parametrize("name", ["pso", "pyswarms", "pso-constriction", "pso-adaptive"])
def test_speed_is_clamped(name):
    objective = FunctionObjective(lambda p: p["x"] + p["y"], SQUARE)
    history = run_study(objective, make_optimizer(name), 100, 0)
    path = np.reshape([list(trial.params.values()) for trial in history.trials], (10, 10, 2))
    assert np.abs(np.diff(path, axis=0)).max() == pytest.approx(0.15)


def test_a_move_equals_the_librarys_away_from_the_walls():
    swarms = [
        make_optimizer(name).swarm_type(8, SQUARE, 0.02, np.random.default_rng(0))
        for name in ("pso", "pyswarms")
    ]
    for swarm in swarms:
        swarm.position = 0.45 + swarm.position / 10
        for progress in np.linspace(0, 1, 10):
            swarm.record(np.abs(swarm.position - 0.48).sum(axis=1))
            swarm.move(PSO()._compute_weights(swarm, progress))
    np.testing.assert_allclose(swarms[0].position, swarms[1].position)


def test_patience_counts_iterations_without_gain():
    flat = FunctionObjective(lambda p: 1.0, SQUARE)
    assert len(run_study(flat, PSO(particles=5, patience=3), 100, 0).trials) == 20
    calls = iter(range(100))
    falling = FunctionObjective(lambda p: -next(calls), SQUARE)
    assert len(run_study(falling, PSO(particles=5, patience=1), 100, 0).trials) == 100


def test_constriction_has_the_known_factor():
    pull = make_optimizer("pso-constriction")._compute_weights(None, 0)
    assert pull == pytest.approx((0.729844, 1.49618, 1.49618), abs=1e-5)


@pytest.mark.parametrize(("leader", "pull"), [(1, (0.4, 1.5, 2.0)), (2, (0.9, 2.0, 1.5))])
def test_adaptive_weights_follow_the_spread(leader, pull):
    swarm = Swarm(3, SQUARE, 0.15, np.random.default_rng(0))
    swarm.position = np.array([[0.1, 0], [0.2, 0], [0.9, 0]])
    swarm.best_loss[leader] = 0
    assert make_optimizer("pso-adaptive")._compute_weights(swarm, 0) == pytest.approx(
        pull, abs=1e-3
    )
