import subprocess
import sys
from dataclasses import fields

import pytest

from hpo.core.errors import InputError
from hpo.optimizers import NAMES, make_optimizer
from hpo.optimizers.pso import PSO
from hpo.search.dimensions import Mask, Uniform
from hpo.search.objective import FunctionObjective
from hpo.search.study import run_study


def test_strings_become_numbers():
    optimizer = make_optimizer("pso", {"particles": " 30", "c1": "2", "patience": "None"})
    assert optimizer == PSO(particles=30, c1=2.0)
    assert (type(optimizer.particles), type(optimizer.c1)) == (int, float)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("PSO", {}, "Did you mean 'pso'.*coordinate"),
        ("pso", {"particle": 3}, "Did you mean 'particles'.*inertia_end"),
        ("grid", {"points": 3}, "grid has no settings"),
        ("pso", {"particles": "many"}, "particles is 'many'. Give a whole number, at least 2"),
        ("pso", {"particles": 2.5}, "whole number"),
        ("pso", {"particles": 1}, "at least 2"),
        ("pso", {"patience": True}, "whole number"),
        ("pso", {"particles": "inf"}, "whole number"),
        ("pso", {"c1": "nan"}, "from 0 to 10"),
        ("pso", {"c1": None}, "from 0 to 10"),
        ("pso-constriction", {"c1": 1}, "above 4"),
    ],
)
def test_bad_input_names_the_remedy(name, settings, message):
    with pytest.raises(InputError, match=message):
        make_optimizer(name, settings)


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        pytest.param(name, setting, id=f"{name}-{setting.name}")
        for name in NAMES
        for setting in fields(make_optimizer(name))
    ],
)
def test_every_setting_changes_the_run(name, setting):
    def trials(settings):
        space = dict.fromkeys("xy", Uniform(-5.12, 5.12))
        if setting.name == "flips":
            space["kept"] = Mask(4)
        objective = FunctionObjective(lambda p: abs(p["x"] - 1) + abs(p["y"] + 2), space)
        budget = 30 if name in ("tpe", "gp") else 200
        history = run_study(objective, make_optimizer(name, settings), budget, 0)
        return [(trial.batch, trial.params) for trial in history.trials]

    allowed = setting.metadata["range"]
    value = allowed.maximum if setting.type is float else allowed.minimum
    if value == setting.default:
        value += 1
    assert trials({setting.name: value}) != trials({})


def test_libraries_load_on_demand_and_leave_no_trace(tmp_path):
    script = """
import logging, os, sys
import numpy as np
from hpo.optimizers import NAMES, make_optimizer
from hpo.search.objective import FunctionObjective
from hpo.search.dimensions import Uniform
from hpo.search.study import run_study

make_optimizer("pso")
assert not {"optuna", "pyswarms", "pymoo", "cmaes"} & set(sys.modules)
logging.basicConfig(level=logging.ERROR)
root, environment = logging.getLogger(), os.environ.get("LOG_CFG")
handlers = list(root.handlers)
np.random.seed(1)
line = FunctionObjective(lambda p: p["x"], {"x": Uniform(0, 1)})
for name in NAMES:
    run_study(line, make_optimizer(name), 30, 0)
assert (root.handlers, root.level) == (handlers, logging.ERROR)
assert os.environ.get("LOG_CFG") == environment
assert np.random.rand() == np.random.RandomState(1).rand()
assert sys.modules["optuna"].logging.get_verbosity() == logging.INFO
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert not list(tmp_path.iterdir())
