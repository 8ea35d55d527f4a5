import pytest

import hpo
from hpo.search.code import digest_user_code

SCRIPT = """
import hpo
from hpo.optimizers.pso import PSO

CENTRE, calls = 0.25, 0

def helper(x):
    return x + 11

def objective(p, power=2):
    global calls
    calls += 1
    return sum(helper(v - CENTRE) * 13 for v in p.values() if v not in (17, 19)) ** power

class Base(PSO):
    def start(self, space, budget, seed):
        return super().start(space, budget, seed + 23)

class Mine(Base):
    pass
"""


def run(script, out):
    names = {"__name__": "__main__"}
    exec(script, names)
    space = {"x": hpo.Uniform(0, 1)}
    return hpo.minimize(names["objective"], space, optimizer=names["Mine"](), budget=4, out=out)


def test_edited_code_is_refused_and_moved_code_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr("hpo.reports.run.report.write_run_report", lambda *_: None)
    first = run(SCRIPT, tmp_path)
    for old in ("0.25", "11", "13", "17", "power=2", "23"):
        with pytest.raises(hpo.InputError, match="your code"):
            run(SCRIPT.replace(old, f"{old}1"), tmp_path)
    again = run("# A comment\n" + SCRIPT.replace("0.25, 0", "0.25, 4"), tmp_path)
    assert again.history.trials == first.history.trials


def test_libraries_are_not_the_users_code():
    from sklearn.metrics import f1_score, make_scorer
    from sklearn.svm import SVC

    assert digest_user_code([hpo.PSO(), f1_score, make_scorer(f1_score), SVC()]) is None
    assert digest_user_code(SVC(kernel=lambda a, b: a @ b.T)) is not None
